"""Whether a load must wait for someone. A table in mid-refresh looks just like an emptied one."""

from collections.abc import Sequence

from lakemill.pipeline.ingest.changes import Changes
from lakemill.pipeline.ingest.difference import Difference

# A load is held when it would lose more than this many rows and more than half, or every row.
HELD_ABOVE = 100


def why_held(changes: Changes, found: Difference) -> str:
    """Blank when the load may go on."""
    read = changes.read
    loss = _replaced_source(changes, found) if read.replaces else _loss(changes, found)
    return loss and (
        f"{loss}, so nothing was changed. If that is right, run again with"
        f" {'--reload ' * read.reload}--accept-shrink --select {read.feed.domain}.{read.feed.table}."
        + (
            " To keep rows that are no longer read, set the option missing=keep."
            if read.is_edited and "missing" in read.kind.table_options
            else " The option shrink=allow accepts it always."
        )
    )


def _loss(changes: Changes, found: Difference) -> str:
    read = changes.read
    if not found.retracted or not (read.reading.whole or read.origins):
        return ""
    shrinks = not read.shape.rows or found.retracted - found.added > HELD_ABOVE
    may_empty_a_file = read.reading.deliveries and found.retracted > HELD_ABOVE and not read.keeps_missing
    emptied = _emptied_file(changes) if may_empty_a_file else ""
    if not (shrinks or emptied or read.is_edited):
        return ""
    # Bronze holds a key's earlier versions too, and a fresh read rightly lacks those.
    if query := changes.count_keys(found.retracted_ids):
        counts = changes.warehouse.rows(query)[0]
        before, after, lost = counts["earlier"], counts["later"], counts["lost"]
    else:
        before = _count(changes, [read.feed.source])
        after, lost = before - found.retracted + found.added, found.retracted
    if before > after and (not after or (before - after > HELD_ABOVE and after * 2 < before)):
        return f"It would shrink from {before:,} row{'s' * (before > 1)} to {after:,}"
    if lost and read.is_edited:
        return (
            f"{lost:,} of its {before:,} rows are not in what {read.feed.place} reads now, though the source"
            " may never have deleted them"
        )
    return emptied if lost else ""


def _emptied_file(changes: Changes) -> str:
    """New files in the same load must not hide an export that failed."""
    for row in changes.warehouse.rows(changes.shrunk_deliveries()):
        if row["earlier"] - row["later"] > HELD_ABOVE:
            return f"{row['origin']} would shrink from {row['earlier']:,} rows to {row['later']:,}"
    return ""


def _replaced_source(changes: Changes, found: Difference) -> str:
    read = changes.read
    before = _count(changes, read.replaces)
    # Only a source that was read whole can stand in for all that the old one had brought.
    if found.added >= before and read.reading.whole and not read.keeps_missing:
        return ""
    return f'It would replace the {before:,} rows of "{read.replaces[0]}" with {found.added:,}'


def _count(changes: Changes, sources: Sequence[str]) -> int:
    return int(changes.warehouse.rows(changes.count_live(sources))[0]["live"])
