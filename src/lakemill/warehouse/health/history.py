"""The last entries of a table of `ops`, for many tables in one statement."""

from collections.abc import Iterator, Mapping
from typing import Any

from lakemill.warehouse import Warehouse, ops
from lakemill.warehouse.health.records import Health


class History:
    def __init__(self, warehouse: Warehouse, tables: Mapping[str, Health]) -> None:
        self.warehouse, self.tables = warehouse, tables
        self.present = set(warehouse.tables("ops"))
        domains = sorted({table.domain for table in tables.values()})
        self.chosen = f"domain in ({', '.join(map(warehouse.literal, domains or ['']))})"

    def latest(
        self,
        name: str,
        columns: str,
        *,
        is_good: str,
        part: str = "''",
        where: str = "true",
        order: str = "",
        changed: str = "false",
    ) -> Iterator[tuple[Health, dict[str, Any]]]:
        """The last entry for each table and `part`, with its time as `seen`.

        `good_at` and `changed_at` are the last times that those conditions held. `since` is the time of the
        first entry after the last good one.
        """
        if name not in self.present:
            return
        time = ops.TABLES[name].time
        order = order or time
        entries = (
            f"select *, {part} as part, {time} as seen, {order} as serial"
            f" from ops.{name} where {self.chosen} and {where}"
        )
        same = "domain = {0}_domain and table_name = {0}_table and part = {0}_part".format
        keys = "domain as {0}_domain, table_name as {0}_table, part as {0}_part".format
        sql = f"""
            with entries as ({entries}),
            ends as (
                select {keys("end")}, max(serial) as newest,
                    max(case when {is_good} then serial end) as last_good,
                    max(case when {is_good} then seen end) as good_at,
                    max(case when {changed} then seen end) as changed_at
                from entries group by domain, table_name, part
            ),
            streaks as (
                select {keys("streak")}, min(seen) as since from entries join ends on {same("end")}
                where last_good is null or serial > last_good group by domain, table_name, part
            )
            select domain, table_name, run_id, seen, good_at, changed_at, since, {columns}
            from entries join ends on {same("end")} and serial = newest left join streaks on {same("streak")}
            order by part
        """
        for row in self.warehouse.rows(sql):
            if table := self.tables.get(f"{row['domain']}__{row['table_name']}"):
                yield table, row
