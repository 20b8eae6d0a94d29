"""A read-only look at the warehouse."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.ui.query.formats import print_csv, print_json, print_table
from lakemill.warehouse import WarehouseError, connect

TABLE_ROWS = 200
ONLY_READS = "`query` takes one statement that only reads, such as a select."
NO_TABLE = re.compile("Table with name .* does not exist|TABLE_OR_VIEW_NOT_FOUND")
SCHEMAS = "Tables are named <domain>_silver.<table>, <domain>_quarantine.<table> and <domain>_gold.<mart>."


def print_query(project: Project, sql: str, format_: str, limit: int | None) -> None:
    (_refuse_duckdb_writes if project.is_local else _refuse_databricks_writes)(sql)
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


def _refuse_duckdb_writes(sql: str) -> None:
    """A read-only connection guards the tables, but would still let `copy` overwrite a file."""
    import duckdb

    try:
        kinds = [statement.type.name for statement in duckdb.extract_statements(sql)]
    except duckdb.Error as error:
        raise UsageError(str(error)) from error
    if kinds[:1] == ["EXPLAIN"]:
        return _refuse_duckdb_writes(_explained(sql))
    # DuckDB turns a query with a `pivot` into several statements of its own.
    is_pivot = kinds == ["MULTI"] and re.match(r"[\s(]*(pivot|select|with|from)\b", sql, re.IGNORECASE)
    if kinds != ["SELECT"] and not is_pivot:
        raise UsageError(ONLY_READS)
    return None


def _explained(sql: str) -> str:
    words = sql.split(None, 2)
    if words[0].lower() != "explain":
        raise UsageError(ONLY_READS)
    return " ".join(words[2:] if words[1].lower() == "analyze" else words[1:])


def _refuse_databricks_writes(sql: str) -> None:
    import sqlglot
    from sqlglot import exp

    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        statements = [statement for statement in sqlglot.parse(sql, read="databricks") if statement]
    except sqlglot.errors.SqlglotError as error:
        raise UsageError(f"{ONLY_READS} This one could not be read: {error}") from error
    if len(statements) != 1:
        raise UsageError(ONLY_READS)
    only = statements[0]
    shows = isinstance(only, exp.Command) and only.name.lower() in ("show", "explain")
    if not (shows or isinstance(only, exp.Query | exp.Describe | exp.Values)) or only.find(exp.DML, exp.Into):
        raise UsageError(ONLY_READS)
