"""A Databricks SQL warehouse, and the environment variables that name it."""

import os
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import urlsplit
from urllib.request import getproxies

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.warehouse.base import Secret, Warehouse, WarehouseError
from lakemill.warehouse.traits import DATABRICKS, DATABRICKS_TYPES
from lakemill.warehouse.vacuum import vacuum
from lakemill.warehouse.volumes import Transfer

if TYPE_CHECKING:
    import pyarrow as pa
    from databricks.sdk.core import Config

BATCH_ROWS = 100_000
# Long enough for a stopped classic warehouse to start.
CONNECT_SECONDS = 600
KNOCK_SECONDS = 20
SESSION = {"spark.sql.session.timeZone": "UTC", "ansi_mode": "true"}
CANONICAL = {
    "string": "text",
    "array<string>": "list",
    "float": "double",
    "timestamp_ntz": "timestamp",
    "timestamp": "timestamptz",
    **dict.fromkeys(("bigint", "int", "smallint", "tinyint"), "integer"),
}
SKIPPING = ("_row", "_load", "_op", "_loaded_at")
COMPACTING = "'delta.autoOptimize.autoCompact' = 'true'"
MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND")
# Line breaks and the like, Spark's ${variables}, and the connector's %(parameters)s.
RISKY = re.compile(r"[\x00-\x1f]|(?<=\$)\{|%(?=[(s])")
# A question mark, or something that may hold one which is no parameter.
PIECE = re.compile(
    r"""\b[rR]'[^']*'|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\?""", re.S
)


@dataclass(frozen=True, slots=True)
class Settings:
    """Where a target is and how to sign in: with `token`, or else with the OAuth client."""

    host: str
    """With no scheme."""
    http_path: str
    catalog: str
    token: str = field(default="", repr=False)
    client_id: str = ""
    client_secret: str = field(default="", repr=False)

    def sdk_config(self, **more: Any) -> "Config":
        """For the Databricks SDK. Naming the kind of sign-in keeps it from looking for other credentials."""
        from databricks.sdk.core import Config

        if self.token:
            return Config(host=f"https://{self.host}", token=self.token, auth_type="pat", **more)
        return Config(
            host=f"https://{self.host}",
            client_id=self.client_id,
            client_secret=self.client_secret,
            auth_type="oauth-m2m",
            **more,
        )

    def connect_arguments(self) -> dict[str, Any]:
        """For `databricks.sql.connect`, also as SQLAlchemy's `connect_args`."""
        sign_in: dict[str, Any] = {"access_token": self.token}
        if not self.token:
            sign_in = {"credentials_provider": lambda: self.sdk_config().authenticate}
        return {
            "server_hostname": self.host,
            "http_path": self.http_path,
            "catalog": self.catalog,
            "session_configuration": dict(SESSION),
            "enable_telemetry": False,
            **sign_in,
        }


def settings(project: Project) -> Settings:
    """Read `LAKEMILL_<TARGET>_<NAME>`, else `DATABRICKS_<NAME>`, as profiles.yml does."""
    prefix = f"LAKEMILL_{project.target.upper()}_"
    host, http_path, token, client_id, client_secret = (
        (os.environ.get(prefix + name) or os.environ.get(f"DATABRICKS_{name}", "")).strip()
        for name in ("HOST", "HTTP_PATH", "TOKEN", "CLIENT_ID", "CLIENT_SECRET")
    )
    # The catalog has no shared variable, so that two targets never land in one by accident.
    catalog = os.environ.get(f"{prefix}CATALOG", "").strip()
    needed = {
        f"{prefix}CATALOG (its Unity Catalog name)": catalog,
        "DATABRICKS_HOST": host,
        "DATABRICKS_HTTP_PATH (of a SQL warehouse)": http_path,
        "DATABRICKS_TOKEN, or DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET": token
        or (client_id and client_secret),
    }
    if missing := [name for name, value in needed.items() if not value]:
        raise UsageError(
            f'The target "{project.target}" is on Databricks. Set these environment variables:\n  '
            + "\n  ".join(missing)
        )
    host = host.removeprefix("https://").partition("/")[0]
    return Settings(host, http_path, catalog, token, client_id, client_secret)


