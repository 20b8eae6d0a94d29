"""The cells of a rule: its argument and value, as the catalogue declares them, its action and its limit."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from lakemill.seeds import cells, excel, options
from lakemill.seeds.catalogue import Entry, Parameter
from lakemill.seeds.cells import CellError
from lakemill.seeds.formats import number_look
from lakemill.seeds.json_paths import read_path
from lakemill.seeds.names import suggest
from lakemill.seeds.regex import group_count
from lakemill.seeds.sheet import Row
from lakemill.seeds.sql import read_row_expression

ACTIONS = ("quarantine", "warn", "drop", "fail")
OF_THE_COLUMN = ("value", "values", "range")
AS_TYPED = ("list", "values", "columns", "sql", "range")
"""Kinds whose own double quotes mean something, so that the record keeps them."""
NARROWER = {
    ("currency", "argument"): "look",
    ("percent", "value"): "look",
    ("split", "value"): "part",
    ("length", "argument"): "lengths",
    ("lookup", "value"): "pairs",
    ("null_rate", "argument"): "share",
    ("row_count_change", "argument"): "tolerance",
    ("total_matches", "value"): "tolerance",
}
"""Cells that have a stricter form than their kind in the catalogue."""
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_COMMA_NUMBERS = re.compile(r"[-+\d.|% ]*\d,\d[-+\d.,|% ]*")


def read_action(row: Row) -> str:
    action = row["action"].lower()
    if action and action not in ACTIONS:
        row.refuse(f'no action named "{action}". {suggest(action, ACTIONS)}')
    return action


def read_limit(row: Row) -> str:
    if not row["limit"] or excel.refuse_damage(row, "limit"):
        return ""
    if row.sheet.delimiter != ",":
        row.repair("limit", row.parse("limit", excel.with_points, ""))
    row.repair("limit", re.sub(r"\s+%", "%", row["limit"]))
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(%?)", row["limit"])
    # A spreadsheet saves 10% as 0.1 unless the cell has a percent format, and that would allow no row.
    if row["limit"] and (not match or (float(match[1]) > 100 if match[2] else float(match[1]) % 1)):
        row.refuse(f'limit is "{row["limit"]}". Write a number of rows such as 100, or a share such as 2.5%.')
    return row["limit"]


def read_parameters(row: Row, entry: Entry, type_: str) -> tuple[str, str]:
    """The argument and the value. `type_` is the column's declared type, if it is known."""
    return (
        _parameter(row, "argument", entry, entry.argument, type_),
        _parameter(row, "value", entry, entry.value, type_),
    )


def _parameter(row: Row, header: str, entry: Entry, parameter: Parameter, type_: str) -> str:
    kind = NARROWER.get((entry.name, header), parameter.kind)
    if not row[header]:
        if not parameter.optional:
            example = f", such as {entry.example[header]}" if entry.example.get(header) else ""
            row.refuse(f"{entry.name} needs {'an' if header == 'argument' else 'a'} {header}{example}.")
        return ""
    if not kind:
        row.refuse(f"{entry.name} takes no {header}. Clear the cell.")
        return ""
    if excel.refuse_damage(row, header):
        return ""
    # A total or a count is a number of its own, whatever the column's type.
    family = "" if entry.stage == "table" else cells.type_family(type_)
    try:
        if row.sheet.delimiter != ",":
            row.repair(header, _plain_numbers(row[header], kind, entry, family))
        cell = row[header] if kind in AS_TYPED else cells.text(row[header])
        _check(
            cell, kind, parameter.choices, family, ("number",) if entry.name == "row_count" else entry.types
        )
    except CellError as error:
        row.refuse(f"the {header} of {entry.name}: {error}")
        return ""
    return cell.lower() if kind == "choice" else cell


def _plain_numbers(cell: str, kind: str, entry: Entry, family: str) -> str:
    if kind in ("number", "count", "share", "tolerance"):
        return excel.with_points(cell)
    if kind not in OF_THE_COLUMN or not re.fullmatch(r"[-+\d.,|% ]+", cell):
        return cell
    if family == "number" or (not family and entry.types and "text" not in entry.types) or kind == "range":
        return excel.with_points(cell)
    if not family and _COMMA_NUMBERS.fullmatch(cell):
        raise CellError(
            f'"{cell}" may be a number or text, as the column has no declared type. '
            "Write a number with a point, or text inside double quotes."
        )
    return cell


