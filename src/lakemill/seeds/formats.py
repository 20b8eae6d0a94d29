"""The `format` of a column, and paths into JSON."""

import re
from functools import lru_cache

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError

_TOKEN = re.compile(r"'[^']*'|([A-Za-z])\1*")
_FIELD = re.compile(r"yy|yyyy|M{1,4}|dd?|HH?|hh?|mm?|ss?|S+|a+|E+|X+|x+|Z+|T")
_LETTERS = (
    "Use yyyy, yy, M, MMM, d, H, h, m, s, S, a, E and X, as in d/M/yyyy; other letters go in single quotes."
)


@lru_cache(maxsize=1024)
def check_format(cell: str, type_: str) -> None:
    """`type_` is blank when the column takes its source's type."""
    family = cells.type_family(type_)
    if family == "text":
        raise CellError(f"a {type_} column takes none. Change the type, or clear the format.")
    if family == "number":
        check_number_look(cell)
    elif family == "boolean" and len(cells.items(cell)) != 2:
        raise CellError(
            f'"{cell}" does not suit a boolean. Give the words for true and false, as in ja|nein.'
        )
    elif family == "time":
        for pattern in cells.items(cell):
            _check_time_pattern(pattern)


def check_number_look(cell: str) -> None:
    if not re.fullmatch(r"[0-9#]+([.,'’\s][0-9#]+)*", cell) or len(set(re.findall("[^0-9#]", cell))) > 2:
        raise CellError(f'"{cell}" is not the look of a number. Write one such as 1,234.5 or 1.234,5.')
    if re.fullmatch(r"[1-9#][0-9#]{0,2}[.,][0-9#]{3}", cell):
        raise CellError(
            f'in "{cell}" the mark may be decimal or may group thousands. Show both, as in 1,234.5.'
        )


def _check_time_pattern(pattern: str) -> None:
    fields = [match[0] for match in _TOKEN.finditer(pattern) if match[1]]
    if unknown := next((field for field in fields if not _FIELD.fullmatch(field)), None):
        raise CellError(f'"{pattern}" has "{unknown}". {_LETTERS}')
    letters = [field[0] for field in fields]
    if (
        not {"y", "M"} <= set(letters)
        or any(letters.count(letter) > 1 for letter in "dHhms")
        or letters.count("M") > 1
    ):
        raise CellError(
            f'"{pattern}" needs a year and a month, and no field twice. MM is the month, mm the minute.'
        )
    if ("h" in letters) != ("a" in letters):
        raise CellError(
            f'in "{pattern}", h is a 12-hour clock and goes with a (AM or PM). Use H for 24 hours.'
        )


def check_json_path(cell: str) -> None:
    rest = re.sub(r"^\$(?=[.\[]|$)", "", cell)
    left_over = re.sub(r'\[[0-9]{1,9}\]|(?:^|\.)(?:"[^"]+"|[^\].\["]+)', "", rest)
    if left_over or re.search(r"['\\]", rest) or "*" in rest.split("."):
        raise CellError(f'"{cell}" is not a path into JSON. Write one such as items[0].sku.')
