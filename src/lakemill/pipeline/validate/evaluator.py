"""Has Great Expectations validate some rows against a suite, and reads its results."""

import json
import logging
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import great_expectations as gx
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from lakemill.display import printable
from lakemill.pipeline.validate.dialect import BATCH, URL, Rows, Session
from lakemill.pipeline.validate.prefetch import Prefetcher
from lakemill.pipeline.validate.results import Outcome
from lakemill.seeds.names import suggest
from lakemill.seeds.suites import Expectation
from lakemill.warehouse import Warehouse

SAMPLES = 5
MAX_TEXT = 500
ENDS = {"min_value": "at least", "max_value": "at most", "value": "exactly"}
DETAILED = {"result_format": "BASIC", "partial_unexpected_count": SAMPLES}
# Great Expectations writes a column's name into a condition and parses it back, which these break.
UNPARSED_NAME = re.compile(r'["\\\r\n]')
ALIAS = "lakemill_column"

# Its failures come back as results, which are reported once.
logging.getLogger("great_expectations").setLevel(logging.CRITICAL)


class Verdict(NamedTuple):
    outcome: Outcome
    observed: str
    message: str


class Evaluator:
    """A context in memory with one SQL data source. All tables take turns as its one asset, since each
    further asset would cost a rewrite of the data source's configuration."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.prefetcher = None if warehouse.traits.is_embedded else Prefetcher(warehouse)
        self._session = session = Session(warehouse, self.prefetcher)
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_sql(  # type: ignore[call-arg]
            "lakemill",
            connection_string=URL,
            kwargs={"get_session": lambda: session, "hide_parameters": True},
        )
        self._batch = source.add_table_asset(BATCH).add_batch_definition_whole_table(BATCH).get_batch()

    def dry_run(self, rows: Rows, suite: Sequence[Expectation], parameters: Mapping[str, Any]) -> None:
        """Ask what `evaluate` will ask first, but for a suite's own queries."""
        self._together(rows, [each for each in suite if not _queries(each)], parameters)

    def evaluate(
        self, rows: Rows, suite: Sequence[Expectation], parameters: Mapping[str, Any]
    ) -> list[Verdict]:
        """All together, without the queries for samples. Only those that do not pass get a closer look."""
        verdicts = self._together(rows, suite, parameters)
        return [
            verdicts[index]
            if index in verdicts and verdicts[index].outcome == "passed"
            else self._alone(rows, expectation, parameters)
            for index, expectation in enumerate(suite)
        ]

    def _together(
        self, rows: Rows, suite: Sequence[Expectation], parameters: Mapping[str, Any]
    ) -> dict[int, Verdict]:
        """A run has one result format, and only the detailed one shows an aggregate's value."""
        verdicts: dict[int, Verdict] = {}
        for of_rows, result_format in ((True, "BOOLEAN_ONLY"), (False, DETAILED)):
            if part := {index: each for index, each in enumerate(suite) if _is_about_rows(each) == of_rows}:
                with suppress(Exception):  # one of them is malformed
                    verdicts |= self._run(rows, part, parameters, result_format)
        return verdicts

    def _alone(self, rows: Rows, expectation: Expectation, parameters: Mapping[str, Any]) -> Verdict:
        classes = _classes()
        if expectation["type"] not in classes:
            advice = suggest(expectation["type"], classes, "See its gallery.")
            return Verdict("error", "", f'Great Expectations has no "{expectation["type"]}". {advice}')
        try:
            # A suite leaves out an expectation with wrong arguments, where its class says what is wrong.
            classes[expectation["type"]](**expectation["kwargs"])
            return self._run(*self._aliased(rows, expectation), parameters, DETAILED)[0]
        except Exception as error:  # it raises errors of many libraries
            return Verdict("error", "", _brief(str(error.__cause__ or error)))

    def _aliased(self, rows: Rows, expectation: Expectation) -> tuple[Rows, dict[int, Expectation]]:
        name = expectation["kwargs"].get("column")
        if isinstance(name, str) and name in rows.types and UNPARSED_NAME.search(name):
            query = (
                f"select *, {self._session.warehouse.quote(name)} as {ALIAS} from ({rows.query}) as unaliased"
            )
            rows = replace(rows, query=query, types={**rows.types, ALIAS: rows.types[name]})
            expectation = expectation | {"kwargs": expectation["kwargs"] | {"column": ALIAS}}
        return rows, {0: expectation}

    def _run(
        self, rows: Rows, part: Mapping[int, Expectation], parameters: Mapping[str, Any], result_format: Any
    ) -> dict[int, Verdict]:
        self._session.rows = rows
        # Results come in another order, so each expectation carries its index.
        indexed = [
            each | {"kwargs": each["kwargs"] | _queries(each), "meta": {"index": index}}
            for index, each in part.items()
        ]
        with warnings.catch_warnings(action="ignore"):
            found = self._batch.validate(
                gx.ExpectationSuite(name=BATCH, expectations=indexed),
                result_format=result_format,
                expectation_parameters=dict(parameters),
            )
        results: list[Any] = found.results
        return {result.expectation_config.meta["index"]: _verdict(result) for result in results}


def _classes() -> dict[str, Any]:
    members = vars(gx.expectations).values()
    return {each.expectation_type: each for each in members if getattr(each, "expectation_type", "")}


def _queries(expectation: Expectation) -> dict[str, str]:
    """Its own SQL. In brackets, that can only be a query."""
    return {
        name: f"select * from (\n{value.strip().rstrip(';')}\n) as queried"
        if isinstance(value, str)
        else value
        for name, value in expectation["kwargs"].items()
        if str(name).endswith("query")
    }


def _is_about_rows(expectation: Expectation) -> bool:
    return any(part in expectation["type"] for part in ("_values_", "_value_lengths_", "compound"))


def _verdict(result: Any) -> Verdict:
    kwargs = result.expectation_config.kwargs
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
