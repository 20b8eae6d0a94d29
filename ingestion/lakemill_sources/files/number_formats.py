"""The number formats of a sheet's cells, which calamine does not give: zeros that pad, and fixed places."""

import io
import posixpath
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import IO, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from lakemill_sources.files.layout import Note


class NumberFormat(NamedTuple):
    code: str = ""
    """For a format that makes a code of a number, such as `00000` or `000-000`, that format."""
    places: int = 0


Formats = Mapping[int, Mapping[int, NumberFormat]]
"""By column, then by row, both from 0. Only formats that pad or fix places are there."""
_Cells = Iterator[tuple[int, int, NumberFormat]]

# The built-in formats with two places, which a file names only by number.
_BUILT_IN = dict.fromkeys((2, 4, 7, 8, 39, 40, 43, 44), "0.00") | {10: "0.00%"}
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.S)
_OFFICE, _TABLE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table"))


def read_formats(content: io.BytesIO, sheet: str, note: Note) -> Formats:
    formats: dict[int, dict[int, NumberFormat]] = defaultdict(dict)
    try:
        for row, column, found in _cells(content, sheet):
            formats[column][row] = found
    except (ElementTree.ParseError, expat.ExpatError, struct.error, LookupError, ValueError):
        note("its number formats cannot be read, so zeros that only they show are not kept. Save it again.")
        return {}
    return formats


def padded(number: int, code: str) -> str:
    """A whole number as the format shows it. Digits fill its zeros from the right."""
    tokens = _TOKEN.findall(code)
    digits = list(str(number).zfill(tokens.count("0")))
    spare = len(digits) - tokens.count("0")
    parts = iter(["".join(digits[: spare + 1]), *digits[spare + 1 :]])
    return "".join(next(parts) if token == "0" else _literal(token) for token in tokens).strip()


def _literal(token: str) -> str:
    if token[0] in "[_*" and len(token) > 1:
        return ""
    return token[1:-1] if token[0] == '"' else token[-1]


@lru_cache(maxsize=1024)
def _parse(code: str) -> NumberFormat | None:
    tokens = _TOKEN.findall(code)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    signs = "".join(token for token in tokens if len(token) == 1)
    if re.search(r"(?i)[dmyhs@]|e[-+]|general|\?/", signs):
        return None
    if places := re.search(r"\.(0+)", signs):
        return NumberFormat(places=len(places[1]) + 2 * signs.count("%"))
    return NumberFormat("".join(tokens)) if signs.count("0") > 1 and not re.search("[#?,.%]", signs) else None


def _cells(content: io.BytesIO, sheet: str) -> _Cells:
    if not content.getvalue().startswith(b"PK"):
        yield from _of_xls(content.getvalue(), sheet)
        return
    with zipfile.ZipFile(content) as archive:
        # Some writers spell the names of parts with capitals or backslashes.
        parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        if "content.xml" in parts:
            yield from _of_ods(archive.open(parts["content.xml"]), sheet)
        elif "xl/styles.xml" in parts and "xl/workbook.xml" in parts:
            yield from _of_xlsx(archive, parts, sheet)
        elif "xl/styles.bin" in parts:
            yield from _of_xlsb(archive, parts, sheet)


def _of_xlsx(archive: zipfile.ZipFile, parts: Mapping[str, str], sheet: str) -> _Cells:
    styles = ElementTree.fromstring(archive.read(parts["xl/styles.xml"]))
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {int(node.get("numFmtId", 0)): node.get("formatCode", "") for node in own}
    by_style = {
        str(number): found
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (found := _parse(codes.get(int(style.get("numFmtId", 0)), "")))
    }
    if not by_style:
        return
    book = ElementTree.fromstring(archive.read(parts["xl/workbook.xml"]))
    links = {
        node.get("name"): link
        for node in book.iterfind("{*}sheets/{*}sheet")
        for name, link in node.items()
        if name.endswith("}id")
    }
    if sheet not in links:
        return
    cells: list[tuple[int, int, NumberFormat]] = []
    row = column = -1

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        tag = tag.rpartition(":")[2]
        if tag == "c":
            column = _column(attributes["r"].rstrip("0123456789")) if "r" in attributes else column + 1
            if found := by_style.get(attributes.get("s", "0")):
                cells.append((row, column, found))
        elif tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(_linked(archive, parts, "xl/_rels/workbook.xml.rels", links[sheet]))
    yield from cells


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


