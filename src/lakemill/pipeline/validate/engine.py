"""A SQLAlchemy engine over a `Warehouse`, so that Great Expectations runs alike on DuckDB and Databricks.

It poses as PostgreSQL, for which Great Expectations implements every metric in SQL that both engines know.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import base

from lakemill.pipeline.validate.gathered import Gathered
from lakemill.warehouse import Warehouse, WarehouseError

TYPES = {
    "integer": sa.BIGINT,
    "double": sa.DOUBLE_PRECISION,
    "decimal": sa.NUMERIC,
    "boolean": sa.BOOLEAN,
    "date": sa.DATE,
    "timestamp": sa.TIMESTAMP,
    "timestamptz": sa.TIMESTAMP,
}

# How Great Expectations' count of repeated values ends. It and the bundled aggregates give one row.
COUNTED = "UnexpectedCountSubquery"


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

    def __init__(self, source: Gathered) -> None:
        self.source = source
        self.rows: Iterator[tuple[Any, ...]] = iter(())

    def cursor(self) -> "_Cursor":
        return _Cursor(self.source)

    def execute(self, sql: str, parameters: Sequence[Any] = (), width: int = 0) -> None:
        batches = self.source.batches(sql, parameters, width)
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


class _Compiler(base.PGCompiler):
    dialect: "_Dialect"

    def visit_custom_op_binary(self, element: Any, operator: Any, **kw: Any) -> str:
        if operator.opstring not in ("~", "!~"):
            return str(super().visit_custom_op_binary(element, operator, **kw))
        search = "regexp_matches" if self.dialect.warehouse.engine == "duckdb" else "regexp_like"
        call = f"{search}({self.process(element.left, **kw)}, {self.process(element.right, **kw)})"
        return call if operator.opstring == "~" else f"(NOT {call})"

    def visit_cast(self, cast: Any, **kw: Any) -> str:
        # A bare FLOAT has 32 bits on both engines, and a bare NUMERIC has few or no decimals.
        if isinstance(cast.type, sa.Float | sa.Numeric):
            return f"CAST({self.process(cast.clause, **kw)} AS DOUBLE)"
        return str(super().visit_cast(cast, **kw))

    def visit_truediv_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return f"{self.process(binary.left, **kw)} / {self.process(binary.right, **kw)}"

    def render_literal_value(self, value: Any, type_: Any) -> str:
        if isinstance(value, str):
            return self.dialect.warehouse.literal(value)
        return str(super().render_literal_value(value, type_))


class _Preparer(base.PGIdentifierPreparer):
    dialect: "_Dialect"

    def quote(self, ident: str, force: Any = None) -> str:
        return self.dialect.warehouse.quote(ident)


class _Dialect(base.PGDialect):
    driver = "lakemill"
    supports_statement_cache = False
    supports_native_decimal = True
    statement_compiler = _Compiler
    preparer = _Preparer

    def __init__(self, warehouse: Warehouse) -> None:
        api = SimpleNamespace(paramstyle="qmark", Error=WarehouseError)
        super().__init__(dbapi=api)
        self.warehouse = warehouse
        self.known: dict[tuple[str, str], Mapping[str, str]] = {}
        self.is_aggregating = False

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        is_one_row = self.is_aggregating or statement.endswith(f" AS {self.warehouse.quote(COUNTED)}")
        cursor.execute(
            statement, parameters, len(context.compiled.statement.selected_columns) if is_one_row else 0
        )

    def get_columns(
        self, connection: Any, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[Any]:
        key = (schema or "", table_name)
        types = self.known.get(key) or self.warehouse.columns(*key)
        return [{"name": name, "type": sql_type(type_), "nullable": True} for name, type_ in types.items()]

    def get_pk_constraint(
        self, connection: Any, table_name: str, schema: str | None = None, **kw: Any
    ) -> Any:
        return {"constrained_columns": [], "name": None}


def sql_type(type_: str) -> Any:
    return TYPES.get(type_.partition("(")[0], sa.TEXT)()


def engine_over(source: Gathered, schema: str, table: str, types: Mapping[str, str]) -> sa.Engine:
    """`types` are the table's columns, which saves asking the warehouse again."""
    dialect = _Dialect(source.warehouse)
    dialect.known[schema, table] = types
    pool = sa.StaticPool(lambda: _Cursor(source), reset_on_return=None)  # type: ignore[arg-type]
    return sa.Engine(pool, dialect, sa.make_url("postgresql://"), hide_parameters=True)
