"""The `format` of a column: the look of a number, the words of a boolean, or the patterns of a time."""

import re
from functools import lru_cache
from typing import Any

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError

_TOKEN = re.compile(r"'[^']*'|([A-Za-z])\1*|[^A-Za-z]")
_MONTHS = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_FIELDS = {
    "yyyy": ("year", r"[1-9]\d{3}|000[1-9]", "%Y"),
    "yy": ("short_year", r"\d\d", "%y"),
    "MMMM?": ("month_name", _MONTHS, None),
    "MM?": ("month", "0?[1-9]|1[0-2]", "%m"),
    "dd?": ("day", r"[0-2]?\d|3[01]", "%d"),
    "HH?": ("hour", r"[01]?\d|2[0-3]", "%H"),
    "hh?": ("half_hour", "0?[1-9]|1[0-2]", None),
    "mm?": ("minute", r"[0-5]?\d", "%M"),
    "ss?": ("second", r"[0-5]?\d", "%S"),
    "S+": ("fraction", r"\d{1,9}", None),
    "a+": ("half", "[AaPp][Mm]", None),
    "E+": ("weekday", "[A-Za-z]{2,9}", None),
    "X+|x+|Z+": ("offset", r"Z|[+-](?:0\d|1[0-7])(?::?[0-5]\d)?", None),
}
"""By the letters of a pattern: the field, what it matches, and DuckDB's own code for it."""
_LETTERS = (
    "Use yyyy, yy, M, MMM, d, H, h, m, s, S, a, E and X, as in d/M/yyyy; other letters go in single quotes."
)


@lru_cache(maxsize=1024)
def read_format(cell: str, type_: str) -> Any:
    """As the macros take it. `type_` is blank when the column takes its source's type."""
    family = cells.type_family(type_)
    if family == "text":
        raise CellError(f"a {type_} column takes none. Change the type, or clear the format.")
    if family == "number":
        return number_look(cell)
    if family == "time":
        return [_time_pattern(pattern) for pattern in cells.items(cell)]
    if family == "boolean" and len(cells.items(cell)) != 2:
        raise CellError(
            f'"{cell}" does not suit a boolean. Give the words for true and false, as in ja|nein.'
        )
    return list(cells.items(cell.lower()))


def number_look(cell: str) -> dict[str, str]:
    """The decimal mark of a look such as 1.234,5, and the mark that groups its digits."""
    marks = re.findall("[^0-9#]", cell)
    if not re.fullmatch(r"[0-9#]+([.,'’\s][0-9#]+)*", cell) or len(set(marks)) > 2:
        raise CellError(f'"{cell}" is not the look of a number. Write one such as 1,234.5 or 1.234,5.')
    if re.fullmatch(r"[1-9#][0-9#]{0,2}[.,][0-9#]{3}", cell):
        raise CellError(
            f'in "{cell}" the mark may be decimal or may group thousands. Show both, as in 1,234.5.'
        )
    has_point = bool(marks) and marks[-1] in ".," and marks.count(marks[-1]) == 1
    group = marks[0] if len(marks) > has_point else ""
    point = marks[-1] if has_point else "," if group == "." else "."
    return {"point": point, "group": " " if group.isspace() else group.replace("’", "'")}


def _time_pattern(pattern: str) -> dict[str, Any]:
    """What it matches, the field of each group, and the pattern for `strptime` if there is one."""
    tokens = [" ", *(match[0] for match in _TOKEN.finditer(pattern)), " "]
    regex, fields = "", []
    codes: list[str | None] = []
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if found := next((field for letters, field in _FIELDS.items() if re.fullmatch(letters, token)), None):
            name, matched, code = found
            # With no separator beside it, a field needs all its digits.
            is_packed = (
                token[0] in "MdHhms" and len(token) < 3 and not {before[0], after[0]}.isdisjoint("yMdHhmsS")
            )
            regex += f"({matched.replace('?', '') if is_packed else matched})"
            fields.append(name)
            codes.append(code)
        elif token[0].isascii() and token[0].isalpha() and token != "T":
            raise CellError(f'"{pattern}" has "{token}". {_LETTERS}')
        elif token == " " and after[0] == "a":
            regex += r"[\s\pZ]*"  # Windows, macOS and browsers write a narrow space here, and people none.
        else:
            text = (token[1:-1] or "'") if len(token) > 1 else token
            regex += re.sub(r"([][\\.^$*+?(){}|])", r"\\\1", text)
            codes.append(text.replace("%", "%%"))
    kinds = [name.removeprefix("short_").removesuffix("_name").removeprefix("half_") for name in fields]
    if not {"year", "month"} <= set(kinds) or len(set(kinds)) < len(kinds):
        raise CellError(
            f'"{pattern}" needs a year and a month, and no field twice. MM is the month, mm the minute.'
        )
    if ("half_hour" in fields) != ("half" in fields):
        raise CellError(
            f'in "{pattern}", h is a 12-hour clock and goes with a (AM or PM). Use H for 24 hours.'
        )
    return {"regex": regex, "fields": fields, "strptime": "" if None in codes else "".join(map(str, codes))}
