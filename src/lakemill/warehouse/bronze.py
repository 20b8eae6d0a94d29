"""Bronze as `ops.loads` describes it, and the record that goes with any removal of its rows."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from lakemill.project import Project
from lakemill.warehouse.base import Warehouse, WarehouseError
from lakemill.warehouse.lease import domain_leases
from lakemill.warehouse.lock import exclusive

ERASED, EXPIRED = "Rows were erased.", "Superseded changes expired."
"""The messages of the loads that remove rows on purpose."""

_STATE = """
select domain, table_name, max(load) as last_load, max(loaded_at) as last_at,
    max(case when status in ('loaded', 'rewritten') then load end) as committed,
    max_by(source, case when status = 'loaded' then load else -1 end) as source,
    max_by(columns, case when columns is not null then load else -1 end) as entries
from ops.loads
group by domain, table_name
order by domain, table_name
"""


@dataclass(frozen=True)
class Bronze:
    domain: str
    table: str
    relation: str
    last_load: int
    last_at: datetime
    committed: int
    source: str
    entries: list[dict[str, Any]]

    @property
    def schema(self) -> str:
        return f"{self.domain}_bronze"

    @contextmanager
    def rewriting(self, warehouse: Warehouse, run_id: str, why: str) -> Iterator[None]:
        """Remove rows inside this. The record comes first, so that silver never outlives its bronze rows."""
        row = {"domain": self.domain, "table_name": self.table, "source": self.source, "run_id": run_id}
        row |= {"status": "rewritten", "message": why}
        at = max(datetime.now(UTC), self.last_at + timedelta(microseconds=1))
        counts = dict.fromkeys(("rows_read", "rows_added", "rows_retracted"), 0)
        with warehouse.transaction():
            # The record would commit what a dead load left behind.
            warehouse.execute(f"delete from {self.relation} where _load > {self.committed}")
            warehouse.insert("ops", "loads", [{**row, **counts, "load": self.last_load + 1, "loaded_at": at}])
            yield


def bronze_tables(warehouse: Warehouse) -> dict[tuple[str, str], Bronze]:
    """Those that have been loaded and exist, whether or not the seeds still list them."""
    found: dict[tuple[str, str], Bronze] = {}
    existing: dict[str, list[str]] = {}
    for row in warehouse.rows(_STATE) if warehouse.columns("ops", "loads") else ():
        domain, table, schema = row["domain"], row["table_name"], f"{row['domain']}_bronze"
        if schema not in existing:
            existing[schema] = warehouse.tables(schema)
        if row["committed"] and table in existing[schema]:
            at = row["last_at"].replace(tzinfo=row["last_at"].tzinfo or UTC)
            about = (
                row["last_load"],
                at,
                row["committed"],
                row["source"],
                json.loads(row["entries"] or "[]"),
            )
            found[domain, table] = Bronze(domain, table, warehouse.table(schema, table), *about)
    return found


@contextmanager
def without_loads(project: Project, domains: list[str]) -> Iterator[None]:
    """Keep every load of these domains out, on this machine and on others."""
    with exclusive(project), domain_leases(project, "load", domains):
        yield


class Scratch:
    """Tables that last for one job. On Databricks they are beside bronze, since their values are as raw."""

    def __init__(self, warehouse: Warehouse, bronze: Bronze) -> None:
        self.warehouse, self.bronze = warehouse, bronze
        self.made: set[str] = set()

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        for table in self.made:
            with suppress(WarehouseError):  # the next job replaces it
                self.warehouse.execute(f"drop table if exists {table}")

    def store(self, purpose: str, query: str) -> str:
        name = f"_{purpose}_{self.bronze.table}"
        if self.warehouse.traits.is_embedded:
            table = self.warehouse.quote(name)
            self.warehouse.execute(f"create or replace temporary table {table} as {query}")
        else:
            table = self.warehouse.table(self.bronze.schema, name)
            mapping = "tblproperties ('delta.columnMapping.mode' = 'name')"
            self.warehouse.execute(f"create or replace table {table} using delta {mapping} as {query}")
        self.made.add(table)
        return table

    def count(self, rows: str) -> int:
        return int(self.warehouse.rows(f"select count(*) as counted from {rows}")[0]["counted"])

    def remove(self, table: str, ids: str) -> None:
        """Delete the rows of `table` whose `_row` is in the table `ids`."""
        self.warehouse.execute(
            f"delete from {table} where _row in (select _row from {ids})"
            if self.warehouse.traits.is_embedded
            else f"merge into {table} as old using (select distinct _row from {ids}) as gone"
            " on old._row = gone._row when matched then delete"
        )
