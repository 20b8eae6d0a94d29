"""Moves one landed read into bronze."""

from collections.abc import Mapping
from dataclasses import replace

from lakemill.governance.erasure.loading import leave_out
from lakemill.governance.erasure.registry import Registry
from lakemill.pipeline.ingest import resident
from lakemill.pipeline.ingest.changes import Changes
from lakemill.pipeline.ingest.columns import SYSTEM, Layout, lay_out, retired
from lakemill.pipeline.ingest.difference import Store, compare
from lakemill.pipeline.ingest.ledger import Attempt, Record
from lakemill.pipeline.ingest.listed import require
from lakemill.pipeline.ingest.outcome import Loaded
from lakemill.pipeline.ingest.read import Read
from lakemill.pipeline.ingest.repeats import seal
from lakemill.pipeline.ingest.shape import EXPLODED
from lakemill.warehouse import Warehouse

# A full load is held when it would lose more than this many rows, and more than half.
HELD_ABOVE = 100


def outcome(read: Read, status: str, message: str = "") -> Loaded:
    feed = read.feed
    return Loaded(feed.domain, feed.table, feed.source, status, read.shape.rows, message=message)


def apply(
    warehouse: Warehouse, store: Store, read: Read, attempt: Attempt, book: Registry, *, accept_shrink: bool
) -> Record:
    """Append what changed. Nothing reads it until the record is written."""
    history, source = read.history, read.feed.source
    if read.is_repeat:
        return Record(attempt, outcome(read, "unchanged"))
    if read.in_engine:
        read.relation = resident.stage(warehouse, store, read.start(), read.shape)
        read.finish()
    layout = _layout(read, {})
    present = [entry for entry in layout.entries if entry.source == source and entry.present]
    if present and not read.kind.sparse:
        require(read.required, present)
    stored = {entry.column for entry in history.entries}
    if not history.committed or not layout.types.keys() <= stored or read.exploder:
        layout = _widen(warehouse, read)

    changes = Changes(warehouse, read, layout)
    found = compare(changes, store, read.shape.rows - leave_out(changes, store, book))
    added, retracted = found.added, found.retracted
    if not accept_shrink and (why := _hold(warehouse, changes, read, retracted - added)):
        return Record(attempt, outcome(read, "held", why))

    entries = retired(layout.entries, read.replaces)
    reshaped = entries != history.entries or source not in history.sources
    if (added or retracted or reshaped) and warehouse.engine != "duckdb" and found.may_have_dead_rows:
        # With no transaction, a load that died may have left rows, which this commit would make visible.
        warehouse.execute(f"delete from {changes.bronze} where _load > {history.committed}")
    if added or retracted:
        to_add, to_retract = found.added_ids if added else None, found.retracted_ids if retracted else None
        warehouse.execute(changes.append(attempt, to_add, to_retract))
        if read.exploder and read.exploder.parent_keys:
            warehouse.execute(changes.delete_lost_items(attempt, read.exploder.is_item))
            added = _without_keyless_deletes(warehouse, changes.bronze, attempt)
    if read.replaces:
        retracted += warehouse.rows(changes.count_live(read.replaces))[0]["live"]
        warehouse.execute(changes.retire(attempt, read.replaces))

    result = outcome(read, "loaded" if added or retracted or reshaped else "unchanged")
    if not changes.left_out:
        seal(read, attempt.load if result.status == "loaded" else history.committed)
    position = read.position.dumps()
    return Record(
        attempt,
        replace(result, rows_added=added, rows_retracted=retracted, drift=layout.drift),
        position if position != history.positions.get(source) else None,
        entries if entries != history.entries or not history.committed else None,
    )


def _layout(read: Read, physical: Mapping[str, str]) -> Layout:
    shape = read.shape
    sparse = read.kind.sparse or read.exploder
    complete = bool(shape.slots) and (not sparse or (read.reading.whole and shape.rows > 0))
    return lay_out(read.history.entries, read.feed.source, shape, complete=complete, physical=physical)


def _widen(warehouse: Warehouse, read: Read) -> Layout:
    """Create the bronze table, or add the columns that it lacks."""
    schema, name = f"{read.feed.domain}_bronze", read.feed.table
    physical = warehouse.columns(schema, name) if read.history.may_exist else {}
    read.history.may_exist = True
    layout = _layout(read, physical)
    wanted = {**layout.types, **SYSTEM, **dict.fromkeys(EXPLODED if read.exploder else (), "text")}
    if physical:
        warehouse.add_columns(schema, name, {c: type_ for c, type_ in wanted.items() if c not in physical})
    else:
        warehouse.create(schema, name, wanted)
    return layout


def _without_keyless_deletes(warehouse: Warehouse, bronze: str, attempt: Attempt) -> int:
    """Remove what only stood for a parent with no items, and count what the load adds in the end."""
    own = f"from {bronze} where _load = {attempt.load}"
    warehouse.execute(f"delete {own} and _op = 'delete' and _item is null")
    return int(warehouse.rows(f"select count(*) as added {own} and _op <> 'retract'")[0]["added"])


def _hold(warehouse: Warehouse, changes: Changes, read: Read, lost: int) -> str:
    """Why the load must wait for someone, if it must: a table in mid-refresh looks like an emptied one."""
    reading, feed = read.reading, read.feed
    allowed = reading.truncated or feed.options.get("shrink", "").lower() == "allow"
    if lost <= HELD_ABOVE or allowed or not (reading.whole or feed.load == "full"):
        return ""

    def count(query: str | None) -> int:
        return int(warehouse.rows(query)[0]["live"]) if query else 0

    if feed.load != "full" and (stored := changes.count_keys(landed=False)):
        # Bronze holds a key's earlier versions too, and a fresh read rightly lacks those.
        live = count(stored)
        lost = live - count(changes.count_keys(landed=True) if read.shape.rows else None)
    else:
        live = count(changes.count_live([feed.source]))
    if lost <= HELD_ABOVE or lost * 2 <= live:
        return ""
    return (
        f"It would shrink from {live:,} rows to {live - lost:,}, so nothing was changed. If that is right,"
        f" run again with --accept-shrink --select {feed.domain}.{feed.table}."
        " The option shrink=allow accepts it always."
    )
