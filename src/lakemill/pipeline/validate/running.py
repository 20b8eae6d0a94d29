"""Runs each table's suites. All the expectations over the same rows go to Great Expectations together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.validate import parameters
from lakemill.pipeline.validate.builds import Builds, read_builds
from lakemill.pipeline.validate.dialect import Rows
from lakemill.pipeline.validate.evaluator import Evaluator, Verdict
from lakemill.pipeline.validate.history import History, Key
from lakemill.pipeline.validate.plans import Plan
from lakemill.pipeline.validate.results import Result
from lakemill.project import Project
from lakemill.seeds.cells import CellError
from lakemill.seeds.names import suggest
from lakemill.seeds.records import Seeds, Table
from lakemill.seeds.sql.casts import require
from lakemill.seeds.sql.cells import compile_cell
from lakemill.seeds.suites import Expectation
from lakemill.seeds.sync.suites import current_suite
from lakemill.warehouse import Warehouse

SEEDS = "seeds"
TABLES_AT_ONCE = 20


@dataclass(frozen=True)
class Context:
    project: Project
    warehouse: Warehouse
    seeds: Seeds
    past: History
    now: datetime
    accept_change: bool
    skip_unchanged: bool


@dataclass
class _Check:
    suite: str
    expectation: Expectation
    verdict: Verdict | None = None

    @property
    def rule(self) -> str:
        """Its name in the seeds."""
        return self.expectation["meta"]["rule"].partition(" ")[0] if self.suite == SEEDS else ""

    @property
    def columns(self) -> list[str]:
        kwargs = self.expectation["kwargs"]
        listed = kwargs.get("column_list") if "table" not in self.expectation["type"] else None
        named = [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]
        return [str(name) for name in named + (listed if isinstance(listed, list) else [])]

    @property
    def is_unique_key(self) -> bool:
        return self.rule == "key" and self.expectation["type"].endswith("unique")

    def parameter(self, argument: str) -> str:
        return str(self.expectation["kwargs"][argument]["$PARAMETER"])

    def result(self) -> Result:
        assert self.verdict is not None
        given, kwargs = self.expectation, self.expectation["kwargs"]
        severity = str(given.get("severity") or kwargs.get("severity")).lower()
        label = given["meta"].get("rule") or given.get("description") or kwargs.get("description")
        action: Any = "warn" if severity in ("warning", "info") else "fail"
        columns = ", ".join(self.columns)
        return Result(self.suite, str(label or given["type"]), given["type"], columns, action, *self.verdict)


def run_plans(context: Context, plans: Sequence[Plan]) -> dict[Key, list[Result]]:
    found: dict[Key, list[Result]] = {}
    evaluator = Evaluator(context.warehouse)
    columns = context.warehouse.columns_of([(plan.schema, plan.name) for plan in plans])
    builds = read_builds(context.warehouse, plans)
    described = [
        (plan, types, builds.get((plan.domain, plan.name), Builds()))
        for plan, types in zip(plans, columns, strict=True)
    ]
    for start in range(0, len(plans), TABLES_AT_ONCE):
        tables = [_Table(context, *each) for each in described[start : start + TABLES_AT_ONCE]]
        if evaluator.prefetcher:
            with evaluator.prefetcher.dry_run():
                for table in tables:
                    for rows, checks in table.batches():
                        evaluator.dry_run(rows, [check.expectation for check in checks], table.parameters)
        found |= {(table.plan.domain, table.plan.name): table.results(evaluator) for table in tables}
    return found


class _Table:
    def __init__(self, context: Context, plan: Plan, types: Mapping[str, str], builds: Builds) -> None:
        self.context, self.plan, self.types, self.builds = context, plan, types, builds
        self.checks: list[_Check] = []
        if plan.table and types:
            generated = current_suite(context.project, plan.table, context.seeds.catalogue, types)
            self.checks += [_Check(SEEDS, expectation) for expectation in generated]
        for file, suite in plan.suites.items():
            self.checks += [] if isinstance(suite, str) else [_Check(file, each) for each in suite]
        self.parameters: dict[str, Any] = {}
        self.by_condition: dict[str, list[_Check]] = {}
        for check in self.checks if types else ():
            try:
                _refuse_unrunnable(check, types)
                condition = self._condition(check)
                self.parameters |= {check.parameter(end): value for end, value in self._bounds(check).items()}
            except LakemillError as error:
                check.verdict = Verdict("error", "", str(error))
            else:
                self.by_condition.setdefault(condition, []).append(check)

    def batches(self) -> Iterator[tuple[Rows, list[_Check]]]:
        return ((self._rows(condition), checks) for condition, checks in self.by_condition.items())

    def _rows(self, condition: str = "") -> Rows:
        plan, warehouse = self.plan, self.context.warehouse
        is_scd2 = isinstance(plan.table, Table) and plan.table.history == "scd2"
        # Databricks reads `from t where (name)` as a table aliased "where", with a list of columns.
        query = f"select * from {warehouse.table(plan.schema, plan.name)} where 1 = 1"
        query += " and _is_current" * is_scd2
        return Rows(query + f" and ({condition})" * bool(condition), self.types, plan.schema)

    def results(self, evaluator: Evaluator) -> list[Result]:
        plan = self.plan
        if not self.types:
            if isinstance(plan.table, Table) and not plan.table.active:
                return []
            message = f"{plan.schema}.{plan.name} is not built yet. Run `lakemill run`."
            return [Result(SEEDS, "the table exists", "", "", "fail", "error", "", message)]
        for rows, checks in self.batches():
            verdicts = evaluator.evaluate(rows, [check.expectation for check in checks], self.parameters)
            for check, verdict in zip(checks, verdicts, strict=True):
                if check.is_unique_key and verdict.outcome != "passed" and rows != self._rows():
                    # Its counts are then those of the whole table.
                    (verdict,) = evaluator.evaluate(self._rows(), [check.expectation], {})
                check.verdict = self._reconsidered(check, verdict) if verdict.outcome == "failed" else verdict
        unreadable = [(file, why) for file, why in plan.suites.items() if isinstance(why, str)]
        return [check.result() for check in self.checks] + [
            Result(file, file, "", "", "fail", "error", "", why) for file, why in unreadable
        ]

    def _condition(self, check: _Check) -> str:
        """SQL for the rows that it covers, as the build has it. Blank for all."""
        if when := check.expectation["meta"].get("when"):
            try:
                condition = require(compile_cell(str(when), self.types), "boolean", "a condition")
            except CellError as error:
                raise LakemillError(f"when: {error}") from None
            return condition.sql[self.context.warehouse.traits.dialect]
        if check.is_unique_key:
            return self._written_keys(check.columns)
        entry = self.context.seeds.catalogue.get(check.rule)
        is_restated = entry is not None and entry.stage == "check"
        return self.builds.late.get(check.columns[0], "") if is_restated and check.columns else ""

    def _written_keys(self, keys: Sequence[str]) -> str:
        """Of a key that was unique, a repeat must involve a row that was written since."""
        context, first = self.context, self.builds.first_new_row
        if first is None or not (context.skip_unchanged and context.past.key_passed(self.plan)):
            return ""
        written = f"from ({self._rows().query} and _row >= {first}) as written"
        return " and ".join(
            f"{key} in (select {key} {written})" for key in map(context.warehouse.quote, keys)
        )

    def _bounds(self, check: _Check) -> dict[str, Any]:
        context, expectation, plan = self.context, check.expectation, self.plan
        match check.rule:
            case "row_count_change":
                return parameters.row_count_change(expectation, plan, context.past)
            case "freshness":
                return parameters.freshness(
                    expectation, plan, self.types.get(check.columns[0], ""), context.now
                )
            case "total_matches":
                return parameters.total_matches(expectation, plan, context.warehouse, context.seeds)
        return {}

    def _reconsidered(self, check: _Check, failure: Verdict) -> Verdict:
        match check.rule:
            case "row_count_change" if self.context.accept_change:
                return Verdict("passed", failure.observed, f"accepted: {failure.message}")
            case "row_count_change":
                table = f"{self.plan.domain}.{self.plan.name}"
                advice = f"If that is right, run again with --accept-change --select {table}."
                return Verdict("failed", failure.observed, f"{failure.message}. {advice}")
            case "total_matches" if not failure.observed:
                # SQL's sum of no rows is null, which fails every range. As a total it is zero.
                low, high = (self.parameters[check.parameter(end)] for end in ("min_value", "max_value"))
                return Verdict("passed", "0", "") if low <= 0 <= high else failure
        return failure


def _refuse_unrunnable(check: _Check, types: Mapping[str, str]) -> None:
    if not check.expectation["type"]:
        raise LakemillError("its catalogue entry has no expectation. Give it one.")
    if check.expectation["type"] != "expect_column_to_exist":
        for name in check.columns:
            if name.lower() not in map(str.lower, types):
                raise LakemillError(f'the table has no column named "{name}". {suggest(name, types)}')
