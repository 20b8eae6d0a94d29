"""One sheet of an Excel or OpenDocument workbook. Cells keep their types."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lakemill_sources.contract import FAULT
from lakemill_sources.files.batches import field_name
from lakemill_sources.files.header import SAMPLE_ROWS, find_header
from lakemill_sources.files.layout import Layout, Note, Unreadable
from lakemill_sources.files.not_data import LINE, mark_non_data
from lakemill_sources.files.number_formats import Formats, NumberFormat, padded, read_formats
from lakemill_sources.files.streams import BLOCK, FREE_EXPANSION, MAX_EXPANSION, MIB
from lakemill_sources.records import from_columns

MAX_WORKBOOK = 256 * MIB
MAX_UNPACKED = 2048 * MIB
MAX_CELLS = 50_000_000

_NOTES_ROWS = 20
_NOTES_NAME = re.compile(
    r"(?i)notes?|read.?me|about|info(rmation)?|cover(.?(sheet|page))?|(table.of.)?contents|instructions?"
    r"|disclaimer|hinweise?|inhalt|notas?"
)
_MOST_PLACES = 10
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^>]*(?<!/)>')
_LAST_ROW = re.compile(rb'.* r="[A-Z]+(\d{1,9})"[^>]*(?<!/)>', re.S)
_UNCOMPUTED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(blocks: Iterator[bytes], layout: Layout, note: Note) -> Iterator[pa.Table]:
    content = io.BytesIO()
    for block in blocks:
        if content.write(block) and content.tell() > MAX_WORKBOOK:
            raise Unreadable(f"a workbook may be at most {MAX_WORKBOOK // MIB} MiB. Export it as CSV.")
    try:
        check_size(content, note)
        content.seek(0)
        with CalamineWorkbook.from_filelike(content) as book:
            sheet = _choose(book, layout.sheet, note)
            cells = sheet.to_python(preserve_errors=True, empty_as_none=True)
            top, left = sheet.start or (0, 0)
        formats = read_formats(content, sheet.name, note) if layout.number_formats else {}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError):
        if content.getvalue()[:200].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"<", b"MIME")):
            raise Unreadable(
                "it is a web page or XML under a workbook's name. Open it in Excel and save it as .xlsx."
            ) from None
        raise Unreadable(
            "it is not a whole workbook: it is cut off, damaged, protected by a password, "
            "or of another format. "
            "Save it again, or set the option `format`."
        ) from None
    rows = [(line, row) for line, row in enumerate(cells, top + 1) if any(map(_text, row))]
    if rows:
        yield _table(rows, {column - left: found for column, found in formats.items()}, layout, note)


def _table(rows: list[tuple[int, Any]], formats: Formats, layout: Layout, note: Note) -> pa.Table:
    top = [row for row in rows if row[0] >= (layout.header_row or 0)][:SAMPLE_ROWS]
    header = find_header([(line, [_text(cell) for cell in row]) for line, row in top], layout, note)
    rows = [row for row in rows if row[0] >= max(header.line + 1, layout.data_row or 0)]
    if layout.footer_rows:
        del rows[-layout.footer_rows :]
    texts = {
        name: pa.array([_text(row[column]) or None for _, row in rows], pa.string())
        for column, name in enumerate(header.names)
    }
    lines = pa.array([line for line, _ in rows], pa.int64())
    (marked,) = mark_non_data([pa.table(texts | {LINE: lines})], header, layout, note, "row")
    by_line, kept = dict(rows), marked[LINE].to_pylist()
    columns, decimals = [], {}
    for column, name in enumerate(header.names):
        if name in header.unnamed and marked[name].null_count == len(marked):
            continue
        values = [by_line[line][column] for line in kept]
        shown = [formats[column].get(line - 1) for line in kept] if column in formats else []
        columns.append((name, _typed(_as_codes(values, shown))))
        decimals[name] = _as_decimals(columns[-1][1], shown)
    if FAULT in marked.column_names:
        columns.append((FAULT, marked[FAULT].to_pylist()))
    table = from_columns(columns, len(kept))
    for number, field in enumerate(table.schema):
        if field.type in (pa.int64(), pa.float64()) and (exact := decimals[field_name(field)]) is not None:
            table = table.set_column(number, field.with_type(exact.type), exact)
    return table


def _as_codes(values: Sequence[Any], formats: Sequence[NumberFormat | None]) -> Sequence[Any]:
    """Where a format pads numbers with zeros, the column's whole numbers are the text that Excel shows."""
    codes = [
        found.code if found and _is_whole(value) else ""
        for value, found in zip(values, formats, strict=False)
    ]
    if not any(codes):
        return values
    return [
        padded(int(value), code or "0") if _is_whole(value) else value
        for value, code in zip(values, codes, strict=True)
    ]


