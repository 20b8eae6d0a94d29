"""One table's read of a spool."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.messages.rows import message_tables, rows_of, tables
from lakemill_sources.messages.spool import Spool


def position_in(spool: Spool, reading: Reading) -> int:
    """The last message that this reader has loaded. A place in another spool means nothing in this one."""
    return int(reading.position["number"]) if reading.position.get("spool") == spool.id else 0


def read_spool(
    spool: Spool, reading: Reading, reader: str, metadata: bool, limit: int | None
) -> Iterator[pa.Table]:
    """The messages past the reading's position, at most `limit`. Keep the spool open until `on_close`."""
    start = last = position_in(spool, reading)
    _mark(spool, reader, start)
    if start < spool.expired_through():
        reading.notes.append(
            f"Older messages have expired from {spool.path.name}; reading those that remain."
        )
    # A spool forgets an id when the message expires, and a new spool knows none.
    reading.overlaps = True

    def batches() -> Iterator[tuple[list[dict[str, Any]], int]]:
        nonlocal last
        for count, (number, message) in enumerate(spool.after(start)):
            if count == limit:
                reading.more = True
                return
            yield rows_of(message, metadata), len(message.body)
            last = number

    yield from tables(batches())
    if last != start:
        reading.position.update(spool=spool.id, number=last)
        reading.after_commit.append(lambda: _mark(spool, reader, last))


def peek_spool(path: Path, metadata: bool) -> Iterator[pa.Table]:
    """What a spool holds, with no trace of a reader left in it."""
    if path.exists():
        with Spool(path) as spool:
            yield from message_tables((message for _, message in spool.after(0)), metadata)


def _mark(spool: Spool, reader: str, number: int) -> None:
    # A missed mark only delays expiry, and the next read makes it good. A full disk must not stop the load.
    with suppress(SourceError):
        spool.mark(reader, number)
