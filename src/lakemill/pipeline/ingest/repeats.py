"""A small table that reads just as it did last time is neither landed nor compared.

That spares Databricks five round trips a table. The digest is kept with the position, and holds only until
the next commit to that bronze table.
"""

import hashlib
from collections.abc import Iterator

import pyarrow as pa

from lakemill.pipeline.ingest.listed import reads_origin
from lakemill.pipeline.ingest.read import Read

MOST_BYTES = 32 * 2**20


def unless_repeated(read: Read) -> Iterator[pa.Table]:
    """The read's batches, or none if bronze is known to hold just these rows."""
    batches, held, size = read.batches(), [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size > MOST_BYTES or read.reading.after_commit:
            break
    else:
        if read.reading.whole and not (read.error or read.exploder or read.replaces):
            read.content = _digest(read, held)
            history, position = read.history, read.position
            has_moved = position.dumps() != history.positions.get(read.feed.source)
            read.is_repeat = not has_moved and position.content == _sealed(read, history.committed)
    while held and not read.is_repeat:
        yield held.pop(0)
    yield from batches


def seal(read: Read, committed: int) -> None:
    """Note in the position that bronze holds the read's rows as of this load."""
    if read.content:
        read.position.content = _sealed(read, committed)


def _sealed(read: Read, committed: int) -> str:
    return f"{read.content}@{committed}"


def _digest(read: Read, batches: list[pa.Table]) -> str:
    shape, feed = read.shape, read.feed
    fields = (list(shape.slots.values()), sorted(map(sorted, shape.together)))
    digest = hashlib.sha256(
        repr((fields, read.wanted, reads_origin(read.table, feed), read.keeps_missing)).encode()
    )
    for batch in batches:
        digest.update(batch.schema.serialize())
        for part in batch.to_batches():
            digest.update(part.serialize())
    return digest.hexdigest()[:32]
