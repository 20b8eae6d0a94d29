"""A SQLAlchemy dialect over a `Warehouse`, so that Great Expectations runs alike on DuckDB and Databricks.

It extends PostgreSQL's, for which Great Expectations implements every metric in SQL that both engines know.
Its database has one table, `BATCH`, which stands for the rows that are being validated.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGCompiler, PGDialect, PGIdentifierPreparer

from lakemill.pipeline.validate.prefetch import Prefetcher, Query, gives_one_row
from lakemill.warehouse import Warehouse, WarehouseError

URL = "lakemill://"
BATCH = "lakemill_batch"
TYPES = {
    "integer": sa.BIGINT,
    "double": sa.DOUBLE_PRECISION,
    "decimal": sa.NUMERIC,
    "boolean": sa.BOOLEAN,
    "date": sa.DATE,
    "timestamp": sa.TIMESTAMP,
    "timestamptz": sa.TIMESTAMP,
}


@dataclass(frozen=True)
class Rows:
    query: str
    types: Mapping[str, str]
    schema: str
    """Where an expectation's `other_table_name` is."""


NO_ROWS = Rows("", {}, "")


@dataclass
class Session:
    warehouse: Warehouse
    prefetcher: Prefetcher | None
    rows: Rows = NO_ROWS
    """What `BATCH` stands for."""


def _values(column: pa.Array) -> list[Any]:
    """Great Expectations turns each decimal into a float anyway, and inspects the whole stack to do it."""
    values: list[Any] = column.to_pylist()
    if not pa.types.is_decimal(column.type):
        return values
    plain = float if column.type.scale else int
    return [None if value is None else plain(value) for value in values]


class _Cursor:
    """Both the DB-API connection and its cursor. Nothing is written, so there is nothing to commit."""

    rowcount = -1
    description: list[tuple[Any, ...]] | None = None

    def __init__(self) -> None:
        self.rows: Iterator[tuple[Any, ...]] = iter(())

    def cursor(self) -> "_Cursor":
        return _Cursor()

    def give(self, batches: Iterator[pa.RecordBatch]) -> None:
        first = next(batches)
        self.description = [(name, *[None] * 6) for name in first.schema.names]
        self.rows = (
            row
            for batch in chain([first], batches)
            for start in range(0, batch.num_rows, 1000)
            for row in zip(*(_values(column) for column in batch.slice(start, 1000).columns), strict=True)
        )

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self.rows, None)

    def fetchmany(self, size: int = 1) -> list[tuple[Any, ...]]:
        return list(islice(self.rows, size))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self.rows)

    def close(self) -> None:
        self.rows = iter(())

    commit = rollback = close


class _Compiler(PGCompiler):
    dialect: "WarehouseDialect"

    def visit_table(self, table: Any, *more: Any, **kw: Any) -> str:
        session = self.dialect.session
        if kw.get("asfrom") and table.name != BATCH and not table.schema:
            return session.warehouse.table(session.rows.schema, table.name)
        return str(super().visit_table(table, *more, **kw))

    def visit_custom_op_binary(self, element: Any, operator: Any, **kw: Any) -> str:
        if operator.opstring not in ("~", "!~"):
            return str(super().visit_custom_op_binary(element, operator, **kw))
        text, pattern = self.process(element.left, **kw), self.process(element.right, **kw)
        search = self.dialect.session.warehouse.sql_search(text, pattern)
        return search if operator.opstring == "~" else f"(NOT {search})"

    def visit_cast(self, cast: Any, **kw: Any) -> str:
        # A bare FLOAT has 32 bits on both engines, and a bare NUMERIC has few or no decimals.
        if isinstance(cast.type, sa.Float | sa.Numeric):
            return f"CAST({self.process(cast.clause, **kw)} AS DOUBLE)"
        return str(super().visit_cast(cast, **kw))

    def visit_truediv_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return f"{self.process(binary.left, **kw)} / {self.process(binary.right, **kw)}"

    def render_literal_value(self, value: Any, type_: Any) -> str:
        if isinstance(value, str):
            return self.dialect.session.warehouse.literal(value)
        return str(super().render_literal_value(value, type_))


class _Preparer(PGIdentifierPreparer):
    dialect: "WarehouseDialect"

    def quote(self, ident: str, force: Any = None) -> str:
        return self.dialect.session.warehouse.quote(ident)


class WarehouseDialect(PGDialect):
    driver = "lakemill"
    supports_statement_cache = False
    supports_native_decimal = True
    statement_compiler = _Compiler
    preparer = _Preparer

    def __init__(self, get_session: Callable[[], Session], **kwargs: Any) -> None:
        """A data source copies its settings, so the session comes through a function."""
        self.session = get_session()
        super().__init__(**kwargs)

    @classmethod
    def import_dbapi(cls) -> Any:
        return SimpleNamespace(paramstyle="qmark", Error=WarehouseError, connect=_Cursor)

    def initialize(self, connection: Any) -> None:
        """There is no PostgreSQL server to ask for its version and settings."""

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        session = self.session
        source = f"FROM {session.warehouse.quote(BATCH)}"
        sql = statement.replace(source, f"FROM ({session.rows.query}) AS {BATCH}")
        if session.rows is NO_ROWS:  # the data source is testing a connection that is already in use
            cursor.give(iter([pa.record_batch({"one": [1]})]))
        elif session.prefetcher is None:
            cursor.give(session.warehouse.batches(sql, parameters))
        else:
            aggregates = self._aggregates(statement, context.compiled.statement)
            cursor.give(session.prefetcher.batches(Query(sql, parameters, aggregates)))

    def _aggregates(self, sql: str, statement: Any) -> tuple[str, ...]:
        """What each column asks. Great Expectations orders and labels them differently each time."""
        session = self.session
        if not (isinstance(statement, sa.Select) and gives_one_row(sql, session.warehouse.traits.dialect)):
            return ()
        alone = (
            statement.with_only_columns(
                column.element if isinstance(column, sa.Label) else column, maintain_column_froms=True
            ).compile(dialect=self)
            for column in statement.selected_columns
        )
        return tuple(repr((session.rows.query, str(each), list(each.params.values()))) for each in alone)

    def get_columns(
        self, connection: Any, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[Any]:
        return [
            {"name": name, "type": TYPES.get(type_.partition("(")[0], sa.TEXT)(), "nullable": True}
            for name, type_ in self.session.rows.types.items()
        ]

    def get_pk_constraint(
        self, connection: Any, table_name: str, schema: str | None = None, **kw: Any
    ) -> Any:
        return {"constrained_columns": [], "name": None}


registry.register("lakemill", __name__, WarehouseDialect.__name__)
