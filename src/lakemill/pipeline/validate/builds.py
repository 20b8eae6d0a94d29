"""What a silver table's builds say about which of its rows to validate."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lakemill.pipeline.validate.history import Key
from lakemill.pipeline.validate.plans import Plan
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse

ROWS_A_LOAD = 2**36
# Builds that end like this leave silver as it was.
UNPUBLISHED = ("failed", "held")


@dataclass(frozen=True)
class Builds:
    late: Mapping[str, str] = field(default_factory=dict)
    """For each column that its source gained, SQL for the rows that have it, which alone its checks cover."""
    first_new_row: int | None = None
    """No current row with a lower `_row` was written since the last validation. None when that is unknown."""


def read_builds(warehouse: Warehouse, plans: Sequence[Plan]) -> dict[Key, Builds]:
    models = [plan.table.model for plan in plans if isinstance(plan.table, Table)]
    if not models:
        return {}
    chosen = f"domain || '__' || table_name in ({', '.join(map(warehouse.literal, models))})"
    rows = warehouse.rows(f"""
        select domain, table_name, build, status, state, validated
        from (
            select *, max(case when status = 'built' then build end) over (partition by domain, table_name)
                as latest
            from ops.builds where {chosen}
        ) as builds
        left join (
            select domain, table_name, max_by(coalesce(build, -1), validated_at) as validated
            from ops.validations where {chosen} group by domain, table_name
        ) as validations using (domain, table_name)
        where build >= latest or build > nullif(validated, -1)
        order by build
    """)
    by_table = defaultdict(list)
    for row in rows:
        by_table[row["domain"], row["table_name"]].append(row | {"state": json.loads(row["state"] or "{}")})
    return {key: _summary(builds) for key, builds in by_table.items()}


def _summary(builds: list[dict[str, Any]]) -> Builds:
    last = next((row for row in reversed(builds) if row["status"] == "built"), None)
    if last is None:
        return Builds()
    late, validated = last["state"].get("late") or {}, last["validated"]
    if validated is None or not 0 <= validated <= last["build"]:
        return Builds(late)
    since = [row for row in builds if row["build"] > validated]
    # Retention may have removed some of them.
    is_complete = len({row["build"] for row in since}) == builds[-1]["build"] - validated
    loads: list[Any] = [
        row["state"].get("wrote_from") if row["status"] == "built" else None
        for row in since
        if row["status"] not in UNPUBLISHED
    ]
    if not is_complete or None in loads:
        return Builds(late)
    return Builds(late, min(loads, default=(last["state"].get("load") or 0) + 1) * ROWS_A_LOAD)
