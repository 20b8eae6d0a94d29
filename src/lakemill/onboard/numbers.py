"""The type of a column of numbers, money or percentages. It keeps every digit, and keeps values apart."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import Decimal, InvalidOperation

from lakemill.onboard.naming import ends_in, has_word
from lakemill.onboard.sample import Look

AMOUNTS = "amount price total cost fee quantity qty count weight distance duration kg bytes milliseconds"
_MEASURES = f"{AMOUNTS} balance debit credit value rate tax discount percent"
_CODES = (
    "zip postal postcode plz phone mobile fax tel ssn iban account card sku ean upc gtin isbn code "
    "version release revision"
)
# Each format, with its group mark and its decimal mark. A leading zero makes a code, not a number.
_FORMATS = {
    "": ("", "."),
    "1,234.5": (",", "."),
    "1.234,5": (".", ","),
    "1 234,5": (" ", ","),
    "1 234.5": (" ", "."),
    "1'234.5": ("'", "."),
}
_SYMBOL = (
    r"[A-Z]{0,2}[$€£¥₹₽₩₺₪]|[kF]r\.?|zł|Kč|Ft"
    r"|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|SGD|HKD"
)
_SIGNS = r"[-+()\u2212\s]*"
_MONEY = re.compile(
    rf"{_SIGNS}(?P<before>{_SYMBOL})?{_SIGNS}(?P<number>\d(?:[\d.,' ]*\d)?)?"
    rf"{_SIGNS}(?P<after>{_SYMBOL})?{_SIGNS}"
)
_SCIENCE = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]\d\d?)?", re.ASCII)
_LONGEST = 80
_MARK_DOUBT = "its mark may be decimal or may group thousands. Give it a type, and 1,234.5 or 1.234,5"


def is_code(name: str) -> bool:
    return has_word(name, _CODES) and not ends_in(name, _MEASURES)


def is_plain(text: str) -> bool:
    return bool(_pattern("", ".").fullmatch(text))


def look_of_numbers(name: str, texts: Counter[str], separator: str) -> Look | None:
    """`texts` have no spaces around them. `separator` is that of their file, if it has one."""
    if is_code(name) or not texts or max(map(len, texts)) > _LONGEST:
        return None
    values: Counter[str] = Counter()
    for text, count in texts.items():
        values[re.sub(r"\s", " ", text)] += count
    return _plain(name, values, separator) or _percent(values) or _money(name, values)


def decimal_for(values: Iterable[object], whole: int = 0, scale: int = 0) -> str | None:
    """A decimal with at least these digits, and room for each value that is a number, if there is one."""
    for value in values:
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            continue
        if number.is_finite() and number:
            digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
            whole, scale = max(whole, number.adjusted() + 1), max(scale, len(digits) - number.adjusted() - 1)
    return f"decimal({max(whole + scale, 1)},{scale})" if whole + scale <= 38 else None


def _plain(name: str, values: Counter[str], separator: str) -> Look | None:
    if any(value[0] == "+" and not re.search("[.,]", value) for value in values):
        # A telephone number, as likely as not.
        return None
    format_ = _format(values, separator)
    if format_ is None:
        # 1.23457E+15 in a column of ids is a spreadsheet's damage, not a measurement.
        if ends_in(name, "id key no number") or not all(map(_SCIENCE.fullmatch, values)):
            return None
        return Look("double" if all(map(_fits_double, values)) else decimal_for(values) or "text")
    if isinstance(format_, Look):
        return format_
    numbers = [_canonical(value, format_) for value in values]
    if len(set(map(Decimal, numbers))) < len(set(numbers)) and not has_word(name, _MEASURES):
        doubt = "some of its values differ only as 1.1 and 1.10 do. Give it a type if those are the same"
        return Look("text", doubt=doubt)
    whole, scales = _digits(numbers)
    # Exports write 1.0 for 1 in a column that has nulls.
    is_count = ends_in(name, "id count type year") and not any(
        n.partition(".")[2].strip("0") for n in numbers
    )
    if scales == {0} or is_count:
        return Look("integer", format_) if whole <= 18 else None
    if max(scales) > 8 and all(map(_fits_double, numbers)):
        return Look("double", format_)
    return replace(look, format=format_) if (look := _decimal(whole, scales)) else None


def _percent(values: Counter[str]) -> Look | None:
    numbers = Counter({value.removesuffix("%").rstrip(): count for value, count in values.items()})
    format_ = _format(numbers, ";") if any(value.endswith("%") for value in values) else None
    if not isinstance(format_, str):
        return format_ and Look("text", doubt=f"{_MARK_DOUBT} in the rule percent")
    if any(not value.endswith("%") and value.strip("0.,") for value in values):
        return Look("text", doubt="only some of its numbers have a percent sign. Give it the rule percent")
    whole, scales = _digits([_canonical(number, format_) for number in numbers])
    look = _decimal(whole, {scale + 2 for scale in scales} | {0})
    return look and replace(look, rule=("percent", "fraction", format_))


def _money(name: str, values: Counter[str]) -> Look | None:
    symbols, numbers, signs = set(), Counter[str](), set()
    for value, count in values.items():
        found = _MONEY.fullmatch(value)
        sign = re.sub(r"[^-+()\u2212]", "", value)
        if not found or sign not in ("", "+", "-", "\u2212", "()") or (found["before"] and found["after"]):
            return None
        symbol = found["before"] or found["after"]
        # Excel's Accounting format writes zero as a dash beside the symbol.
        if not found["number"] and not (symbol and sign == "-"):
            return None
        symbols |= {symbol} - {None}
        signs.add("-" if value.endswith("-") else sign.strip("+-"))
        numbers[found["number"] or "0"] += count
    has_fractions = any(re.search("[.,]", number) for number in numbers)
    # (1) may be a footnote's mark, and 12- a grade.
    if not symbols and not (signs - {""} and (has_fractions or has_word(name, _MEASURES))):
        return None
    # Nobody writes dollars or pounds with three places after a comma.
    is_english = symbols <= {"$", "£"} and bool(symbols) and all(map(_pattern(",", ".").fullmatch, numbers))
    format_ = "1,234.5" if is_english and any("," in n for n in numbers) else _format(numbers, ";")
    if not isinstance(format_, str):
        return format_ and Look("text", doubt=f"{_MARK_DOUBT} in the rule currency")
    if len(symbols) > 1:
        return Look("text", doubt="its amounts are in several currencies, which the rule currency would drop")
    whole, scales = _digits([_canonical(number, format_) for number in numbers])
    look = _decimal(whole, scales if max(scales) > 2 else {2})
    symbol = next((symbol for symbol in symbols if all(symbol in value for value in values)), "")
    return look and replace(look, rule=("currency", format_, ""), symbol=symbol)


def _format(values: Counter[str], separator: str) -> str | Look | None:
    """The one format of all the values, or the doubt, or None if they are no numbers."""
    fitting = [name for name, marks in _FORMATS.items() if all(map(_pattern(*marks).fullmatch, values))]
    if not fitting:
        return None
    marked = Counter({value: count for value, count in values.items() if re.search("[.,]", value)})
    if marked and len({_FORMATS[name][1] for name in fitting}) > 1:
        return Look("text", doubt=_MARK_DOUBT)
    if not marked or _FORMATS[fitting[0]][1] == ".":
        return fitting[0]
    # A decimal comma turns every 1,234 and 1.234 of the column, so it takes more than a stray cell.
    telling = [value for value in marked if not _pattern(",", ".").fullmatch(value)]
    if len(telling) == 1 and len(marked) > 3:
        return Look("text", doubt=_MARK_DOUBT)
    is_grouped = any(re.search("[. ]", value) for value in telling)
    if separator != ";" and not is_grouped and marked.total() * 2 < values.total() and len(telling) < 10:
        doubt = (
            "a few of its numbers have a comma, which may be decimal or make a list. Give it a type and 0,5"
        )
        return Look("text", doubt=doubt)
    return fitting[0]


def _canonical(value: str, format_: str) -> str:
    group, point = _FORMATS[format_]
    return value.removeprefix("+").replace(group, "").replace(point, ".")


def _digits(numbers: Collection[str]) -> tuple[int, set[int]]:
    """The most digits before the point, and each count of them after it."""
    parts = [number.lstrip("-").partition(".") for number in numbers]
    return max(len(part[0]) for part in parts), {len(part[2]) for part in parts}


def _decimal(whole: int, scales: set[int]) -> Look | None:
    # A later value with more places is quarantined, so a scale that varies gets room to spare.
    scale = 2 if scales == {2} else max(min(max(scales) + 2, 38 - whole), max(scales), 4)
    return Look(f"decimal({18 if whole + scale <= 14 else 38},{scale})") if whole + scale <= 38 else None


def _fits_double(number: str) -> bool:
    return Decimal(repr(float(number))) == Decimal(number)


def _pattern(group: str, point: str) -> re.Pattern[str]:
    grouped = rf"|[1-9]\d{{0,2}}([{group}]\d{{3}})+" if group else ""
    return re.compile(rf"[-+]?((0|[1-9]\d*{grouped})([{point}]\d+)?|[{point}]\d+)", re.ASCII)
