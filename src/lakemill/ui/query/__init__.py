"""A read-only look at the warehouse."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from lakemill.project import Project
from lakemill.ui.query.formats import print_csv, print_json, print_table
from lakemill.warehouse import WarehouseError, connect
from lakemill.warehouse.read_only import refuse_writes

TABLE_ROWS = 200
NO_TABLE = re.compile("Table with name .* does not exist|TABLE_OR_VIEW_NOT_FOUND")
SCHEMAS = "Tables are named <domain>_silver.<table>, <domain>_quarantine.<table> and <domain>_gold.<mart>."


def print_query(project: Project, sql: str, format_: str, limit: int | None) -> None:
    refuse_writes(project, sql)
    with connect(project, read_only=True) as warehouse:
        batches = warehouse.batches(sql)
        try:
            first = next(batches)
        except WarehouseError as error:
            # Summaries say `sales.orders`, so people ask for that.
            if NO_TABLE.search(str(error)):
                raise WarehouseError(f"{error}\n{SCHEMAS}") from error
            raise
        rows = chain.from_iterable(map(_rows, chain([first], batches)))
        if format_ == "table":
            print_table(first.schema.names, rows, limit or TABLE_ROWS)
        else:
            (print_csv if format_ == "csv" else print_json)(first.schema.names, islice(rows, limit))


def _rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    # In slices, so that showing a few rows does not turn a whole batch into Python objects.
    for start in range(0, batch.num_rows, 1000):
        yield from zip(*(column.to_pylist() for column in batch.slice(start, 1000).columns), strict=True)
