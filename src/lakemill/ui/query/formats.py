"""Rows as a table for people, or as CSV or JSON for programs."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable
from datetime import date, time
from decimal import Decimal
from itertools import islice
from typing import Any

from lakemill.display import FORMULA, NUMBER, grid, numeric_columns

Rows = Iterable[tuple[Any, ...]]


def _json(value: Any) -> str:
    """Decimals keep every digit, which a detour through float would not."""
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(str(key))}: {_json(item)}" for key, item in value.items()) + "}"
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return json.dumps(value, ensure_ascii=False)
    return _json(value.isoformat() if isinstance(value, date | time) else _text(value))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return _json(value) if isinstance(value, bool | list | dict | Decimal) else str(value)


def _harmless(value: Any) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(value, str) and re.match(FORMULA, value) and not re.fullmatch(NUMBER, value):
        return f"'{value}"
    return "" if value is None else _text(value)


def _print_in_utf8() -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", newline="")


def print_csv(names: list[str], rows: Rows) -> None:
    _print_in_utf8()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_harmless, names))
    writer.writerows(map(_harmless, row) for row in rows)


def print_json(names: list[str], rows: Rows) -> None:
    _print_in_utf8()
    keys: list[str] = []
    for name in names:
        while name in keys:
            name += "_"
        keys.append(name)
    opening = "["
    for row in rows:
        print(opening, _json(dict(zip(keys, row, strict=True))), sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_table(names: list[str], rows: Rows, limit: int) -> None:
    taken = list(islice(rows, limit + 1))
    shown = [["NULL" if value is None else _text(value) for value in row] for row in taken[:limit]]
    rule = ["-" * len(name) for name in names]
    print(grid([names, rule, *shown], numeric_columns(taken)))
    if len(taken) > limit:
        print(f"(the first {limit:,} rows; use --limit or --format csv for more)")
    else:
        print(f"({len(taken):,} row{'s' * (len(taken) != 1)})")
