"""Expires the records of old runs. The ledgers of migrations, erasures, assets and access never expire."""

from collections.abc import Iterator
from datetime import datetime

from lakemill.governance.retention import Expired
from lakemill.seeds.records import Selection
from lakemill.warehouse import Warehouse, ops


def expire_ops(
    warehouse: Warehouse, selection: Selection | None, before: datetime, *, dry_run: bool
) -> Iterator[Expired]:
    """With a selection, only the rows about its tables."""
    for name, table in ops.existing(warehouse).items():
        if not table.expires or (selection and not table.model):
            continue
        relation, time = f"{table.schema}.{name}", warehouse.quote(table.time)
        condition = f"{time} < ? and ({table.expires})"
        if selection:
            models = [
                *(t.model for t in selection.tables),
                *(m.model for m in selection.marts),
                *selection.hand_written,
            ]
            condition += f" and {table.is_about(warehouse, models)}"
        if table.keeps_latest:
            condition += (
                f" and {time} not in (select max({time}) from {relation} group by {table.keeps_latest})"
            )
        count = warehouse.rows(f"select count(*) as old from {relation} where {condition}", [before])[0][
            "old"
        ]
        if count and not dry_run:
            warehouse.execute(f"delete from {relation} where {condition}", [before])
        yield Expired(relation, count, "rows")