def bounds(cell: str) -> tuple[str, str]:
    """The ends of `a..b`. One may be blank."""
    low, dots, high = cells.text(cell).partition("..")
    if not dots or not (low.strip() or high.strip()):
        raise CellError(f'"{cell}" is not a range. Write one such as 0..100.')
    return cells.text(low), cells.text(high)


@lru_cache(maxsize=4096)
def _check(cell: str, kind: str, choices: tuple[str, ...], family: str, suits: tuple[str, ...]) -> None:
    if kind == "choice":
        options.choice(*(choice.lower() for choice in choices))(cell)
    elif kind in OF_THE_COLUMN:
        if kind == "values":
            _check_list(cell, ";\n" if family == "number" else ",;\n")
        given = bounds(cell) if kind == "range" else cells.items(cell) if kind == "values" else (cell,)
        values = [_typed(value, (family,) if family else suits) for value in given if value]
        if kind == "range" and len(values) == 2 and _descends(*values):
            raise CellError(f'"{cell}" holds nothing. Put the lower end first.')
    elif kind == "list":
        _check_list(cell, "\n")
    elif kind in CHECKS:
        CHECKS[kind](cell)


def _check_list(cell: str, separators: str) -> None:
    """A list that is written in another way would match nothing, and nobody would be told."""
    if '"' in cell:
        return
    if "|" not in cell and any(separator in cell for separator in separators):
        raise CellError(
            f'"{cell}" is a list of one item. Separate items with |, or put the one inside double quotes.'
        )
    if all(re.fullmatch("'.+'", item) for item in cells.items(cell)):
        raise CellError(
            f"the single quotes of {cell} would be part of the text. Leave them out, "
            "or put each item inside double quotes to keep them."
        )


def _descends(low: Any, high: Any) -> bool:
    if isinstance(low, str) or type(low) is not type(high):
        return False
    return bool(low > high)


def _typed(value: str, families: tuple[str, ...]) -> Decimal | datetime | str:
    if not families or "text" in families:
        return value
    if "number" in families and _NUMBER.fullmatch(value):
        return Decimal(value)
    if "boolean" in families and value.lower() in (
        "true",
        "false",
        "yes",
        "no",
        "y",
        "n",
        "t",
        "f",
        "1",
        "0",
    ):
        return value
    if "time" in families and re.match(r"\d{4}-\d\d-\d\d", value):
        try:
            return datetime.fromisoformat(value).replace(tzinfo=None)
        except ValueError:
            pass
    looks = {
        "number": "a number such as 1234.5",
        "time": "a date such as 2026-01-31",
        "boolean": "true or false",
    }
    raise CellError(
        f'"{value}" does not suit the column. Write {" or ".join(looks.get(f, f) for f in families)}.'
    )


def _shape(pattern: str | re.Pattern[str], wanted: str) -> Callable[[str], None]:
    def check(cell: str) -> None:
        if not re.fullmatch(pattern, cell):
            raise CellError(f'"{cell}" is not {wanted}.')

    return check


CHECKS: dict[str, Callable[[str], object]] = {
    "count": _shape(r"[0-9]{1,18}", "a whole number. Write one such as 2"),
    "number": _shape(_NUMBER, "a number. Write one with a point and no separators, such as 1234.5"),
    "share": _shape(r"(100|[0-9]{1,2}(\.[0-9]+)?)\s?%|0", "a share. Write one such as 2.5%"),
    "tolerance": _shape(r"[0-9]+(\.[0-9]+)?(\s?%)?", "a number or a share. Write one such as 100 or 2.5%"),
    "lengths": _shape(r"[0-9]+|[0-9]* ?\.\. ?[0-9]+|[0-9]+ ?\.\.", "a length. Write one such as 5, or 3..10"),
    "pairs": _shape(
        r"[^=|]+(=[^=|]+)?(\|[^=|]+(=[^=|]+)?)*", "a match. Write theirs=ours, or a list of such pairs"
    ),
    "regex": group_count,
    "json_path": read_path,
    "look": number_look,
    "part": _shape(r"-?[1-9][0-9]{0,5}", "a part. Count from 1, or from -1 at the end"),
    "sql": read_row_expression,
    "reference": _shape(
        r"[^.]+\.[^.]+(\..+)?", "a column of a table. Write table.column or domain.table.column"
    ),
    "duration": cells.duration,
    "timezone": options.timezone,
}
