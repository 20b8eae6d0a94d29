"""What a silver table's builds say about which of its rows to validate."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lakemill.pipeline.validate.history import Key
from lakemill.pipeline.validate.plans import Plan
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse


@dataclass(frozen=True)
class Builds:
    late: Mapping[str, str] = field(default_factory=dict)
    """For each column that its source gained, SQL for the rows that have it, which alone its checks cover."""


def read_builds(warehouse: Warehouse, plans: Sequence[Plan]) -> dict[Key, Builds]:
    models = [plan.table.model for plan in plans if isinstance(plan.table, Table)]
    if not models:
        return {}
    listed = ", ".join(map(warehouse.literal, models))
    rows = warehouse.rows(f"""
        select domain, table_name, state from (
            select *, max(build) over (partition by domain, table_name) as latest from ops.builds
            where status = 'built' and domain || '__' || table_name in ({listed})
        ) as builds where build = latest
    """)
    return {
        (row["domain"], row["table_name"]): Builds(json.loads(row["state"] or "{}").get("late") or {})
        for row in rows
    }
