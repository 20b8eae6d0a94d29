"""The separator of delimited text, and its records one by one, with their lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from lakemill_sources.files.cell_kinds import VALUES, CellKind, is_ruler, kind_of
from lakemill_sources.files.layout import Layout, Unreadable
from lakemill_sources.files.streams import MAX_RECORD

_SEPARATORS = ",;\t|\x01"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.I)

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))


class Record(NamedTuple):
    start: int
    end: int
    """The record is `lines[start:end]`."""
    cells: list[str]
    broken: bool = False
    """A quote is out of place, so the cells are a best effort."""
    is_split: bool = False
    """That quote pairs up with one on another line."""


class OpenQuote(Exception):
    """The lines end inside the quoted cell of the record that starts at `start`."""

    def __init__(self, start: int) -> None:
        self.start = start


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    spaced: bool = False
    """A space follows each separator, and is no part of the value."""
    escape: str = ""

    @cached_property
    def well_formed(self) -> str:
        """An RE2 pattern for whole records whose quotes are all in place."""
        quote, ends = (f"\\x{ord(self.quote):02x}", f"\\x{ord(self.separator):02x}\\r\\n")
        cell = f"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}|[^{quote}{ends}][^{ends}]*|)"
        return rf"\A{cell}(?:[{ends}]{cell})*\z"

    def records(self, lines: Sequence[str], start: int = 0, width: int = 0) -> Iterator[Record]:
        """A misplaced quote spoils its own line only, and never swallows the lines after it.

        Given the header's `width`, neither do two stray quotes, such as ditto marks, that happen to pair up.
        """
        while start < len(lines):
            offset = start
            reader = self._reader(lines[i] for i in range(offset, len(lines)))
            try:
                for cells in reader:
                    end = offset + reader.line_num
                    apart = self._as_rows(lines, start, end, width) if end > start + 1 and width > 1 else []
                    yield from apart or [Record(start, end, cells)]
                    start = end
            except csv.Error as error:
                if "unexpected end" in str(error):
                    raise OpenQuote(start) from None
                yield self._mended(lines[start], start)
                start += 1

    def _as_rows(self, lines: Sequence[str], start: int, end: int, width: int) -> list[Record]:
        """The lines of one record as rows of their own, if each is whole and they are alike."""
        quote, separator = re.escape(self.quote), re.escape(self.separator)
        cell = re.compile(
            f"{separator}(?:{quote}((?:[^{quote}]|{quote}{quote})*){quote}(?={separator}|$)|([^{separator}]*))"
        )
        rows = []
        for number in range(start, end):
            found = cell.findall(self.separator + lines[number].rstrip("\r\n"))
            cells = [plain or quoted.replace(self.quote * 2, self.quote) for quoted, plain in found]
            if len(cells) == width:
                is_end = number in (start, end - 1)
                rows.append(Record(number, number + 1, cells, broken=is_end, is_split=is_end))
            elif lines[number].strip():
                return []
        kinds = [
            {kind_of(text) for text in column if text.strip() != self.quote} - {CellKind.EMPTY, CellKind.MARK}
            for column in zip(*(row.cells for row in rows), strict=True)
        ]
        has_values = any(all(kind_of(row.cells[column]) in VALUES for row in rows) for column in range(width))
        are_dittos = all(self.quote in map(str.strip, row.cells) for row in rows if row.broken)
        are_alike = all(len(found) < 2 for found in kinds)
        starts_alike = len({bool(row.cells[0].strip()) for row in rows}) == 1
        return (
            rows
            if (are_dittos and (has_values or (are_alike and starts_alike))) or (are_alike and has_values)
            else []
        )

    def _mended(self, line: str, start: int) -> Record:
        line = line.rstrip("\r\n")
        tight = re.sub(f"(?<={re.escape(self.quote)}) +(?={re.escape(self.separator)}|$)", "", line)
        try:
            return Record(start, start + 1, next(self._reader(iter([tight]))))
        except csv.Error:
            return Record(start, start + 1, line.split(self.separator), broken=True)

    def _reader(self, lines: Iterator[str]) -> Any:
        return csv.reader(
            map(self._kept_escapes, lines) if self.escape else lines,
            escapechar=self.escape or None,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=True,
        )

    def _kept_escapes(self, line: str) -> str:
        """Before any other character, as in a Windows path, the escape is itself text."""
        special = self.escape + self.quote + self.separator + "\r\n"
        return re.sub(
            f"(?s){re.escape(self.escape)}(.?)",
            lambda found: found[0] if found[1] and found[1] in special else self.escape + found[0],
            line,
        )


def split_lines(data: bytes, limit: int | None = None) -> list[str]:
    """Lines with their ends. Unlike `splitlines`, only CR and LF end one."""
    return list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), limit))


def sample(dialect: Dialect, lines: Sequence[str], start: int) -> list[Record]:
    """The whole records among `lines` that are not blank."""
    found = []
    try:
        for record in dialect.records(lines, start):
            if "".join(record.cells).strip():
                found.append(record)
    except OpenQuote:
        pass
    return found


def find_dialect(lines: Sequence[str], layout: Layout) -> tuple[Dialect, list[Record]]:
    """The separator that splits the first lines most evenly, and those lines' records."""
    declared = _DECLARED.fullmatch(lines[0])
    start = max(1 if declared else 0, (layout.header_row or 1) - 1)
    text = "".join(lines[start:])
    separators = (
        layout.separator or (declared and declared[1]) or [s for s in _SEPARATORS if s in text] or ","
    )
    tried = []
    for separator in separators:
        dialect = Dialect(separator, layout.quote, escape=layout.escape)
        tried.append((dialect, sample(replace(dialect, spaced=separator != " "), lines, start)))
    if len(tried) > 1:
        tried.sort(key=lambda pair: _evenness(pair[1]), reverse=True)
        if _evenness(tried[0][1]) == _evenness(tried[1][1]) > (0, 0):
            first, second = (dialect.separator for dialect, _ in tried[:2])
            raise Unreadable(
                f"both {first!r} and {second!r} could separate its cells. Set the option `separator`."
            )
    dialect, records = tried[0]
    if not layout.separator and not declared and _evenness(records) == (0, 0):
        # One column, whose values may hold any separator but the comma that would have been quoted.
        dialect = Dialect(",", layout.quote, escape=layout.escape)
        records = sample(dialect, lines, start)
    return dialect, records


def _evenness(records: Sequence[Record]) -> tuple[int, int]:
    records = [record for record in records if not is_ruler(record.cells)]
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1 and not record.broken)
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    if not count or (len(records[0].cells) == 1 and count * 2 < len(records) - 1):
        return 0, 0
    return count, width
