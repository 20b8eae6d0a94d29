"""Runs each table's expectations, all those over the same rows in one graph of metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.validate import parameters
from lakemill.pipeline.validate.batch import Batch, Verdict
from lakemill.pipeline.validate.columns import columns_of
from lakemill.pipeline.validate.gathered import Gathered
from lakemill.pipeline.validate.history import History, Key
from lakemill.pipeline.validate.plans import Plan
from lakemill.pipeline.validate.results import Result
from lakemill.seeds.names import suggest
from lakemill.seeds.records import Seeds, Table
from lakemill.seeds.suites import MOVING, Expectation, expectations
from lakemill.warehouse import Warehouse

SEEDS = "seeds"
TABLES_AT_ONCE = 20


@dataclass
class _Job:
    suite: str
    expectation: Expectation
    verdict: Verdict | None = None

    @property
    def moving_rule(self) -> str:
        name = self.expectation["meta"]["rule"].partition(" ")[0] if self.suite == SEEDS else ""
        return name if name in MOVING else ""

    @property
    def columns(self) -> list[str]:
        kwargs = self.expectation["kwargs"]
        listed = kwargs.get("column_list") if "table" not in self.expectation["type"] else None
        named = [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]
        return [str(name) for name in named + (listed if isinstance(listed, list) else [])]

    def result(self) -> Result:
        assert self.verdict is not None
        given, kwargs = self.expectation, self.expectation["kwargs"]
        severity = str(given.get("severity") or kwargs.get("severity")).lower()
        label = given["meta"].get("rule") or given.get("description") or kwargs.get("description")
        action: Any = "warn" if severity in ("warning", "info") else "fail"
        columns = ", ".join(self.columns)
        return Result(self.suite, str(label or given["type"]), given["type"], columns, action, *self.verdict)


def run_plans(
    warehouse: Warehouse, plans: Sequence[Plan], seeds: Seeds, past: History, now: datetime
) -> dict[Key, list[Result]]:
    found: dict[Key, list[Result]] = {}
    described = list(zip(plans, columns_of(warehouse, plans), strict=True))
    for start in range(0, len(plans), TABLES_AT_ONCE):
        source = Gathered(warehouse)
        tables = [
            _Table(source, *each, seeds, past, now) for each in described[start : start + TABLES_AT_ONCE]
        ]
        if warehouse.engine != "duckdb":
            with source.rehearsing():
                for batch, group in (pair for table in tables for pair in table.batches()):
                    batch.rehearse([job.expectation for job in group])
        found |= {(table.plan.domain, table.plan.name): table.results() for table in tables}
    return found


class _Table:
    def __init__(
        self,
        source: Gathered,
        plan: Plan,
        types: Mapping[str, str],
        seeds: Seeds,
        past: History,
        now: datetime,
    ) -> None:
        self.source, self.plan, self.types = source, plan, types
        # Made anew from the seeds and the real columns, so a suite on disk can never be stale.
        made = expectations(plan.table, seeds.catalogue, types) if plan.table and types else ()
        self.jobs = [_Job(SEEDS, expectation) for expectation in made]
        for file, suite in plan.suites.items():
            self.jobs += [] if isinstance(suite, str) else [_Job(file, expectation) for expectation in suite]
        self.groups: dict[str, list[_Job]] = {}
        for job in self.jobs if types else ():
            try:
                _refuse_unrunnable(job, types)
                job.expectation["kwargs"] |= _bounds(job, source.warehouse, plan, seeds, past, now, types)
            except LakemillError as error:
                job.verdict = Verdict("error", "", str(error))
            else:
                self.groups.setdefault(job.expectation["meta"].get("when", ""), []).append(job)

    def batches(self) -> Iterator[tuple[Batch, list[_Job]]]:
        plan = self.plan
        is_scd2 = isinstance(plan.table, Table) and plan.table.history == "scd2"
        for when, group in self.groups.items():
            conditions = ["_is_current"] * is_scd2 + [when] * bool(when)
            yield Batch(self.source, plan.schema, plan.name, self.types, conditions), group

    def results(self) -> list[Result]:
        plan = self.plan
        if not self.types:
            if isinstance(plan.table, Table) and not plan.table.active:
                return []
            message = f"{plan.schema}.{plan.name} is not built yet. Run `lakemill run`."
            return [Result(SEEDS, "the table exists", "", "", "fail", "error", "", message)]
        for batch, group in self.batches():
            for job, verdict in zip(group, batch.judge([job.expectation for job in group]), strict=True):
                job.verdict = (
                    _total_of_nothing(job, verdict) if job.moving_rule == "total_matches" else verdict
                )
        unreadable = [(file, why) for file, why in plan.suites.items() if isinstance(why, str)]
        return [job.result() for job in self.jobs] + [
            Result(file, file, "", "", "fail", "error", "", why) for file, why in unreadable
        ]


def _refuse_unrunnable(job: _Job, types: Mapping[str, str]) -> None:
    if not job.expectation["type"]:
        raise LakemillError("its catalogue entry has no expectation. Give it one.")
    if job.expectation["type"] != "expect_column_to_exist":
        for name in job.columns:
            if name.lower() not in map(str.lower, types):
                raise LakemillError(f'the table has no column named "{name}". {suggest(name, types)}')


def _bounds(
    job: _Job,
    warehouse: Warehouse,
    plan: Plan,
    seeds: Seeds,
    past: History,
    now: datetime,
    types: Mapping[str, str],
) -> dict[str, Any]:
    match job.moving_rule:
        case "row_count_change":
            return parameters.row_count_change(job.expectation, plan, past)
        case "freshness":
            return parameters.freshness(job.expectation, plan, types.get(job.columns[0], ""), now)
        case "total_matches":
            return parameters.total_matches(job.expectation, plan, warehouse, seeds)
    return {}


def _total_of_nothing(job: _Job, verdict: Verdict) -> Verdict:
    """SQL's sum of no rows is null, which fails every range. As a total it is zero."""
    kwargs = job.expectation["kwargs"]
    if (
        verdict.outcome == "failed"
        and not verdict.observed
        and kwargs["min_value"] <= 0 <= kwargs["max_value"]
    ):
        return Verdict("passed", "0", "")
    return verdict
