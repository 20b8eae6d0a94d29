"""The sheets of an architect's workbook as lines of text, under the headers that the seeds use."""

import io
import zipfile
import zlib
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from lakemill.errors import UsageError
from lakemill.seeds.layout import BY_NAME
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Place
from lakemill.seeds.sheet import MAX_BYTES, MAX_TITLE_LINES
from lakemill_sources.files.layout import Unreadable
from lakemill_sources.files.workbook import check_size

_SHEETS = {
    "tables": "tables table entities",
    "columns": "columns column attributes fields",
    "rules": "rules rule checks quality",
}
_NEEDED = {"tables": {"table"}, "columns": {"table", "column"}, "rules": {"table", "rule"}}
_SHARED = {
    "table": "table_name target_table entity entity_name",
    "description": "comment comments definition",
}
_COLUMN = {"column": "column_name target_column attribute attribute_name field field_name"}
_OTHER_NAMES = {
    "tables": _SHARED
    | {
        "connection": "source_system system",
        "object": "source_table source_object",
        "load": "load_type load_mode",
        "keys": "key primary_key pk business_key",
        "cursor": "watermark watermark_column cursor_column",
        "history": "scd scd_type",
    },
    "columns": _SHARED
    | _COLUMN
    | {
        "source_column": "source_field source_name",
        "type": "data_type datatype",
        "key": "key primary_key pk is_key",
        "required": "required mandatory not_null",
        "nullable": "nullable is_nullable",
        "pii": "pii personal personal_data",
        "references": "references foreign_key fk",
    },
    "rules": _SHARED | _COLUMN | {"rule": "rule_name rule_type check", "argument": "parameter"},
}


class Line(dict[str, str]):
    place: Place

    def __missing__(self, header: str) -> str:
        return ""


def read_sheets(path: Path, notes: list[str]) -> dict[str, list[Line]]:
    """The lines of `tables`, `columns` and `rules`. What is not read is named in `notes`."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path.name} is larger than {MAX_BYTES >> 20} MiB. Split it by domain.")
        check_size(io.BytesIO(path.read_bytes()), notes.append)
        with CalamineWorkbook.from_path(path) as book:
            found: dict[str, list[Line]] = {}
            for name in book.sheet_names:
                words = snake_case(name).split("_")
                seed = next((seed for seed, names in _SHEETS.items() if words[-1] in names.split()), None)
                if seed is None:
                    notes.append(f'The sheet "{name}" is not read.')
                    continue
                grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                found.setdefault(seed, []).extend(_lines(f"{path.name}[{name}]", seed, grid, notes))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except Unreadable as error:
        raise UsageError(f"{path.name}: {error}") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UsageError(
            f"{path.name} does not open as a workbook ({error}). Save it again as .xlsx."
        ) from None
    if not any(found.values()):
        raise UsageError(f"{path.name} has no rows on a sheet named Tables, Columns or Rules.")
    return {seed: found.get(seed, []) for seed in _SHEETS}


def _lines(file: str, seed: str, grid: list[list[Any]], notes: list[str]) -> list[Line]:
    known = {name: header for header, names in _OTHER_NAMES[seed].items() for name in names.split()}
    known |= {header: header for header in BY_NAME[seed].known}
    filled = [(number, row) for number, row in enumerate(grid, 1) if any(cell != "" for cell in row)]
    for start, (number, titles) in enumerate(filled[:MAX_TITLE_LINES]):
        headers = [known.get(snake_case(str(title)), "") for title in titles]
        if _NEEDED[seed] <= set(headers):
            if twice := [header for header in headers if header and headers.count(header) > 1]:
                raise UsageError(f'{file}:{number}: two headings mean "{twice[0]}". Keep one.')
            if unread := [
                str(title) for title, header in zip(titles, headers, strict=True) if title and not header
            ]:
                notes.append(f"{file}: these headings are not read: {', '.join(unread)}.")
            return _filled_down([_line(Place(file, n), headers, row) for n, row in filled[start + 1 :]])
    if filled:
        raise UsageError(f"{file}: no row of headings has {' and '.join(sorted(_NEEDED[seed]))}. Add them.")
    return []


def _line(place: Place, headers: list[str], row: list[Any]) -> Line:
    line = Line({header: _text(cell) for header, cell in zip(headers, row, strict=False) if header})
    line.place = place
    limit = dict(zip(headers, row, strict=False)).get("limit")
    # A cell that shows 2% holds 0.02.
    if isinstance(limit, float) and 0 < limit < 1:
        line["limit"] = f"{(Decimal(repr(limit)) * 100).normalize():f}%"
    history = snake_case(line["history"]).replace("_", "").removeprefix("scd").removeprefix("type")
    if history in ("1", "2"):
        line["history"] = f"scd{history}"
    return line


def _filled_down(lines: list[Line]) -> list[Line]:
    """A table's name is often written once, or merged, above its columns."""
    lines = [line for line in lines if any(line.values())]
    for above, line in pairwise(lines):
        if not line["table"] and (line["column"] or line["rule"]):
            line["table"] = above["table"]
    return lines


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{Decimal(repr(cell)).normalize():f}"
    if isinstance(cell, date):
        return cell.isoformat(" ") if isinstance(cell, datetime) else cell.isoformat()
    return str(cell).replace("\r\n", "\n").strip()
