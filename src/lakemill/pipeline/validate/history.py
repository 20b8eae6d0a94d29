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
    builds: Mapping[Key, tuple[str, int | None]]
    """Each table's latest build that had work, and the number of the one that readers see."""
    counts: Mapping[Key, Mapping[int, list[dict[str, Any]]]]
    """The results of each table's `row_count_change` rules by time, since they last all passed."""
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
            (row["outcome"], row["detail"]) == ("passed", fingerprint) for row in last or ()
        )

    def marks(self, plan: Plan) -> tuple[str, int | None]:
        """The `fingerprint` and `build` to record with its results."""
        return self.fingerprint(plan), self.builds.get((plan.domain, plan.name), ("", None))[1]

    def key_passed(self, plan: Plan) -> bool:
        last = self.last.get((plan.domain, plan.name), ())
        return {row["outcome"] for row in last if row["rule"] == "key"} == {"passed"}

    def baseline(self, plan: Plan, rule: str) -> int | None:
        """The last row count that this `row_count_change` passed.

        Before it was written or edited, those with the same `when` speak for it, if they all passed.
        """
        validations = self.counts.get((plan.domain, plan.name), {})
        for time in sorted(validations, reverse=True):
            alike = [row for row in validations[time] if _condition(row["rule"]) == _condition(rule)]
            rows = [row for row in alike if row["rule"] == rule] or alike
            if rows and all(row["outcome"] == "passed" for row in rows):
                return int(rows[0]["observed"])
        return None


def _condition(rule: str) -> str:
    return rule.partition(" when ")[2]


def read(warehouse: Warehouse, domains: Sequence[str]) -> History:
    """In one statement, unless something has to be made first."""
    chosen = f"domain in ({', '.join(map(warehouse.literal, domains))})"
    query = f"""
        select 'result' as kind, domain, table_name, rule, outcome, observed, fingerprint as detail, build
        from (
            select *, max(validated_at) over (partition by domain, table_name) as latest
            from ops.validations where {chosen}
        ) as results where validated_at = latest
        union all
        select 'count', domain, table_name, rule, outcome, observed,
            cast({warehouse.sql_micros("validated_at")} as string), build
        from (
            select *, max(case when faults = 0 then validated_at end) over (partition by domain, table_name)
                as passed_at
            from (
                select *, count(nullif(outcome, 'passed'))
                    over (partition by domain, table_name, validated_at) as faults
                from ops.validations where {chosen} and suite = 'seeds' and rule like 'row_count_change %'
            ) as counts
        ) as dated where passed_at is null or validated_at >= passed_at
        union all
        select 'build', domain, table_name, '', '', '',
            concat(cast(count(*) as string), ' ', cast(max(built_at) as string)),
            max(case when status = 'built' then build end)
        from ops.builds where {chosen} group by domain, table_name
        union all
        select 'newer', '', '', '', '', '', '', version from ops.format where version > {ops.FORMAT}
    """
    try:
        rows = warehouse.rows(query)
    except WarehouseError:
        ops.prepare(warehouse)
        ops.ensure(warehouse, "validations")
        rows = warehouse.rows(query)
    last: dict[Key, list[dict[str, Any]]] = {}
    builds = {}
    counts: dict[Key, dict[int, list[dict[str, Any]]]] = {}
    for row in rows:
        key = (row["domain"], row["table_name"])
        if row["kind"] == "newer":
            ops.known_format(warehouse)
        elif row["kind"] == "build":
            builds[key] = (row["detail"], row["build"])
        elif row["kind"] == "count":
            counts.setdefault(key, {}).setdefault(int(row["detail"]), []).append(row)
        else:
            last.setdefault(key, []).append(row)
    return History(last, builds, counts, version("lakemill"))


def record(
    warehouse: Warehouse,
    tables: Sequence[Validated],
    marks: Mapping[Key, tuple[str, int | None]],
    run_id: str,
    now: datetime,
) -> None:
    rows: list[dict[str, Any]] = []
    for table in tables:
        for r in table.results:
            found = (r.suite, r.rule, r.expectation, r.column, r.action, r.outcome, r.observed, r.message)
            values = (table.domain, table.table, run_id, now, *found, *marks[table.domain, table.table])
            rows.append(dict(zip(ops.TABLES["validations"].columns, values, strict=True)))
        # A table's results go in one statement, so that a crash cannot leave only those that passed.
        if len(rows) >= ROWS_A_STATEMENT or table is tables[-1]:
            warehouse.insert("ops", "validations", rows)
            rows = []
