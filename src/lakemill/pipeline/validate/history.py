"""`ops.validations`: what earlier runs found, and what this one adds."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from typing import Any

from lakemill.pipeline.validate.plans import Plan
from lakemill.pipeline.validate.results import Validated
from lakemill.seeds.records import Mart
from lakemill.seeds.usage import is_view
from lakemill.warehouse import Warehouse, WarehouseError, ops

ROWS_A_STATEMENT = 500
ALWAYS_RUN = ("freshness", "total_matches")
Key = tuple[str, str]


@dataclass(frozen=True)
class History:
    last: Mapping[Key, list[dict[str, Any]]]
    """The results of each table's latest validation."""
    builds: Mapping[Key, str]
    """Each table's latest build that had work."""
    release: str

    def fingerprint(self, plan: Plan) -> str:
        """Changes with the table's rows or suites. Blank when the result can change without either."""
        table, build = plan.table, self.builds.get((plan.domain, plan.name))
        if table is None or build is None or any(rule.name in ALWAYS_RUN for rule in table.rules):
            return ""
        is_untracked = is_view(table) or (isinstance(table, Mart) and not table.rows)
        if is_untracked or any(
            word in repr(plan.suites).lower() for word in ("query", "condition", "other_table")
        ):
            return ""
        rules = [(r.column, r.name, r.argument, r.value, r.action, r.when) for r in table.rules]
        return hashlib.sha256(repr((self.release, build, rules, plan.suites)).encode()).hexdigest()[:32]

    def still_passes(self, plan: Plan) -> bool:
        last, fingerprint = self.last.get((plan.domain, plan.name)), self.fingerprint(plan)
        return bool(last and fingerprint) and all(
            (row["outcome"], row["fingerprint"]) == ("passed", fingerprint) for row in last or ()
        )

    def last_count(self, plan: Plan, when: str) -> int | None:
        """The row count that the table's `row_count_change` last saw."""
        for row in self.last.get((plan.domain, plan.name), ()):
            rule, _, condition = row["rule"].partition(" when ")
            if rule.startswith("row_count_change") and condition == when and row["observed"].isdigit():
                return int(row["observed"])
        return None


def read(warehouse: Warehouse, domains: Sequence[str]) -> History:
    """In one statement, unless something has to be made first."""
    chosen = f"domain in ({', '.join(map(warehouse.literal, domains))})"
    query = f"""
        select 'result' as kind, domain, table_name, rule, outcome, observed, fingerprint
        from (
            select *, max(validated_at) over (partition by domain, table_name) as latest
            from ops.validations where {chosen}
        ) as results where validated_at = latest
        union all
        select 'build', domain, table_name, '', '', '',
            concat(cast(count(*) as string), ' ', cast(max(built_at) as string))
        from ops.builds where {chosen} group by domain, table_name
        union all
        select 'newer', '', '', '', '', '', '' from ops.format where version > {ops.FORMAT}
    """
    try:
        rows = warehouse.rows(query)
    except WarehouseError:
        ops.prepare(warehouse)
        ops.ensure(warehouse, "validations")
        rows = warehouse.rows(query)
    last: dict[Key, list[dict[str, Any]]] = {}
    builds = {}
    for row in rows:
        if row["kind"] == "newer":
            ops.known_format(warehouse)
        elif row["kind"] == "build":
            builds[row["domain"], row["table_name"]] = row["fingerprint"]
        else:
            last.setdefault((row["domain"], row["table_name"]), []).append(row)
    return History(last, builds, version("lakemill"))


def record(
    warehouse: Warehouse,
    tables: Sequence[Validated],
    fingerprints: Mapping[Key, str],
    run_id: str,
    now: datetime,
) -> None:
    rows: list[dict[str, Any]] = []
    for table in tables:
        for r in table.results:
            found = (r.suite, r.rule, r.expectation, r.column, r.action, r.outcome, r.observed, r.message)
            values = (table.domain, table.table, run_id, now, *found, fingerprints[table.domain, table.table])
            rows.append(dict(zip(ops.TABLES["validations"].columns, values, strict=True)))
        # A table's results go in one statement, so that a crash cannot leave only those that passed.
        if len(rows) >= ROWS_A_STATEMENT or table is tables[-1]:
            warehouse.insert("ops", "validations", rows)
            rows = []
