"""Bronze tables that disagree with `ops.loads`, because someone dropped or made one by hand."""

from collections.abc import Iterable
from functools import cache

from lakemill.pipeline.ingest.columns import SYSTEM
from lakemill.pipeline.ingest.ledger import Ledger, Record
from lakemill.pipeline.ingest.outcome import Loaded
from lakemill.pipeline.ingest.position import FORGOTTEN
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse

WHY = "The bronze table was missing, so it was made anew."


def square_with_ledger(warehouse: Warehouse, ledger: Ledger, tables: Iterable[Table]) -> None:
    """A dropped table starts again from what its sources still hold. An unknown one is marked."""
    existing = cache(lambda schema: set(warehouse.tables(schema)))
    for table in tables:
        history, schema = ledger.tables[table.domain, table.name], f"{table.domain}_bronze"
        if not table.active or history.refusal:
            continue
        exists = table.name in existing(schema)
        history.may_exist = exists or history.committed > 0
        is_unknown = exists and not history.committed
        if is_unknown and not _left_by_a_dead_load(warehouse, schema, table.name, history.last_load):
            history.refusal = (
                f"{schema}.{table.name} exists, but ops.loads has no record of loading it."
                " Restore ops from a backup, or drop or rename that table to start afresh."
            )
        if exists or not history.committed:
            continue
        records = [
            Record(
                history.next_attempt(),
                Loaded(table.domain, table.name, source, "rewritten", message=WHY),
                FORGOTTEN,
            )
            for source in sorted(history.sources)
        ]
        columns = {entry.column: entry.type for entry in history.entries if entry.column}
        with warehouse.transaction():
            ledger.write(warehouse, records)
            warehouse.create(schema, table.name, columns | SYSTEM)
        for record in records:
            ledger.remember(record)


def _left_by_a_dead_load(warehouse: Warehouse, schema: str, name: str, last_load: int) -> bool:
    if warehouse.traits.has_transactions or "_load" not in warehouse.columns(schema, name):
        return False
    later = f"select 1 as found from {warehouse.table(schema, name)} where _load > {last_load + 1} limit 1"
    return not warehouse.rows(later)
