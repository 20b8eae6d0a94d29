"""Many tables' queries in one statement, for an engine where each statement is a round trip.

Great Expectations asks one question at a time. So it first has a dry run, with made-up answers, while its
queries are noted. They are then sent together. Any other is sent when it comes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot import exp

from lakemill.warehouse import Warehouse, WarehouseError

QUERIES_A_STATEMENT = 60


@dataclass(frozen=True)
class Query:
    sql: str
    parameters: Sequence[Any]
    aggregates: tuple[str, ...]
    """For a query that is sure to give one row, a key for each of its columns."""


def gives_one_row(sql: str, dialect: str) -> bool:
    try:
        select = sqlglot.parse_one(sql, read=dialect)
    except sqlglot.errors.SqlglotError:
        return False
    while isinstance(select, exp.Select) and not any(map(select.args.get, ("group", "having", "joins"))):
        if all(
            column.find(exp.AggFunc) and not column.find(exp.Window, exp.Select) for column in select.selects
        ):
            return True
        source = select.find(exp.From)
        if source is None or select.args.get("where"):
            break
        select = source.this.unnest()
    return False


class Prefetcher:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self._noted: dict[frozenset[str], Query] | None = None
        self._answers: dict[str, pa.Array] = {}

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        self._noted, self._answers = {}, {}
        try:
            yield
            queries = list(self._noted.values())
        finally:
            self._noted = None
        for start in range(0, len(queries), QUERIES_A_STATEMENT):
            # One bad query fails them all, and then each goes alone and gets its own error.
            with suppress(WarehouseError):
                self._send(queries[start : start + QUERIES_A_STATEMENT])

    def batches(self, query: Query) -> Iterator[pa.RecordBatch]:
        if self._noted is not None:
            if not query.aggregates:
                raise WarehouseError("Its answer cannot be made up.")
            self._noted[frozenset(query.aggregates)] = query
            values = [[1]] * len(query.aggregates)
        elif query.aggregates and self._answers.keys() >= set(query.aggregates):
            values = [self._answers[key] for key in query.aggregates]
        else:
            return self.warehouse.batches(query.sql, query.parameters)
        return iter([pa.record_batch({f"c{number}": value for number, value in enumerate(values)})])

    def _send(self, queries: list[Query]) -> None:
        sql = " cross join ".join(
            f"({query.sql}) as q{n} ({', '.join(f'q{n}_{c}' for c in range(len(query.aggregates)))})"
            for n, query in enumerate(queries)
        )
        parameters = [value for query in queries for value in query.parameters]
        (row,) = self.warehouse.batches(f"select * from {sql}", parameters)
        self._answers |= zip((key for query in queries for key in query.aggregates), row.columns, strict=True)
