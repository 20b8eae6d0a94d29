"""Any database that SQLAlchemy has a dialect for."""

import warnings
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from lakemill_sources.contract import SourceError
from lakemill_sources.sql.columns import INSTANT, TIMESTAMP, Column, decimal_type, from_values
from lakemill_sources.sql.database import FIRST_BATCH_ROWS, Database, next_batch_rows
from lakemill_sources.sql.login import Login

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
}
# Not for the whole connection, since SQLAlchemy's own statements count on the driver to undouble `%%`.
_AS_WRITTEN = {"no_parameters": True}
# The drivers that lakemill's extras install, where SQLAlchemy would look for another.
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "oracle": "oracle+oracledb",
}


def engine_for(login: Login) -> sa.Engine:
    url = login.url.set(drivername=_DRIVERS.get(login.url.drivername, login.url.drivername))
    if url.drivername in ("mysql", "mariadb") and not find_spec("MySQLdb"):
        url = url.set(drivername=f"{url.drivername}+pymysql")
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except sa.exc.NoSuchModuleError:
        raise SourceError(
            f'SQLAlchemy has no dialect "{url.drivername}". Check the URL, or install that dialect.'
        ) from None
    except ImportError as error:
        how = "Run: pip install 'lakemill[mysql]'" if error.name == "pymysql" else "Install it with pip."
        raise SourceError(f'The driver for "{url.drivername}" is missing ({error}). {how}') from None


class Portable(Database):
    def __init__(self, login: Login) -> None:
        super().__init__(login)
        self.connection = engine_for(login).connect()
        self.dialect = self.connection.dialect
        if self.dialect.driver == "psycopg":
            _keep_far_times(self.connection.connection.driver_connection)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.connection.exec_driver_sql(sql, execution_options=_AS_WRITTEN)]

    def batches(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.Table]:
        size = FIRST_BATCH_ROWS
        with self.connection.exec_driver_sql(
            sql, execution_options=_AS_WRITTEN | {"stream_results": True}
        ) as result:
            while rows := result.fetchmany(size):
                batch = from_values(columns, map(self.values, columns, zip(*rows, strict=True)))
                size = next_batch_rows(batch)
                yield batch

    def values(self, column: Column, cells: Sequence[Any]) -> Sequence[Any]:
        """What the driver's cells of one column stand for."""
        return _plain(cells)

    def schemas(self) -> list[str]:
        return sa.inspect(self.connection).get_schema_names()

    def tables(self, schema: str) -> dict[str, str]:
        inspector = sa.inspect(self.connection)
        names = inspector.get_table_names(schema or None) + inspector.get_view_names(schema or None)
        return dict.fromkeys(names, schema)

    def columns(self, schema: str, table: str) -> list[Column]:
        try:
            # A type that the dialect does not know is read by its values.
            with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
                listed = sa.inspect(self.connection).get_columns(table, schema or None)
        except sa.exc.NoSuchTableError:
            return []
        return [
            Column(
                c["name"], _type(c["type"]), type(c["type"]).__name__, is_json=isinstance(c["type"], sa.JSON)
            )
            for c in listed
        ]

    def quote(self, name: str) -> str:
        return self._single_percents(self.dialect.identifier_preparer.quote(name))

    def literal(self, value: Any, column: Column | None = None) -> str:
        bound = sa.literal(value).compile(dialect=self.dialect, compile_kwargs={"literal_binds": True})
        return self._single_percents(str(bound))

    def limited(self, sql: str, rows: int) -> str:
        query: Any = sa.select(sa.literal_column("*")).select_from(sa.text("\0")).limit(rows)
        outer = query.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True})
        return str(outer).replace("\0", f"({sql}) sampled")

    def begin(self) -> None:
        if not self.dialect.do_ping(self.connection.connection):
            raise SourceError(f"The connection to {self.login} was closed.")

    def end(self) -> None:
        self.connection.rollback()

    def close(self) -> None:
        self.connection.close()

    def _single_percents(self, sql: str) -> str:
        """SQLAlchemy doubles them for a driver that will fill in parameters, and here none will."""
        doubled = self.dialect.identifier_preparer.quote_identifier("%").count("%") == 2
        return sql.replace("%%", "%") if doubled else sql


def _keep_far_times(connection: Any) -> None:
    """Python's times cannot hold `infinity` or a year outside 1 to 9999, so those come as text."""
    from psycopg import DataError
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    def lenient(strict: type[Loader]) -> type[Loader]:
        class Lenient(Loader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self.strict = strict(oid, context)

            def load(self, data: Any) -> Any:
                try:
                    return self.strict.load(data)
                except DataError:
                    return bytes(data).decode("ascii")

        return Lenient

    for name in ("date", "timestamp", "timestamptz"):
        strict = connection.adapters.get_loader(connection.adapters.types[name].oid, Format.TEXT)
        connection.adapters.register_loader(name, lenient(strict))


def _type(declared: Any) -> pa.DataType:
    try:
        python = str if isinstance(declared, sa.JSON) else declared.python_type
    except NotImplementedError:
        return pa.null()
    if python is Decimal:
        is_float = isinstance(declared, sa.Float)
        return pa.float64() if is_float else decimal_type(declared.precision, declared.scale)
    if isinstance(declared, sa.BigInteger) and getattr(declared, "unsigned", False):
        return decimal_type(20, 0)
    if python is datetime:
        return INSTANT if getattr(declared, "timezone", False) else TIMESTAMP
    return _TYPES.get(python, pa.null())


def _plain(values: Sequence[Any]) -> Sequence[Any]:
    if {memoryview, bytearray}.isdisjoint(map(type, values)):
        return values
    return [bytes(value) if isinstance(value, memoryview | bytearray) else value for value in values]
