"""CSV and other delimited text, a block at a time. Every cell is text, and an empty one is null.

Arrow reads the blocks that are well formed. It forgives a misplaced quote in silence and knows no lines,
so any other block is read again record by record.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lakemill_sources.contract import FAULT
from lakemill_sources.files.dialect import Dialect, OpenQuote, Record, find_dialect, split_lines
from lakemill_sources.files.header import SAMPLE_ROWS, Header, find_header
from lakemill_sources.files.layout import Layout, Note, Unreadable
from lakemill_sources.files.not_data import LINE, is_note, mark_non_data
from lakemill_sources.files.streams import check_record_size, last_line_end

MAX_COLUMNS = 16_384
# Below this, starting Arrow's reader costs more than it saves.
SMALL = 4096
ESCAPE_FAULT = "has a backslash before a quote. Set `escape=backslash` if that stands for a quote"
SEPARATOR = b"separator"
"""Metadata of each table's schema. Where commas separate, one inside a number is seldom a decimal mark."""


def read_delimited(blocks: Iterator[bytes], layout: Layout, note: Note) -> Iterator[pa.Table]:
    data, wanted = b"", SAMPLE_ROWS + max(layout.header_row or 0, layout.data_row or 0)
    lines: list[str] = []
    for block in blocks:
        data += block
        lines = split_lines(data, wanted)
        if len(lines) == wanted:
            break
        check_record_size(len(data), 1)
    dialect, records = find_dialect(lines or [""], layout)
    if not records:
        if any(text.strip(" \r\n,;\t") for text in lines[1:]) or dialect.quote in "".join(lines[:1]) != "":
            raise Unreadable("it has no header. Check `header_row`, and that no quote is left open.")
        if not any(block.strip() for block in chain([data.replace(dialect.separator.encode(), b"")], blocks)):
            return
        raise Unreadable(f"its first {SAMPLE_ROWS} lines hold no header. Set the option `header_row`.")
    if len(records[0].cells) > MAX_COLUMNS:
        raise Unreadable(f"it has over {MAX_COLUMNS:,} columns. Check the option `separator`.")
    header = find_header([(record.start + 1, record.cells) for record in records], layout, note)
    top = next((record for record in records if record.start + 1 == header.line), records[0])
    text = lines[top.start].rstrip()
    if dialect.separator != " " and 0 < text.count(dialect.separator) == text.count(dialect.separator + " "):
        dialect = replace(dialect, spaced=True)
    skip = max(top.end if header.line else top.start, (layout.data_row or 1) - 1)
    body = _Body(dialect, header, layout, line=skip + 1)
    tables = body.tables(data[len("".join(lines[:skip]).encode()) :], blocks)
    # `footer_rows` counts rulers too, so it comes first.
    tables = _without_footer(tables, layout.footer_rows) if layout.footer_rows else tables
    for table in mark_non_data(tables, header, layout, note):
        empty = [name for name in header.unnamed if table[name].null_count == len(table)]
        yield table.drop_columns([LINE, *empty]).replace_schema_metadata({SEPARATOR: dialect.separator})


