"""A copy as a table of a SQL database, replaced in one transaction."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from lakemill.errors import LakemillError
from lakemill.pipeline.publish.copy import Copy
from lakemill.pipeline.publish.csv_text import as_json_text, csv_rows
from lakemill.pipeline.publish.layout import FORMAT, refuse_newer
from lakemill_sources.sql import Login
from lakemill_sources.sql.portable import engine_for

BATCH_ROWS = 20_000
LOCK_SECONDS = 60
REGISTER = "lakemill_copies"
"""A table beside the copies that says which tables are lakemill's to replace."""


class TableCopy(Copy):
    format = "sql"

    def __init__(self, login: Login, schema: str | None, name: str, model: str) -> None:
        self.login, self.schema, self.name, self.model = login, schema, name, model
        self.shown = f"{login} {f'{schema}.' if schema else ''}{name}"

    def exists(self) -> bool:
        with engine_for(self.login).connect() as connection:
            return sa.inspect(connection).has_table(self.name, self.schema)

    def replace(self, parquet: Path) -> None:
        with pq.ParquetFile(parquet) as source, self._transaction() as connection:
            fields = source.schema_arrow
            shape = hashlib.sha256(repr([(f.name, str(f.type)) for f in fields]).encode()).hexdigest()
            register = self._register(connection)
            entry = connection.execute(register.select().where(register.c.table_name == self.name)).first()
            refuse_newer(entry.format if entry else None)
            table = self._table(self.name, fields)
            exists = sa.inspect(connection).has_table(self.name, self.schema)
            if exists and (entry is None or entry.mart != self.model):
                raise LakemillError(
                    "the table there is not this mart's. Drop it, or set the option publish_as."
                )
            connection.execute(register.delete().where(register.c.table_name == self.name))
            connection.execute(
                register.insert().values(table_name=self.name, mart=self.model, shape=shape, format=FORMAT)
            )
            if exists and entry and entry.shape == shape:
                # The table itself stays, with the grants, indexes and views that its owners gave it.
                connection.execute(table.delete())
                _fill(connection, table, source)
                return
            # MySQL and Oracle commit each change of a table's shape, so the rows go in under another name.
            draft = self._table(f"lakemill_{hashlib.sha256(self.name.encode()).hexdigest()[:16]}", fields)
            draft.drop(connection, checkfirst=True)
            draft.create(connection)
            _fill(connection, draft, source)
            if exists:
                table.drop(connection)
            _rename(connection, draft, self.name)

    def purge(self) -> None:
        if self.login.url.get_backend_name() == "sqlite":
            with engine_for(self.login).connect() as connection:
                connection.exec_driver_sql("pragma wal_checkpoint(truncate)")

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            if self.login.url.get_backend_name() == "sqlite":
                Path(self.login.url.database or "").parent.mkdir(parents=True, exist_ok=True)
            with engine_for(self.login).begin() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("pragma secure_delete = on")
                    # The driver would begin only at the first change of rows.
                    connection.exec_driver_sql("begin immediate")
                if connection.dialect.name == "postgresql":
                    connection.exec_driver_sql(f"set local lock_timeout = '{LOCK_SECONDS}s'")
                yield connection
        except sa.exc.StatementError as error:
            # SQLAlchemy's own message would quote rows.
            raise LakemillError(self.login.scrub(str(error.orig))) from error

    def _register(self, connection: sa.Connection) -> sa.Table:
        if self.schema and not sa.inspect(connection).has_schema(self.schema):
            connection.execute(sa.schema.CreateSchema(self.schema))
        columns = [sa.Column(name, sa.String(255)) for name in ("table_name", "mart", "shape")]
        register = sa.Table(
            REGISTER, sa.MetaData(), *columns, sa.Column("format", sa.Integer), schema=self.schema
        )
        register.create(connection, checkfirst=True)
        return register

    def _table(self, name: str, fields: pa.Schema) -> sa.Table:
        columns = [sa.Column(field.name, _sql_type(field.type)) for field in fields]
        return sa.Table(name, sa.MetaData(), *columns, schema=self.schema)


def _sql_type(type_: pa.DataType) -> Any:
    from sqlalchemy.dialects import mssql, mysql, oracle

    if pa.types.is_decimal(type_):
        return sa.Numeric(type_.precision, type_.scale)
    if pa.types.is_timestamp(type_):
        zoned = type_.tz is not None
        # The plain type would lose fractions of a second on these.
        return (
            sa.DateTime(timezone=zoned)
            .with_variant(mssql.DATETIMEOFFSET() if zoned else mssql.DATETIME2(), "mssql")
            .with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
            .with_variant(oracle.TIMESTAMP(timezone=zoned), "oracle")
        )
    plain: tuple[tuple[Any, Any], ...] = (
        (pa.types.is_boolean, sa.Boolean()),
        (pa.types.is_integer, sa.BigInteger()),
        (pa.types.is_floating, sa.Double()),
        (pa.types.is_date, sa.Date()),
        (pa.types.is_time, sa.Time().with_variant(mysql.TIME(fsp=6), "mysql", "mariadb")),
        (pa.types.is_binary, sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql", "mariadb")),
    )
    # MySQL's TEXT ends at 64 KB, and holds only the letters of the database's character set.
    text = sa.UnicodeText().with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql", "mariadb")
    return next((sql for test, sql in plain if test(type_)), text)


def _fill(connection: sa.Connection, table: sa.Table, source: pq.ParquetFile) -> None:
    batches = (
        pa.table([as_json_text(c) if pa.types.is_nested(c.type) else c for c in batch], batch.schema.names)
        for batch in source.iter_batches(BATCH_ROWS)
    )
    if connection.dialect.driver == "psycopg" and not any(map(pa.types.is_binary, source.schema_arrow.types)):
        _copy_in(connection, table, batches)
        return
    for batch in batches:
        connection.execute(table.insert(), batch.to_pylist())


def _copy_in(connection: sa.Connection, table: sa.Table, batches: Iterator[pa.Table]) -> None:
    """PostgreSQL takes CSV many times faster than inserts."""
    from psycopg import sql

    name = sql.Identifier(*filter(None, [table.schema, table.name]))
    columns = sql.SQL(", ").join(map(sql.Identifier, table.columns.keys()))
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(
        sql.SQL("copy {} ({}) from stdin (format csv)").format(name, columns)
    ) as stream:
        for batch in batches:
            stream.write(csv_rows(batch))


def _rename(connection: sa.Connection, table: sa.Table, name: str) -> None:
    preparer = connection.dialect.identifier_preparer
    old = preparer.format_table(table)
    if connection.dialect.name == "mssql":
        connection.execute(sa.text("exec sp_rename :old, :new"), {"old": old, "new": name})
        return
    # MySQL would move the table to the session's own schema.
    is_qualified = table.schema and connection.dialect.name in ("mysql", "mariadb")
    schema = f"{preparer.quote_schema(table.schema or '')}." if is_qualified else ""
    connection.exec_driver_sql(f"alter table {old} rename to {schema}{preparer.quote(name)}")