def _is_whole(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 2**53 and value == int(value)


def _as_decimals(values: Sequence[Any], formats: Sequence[NumberFormat | None]) -> pa.Array | None:
    """Where a format has fixed places, the column's numbers as decimals, with more if any needs them."""
    numbers = [value if type(value) in (int, float) else None for value in values]
    shown = (
        found.places for value, found in zip(numbers, formats, strict=False) if found and value is not None
    )
    if not (places := max(shown, default=0)):
        return None
    # Excel works to 15 digits. Those after them are what binary arithmetic left, as in 0.30000000000000004.
    exact = [None if value is None else Decimal(f"{value:.15g}") for value in numbers]
    if not all(number.is_finite() and abs(number) < 10**12 for number in exact if number):
        return None
    needed = max((-int(number.as_tuple().exponent) for number in exact if number), default=0)
    # A quotient or a measurement fills all 15, and stays a double.
    is_full = any(len(number.as_tuple().digits) == 15 for number in exact if number)
    if is_full or max(places, needed) > _MOST_PLACES:
        return None
    scale = max(places, needed)
    return pa.array(exact, pa.decimal128(18 if scale <= 6 else 38, scale))


def _text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.value if isinstance(cell, CellError) else str(cell).strip()


def _typed(values: Sequence[Any]) -> Sequence[Any]:
    """A workbook has one type of number and one of date. A column takes the narrowest that fits it."""
    types = set(map(type, values))
    if float in types and all(v.is_integer() and abs(v) <= 2**53 for v in values if type(v) is float):
        values = [int(v) if type(v) is float else v for v in values]
    elif {float, int} <= types:
        values = [float(v) if type(v) is int and abs(v) <= 2**53 else v for v in values]
    if {date, datetime} <= types:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    if types & {str, CellError, timedelta}:
        values = [_as_shown(value) for value in values]
    return values


def _as_shown(value: Any) -> Any:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value), timedelta(minutes=1))
        sign = "-" if value < timedelta() else ""
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{str(seconds)[5:]}"
    return value.value if isinstance(value, CellError) else None if value == "" else value


def _choose(book: CalamineWorkbook, wanted: str, note: Note) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted:
        for sheet in sheets:
            if sheet.name.strip().casefold() == wanted.strip().casefold():
                return book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        raise Unreadable(f'it has no sheet "{wanted}". Its sheets are {_listed(sheets)}.')
    visible = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible_sheets(book)]
    filled = [sheet for sheet in visible if sheet.height]
    tables = [sheet for sheet in filled if not is_notes(sheet)]
    tables = tables or [sheet for sheet in filled if sheet.width > 1] or filled or visible[:1]
    if len(tables) != 1:
        raise Unreadable(f"several sheets have data: {_listed(tables or sheets)}. Set the option `sheet`.")
    if len(filled) > 1:
        note(f'read the sheet "{tables[0].name}", as the others hold only a few lines of notes. See `sheet`.')
    return tables[0]


def visible_sheets(book: CalamineWorkbook) -> list[str]:
    """Charts and macros have sheets too, but no cells."""
    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def is_notes(sheet: CalamineSheet) -> bool:
    """A few lines or labels, or a page that is named like notes and opens with a title."""
    top = sheet.to_python(nrows=_NOTES_ROWS)
    rows = [texts for row in top if (texts := list(filter(None, map(_text, row))))]
    widest, is_short = max(map(len, rows), default=0), sheet.height <= _NOTES_ROWS
    if _NOTES_NAME.fullmatch(sheet.name.strip()) and rows:
        has_figures = sum(isinstance(cell, float) for row in top for cell in row) > len(rows)
        if not has_figures and (len(rows[0]) == 1 or (widest == 2 and sheet.height <= 3)):
            return True
    return is_short and widest <= 2 and all(row[0].endswith(":") for row in rows if len(row) > 1)


def is_plain_text(start: bytes) -> bool:
    """Whether the first bytes of a file are neither a workbook's nor a web page's."""
    text = start[:200].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    is_binary = b"\0" in start[:200] and not start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return bool(text) and not is_binary and not text.startswith((b"PK\x03", b"\xd0\xcf", b"<", b"MIME"))


def _listed(sheets: Sequence[Any]) -> str:
    return ", ".join(f'"{sheet.name}"' for sheet in sheets)


def check_size(content: io.BytesIO, note: Note) -> None:
    """A sheet is held in memory as a full grid, so a small file can ask for more than any machine has."""
    packed = content.getbuffer().nbytes
    if bytes(content.getbuffer()[:2]) != b"PK":
        return
    with zipfile.ZipFile(content) as archive:
        limit = min(MAX_UNPACKED, max(FREE_EXPANSION, MAX_EXPANSION * packed))
        if sum(part.file_size for part in archive.infolist()) > limit:
            raise Unreadable(f"it unpacks to over {limit // MIB:,} MiB. Export the sheet as CSV.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_sheet(archive, name, note)


def _check_sheet(archive: zipfile.ZipFile, name: str, note: Note) -> None:
    rows, columns, tail = 0, 26, b""
    with archive.open(name) as part:
        while block := part.read(BLOCK):
            block, tail = tail + block, block[-256:]
            for letters in set(_FAR_COLUMN.findall(block)):
                columns = max(columns, sum((c - 64) * 26**i for i, c in enumerate(reversed(letters))))
            if last := _LAST_ROW.match(block):
                rows = max(rows, int(last[1]))
            if b"</f>" in block and _UNCOMPUTED.search(block):
                note("some formulas were never calculated and read as empty. Open and save the workbook.")
    if rows * columns > MAX_CELLS:
        raise Unreadable(
            f"a sheet spans {rows:,} rows and {columns:,} columns, over the limit of {MAX_CELLS:,} cells. "
            "Delete any stray cell far from the table, or export it as CSV."
        )
