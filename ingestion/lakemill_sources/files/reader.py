"""Any supported file as Arrow tables, each row marked with its origin."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from lakemill_sources.contract import (
    CONTROL_COLUMNS,
    ORIGIN,
    SOURCE_NAME,
    MissingColumns,
    Reading,
    SourceError,
)
from lakemill_sources.files.batches import field_name
from lakemill_sources.files.columnar import read_parquet
from lakemill_sources.files.delimited import read_delimited
from lakemill_sources.files.header import missing
from lakemill_sources.files.json_text import read_json, read_json_lines
from lakemill_sources.files.layout import Layout, Note, Unreadable
from lakemill_sources.files.streams import blocks, utf8_blocks
from lakemill_sources.files.workbook import is_plain_text, read_workbook

_EXTENSIONS = {
    "csv": ("", ".csv", ".tsv", ".tab", ".psv", ".txt", ".dat"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "json": (".json", ".geojson"),
    "jsonl": (".jsonl", ".ndjson"),
    "parquet": (".parquet", ".parq", ".pq"),
}
_FORMATS = {extension: format for format, extensions in _EXTENSIONS.items() for extension in extensions}
_MAX_NOTES = 5


def format_of(name: str) -> str | None:
    return _FORMATS.get(PurePosixPath(name.lower().removesuffix(".gz")).suffix)


class Reader:
    """Reads the files of one table, for one `Reading`."""

    def __init__(self, layout: Layout, reading: Reading) -> None:
        self.layout, self.reading = layout, reading
        self._noted: set[str] = set()

    def format_of(self, name: str) -> str | None:
        return self.layout.format or format_of(name)

    def tables(self, stream: IO[bytes], name: str, origin: str | None = None) -> Iterator[pa.Table]:
        """`name` is the file's path, for its format and for messages."""
        format, marker = self.format_of(name), pa.scalar(origin or name)
        try:
            for number, table in enumerate(self._parse(stream, name, format)):
                # JSON leaves out what is empty, so there an absent field proves nothing.
                if number == 0 and format not in ("json", "jsonl"):
                    check_required(table, self.layout, name)
                if format in ("csv", "excel"):
                    table = self._respelled(table)
                yield table.append_column(ORIGIN, pa.repeat(marker, len(table)))
        except Unreadable as error:
            raise SourceError(f"{name}{f':{error.line}' if error.line else ''}: {error}") from None

    def _parse(self, stream: IO[bytes], name: str, format: str | None) -> Iterator[pa.Table]:
        note = self._note_about(name)
        if format == "parquet":
            return read_parquet(stream, name)
        raw = blocks(stream)
        if format == "excel":
            start = next(raw, b"")
            raw = chain([start], raw)
            # Banks and SAP give delimited text the name of a workbook, so that Excel opens it.
            if not (name.lower().endswith(".xls") and is_plain_text(start)):
                return read_workbook(raw, self._informed_layout(), note)
        text = utf8_blocks(raw, self.layout.encoding, note)
        if format in ("csv", "excel"):
            return read_delimited(text, self._informed_layout(), note)
        if format in ("json", "jsonl"):
            return read_json(text) if format == "json" else read_json_lines(text)
        raise Unreadable(
            "its name does not tell its format. Narrow the pattern, or set `format` to one "
            f"of {', '.join(_EXTENSIONS)}."
        )

    def _informed_layout(self) -> Layout:
        """With what earlier files of the table have settled."""
        position = self.reading.position
        # Rows that were stored without number formats hold 3220 for 03220, and one key must not become two.
        if "headings" not in position:
            position["number_formats"] = True
        known = tuple(position.get("headings", ()))
        return replace(self.layout, known=known, number_formats="number_formats" in position)

    def _note_about(self, name: str) -> Note:
        def note(message: str) -> None:
            # A folder of like files would otherwise say the same thing thousands of times.
            if message not in self._noted and len(self._noted) < _MAX_NOTES:
                self._noted.add(message)
                self.reading.notes.append(f"{name}: {message}")

        return note

    def spelling_of(self, name: str) -> str:
        """How this table's files first spelled a heading."""
        spelling: str = self.reading.position.setdefault("headings", {}).setdefault(_heading_key(name), name)
        return spelling

    def _respelled(self, table: pa.Table) -> pa.Table:
        """Headings that differ only in case or spacing, from file to file, keep their first spelling."""
        names = [field_name(field) for field in table.schema]
        keys = {name: _heading_key(name) for name in names if name not in CONTROL_COLUMNS}
        counts = Counter(keys.values())
        first = {name: self.spelling_of(name) for name, key in keys.items() if counts[key] == 1}
        if all(name == spelling for name, spelling in first.items()):
            return table
        fields = []
        for name, field in zip(names, table.schema, strict=True):
            spelling = first.get(name, name)
            metadata = {SOURCE_NAME: spelling.encode()} if field.name != name else {}
            fields.append(field.with_name(spelling + field.name[len(name) :]).with_metadata(metadata))
        return pa.table(table.columns, schema=pa.schema(fields, table.schema.metadata))


def position_after(headings: Iterable[str]) -> dict[str, Any]:
    """A position from which files are read as if earlier ones had had these headings."""
    return {"headings": {_heading_key(name): name for name in headings}, "number_formats": True}


def _heading_key(name: str) -> str:
    return "".join(name.casefold().split())


def check_required(table: pa.Table, layout: Layout, file: str) -> None:
    names = list(
        dict.fromkeys(field_name(field) for field in table.schema if field.name not in CONTROL_COLUMNS)
    )
    if absent := missing(layout.required, names):
        # The names found are not listed: in a file that has lost its header, they are values.
        listed = ", ".join(f'"{name}"' for name in absent)
        raise MissingColumns(
            f"{file}: it has no column {listed} among its {len(names)}. Mend its header, or the name in the "
            "seeds. If it was misread, set `header_row` or `separator`.",
            absent,
            names,
        )
