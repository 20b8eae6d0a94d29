"""The three ways to read a table: whole, past a cursor, or by its change feed."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

import pyarrow as pa

from lakemill_sources.contract import SEQUENCE, MissingColumns, Reading, SourceError
from lakemill_sources.sql.columns import empty
from lakemill_sources.sql.cursor import Cursor
from lakemill_sources.sql.database import Database, Table
from lakemill_sources.sql.names import quote_columns
from lakemill_sources.sql.scan import scan


@dataclass(frozen=True)
class Read:
    """What to read of a table. With neither `cursor` nor `changes`, all of it each time."""

    where: str = ""
    cursor: str = ""
    lookback: timedelta | int | None = None
    """How far behind the cursor to start: a duration for times, a count for numbers."""
    reconcile: timedelta | None = timedelta(days=1)
    """How often a cursor load or a change feed reads everything again. None for never."""
    keep_missing: bool = False
    """Such a later read deletes nothing: for a filter that moves, or a source that purges old rows."""
    changes: Literal["", "auto", "tracking", "cdc"] = ""
    """SQL Server's change feed."""
    keys: tuple[str, ...] = ()
    parallel: int | None = None
    """Connections that read ranges at once. By default four for a big table, else one."""
    zone: tzinfo = UTC
    """Where the source's zoneless times are."""


def read_table(database: Database, table: Table, read: Read, reading: Reading) -> Iterator[pa.Table]:
    if read.where and database.folds_names:
        names = [column.name for column in table.columns]
        read = replace(read, where=quote_columns(read.where, names, database.folds_names))
    method = _by_changes if read.changes else _by_cursor if read.cursor else _whole
    return method(database, table, read, reading)


def _whole(database: Database, table: Table, read: Read, reading: Reading) -> Iterator[pa.Table]:
    yield from _or_empty(scan(database, table, read.where, read.parallel), table)
    reading.whole = True


def _by_cursor(database: Database, table: Table, read: Read, reading: Reading) -> Iterator[pa.Table]:
    try:
        table, column = database.cursor(table, read.cursor)
    except SourceError as error:
        names = [column.name for column in table.columns]
        if read.cursor.lower() in map(str.lower, names):
            raise
        raise MissingColumns(str(error), [read.cursor], names) from None
    cursor = Cursor(database, table, column, read.where, read.lookback, read.zone)
    saved = reading.position.get("cursor")
    if saved and not _is_due(table, read, reading):
        since = cursor.since(saved)
        mark = cursor.mark(since) or saved
        rows = database.batches(database.select(table, read.where, since), table.columns)
        yield from _or_empty(rows, table)
        reading.overlaps = True
    else:
        mark = cursor.mark("")
        yield from _snapshot(database, table, read, reading)
    reading.position["cursor"] = mark


def _by_changes(database: Database, table: Table, read: Read, reading: Reading) -> Iterator[pa.Table]:
    from lakemill_sources.sql.sqlserver_changes import change_feed

    feed = change_feed(database, table, read.changes, read.keys, reading.notes)
    saved = reading.position.get("changes")
    gap = feed.gap(saved) if saved else ""
    if gap:
        reading.notes.append(f"{gap}, so {table} was read again in full.")
    if saved and not gap and not _is_due(feed.table, read, reading):
        epoch = saved["epoch"]
        yield from _or_empty(feed.since(saved, read.where), feed.table)
    else:
        # A restored database uses its versions again. The epoch keeps what follows a reload in order.
        epoch = f"{datetime.now(UTC):%Y%m%d%H%M%S%f}"
        epoch = max(epoch, saved["epoch"]) if gap and saved else saved["epoch"] if saved else epoch
        sequence = pa.scalar(feed.sequence(epoch))
        for batch in _snapshot(database, feed.table, read, reading):
            yield batch.append_column(SEQUENCE, pa.repeat(sequence, batch.num_rows))
    reading.position["changes"] = {**feed.position, "epoch": epoch}


def _snapshot(database: Database, table: Table, read: Read, reading: Reading) -> Iterator[pa.Table]:
    """A first read, or a reconciliation."""
    yield from _or_empty(scan(database, table, read.where, read.parallel), table)
    reading.overlaps = read.keep_missing and bool(reading.position or reading.forgotten)
    reading.whole = not reading.overlaps
    reading.position.update(snapshot=datetime.now(UTC).isoformat(), shape=_shape(table))


def _is_due(table: Table, read: Read, reading: Reading) -> bool:
    # Adding a column with a default changes every row, and moves no cursor.
    if reading.position["shape"] != _shape(table):
        return True
    age = datetime.now(UTC) - datetime.fromisoformat(reading.position["snapshot"])
    return read.reconcile is not None and not timedelta() <= age < read.reconcile


def _shape(table: Table) -> int:
    return zlib.crc32(repr([(column.name, str(column.type)) for column in table.columns]).encode())


def _or_empty(batches: Iterator[pa.Table], table: Table) -> Iterator[pa.Table]:
    first = next(batches, None)
    yield empty(table.columns) if first is None else first
    del first
    yield from batches
