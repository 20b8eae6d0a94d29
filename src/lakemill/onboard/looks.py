"""The type and format that a column's sampled values show. What could be read in two ways stays text."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import date

from lakemill.onboard.naming import has_word
from lakemill.onboard.numbers import decimal_for, is_code, is_plain, look_of_numbers
from lakemill.onboard.sample import Field, Look

_NULL_MARKS = {
    "n/a",
    "na",
    "#n/a",
    "null",
    "none",
    "nan",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "..",
    "...",
    "[x]",
    "[z]",
    "?",
    r"\n",
}
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?P<clock>[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0{0,3})?)?"
    r"(?P<zone> ?(Z|UTC|[+-]\d\d(:?\d\d)?))?)?"
)
_WRITTEN = re.compile(
    r"(?P<a>\d{1,4})(?P<mark>[-/. ])(?P<b>\d\d?|[A-Za-z]{3})(?P=mark)(?P<c>\d{1,4})"
    r"(?: (?P<hour>[01]?\d|2[0-3]):[0-5]\d(?P<seconds>:[0-5]\d)?(?P<half> ?[AaPp][Mm])?)?",
    re.ASCII,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")


def look_of(field: Field, is_database: bool) -> Look:
    seen = set(field.values)
    if field.has_nanoseconds:
        return Look("text", doubt="its times are finer than microseconds, so it stays text")
    decimals = [found for type_ in {*seen, field.declared} if (found := _DECIMAL.fullmatch(type_))]
    if decimals and (
        field.declared or seen - {"integer", "double", *(found[0] for found in decimals)} <= {"text"}
    ):
        return _of_decimals(field, decimals)
    if seen == {"date", "timestamp"}:
        return Look("timestamp")
    if field.declared != "text" and field.declared in seen and len(seen) > 1:
        return Look(field.declared, doubt=_others(field.filled - field.values[field.declared].total()))
    if not seen or (field.declared == "text" and seen != {"text"}):
        return Look(field.declared)
    if seen == {"text"}:
        # A database's text column was made so on purpose. Only dates are worth reading out of it.
        return _of_texts(field, numbers=not (is_database and field.declared == "text"))
    others = seen - {"text"}
    if others == {"integer", "double"} and all(abs(value) <= 2**53 for value in field.values["integer"]):
        others = {"double"}
    texts = [text.strip() for text in field.texts if not _is_null_mark(text)]
    # A workbook may store a few of its numbers as text.
    fitting = r"-?(0|[1-9]\d{0,8})" + r"(\.\d{0,5}[1-9])?" * (others == {"double"})
    if others in ({"integer"}, {"double"}) and all(re.fullmatch(fitting, text) for text in texts):
        texts = []
    if len(others) == 1 and not texts:
        return Look(others.pop(), null_marks=_null_marks(field))
    return Look("text", doubt="its values have several types, so it stays text")


def _of_decimals(field: Field, decimals: list[re.Match[str]]) -> Look:
    """A source keeps as text the numbers that its own type would round, so the type grows to hold them."""
    whole, scale = (
        max(sizes) for sizes in zip(*((int(d[1]) - int(d[2]), int(d[2])) for d in decimals), strict=True)
    )
    texts = [text for text in field.texts if not _is_null_mark(text)]
    odd = sum(
        field.texts[text] for text in texts if not re.fullmatch(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*", text)
    )
    if odd and not field.declared:
        return Look("text", doubt="its values have several types, so it stays text")
    others = [*texts, *field.values.get("integer", ()), *field.values.get("double", ())]
    type_ = decimal_for(others, whole, scale)
    if type_ is None and (needed := _DECIMAL.fullmatch(decimal_for(field.distinct) or "")):
        # All 38 digits were taken, so places come out of the room before the point.
        spare = min(int(needed[2]) + 2, 38 - int(needed[1]) + int(needed[2]))
        type_ = f"decimal(38,{spare})"
    if type_ is None:
        return Look("text", doubt="its numbers need more than 38 digits, so it stays text")
    return Look(type_, null_marks=_null_marks(field), doubt=_others(odd) if odd else "")


def _others(count: int) -> str:
    return f"another type is in {count:,} of the sampled values. Those that do not convert are quarantined"


def _null_marks(field: Field) -> tuple[str, ...]:
    return tuple(sorted(text for text in field.texts if text.strip() and _is_null_mark(text)))


def _of_texts(field: Field, numbers: bool) -> Look:
    values: Counter[str] = Counter()
    for text, count in field.texts.items():
        if not _is_null_mark(text):
            values[text.strip()] += count
    look = _time(field.name, values)
    if not look and numbers:
        look = look_of_numbers(field.name, values, field.separator) or _boolean(values)
    if not values or not look:
        return Look("text", doubt=_near_miss(field.name, field.texts) if numbers else "")
    return look if look.type == "text" else replace(look, null_marks=_null_marks(field))


def _near_miss(name: str, texts: Counter[str]) -> str:
    """Giving such a column its type would quarantine rows, which is for a person to decide."""
    numbers = 0 if is_code(name) else sum(n for text, n in texts.items() if is_plain(text.strip()))
    dates = sum(
        n for text, n in texts.items() if _ISO.fullmatch(text.strip()) or _WRITTEN.fullmatch(text.strip())
    )
    count, what = max((numbers, "numbers"), (dates, "dates"))
    if count <= 0.8 * texts.total():
        return ""
    return f"it looks like {what}, but not every value is one. Give it a type to quarantine the others"


def _is_null_mark(text: str) -> bool:
    return not text.strip() or text.strip().lower() in _NULL_MARKS


def _boolean(values: Collection[str]) -> Look | None:
    words = {value.lower() for value in values}
    return Look("boolean") if words <= {"true", "false"} or words in ({"yes", "no"}, {"y", "n"}) else None


def _time(name: str, values: Collection[str]) -> Look | None:
    if not values:
        return None
    if has_word(name, "date day dt dob") and all(_is_packed_date(value) for value in values):
        return Look("date", "yyyyMMdd")
    iso, written = [], []
    for value in values:
        if (found := _ISO.fullmatch(value)) and _is_date(int(value[:4]), value[5:7], value[8:10]):
            iso.append(found)
        elif found := _WRITTEN.fullmatch(value):
            written.append(found)
        else:
            return None
    has_clock = any(found["clock"] for found in iso) or any(found["hour"] for found in written)
    if not written:
        zones = {bool(found["zone"]) for found in iso}
        if len(zones) > 1:
            return Look("text", doubt="some of its times have a zone and some have none. Give it a type")
        return Look("timestamptz" if True in zones else "timestamp" if has_clock else "date")
    if any(found["clock"] for found in iso):
        return Look(
            "text", doubt="its times are written in several ways. Give it a type and a list of formats"
        )
    formats = _formats(written)
    if isinstance(formats, str):
        return Look("text", doubt=formats) if formats else None
    return Look("timestamp" if has_clock else "date", "|".join(formats + ["yyyy-MM-dd"] * bool(iso)))


def _formats(written: list[re.Match[str]]) -> list[str] | str:
    """The patterns, or else the doubt, which is blank when these are no dates at all."""
    formats, orders = set(), {"dM", "Md"}
    for found in written:
        a, mark, b, c = found.group("a", "mark", "b", "c")
        clock = ""
        if found["hour"]:
            half = found["half"] and found["half"][:-2] + "a"
            clock = f" {'h' if half else 'H'}:mm{':ss' * bool(found['seconds'])}{half or ''}"
        month = "MMM" if b.isalpha() else "M"
        if len(a) == 4 and _is_date(int(a), b, c):
            formats.add(mark.join(("yyyy", month, "d")) + clock)
        elif len(c) == 4 and b.isalpha() and _is_date(int(c), b, a):
            formats.add(mark.join(("d", month, "yyyy")) + clock)
        elif len(c) == 4 and (_is_date(int(c), b, a) or _is_date(int(c), a, b)):
            orders &= {order for order, pair in (("dM", (b, a)), ("Md", (a, b))) if _is_date(int(c), *pair)}
            formats.add(mark.join(("{0}", "{1}", "yyyy")) + clock)
        elif len(c) == 2 and (mark == "/" or b.isalpha()):
            return "its years have two digits, so its order is not certain. Give it a type and a format"
        else:
            return ""
    if any("{0}" in pattern for pattern in formats) and len(orders) != 1:
        either = " or ".join(min(p for p in formats if "{0}" in p).format(*order) for order in ("dM", "Md"))
        return f"either the day or the month may come first. Give it a type, and {either}"
    return sorted(pattern.format(*min(orders, default="dM")) for pattern in formats)


def _is_date(year: int, month: str, day: str) -> bool:
    try:
        return bool(date(year, _MONTHS.index(month.lower()) + 1 if month.isalpha() else int(month), int(day)))
    except ValueError:
        return False


def _is_packed_date(value: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d{6}", value)) and _is_date(int(value[:4]), value[4:6], value[6:])
