"""One seed file as rows of text, however a spreadsheet or an editor saved it."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from lakemill.seeds.cells import CellError
from lakemill.seeds.layout import SeedFile
from lakemill.seeds.names import nearest
from lakemill.seeds.records import Place, Problem
from lakemill_sources.text import best_reading

MAX_BYTES = 64 * 2**20
MAX_COLUMNS = 48
MAX_TITLE_LINES = 30

T = TypeVar("T")


class Row(dict[str, str]):
    """A row's stripped cells, by header. A column that the file lacks is blank."""

    __slots__ = ("place", "sheet")
    place: Place
    sheet: "Sheet"

    def __missing__(self, header: str) -> str:
        return ""

    def refuse(self, message: str) -> None:
        self.sheet.problems.append(Problem(self.place, message))

    def parse(self, header: str, parser: Callable[[str], T], otherwise: T) -> T:
        """The parsed cell. A mistake is noted, and `otherwise` lets the checking go on."""
        try:
            return parser(self[header])
        except CellError as error:
            self.refuse(str(error))
            return otherwise

    def check(self, header: str, checker: Callable[[str], object]) -> None:
        """Note a mistake in a cell, under its header's name. A blank cell has none."""
        try:
            if self[header]:
                checker(self[header])
        except CellError as error:
            self.refuse(f"{header}: {error}")

    def repair(self, header: str, cell: str) -> None:
        """Put a cell in its plain spelling, which `sync` then saves."""
        if self[header] != cell:
            self[header] = cell
            self.sheet.is_plain = False


@dataclass
class Sheet:
    file: str
    headers: dict[str, str]
    """Each column's key in a row, with its header as typed."""
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    delimiter: str = ","
    is_plain: bool = True
    """The file exists, and `sync` has no reason to write it."""
    is_readable: bool = True
    content: bytes | None = None

    def render(self, rows: Iterable[Mapping[str, str]], delimiter: str = ",") -> str:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
        writer.writerow(self.headers.values())
        writer.writerows([row.get(key, "") for key in self.headers] for row in rows)
        return text.getvalue()

    def give_up(self, line: int, message: str) -> "Sheet":
        self.problems.append(Problem(Place(self.file, line), message))
        self.is_readable = False
        return self


def header_key(header: str) -> str:
    return header.strip().lower().replace(" ", "_")


def read_sheet(root: Path, file: str, layout: SeedFile) -> Sheet:
    """An absent or empty file is a sheet with no rows."""
    sheet = Sheet(file, {header: header for header in layout.headers}, is_plain=False)
    try:
        with (root / file).open("rb") as stream:
            content = sheet.content = stream.read(min((root / file).stat().st_size, MAX_BYTES) + 1)
    except FileNotFoundError:
        return sheet
    except OSError as error:
        return sheet.give_up(1, f"cannot be read ({error.strerror}). Close it in other programs.")
    if len(content) > MAX_BYTES:
        return sheet.give_up(1, f"is larger than {MAX_BYTES >> 20} MiB. Split the domain.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return sheet.give_up(1, 'is a workbook, not CSV. In Excel, use Save As and choose "CSV UTF-8".')
    decoded = best_reading(content)
    if decoded is None or "\0" in (text := str(decoded)):
        return sheet.give_up(1, 'is not text in a known encoding. Save it as "CSV UTF-8".')
    text = text.lstrip("\ufeff")
    if not text.strip(" \t\r\n,;"):
        return sheet
    sheet.is_plain = text.encode() == content
    return _read_rows(sheet, text.replace("\r\n", "\n").replace("\r", "\n"), layout)


def _find_header(lines: list[str], layout: SeedFile) -> tuple[int, str]:
    """The index of the line that names the most known columns, and the delimiter with which it does."""
    best = (0, 0, ",")
    for index, line in islice(((i, line) for i, line in enumerate(lines) if line.strip()), MAX_TITLE_LINES):
        for delimiter in ",;\t|":
            keys = {header_key(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if keys.issuperset(layout.required):
                return index, delimiter
            if (score := len(keys.intersection(layout.known))) > best[0]:
                best = (score, index, delimiter)
    return best[1], best[2]


def _read_rows(sheet: Sheet, text: str, layout: SeedFile) -> Sheet:
    lines = io.StringIO(text).readlines()
    start, sheet.delimiter = _find_header(lines, layout)
    if start or sheet.delimiter != ",":
        sheet.is_plain = False
    reader = csv.reader(lines[start:], delimiter=sheet.delimiter, strict=True, skipinitialspace=True)
    if f'{sheet.delimiter} "' in text:
        # Readers disagree on whether a quote after a space opens a cell, so such a file is written anew.
        exact = csv.reader(lines[start:], delimiter=sheet.delimiter)
        lenient = csv.reader(lines[start:], delimiter=sheet.delimiter, skipinitialspace=True)
        sheet.is_plain &= len(text) < csv.field_size_limit() and list(exact) == list(lenient)
    line = start + 1
    try:
        keys = _read_header(sheet, next(reader), layout, line)
        line = start + reader.line_num + 1
        for cells in reader if sheet.is_readable else ():
            if cells:
                _add_row(sheet, keys, cells, line)
            line = start + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            return sheet.give_up(line, "a cell is over 128 KiB long, or a double quote is never closed.")
        return sheet.give_up(
            line,
            "a double quote is never closed, or text follows it. A cell that holds quotes goes inside "
            'quotes itself, with its own doubled: """a""|b".',
        )
    for key, header in list(sheet.headers.items()):
        if not header:
            sheet.is_plain = False
            sheet.headers[key] = key
            if not any(row[key] for row in sheet.rows):
                del sheet.headers[key]
    if len(sheet.headers) > MAX_COLUMNS:
        sheet.give_up(start + 1, f"a seed has up to {MAX_COLUMNS} columns. Remove some of your own.")
    return sheet


def _read_header(sheet: Sheet, cells: list[str], layout: SeedFile, line: int) -> list[str]:
    sheet.headers = {}
    for number, cell in enumerate(cells, 1):
        key = header_key(cell)
        if key in sheet.headers and key in layout.known:
            sheet.give_up(line, f'the header has "{key}" twice. Keep one.')
        sheet.headers[key if key and key not in sheet.headers else f"notes_{number}"] = cell.strip()
    absent = [header for header in layout.known if header not in sheet.headers]
    for key in sheet.headers:
        # Extra columns are welcome, but a misspelt header would silently blank a real one.
        if key not in layout.known and (meant := nearest(key, absent, 0.8)):
            sheet.give_up(
                line, f'no column named "{key}". Did you mean "{meant}"? If not, rename it "notes".'
            )
            absent.remove(meant)
    if lacking := [header for header in layout.required if header in absent]:
        sheet.give_up(
            line, f"the header lacks {', '.join(lacking)}. A full header is: {','.join(layout.headers)}"
        )
    return list(sheet.headers)


def _add_row(sheet: Sheet, keys: list[str], cells: list[str], line: int) -> None:
    stripped = list(map(str.strip, cells))
    if not any(stripped):
        sheet.is_plain = False
        return
    if stripped != cells or len(cells) > len(keys):
        sheet.is_plain = False
    row = Row(zip(keys, stripped, strict=False))
    row.place, row.sheet = Place(sheet.file, line), sheet
    if len(cells) > len(keys) and any(stripped[len(keys) :]):
        row.refuse(
            f"the row has {len(cells)} cells and the header {len(keys)}. "
            f'Put a cell that holds "{sheet.delimiter}" inside double quotes.'
        )
        sheet.is_readable = False
    else:
        sheet.rows.append(row)
