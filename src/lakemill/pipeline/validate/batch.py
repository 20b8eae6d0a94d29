"""The rows of one table, as Great Expectations sees them."""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sqlalchemy as sa
from great_expectations.exceptions import ExpectationNotFoundError
from great_expectations.execution_engine import SqlAlchemyExecutionEngine
from great_expectations.execution_engine.sqlalchemy_batch_data import SqlAlchemyBatchData
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations
from great_expectations.validator.validator import Validator

from lakemill.display import printable
from lakemill.pipeline.validate.engine import engine_over
from lakemill.pipeline.validate.gathered import Gathered
from lakemill.pipeline.validate.memo import without_repeats
from lakemill.pipeline.validate.names import taking_any_name
from lakemill.pipeline.validate.results import Outcome
from lakemill.seeds.names import suggest
from lakemill.seeds.suites import Expectation
from lakemill.warehouse.sql_cell import portable

SAMPLES = 5
MAX_TEXT = 500
ENDS = {"min_value": "at least", "max_value": "at most", "value": "exactly"}
DETAILED = {"result_format": "BASIC", "partial_unexpected_count": SAMPLES}

# Its failures come back as results, which are reported once.
logging.getLogger("great_expectations").setLevel(logging.CRITICAL)


class Verdict(NamedTuple):
    outcome: Outcome
    observed: str
    message: str


class _QuietValidator(Validator):
    def _determine_progress_bars(self) -> bool:
        return False


class _Engine(SqlAlchemyExecutionEngine):
    def resolve_metric_bundle(self, metric_fn_bundle: Any) -> Any:
        """In a fixed order, so that the same expectations always give the same statement."""
        dialect: Any = self.engine.dialect
        dialect.is_aggregating = True
        try:
            return super().resolve_metric_bundle(
                sorted(metric_fn_bundle, key=lambda metric: repr(metric.metric_configuration.id))
            )
        finally:
            dialect.is_aggregating = False


class Batch:
    def __init__(
        self,
        source: Gathered,
        schema: str,
        table: str,
        types: Mapping[str, str],
        conditions: Sequence[str],
    ) -> None:
        columns: list[Any] = [sa.column(name) for name in types]
        rows = sa.select(*columns).select_from(sa.table(table, schema=schema))
        # Databricks reads `from t where (name)` as a table aliased "where", with a list of columns.
        rows = rows.where(sa.text("1 = 1")).where(
            *(sa.literal_column(f"({portable(condition, source.warehouse)})") for condition in conditions)
        )
        engine = _Engine(engine=engine_over(source, schema, table, types), create_temp_table=False)
        data = SqlAlchemyBatchData(
            engine,
            selectable=rows,
            create_temp_table=False,
            source_schema_name=schema,
            source_table_name=table,
        )
        engine.load_batch_data("batch", data)
        self.validator = _QuietValidator(engine)

    def rehearse(self, expectations: Sequence[Expectation]) -> None:
        """Ask what `judge` will ask first."""
        with suppress(Exception):
            self._run(expectations, detailed=False)

    def judge(self, expectations: Sequence[Expectation]) -> list[Verdict]:
        """All together, without the queries for samples. Only those that do not pass get a closer look."""
        try:
            verdicts = self._run(expectations, detailed=False)
        except Exception:  # one of them is malformed
            verdicts = {}
        return [
            verdicts[index]
            if index in verdicts and verdicts[index].outcome == "passed"
            else self._alone(given)
            for index, given in enumerate(expectations)
        ]

    def _alone(self, expectation: Expectation) -> Verdict:
        try:
            return self._run([expectation], detailed=True)[0]
        except ExpectationNotFoundError:
            advice = suggest(
                expectation["type"], list_registered_expectation_implementations(), "See its gallery."
            )
            return Verdict("error", "", f'Great Expectations has no "{expectation["type"]}". {advice}')
        except Exception as error:  # it raises errors of many libraries
            return Verdict("error", "", _brief(str(error.__cause__ or error)))

    def _run(self, expectations: Sequence[Expectation], *, detailed: bool) -> dict[int, Verdict]:
        configurations = [
            ExpectationConfiguration(
                type=given["type"],
                kwargs={**_reading_only(given["kwargs"]), "result_format": _format(given["type"], detailed)},
                meta={"index": index},
            )
            for index, given in enumerate(expectations)
        ]
        with warnings.catch_warnings(action="ignore"), without_repeats(), taking_any_name():
            results = self.validator.graph_validate(configurations, {"catch_exceptions": True})
        indexed = ((result.expectation_config.meta["index"], result) for result in results)  # type: ignore[union-attr]
        return {index: _verdict(result, expectations[index]["kwargs"]) for index, result in indexed}


def _reading_only(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """In brackets, a suite's own SQL can only be a query."""
    return {
        name: f"select * from (\n{value.strip().rstrip(';')}\n) as queried"
        if name.endswith("query") and isinstance(value, str)
        else value
        for name, value in kwargs.items()
    }


def _format(type_: str, detailed: bool) -> Any:
    is_about_rows = "_values_" in type_ or "_value_lengths_" in type_ or "compound" in type_
    return "BOOLEAN_ONLY" if is_about_rows and not detailed else DETAILED


def _verdict(result: Any, kwargs: Mapping[str, Any]) -> Verdict:
    info = result.exception_info or {}
    for raised in [info] if "raised_exception" in info else info.values():
        if raised["raised_exception"]:
            return Verdict("error", "", _brief(raised["exception_message"]))
    found = result.result or {}
    observed = _shown(found.get("observed_value", found.get("unexpected_count")))
    if result.success:
        return Verdict("passed", observed, "")
    if "unexpected_count" in found:
        among = f"of {found['element_count']:,} rows" if "element_count" in found else "of its values"
        message = f"{found['unexpected_count']:,} {among} break it"
        if samples := [value for value in found.get("partial_unexpected_list", ()) if value is not None]:
            message += f", such as {', '.join(dict.fromkeys(map(_shown, samples)))}"
    elif "unexpected_rows_query" in kwargs:
        message = f"its query found {observed} row{'s' * (observed != '1')}"
    else:
        ends = [f"{word} {_shown(kwargs[end])}" for end, word in ENDS.items() if kwargs.get(end) is not None]
        message = f"found {observed or 'no value'}" + (f", and expected {' and '.join(ends)}" if ends else "")
    return Verdict("failed", observed, _brief(message))


def _shown(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = (
        json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    )
    return "" if value is None else text[:MAX_TEXT]


def _brief(message: str) -> str:
    """Without the statement, which SQLAlchemy and DuckDB append, and on one printable line."""
    for tail in ("[SQL:", "\nLINE ", "\n(Background on"):
        message = message.partition(tail)[0]
    message = " ".join(message.replace("(lakemill.warehouse.base.WarehouseError)", "").split())
    return printable(message[:MAX_TEXT])