def _knock(host: str) -> None:
    """The connector would retry a mistyped host for minutes, as if a warehouse were starting."""
    if not {"https", "all"} & getproxies().keys():
        address = urlsplit(f"https://{host}")
        socket.create_connection((address.hostname, address.port or 443), KNOCK_SECONDS).close()


class _Sql(str):
    """A parameter that is written as it is."""


class DatabricksWarehouse(Warehouse):
    traits = DATABRICKS

    def __init__(self, project: Project) -> None:
        self.settings = settings(project)
        try:
            from databricks import sql
        except ImportError as error:
            raise UsageError('Databricks needs its extra: pip install "lakemill[databricks]"') from error
        self._errors = sql.Error
        self._transfer = Transfer(self, self.settings.catalog, self.put)
        try:
            _knock(self.settings.host)
            self.connection = sql.connect(
                **self.settings.connect_arguments(), _retry_stop_after_attempts_duration=CONNECT_SECONDS
            )
        except Exception as error:  # signing in fails with the errors of several libraries
            raise WarehouseError(f"Cannot connect to {self.settings.host}: {error}") from error

    @contextmanager
    def _cursor(self, sql: str, parameters: Sequence[Any]) -> Iterator[Any]:
        with ExitStack() as stack:
            if hidden := [str(value) for value in parameters if isinstance(value, Secret)]:
                import pyarrow as pa

                rows = pa.table({"place": range(len(hidden)), "value": hidden})
                relation, places = stack.enter_context(self.private_rows(rows)), count()
                parameters = [
                    _Sql(f"(select max(value) from {relation} where place = {next(places)})")
                    if isinstance(value, Secret)
                    else value
                    for value in parameters
                ]
            with self._reported(), self.connection.cursor() as cursor:
                cursor.execute(self._inlined(sql, parameters))
                yield cursor

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            raise WarehouseError(str(error)) from error

    def private_rows(self, rows: "pa.Table") -> AbstractContextManager[str]:
        return self._transfer.relation(rows)

    def put(self, path: str, content: BinaryIO) -> None:
        """Write a file of a volume."""
        with self._reported(), self.connection.cursor() as cursor:
            cursor.execute(
                f"put '__input_stream__' into {self.literal(path)} overwrite", input_stream=content
            )

    def insert(self, schema: str, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        if not any(isinstance(value, Secret) for row in rows for value in row.values()):
            super().insert(schema, name, rows)
            return
        import pyarrow as pa

        columns = ", ".join(map(self.quote, rows[0]))
        with self.private_rows(pa.Table.from_pylist(list(rows))) as given:
            self.execute(f"insert into {self.table(schema, name)} ({columns}) select {columns} from {given}")

    def _storage(self, columns: Mapping[str, str], apart_by: str) -> str:
        if apart_by:
            return f" using delta partitioned by ({self.quote(apart_by)})"
        # By default Delta can skip files by the first 32 columns only, and these come last.
        if skipping := ",".join(name for name in SKIPPING if name in columns):
            return (
                f" using delta tblproperties ('delta.dataSkippingStatsColumns' = '{skipping}', {COMPACTING})"
            )
        return ""

    def keep_statistics(self, schema: str, name: str) -> None:
        columns, table = self.columns(schema, name), self.table(schema, name)
        if len(columns) > 32:
            self.execute(f"alter table {table} set{self._storage(columns, '').removeprefix(' using delta')}")
            with suppress(WarehouseError):  # then only new files have them
                self.execute(f"analyze table {table} compute delta statistics")

    def _inlined(self, sql: str, parameters: Sequence[Any]) -> str:
        """Databricks binds at most 256 parameters and none in DDL, so they become literals."""
        if not parameters:
            return sql
        marks = [found.start() for found in PIECE.finditer(sql) if found[0] == "?"]
        pieces, start = [], 0
        for mark, value in zip(marks, parameters, strict=True):
            pieces += [sql[start:mark], self._value(value)]
            start = mark + 1
        return "".join(pieces) + sql[start:]

    def _value(self, value: Any) -> str:
        match value:
            case _Sql():
                return value
            case None:
                return "null"
            case str():
                return self.literal(value)
            case bool():
                return str(value).lower()
            case int():
                return f"({value})" if value < 0 else str(value)
            case float():
                return f"cast('{value!r}' as double)"
            case Decimal():
                return f"({value:f}BD)"
            case datetime() if value.tzinfo:
                return f"timestamp '{value.astimezone(UTC).isoformat(' ')}'"
            case datetime():
                return f"timestamp_ntz '{value.isoformat(' ')}'"
            case date():
                return f"date '{value.isoformat()}'"
            case bytes():
                return f"x'{value.hex()}'"
            case list() | tuple():
                return f"array({', '.join(map(self._value, value))})"
        raise TypeError(f"A {type(value).__name__} cannot be a parameter.")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        with self._cursor(sql, parameters):
            pass

    def batches(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator["pa.RecordBatch"]:
        import pyarrow as pa

        with self._cursor(sql, parameters) as cursor:
            table = cursor.fetchmany_arrow(BATCH_ROWS)
            if not table.num_rows:
                yield pa.RecordBatch.from_pylist([], schema=table.schema)
            while table.num_rows:
                yield from table.to_batches()
                table = cursor.fetchmany_arrow(BATCH_ROWS)

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace("'", "\\'")
        return "'" + RISKY.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped) + "'"

    def sql_type(self, type_: str) -> str:
        return DATABRICKS_TYPES.get(type_, type_)

    def sql_search(self, text: str, pattern: str) -> str:
        return f"regexp_like({text}, {pattern})"

    def sql_micros(self, instant: str) -> str:
        return f"unix_micros({instant})"

    def sql_sha256(self, value: str) -> str:
        return f"sha2({value}, 256)"

    def sql_row_json(self, alias: str) -> str:
        return "to_json(struct(*), map('ignoreNullFields', 'false'))"

    def sql_hash(self, values: Sequence[str]) -> str:
        # xxhash64 skips nulls, so (null, 1) would equal (1, null).
        return f"xxhash64({', '.join(f'{value}, {value} is null' for value in values) or 0})"

    def sql_explode(self, items: str) -> str:
        return f"explode({items})"

    def sql_join(self, items: str, separator: str) -> str:
        return f"array_join({items}, {separator})"

    def sql_json_at(self, text: str, steps: Sequence[str | int]) -> str:
        path = "".join(
            f"[{step}]" if isinstance(step, int) else f".{step}" if step.isidentifier() else f"['{step}']"
            for step in steps
        )
        return f"get_json_object({text}, {self.literal(f'${path}')})"

    def delete_versions(self, table: str, *, is_in_use: bool = False) -> None:
        vacuum(self, table, is_in_use=is_in_use)

    def _unless_missing(self, sql: str) -> list[dict[str, Any]]:
        try:
            return self.rows(sql)
        except WarehouseError as error:
            if any(code in str(error) for code in MISSING):
                return []
            raise

    def rows_if_there(self, schema: str, table: str, sql: str) -> list[dict[str, Any]]:
        return self._unless_missing(sql)

    def tables(self, schema: str) -> list[str]:
        found = self._unless_missing(f"show tables in {self.quote(schema)}")
        return sorted(row["tableName"] for row in found if not row["isTemporary"])

    def columns(self, schema: str, table: str) -> dict[str, str]:
        described = self._unless_missing(f"describe table {self.table(schema, table)}")
        # Partitions and clustering follow the columns, under a heading with no type.
        columns = takewhile(lambda row: row["data_type"], described)
        return {row["col_name"]: CANONICAL.get(row["data_type"], row["data_type"]) for row in columns}

    def columns_of(self, tables: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
        if len(tables) < 2:
            return super().columns_of(tables)
        found: dict[tuple[str, str], dict[str, str]] = {table: {} for table in tables}
        schemas, names = (
            ", ".join(map(self.literal, sorted(set(part)))) for part in zip(*found, strict=True)
        )
        for row in self.rows(
            "select table_schema, table_name, column_name, full_data_type from information_schema.columns"
            f" where table_schema in ({schemas}) and table_name in ({names}) order by ordinal_position"
        ):
            types = found.get((row["table_schema"], row["table_name"]), {})
            types[row["column_name"]] = CANONICAL.get(row["full_data_type"], row["full_data_type"])
        return [found[table] for table in tables]

    def close(self) -> None:
        self.connection.close()