def _linked(archive: zipfile.ZipFile, parts: Mapping[str, str], links: str, link: str) -> IO[bytes]:
    targets = {
        node.get("Id"): node.get("Target", "")
        for node in ElementTree.parse(archive.open(parts[links])).getroot()
    }
    path = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/").lower()
    return archive.open(parts.get(path) or parts[path.removeprefix("xl/")])


def _of_xls(content: bytes, sheet: str) -> _Cells:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=io.StringIO(),
            ignore_workbook_corruption=True,
        )
        codes = {key: found.format_str or "" for key, found in book.format_map.items()}
        by_style = [_parse(codes.get(style.format_key, "")) for style in book.xf_list]
        cells = book.sheet_by_name(sheet) if any(by_style) else None
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, AssertionError) as error:
        raise ValueError from error
    for row in range(cells.nrows) if cells else ():
        for column, cell in enumerate(cells.row(row) if cells else ()):
            if cell.ctype == xlrd.XL_CELL_NUMBER and (found := by_style[cell.xf_index]):
                yield row, column, found


def _of_xlsb(archive: zipfile.ZipFile, parts: Mapping[str, str], sheet: str) -> _Cells:
    """The records are those of [MS-XLSB]."""
    row_header, numbers, format_, style, bundled_sheet, cell_styles = 0, (2, 5, 9), 44, 47, 156, 617
    codes, by_style, are_cell_styles = dict(_BUILT_IN), [], False
    for type_, data in _records(archive.read(parts["xl/styles.bin"])):
        are_cell_styles |= type_ == cell_styles
        if type_ == format_:
            codes[struct.unpack_from("<H", data)[0]] = _wide_text(data, 2)
        elif type_ == style and are_cell_styles:
            by_style.append(_parse(codes.get(struct.unpack_from("<H", data, 2)[0], "")))
    links = {}
    for type_, data in _records(archive.read(parts["xl/workbook.bin"])):
        if type_ == bundled_sheet:
            link = _wide_text(data, 8)
            links[_wide_text(data, 12 + 2 * len(link))] = link
    if not any(by_style):
        return
    row = 0
    for type_, data in _records(_linked(archive, parts, "xl/_rels/workbook.bin.rels", links[sheet]).read()):
        if type_ == row_header:
            (row,) = struct.unpack_from("<I", data)
        elif type_ in numbers:
            column, number = struct.unpack_from("<II", data)
            if found := by_style[number & 0xFFFFFF]:
                yield row, column, found


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each starts with its type and its size, in seven bits a byte."""
    at = 0
    while at < len(data):
        head = []
        for _ in range(2):
            value = shift = 0
            while data[at] & 0x80:
                value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
                if shift > 21:
                    raise ValueError
            head.append(value | data[at] << shift)
            at += 1
        yield head[0], data[at : at + head[1]]
        at += head[1]


def _wide_text(data: bytes, at: int) -> str:
    return data[at + 4 : at + 4 + 2 * struct.unpack_from("<I", data, at)[0]].decode("utf-16-le")


def _of_ods(content: IO[bytes], sheet: str) -> _Cells:
    """A cell holds its text as shown, which tells as much as its style would."""
    row, is_wanted = 0, False
    for event, node in ElementTree.iterparse(content, ("start", "end")):
        if event == "start" and node.tag == f"{_TABLE}table":
            row, is_wanted = 0, node.get(f"{_TABLE}name") == sheet
        elif event == "end" and node.tag == f"{_TABLE}table-row":
            rows, column = range(row, row + int(node.get(f"{_TABLE}number-rows-repeated", 1))), 0
            for cell in node if is_wanted else ():
                columns = range(column, column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
                if found := _as_shown(cell):
                    yield from ((r, c, found) for r in rows for c in columns)
                column = columns.stop
            row = rows.stop
            node.clear()


def _as_shown(cell: ElementTree.Element) -> NumberFormat | None:
    type_, text = cell.get(f"{_OFFICE}value-type"), "".join(cell.itertext()).strip()
    if type_ == "float" and re.fullmatch(r"0[\d -]+", text):
        return NumberFormat(re.sub(r"\d", "0", text))
    places = re.search(r"[.,](\d\d)\D*$", text)
    return (
        NumberFormat(places=2)
        if places and (type_ == "currency" or (type_ == "float" and places[1][1] == "0"))
        else None
    )
