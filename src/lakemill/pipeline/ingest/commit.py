"""Moves one landed read into bronze."""

from collections.abc import Mapping
from dataclasses import replace

from lakemill.governance.erasure.loading import leave_out
from lakemill.governance.erasure.registry import Registry
from lakemill.pipeline.ingest import resident
from lakemill.pipeline.ingest.changes import Changes, extra_columns
from lakemill.pipeline.ingest.columns import SYSTEM, Layout, lay_out, retired
from lakemill.pipeline.ingest.difference import Store, compare
from lakemill.pipeline.ingest.hold import why_held
from lakemill.pipeline.ingest.ledger import Attempt, Record
from lakemill.pipeline.ingest.listed import require, unexplained_rename
from lakemill.pipeline.ingest.outcome import Loaded
from lakemill.pipeline.ingest.read import Read
from lakemill.pipeline.ingest.repeats import seal
from lakemill.warehouse import Warehouse


def outcome(read: Read, status: str, message: str = "") -> Loaded:
    feed = read.feed
    return Loaded(feed.domain, feed.table, feed.source, status, read.shape.rows, message=message)


def apply(
    warehouse: Warehouse,
    store: Store,
    read: Read,
    attempt: Attempt,
    registry: Registry,
    *,
    accept_shrink: bool,
) -> Record:
    """Append what changed. Nothing reads it until the record is written."""
    history, source = read.history, read.feed.source
    if read.is_repeat:
        return Record(attempt, outcome(read, "unchanged"), accepted=accept_shrink)
    if read.in_engine:
        read.relation, read.origins = resident.stage(warehouse, store, read.start(), read.shape, read.known)
        read.finish()
    layout = _layout(read, {})
    present = [entry for entry in layout.entries if entry.source == source and entry.present]
    if present and not read.kind.sparse:
        require(read.table, read.feed, read.wanted, read.known, present)
    # A whole read of a table with no history leaves no earlier row in silver.
    has_past = read.table.history == "scd2" or not read.reading.whole or read.keeps_missing
    why = has_past and unexplained_rename(read.table, read.feed, read.wanted, read.known, present)
    if why and not accept_shrink:
        return Record(attempt, outcome(read, "held", why))
    stored = {entry.column for entry in history.entries}
    if not history.committed or not layout.types.keys() <= stored or extra_columns(read):
        layout = _widen(warehouse, read)

    if read.position.saved_format == 1:
        warehouse.keep_statistics(f"{read.feed.domain}_bronze", read.feed.table)

    changes = Changes(warehouse, read, layout)
    found = compare(changes, store, read.shape.rows - leave_out(changes, store, registry))
    added, retracted = found.added, found.retracted
    accepted = accept_shrink or read.reading.truncated or read.feed.options.get("shrink") == "allow"
    if not accepted and (why := why_held(changes, found)):
        return Record(attempt, outcome(read, "held", why))

    entries = retired(layout.entries, read.replaces)
    reshaped = entries != history.entries or source not in history.sources
    if (
        (added or retracted or reshaped)
        and not warehouse.traits.has_transactions
        and found.may_have_dead_rows
    ):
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
        accepted=accept_shrink or read.reading.truncated,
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
    wanted = {**layout.types, **SYSTEM, **dict.fromkeys(extra_columns(read), "text")}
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
