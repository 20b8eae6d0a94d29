"""Expires the records of old runs. The ledgers of migrations, erasures, assets and access never expire."""

from collections.abc import Iterator
from datetime import datetime

from lakemill.governance.retention import Expired
from lakemill.seeds.records import Selection
from lakemill.warehouse import Warehouse

_TABLE = "domain, table_name"
# Each table's time, and the groups whose latest rows the next run goes on from.
HISTORIES = {
    "loads": ("loaded_at", f"{_TABLE}, source, status, position is null"),
    "builds": ("built_at", f"{_TABLE}, status"),
    "validations": ("validated_at", _TABLE),
    "publications": ("published_at", f"{_TABLE}, location, status"),
    "outcomes": ("seen_at", _TABLE),
    "drift": ("seen_at", ""),
    "runs": ("finished_at", ""),
}
# Other loads say what bronze holds.
_IDLE_LOAD = " and status in ('unchanged', 'held', 'failed') and columns is null"


def expire_ops(
    warehouse: Warehouse, selection: Selection | None, before: datetime, *, dry_run: bool
) -> Iterator[Expired]:
    """With a selection, only the rows about its tables."""
    for name, (time, group) in HISTORIES.items():
        columns = warehouse.columns("ops", name)
        if not columns or (selection and "table_name" not in columns):
            continue
        condition = f"{time} < ?{_IDLE_LOAD if name == 'loads' else ''}"
        if selection:
            models = [
                *(t.model for t in selection.tables),
                *(m.model for m in selection.marts),
                *selection.hand_written,
            ]
            listed = ", ".join(map(warehouse.literal, models)) or "null"
            condition += f" and domain || '__' || table_name in ({listed})"
        if group:
            condition += f" and {time} not in (select max({time}) from ops.{name} group by {group})"
        count = warehouse.rows(f"select count(*) as old from ops.{name} where {condition}", [before])[0][
            "old"
        ]
        if count and not dry_run:
            warehouse.execute(f"delete from ops.{name} where {condition}", [before])
        yield Expired(f"ops.{name}", count, "rows")
