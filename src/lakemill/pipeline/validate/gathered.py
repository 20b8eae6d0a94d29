"""Many tables' queries in one statement, for an engine where each statement is a round trip.

Great Expectations asks one question at a time. So it first rehearses, with made-up answers, while its queries
are noted. They are then sent together. A query that was not foreseen, or not answered, is sent when it comes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from lakemill.warehouse import Warehouse, WarehouseError

QUERIES_A_STATEMENT = 60
Query = tuple[str, str]


class Gathered:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.is_rehearsing = False
        self._asked: dict[Query, tuple[Sequence[Any], int]] = {}
        self._answers: dict[Query, pa.RecordBatch] = {}

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        self.is_rehearsing = True
        try:
            yield
        finally:
            self.is_rehearsing = False
        asked = list(self._asked)
        for start in range(0, len(asked), QUERIES_A_STATEMENT):
            # One bad query fails them all, and then each goes alone and gets its own error.
            with suppress(WarehouseError):
                self._send(asked[start : start + QUERIES_A_STATEMENT])
        self._asked.clear()

    def batches(self, sql: str, parameters: Sequence[Any], width: int) -> Iterator[pa.RecordBatch]:
        """`width` is the number of columns of a query that is sure to give one row, and else 0."""
        query = (sql, repr(parameters))
        if not self.is_rehearsing:
            is_known = query in self._answers
            return iter([self._answers[query]]) if is_known else self.warehouse.batches(sql, parameters)
        if not width:
            raise WarehouseError("Its answer cannot be made up.")
        self._asked[query] = parameters, width
        return iter([pa.record_batch({f"c{number}": [1] for number in range(width)})])

    def _send(self, queries: list[Query]) -> None:
        names = [[f"q{n}_{c}" for c in range(self._asked[query][1])] for n, query in enumerate(queries)]
        sql = " cross join ".join(
            f"({query[0]}) as q{n} ({', '.join(names[n])})" for n, query in enumerate(queries)
        )
        parameters = [value for query in queries for value in self._asked[query][0]]
        (row,) = self.warehouse.batches(f"select * from {sql}", parameters)
        self._answers |= {query: row.select(own) for query, own in zip(queries, names, strict=True)}
