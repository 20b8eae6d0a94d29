"""`ops.outcomes`: what `ops.builds` cannot hold, as dbt stopped first or the model is hand-written."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Protocol

from lakemill.secrets import without_passwords
from lakemill.warehouse import Warehouse, ops

UNBUILT = ("failed", "skipped")
LONGEST_MESSAGE = 1000
ROWS_A_STATEMENT = 500


class Outcome(Protocol):
    @property
    def domain(self) -> str: ...
    @property
    def table(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def message(self) -> str: ...


def latest(table: str, order: str, columns: str, where: str = "true") -> str:
    """The query of each table's last rows in a table of `ops`."""
    return (
        f"select domain, table_name, {columns} from ops.{table} as entries join ("
        f"select domain as its_domain, table_name as its_table, max({order}) as newest"
        f" from ops.{table} where {where} group by domain, table_name) as tops"
        f" on domain = its_domain and table_name = its_table and {order} = newest"
    )


def record_outcomes(
    warehouse: Warehouse, run_id: str, builds: Sequence[Outcome], hand_written: Collection[str]
) -> None:
    """Keep failures, recoveries, and the builds of hand-written models."""
    ops.ensure(warehouse, "outcomes")
    before = warehouse.rows(latest("outcomes", "seen_at", "status"))
    unbuilt = {f"{row['domain']}__{row['table_name']}" for row in before if row["status"] in UNBUILT}
    watched, now, rows = unbuilt | set(hand_written), datetime.now(UTC), []
    for built in builds:
        if built.status in UNBUILT or f"{built.domain}__{built.table}" in watched:
            message = without_passwords(built.message[:LONGEST_MESSAGE]) if built.status in UNBUILT else None
            values = (built.domain, built.table, run_id, now, built.status, message)
            rows.append(dict(zip(ops.TABLES["outcomes"].columns, values, strict=True)))
    for start in range(0, len(rows), ROWS_A_STATEMENT):
        warehouse.insert("ops", "outcomes", rows[start : start + ROWS_A_STATEMENT])
