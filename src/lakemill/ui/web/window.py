"""One page of the rows in a time window. Only the row groups that the window touches are read."""

import base64
import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lakemill.pipeline.publish.csv_text import csv_chunks
from lakemill.seeds.names import suggest
from lakemill.seeds.sql import read_expression
from lakemill.ui.protection import View
from lakemill.ui.web.parquet_index import NEVER, Index
from lakemill.ui.web.refusals import Refusal

MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1, "day": 86_400 * 10**6}
MOST_CELLS, MOST_BYTES = 1_000_000, 32 * 2**20
"""A page ends early at either."""
AGAIN = "The mart was published anew, and the rows around this page changed. Start again from the first page."


@dataclass(frozen=True)
class Cursor:
    """Where a page ended: by position in one version of the file, and by time for any later version."""

    query: str
    version: str
    position: int
    time: int | None
    ties: int
    """How many rows of that time were given, with their `digest`."""
    digest: int

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(json.dumps(astuple(self)).encode()).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str, query: str) -> "Cursor":
        try:
            cursor = cls(*json.loads(base64.urlsafe_b64decode(text + "==")))
            numbers = (cursor.position, cursor.ties, cursor.digest, abs(cursor.time or 0))
            if cursor.query == query and all(type(n) is int and 0 <= n < NEVER for n in numbers):
                return cursor
        except (ValueError, TypeError, RecursionError):
            pass
        raise Refusal(400, "This cursor is not from this query. Keep the other parameters as they were.")


@dataclass(frozen=True)
class Found:
    rows: pa.Table
    positions: pa.Array
    times: pa.Array


