"""Notices an edit to what makes one row supersede another. A mistake there must not cost rows at once."""

import hashlib
from datetime import UTC, datetime, timedelta

from lakemill.seeds.records import Seeds, Table
from lakemill.warehouse import Warehouse, ops

TIME_TO_UNDO = timedelta(days=30)


def edited_at(
    warehouse: Warehouse, seeds: Seeds, table: Table, key: list[str], *, dry_run: bool
) -> datetime | None:
    """When `expire` first saw the table's keys and order as they are. None if it never saw others."""
    cleansing = [rule for rule in table.rules if seeds.catalogue[rule.name].stage in ("text", "typed")]
    facts = (
        sorted({(feed.keys, feed.order_by or (feed.cursor,)) for feed in table.feeds}),
        [(c.name, c.source_column, c.type, c.format) for c in table.columns if c.name in key],
        [
            (rule.column, rule.name, rule.argument, rule.value, rule.when)
            for rule in cleansing
            if rule.column in key
        ],
    )
    digest, now = hashlib.sha256(repr(facts).encode()).hexdigest()[:16], datetime.now(UTC)
    own = ops.TABLES["orderings"].is_about(warehouse, [table.model])
    seen = warehouse.rows_if_there(
        "ops", "orderings", f"select * from ops.orderings where {own} order by seen_at"
    )
    if not seen or seen[-1]["digest"] != digest:
        seen.append({"domain": table.domain, "table_name": table.name, "seen_at": now, "digest": digest})
        if not dry_run:
            ops.ensure(warehouse, "orderings")
            warehouse.insert("ops", "orderings", seen[-1:])
    at: datetime = seen[-1]["seen_at"]
    return at.replace(tzinfo=at.tzinfo or UTC) if len(seen) > 1 else None