class _Body:
    def __init__(self, dialect: Dialect, header: Header, layout: Layout, line: int) -> None:
        self.dialect, self.names, self.layout, self.line = dialect, header.names, layout, line
        self.schema = pa.schema([(name, pa.string()) for name in self.names])
        # A row may leave out the empty cells that a separator at the end of the header implies.
        self.needed = max(
            (i for i, name in enumerate(self.names, 1) if name not in header.unnamed), default=0
        )

    def tables(self, data: bytes, blocks: Iterator[bytes]) -> Iterator[pa.Table]:
        for block in blocks:
            cut = self._cut(data)
            if cut:
                table, cut = self._read(data[:cut], last=False)
                yield table
            data = data[cut:]
            check_record_size(len(data), self.line)
            data += block
        yield self._read(data, last=True)[0]

    def _cut(self, data: bytes) -> int:
        """The likely end of a record, short of the last, which could turn out to be cut off."""
        cut = last_line_end(data, len(data.rstrip()))
        quote = self.dialect.quote.encode()
        if quote and data.count(quote, 0, cut) % 2:
            return last_line_end(data, data.rfind(quote, 0, cut)) or cut
        return cut

    def _read(self, data: bytes, last: bool) -> tuple[pa.Table, int]:
        """The rows of `data`, and how many of its bytes they took."""
        table = self._with_arrow(data) if len(data) >= SMALL else None
        breaks = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
        if table is None or (lines := self._lines(table, data, breaks)) is None:
            return self._by_record(data, last)
        self.line += breaks
        return _without_blank_rows(table.append_column(LINE, lines)), len(data)

    def _with_arrow(self, data: bytes) -> pa.Table | None:
        dialect = self.dialect
        quoted = bool(dialect.quote) and dialect.quote.encode() in data
        if not (dialect.separator + dialect.quote).isascii() or dialect.separator == "\0":
            return None
        if dialect.escape and dialect.escape.encode() in data:
            return None
        if data.startswith(b"\xef\xbb\xbf") or (quoted and (dialect.spaced or not self._well_formed(data))):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=dialect.quote or False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=self.schema, null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid:
            return None
        if dialect.spaced:
            trimmed = (pc.ascii_ltrim(column, " ") for column in table.columns)
            table = pa.table([pc.if_else(pc.equal(c, ""), None, c) for c in trimmed], schema=self.schema)
        return table

    def _lines(self, table: pa.Table, data: bytes, breaks: int) -> pa.Array | None:
        """Each row's line. None if a cell that spans lines may have swallowed rows."""
        lines = np.arange(self.line, self.line + len(table))
        if breaks + (not data.endswith((b"\n", b"\r"))) == len(table):
            return pa.array(lines)
        spanned = np.zeros(len(table), int)
        for column in table.columns:
            inner = pc.count_substring_regex(column, "\r\n?|\n").fill_null(0).to_numpy()
            if len(rows := np.flatnonzero(inner)) and not self.layout.multiline:
                separators = pc.count_substring(column.take(rows), self.dialect.separator).to_numpy()
                if (separators >= max(len(self.names) - 1, 1)).any():
                    return None
            spanned += inner
        return pa.array(lines + np.cumsum(spanned) - spanned)

    def _well_formed(self, data: bytes) -> bool:
        return bool(pc.match_substring_regex(pa.scalar(data, pa.binary()), self.dialect.well_formed).as_py())

    def _by_record(self, data: bytes, last: bool) -> tuple[pa.Table, int]:
        lines, records = split_lines(data), list[Record]()
        used = len(lines)
        try:
            for record in self.dialect.records(lines, width=0 if self.layout.multiline else len(self.names)):
                if "".join(record.cells).strip():
                    records.append(record)
        except OpenQuote as stop:
            if last:
                raise Unreadable(
                    "a quote opens and never closes, so the file may be cut off. Copy it again, or set "
                    "`quote=none` if its quotes are plain text.",
                    self.line + stop.start,
                ) from None
            used = stop.start
        faults = [self._fault(record, lines[record.start]) for record in records]
        if last and records and not self.layout.footer_rows:
            final = records[-1]
            is_short = len(final.cells) < self.needed and not lines[final.end - 1].endswith(("\n", "\r"))
            # Short lines that end a footer are no sign of a cut.
            footer = takewhile(lambda record: len(record.cells) < self.needed, reversed(records))
            if is_short and not any(is_note(record.cells) for record in footer):
                raise Unreadable(
                    f"the file is cut off: its last line stops after {len(final.cells)} of "
                    f"{self.needed} cells. "
                    "Copy it again, or set `footer_rows=1` if that line is a footer.",
                    self.line + final.start,
                )
        columns = list(zip(*(self._fitted(record.cells) for record in records), strict=True))
        arrays = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        table = pa.table(arrays, schema=self.schema) if records else self.schema.empty_table()
        table = table.append_column(LINE, pa.array([self.line + r.start for r in records], pa.int64()))
        if any(faults):
            table = table.append_column(FAULT, pa.array(faults, pa.string()))
        self.line += used
        return table, len(data) - len("".join(lines[used:]).encode())

    def _fault(self, record: Record, text: str) -> str | None:
        line, count = self.line + record.start, len(record.cells)
        is_uneven = count < self.needed or bool("".join(record.cells[len(self.names) :]).strip())
        quote = self.dialect.quote
        if (record.broken or is_uneven) and quote and not self.dialect.escape and f"\\{quote}" in text:
            return f"line {line} {ESCAPE_FAULT}"
        if record.is_split:
            return (
                f"line {line} has a quote out of place. Set `quote=none` if quotes are plain text, or "
                "`multiline=true` if it opens a cell of several lines"
            )
        if record.broken:
            return f"line {line} has a quote out of place"
        if is_uneven:
            return f"line {line} has {count} cell{'s' * (count != 1)}, but the header has {self.needed}"
        return None

    def _fitted(self, cells: list[str]) -> list[str]:
        """As wide as the header. Cells beyond it join the last, so that none is lost."""
        width = len(self.names)
        if len(cells) <= width:
            return cells + [""] * (width - len(cells))
        if "".join(cells[width:]).strip():
            return [*cells[: width - 1], self.dialect.separator.join(cells[width - 1 :])]
        return cells[:width]


def _without_footer(tables: Iterator[pa.Table], rows: int) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for table in tables:
        joined = pa.concat_tables([*held, table], promote_options="default")
        cut = max(len(joined) - rows, 0)
        held = [joined.slice(cut)]
        yield joined.slice(0, cut)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for column in table.columns[:-1]:
        empty = pc.utf8_is_space(column)
        if column.null_count:
            empty = pc.fill_null(empty, True)
        blank = empty if blank is None else pc.and_(blank, empty)
        # Nearly always, the first column settles it.
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))