class Window:
    def __init__(
        self,
        file: pq.ParquetFile,
        index: Index,
        span: tuple[str | None, str | None],
        filters: Mapping[str, Sequence[str]],
        columns: Sequence[str],
        view: View,
    ) -> None:
        if index.time.lower() in view.hidden:  # a window or a cursor would tell its values
            index = replace(index, time="")
        self.file, self.index, self.view = file, index, view
        self.start, self.end = (None if text is None else _moment(text, index) for text in span)
        if self.start is not None and self.end is not None and self.start > self.end:
            raise Refusal(400, "`from` is later than `to`. Swap them.")
        self.columns = list(dict.fromkeys(map(self._column, columns))) or index.schema.names
        self.filters = {(name := self._column(typed)): self._values(name, v) for typed, v in filters.items()}
        for name in self.filters:
            if name.lower() in view.hidden:
                raise Refusal(403, f"{name} is hidden from you, so you cannot filter by it.")
        self.query = hashlib.sha256(repr((span, sorted(filters.items()), columns)).encode()).hexdigest()[:12]

    def page(self, limit: int, after: str | None) -> tuple[pa.Table, Cursor | None]:
        cursor = Cursor.parse(after, self.query) if after else None
        limit = min(limit, MOST_CELLS // len(self.columns))
        found = self._take(limit + 1, self._resume(cursor) if cursor else 0, self.start)
        if (size := found.rows.get_total_buffer_size()) > MOST_BYTES:
            limit = min(limit, max(1, found.rows.num_rows * MOST_BYTES // size))
        rows = found.rows.slice(0, limit)
        if found.rows.num_rows <= limit:
            return rows, None
        time, ties, digest = found.times[limit - 1].as_py(), 0, 0
        if time is not None:
            ties = pc.sum(pc.equal(found.times.slice(0, limit), time)).as_py()
            digest = _digest(rows.slice(limit - ties))
            if cursor and cursor.time == time:
                ties, digest = ties + cursor.ties, (digest + cursor.digest) % NEVER
        return rows, Cursor(
            self.query, self.index.version, found.positions[limit].as_py(), time, ties, digest
        )

    def _resume(self, cursor: Cursor) -> int:
        if cursor.version == self.index.version:
            return cursor.position
        if cursor.time is None or not self.index.time:
            raise Refusal(409, AGAIN)
        left, digest = cursor.ties, 0
        for found in self._scan(0, cursor.time):
            given = found.rows.slice(0, left)
            left, digest = left - given.num_rows, (digest + _digest(given)) % NEVER
            if not left:
                if digest == cursor.digest and found.times[given.num_rows - 1].as_py() == cursor.time:
                    return int(found.positions[given.num_rows - 1].as_py()) + 1
                break
        raise Refusal(409, AGAIN)

    def _take(self, count: int, position: int, start: int | None) -> Found:
        parts, held, size = [], 0, 0
        for found in self._scan(position, start):
            parts.append(found)
            held, size = held + found.rows.num_rows, size + found.rows.get_total_buffer_size()
            if held >= count or (size > MOST_BYTES and held > 1):
                break
        if not parts:
            none = pa.array([], pa.int64())
            return Found(self._masked(self.index.schema.empty_table().select(self.columns)), none, none)
        return Found(
            pa.concat_tables(part.rows for part in parts),
            pa.concat_arrays([part.positions for part in parts]),
            pa.concat_arrays([part.times for part in parts]),
        )

    def _scan(self, position: int, start: int | None) -> Iterator[Found]:
        index = self.index
        first, last = bisect_right(index.starts, position) - 1, len(index.starts) - 1
        if start is not None:
            first = max(first, bisect_left(index.most, start))
        if is_bounded := start is not None or self.end is not None:
            last = bisect_left(index.least, NEVER if self.end is None else self.end)
        tested = [*dict.fromkeys(filter(None, [index.time, *self.filters]))]
        rest = [name for name in self.columns if name not in tested]
        for group in range(first, last):
            keys = self.file.read_row_group(group, tested, use_threads=False)
            offset, size = index.starts[group], index.starts[group + 1] - index.starts[group]
            times = _raw(keys[index.time]) if index.time else pa.nulls(size, pa.int64())
            low = max(position - offset, 0 if start is None else _rank(times, start))
            high = _rank(times, NEVER if self.end is None else self.end) if is_bounded else size
            kept = pa.arange(low, max(low, high))
            for name, values in self.filters.items():
                kept = kept.filter(pc.is_in(keys[name].take(kept), values).combine_chunks())
            if len(kept) and self.view.condition:
                kept = kept.filter(self._allowed(group).take(kept))
            if len(kept):
                others = self.file.read_row_group(group, rest, use_threads=False)
                rows = pa.table({n: (keys if n in tested else others)[n].take(kept) for n in self.columns})
                yield Found(self._masked(rows), pc.add(kept, offset), times.take(kept))

    def _allowed(self, group: int) -> pa.Array:
        """For each row of the group, whether the viewer's row filter holds."""
        named = {name for _, name in read_expression(self.view.condition).columns}
        names = self.index.schema.names
        rows = self.file.read_row_group(group, [n for n in names if n.lower() in named] or names[:1])
        try:
            with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as engine:
                engine.execute("set timezone = 'UTC'")
                found = engine.from_arrow(rows).select(f"coalesce({self.view.condition}, false)")
                return found.to_arrow_table().column(0).combine_chunks()
        except duckdb.Error:
            raise Refusal(
                403, "Your row filter cannot be worked out on this copy, so it is withheld."
            ) from None

    def _masked(self, rows: pa.Table) -> pa.Table:
        for position, field in enumerate(rows.schema):
            if (stand_in := self.view.hidden.get(field.name.lower())) is not None:
                is_text = stand_in and (
                    pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
                )
                cells = pa.repeat(pa.scalar(stand_in if is_text else None, field.type), rows.num_rows)
                rows = rows.set_column(position, field.name, cells)
        return rows

    def _column(self, typed: str) -> str:
        names = self.index.schema.names
        if found := [name for name in names if name == typed] or [
            n for n in names if n.lower() == typed.lower()
        ]:
            return str(found[0])
        raise Refusal(400, f'This mart has no column "{typed}". {suggest(typed, names)}')

    def _values(self, name: str, texts: Sequence[str]) -> pa.Array:
        type_ = self.index.schema.field(name).type
        try:
            return pa.array(texts, pa.string()).cast(type_)
        except pa.ArrowException:
            given = ", ".join(f'"{text}"' for text in texts[:5])
            raise Refusal(400, f"{name} is of type {type_}, and cannot be compared with {given}.") from None


def _raw(times: Any) -> pa.Array:
    times = times.combine_chunks()
    return (times.cast(pa.int32()) if pa.types.is_date32(times.type) else times).cast(pa.int64())


def _rank(times: pa.Array, time: int) -> int:
    """How many of the sorted times are before it."""
    return bisect_left(times, time, hi=len(times) - times.null_count, key=lambda each: each.as_py())


def _digest(rows: pa.Table) -> int:
    """A sum over lines, so that it is the same however the rows were split into pages."""
    _, text = csv_chunks(["_"], [rows])
    return (
        sum(int.from_bytes(hashlib.blake2b(line, digest_size=8).digest()) for line in text.splitlines())
        % NEVER
    )


def _moment(text: str, index: Index) -> int:
    """The first value of the time column's unit that is not before `text`."""
    if not index.time:
        raise Refusal(400, "This mart has no time column. Name one with the option `time` of its from row.")
    type_ = index.schema.field(index.time).type
    try:
        # A plus sign that was not escaped arrives as a space.
        moment = datetime.fromisoformat(
            re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", text.strip())
        )
    except ValueError:
        raise Refusal(400, f'"{text}" is not a time. Write 2026-03-01 or 2026-03-01T08:00:00Z.') from None
    if moment.tzinfo and not getattr(type_, "tz", None):
        raise Refusal(400, f"{index.time} has no time zone. Give the window without one.")
    since = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(
        microseconds=1
    )
    unit = getattr(type_, "unit", "day")
    return max(1 - NEVER, min(since * 1000, NEVER - 1)) if unit == "ns" else -(-since // MICROSECONDS[unit])
