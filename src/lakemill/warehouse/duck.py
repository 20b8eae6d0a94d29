"""The local warehouse: one DuckDB file."""

import os
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from lakemill.errors import UsageError
from lakemill.warehouse.base import Warehouse, WarehouseError
from lakemill.warehouse.lock import wait_seconds
from lakemill.warehouse.sandbox import SANDBOX
from lakemill.warehouse.traits import DUCKDB, DUCKDB_TYPES

BATCH_ROWS = 100_000
OPEN_WAIT_SECONDS = 20
# How POSIX and Windows say that another process has the file.
IN_USE = ("Could not set lock", "another process")
HEADER_BYTES = 12_288
CANONICAL = {
    "varchar": "text",
    "varchar[]": "list",
    "blob": "binary",
    "float": "double",
    "hugeint": "decimal(38,0)",
    "timestamp with time zone": "timestamptz",
    **dict.fromkeys(("bigint", "integer", "smallint", "tinyint"), "integer"),
}


def memory_limit() -> str:
    """As in profiles.yml. DuckDB's own 80% leaves too little for Python, and for what it does not count."""
    return os.environ.get("LAKEMILL_MEMORY_LIMIT") or "60%"


def parquet_files(paths: Iterable[str]) -> str:
    """SQL that reads just these files, though DuckDB takes a path as a pattern."""
    exact = ("".join(f"[{c}]" if c in "[*?" else c for c in path).replace("'", "''") for path in paths)
    listed = ", ".join(f"'{path}'" for path in exact)
    return f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # Arrow reports an error in mid-stream as an OSError
        raise WarehouseError(str(error)) from error


def _connect_when_free(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    """A passing query must not fail a run, nor a run's short commit a query."""
    started, announced, cleared = time.monotonic(), False, False
    while True:
        try:
            return duckdb.connect(path, read_only=read_only)
        except duckdb.IOException as error:
            waited = time.monotonic() - started
            is_in_use = any(sign in str(error) for sign in IN_USE)
            if not (is_in_use or read_only or cleared) and _is_unborn(path):
                path.unlink()
                cleared = True
            elif not is_in_use or waited >= wait_seconds(OPEN_WAIT_SECONDS):
                raise
        if waited > 1 and not announced:
            print("Another program has the warehouse open. Waiting for it.", file=sys.stderr, flush=True)
            announced = True
        time.sleep(0.1)


def _is_unborn(path: Path) -> bool:
    """A kill or a full disk stopped DuckDB as it made the file, which holds nothing and would never open."""
    return path.is_file() and path.stat().st_size < HEADER_BYTES and not Path(f"{path}.wal").exists()


class DuckWarehouse(Warehouse):
    traits = DUCKDB

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        if read_only and not path.exists():
            raise WarehouseError("There is no warehouse yet. Run `lakemill run` first.")
        path.parent.mkdir(exist_ok=True)
        try:
            self.connection = _connect_when_free(path, read_only and not SANDBOX.is_shared)
        except duckdb.IOException as error:
            raise WarehouseError(
                "Cannot open the warehouse. If a run or another program has it open, wait for it or close it."
                f"\n{error}"
            ) from error
        self.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        try:
            self.execute(f"set memory_limit = {self.literal(memory_limit())}")
        except WarehouseError:
            self.close()
            raise UsageError("LAKEMILL_MEMORY_LIMIT must be a size or a share, such as 8GB or 50%.") from None
        if SANDBOX.folders is not None:
            self.confine(SANDBOX.folders)

    def confine(self, folders: Sequence[Path] = ()) -> None:
        """Shut all other files and the network to this database, until its last connection closes."""
        if self.rows("select current_setting('enable_external_access') as is_open")[0]["is_open"]:
            self.execute("set allowed_directories = ?", [[str(folder) for folder in folders]])
            self.execute("set enable_external_access = false")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        with _reported():
            self.connection.execute(sql, parameters)

    def batches(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[pa.RecordBatch]:
        with _reported():
            result = self.connection.sql(sql, params=parameters or None)
            if result is None:  # a statement with no result
                yield pa.RecordBatch.from_pylist([])
                return
            reader = result.to_arrow_reader(BATCH_ROWS)
            if (first := next(reader, None)) is None:
                # Making it from a Python list would import pandas.
                first = pa.record_batch(
                    [pa.nulls(0, type_) for type_ in reader.schema.types], schema=reader.schema
                )
            yield first
            yield from reader

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("begin")
        try:
            yield
        except BaseException:
            self.execute("rollback")
            raise
        self.execute("commit")

    @contextmanager
    def private_rows(self, rows: pa.Table) -> Iterator[str]:
        name = f"_private_{uuid.uuid4().hex}"
        self.connection.register(name, rows)
        try:
            yield name
        finally:
            with suppress(duckdb.Error):  # in a transaction that has failed, which takes it along
                self.connection.unregister(name)

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def sql_type(self, type_: str) -> str:
        return DUCKDB_TYPES.get(type_, type_)

    def sql_search(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {pattern})"

    def sql_micros(self, instant: str) -> str:
        return f"epoch_us({instant})"

    def sql_sha256(self, value: str) -> str:
        return f"sha256({value})"

    def sql_row_json(self, alias: str) -> str:
        return f"to_json({alias})"

    def may_hold_rows(self, tables: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        empty = self.rows("select schema_name, table_name from duckdb_tables() where estimated_size = 0")
        return sorted(set(tables) - {(row["schema_name"], row["table_name"]) for row in empty})

    def sql_hash(self, values: Sequence[str]) -> str:
        return f"hash({', '.join(values) or 0})"

    def sql_explode(self, items: str) -> str:
        return f"unnest({items})"

    def sql_join(self, items: str, separator: str) -> str:
        return f"array_to_string({items}, {separator})"

    def sql_json_at(self, text: str, steps: Sequence[str | int]) -> str:
        path = "".join(f"[{step}]" if isinstance(step, int) else f'."{step}"' for step in steps)
        return f"try(json_extract_string({text}, {self.literal(f'${path}')}))"

    def delete_versions(self, table: str, *, is_in_use: bool = False) -> None:
        """No query can reach them. `purge.rewrite_file` removes their bytes."""

    def tables(self, schema: str) -> list[str]:
        found = self.rows(
            "select table_name from information_schema.tables"
            " where table_catalog = current_database() and table_schema = ? order by 1",
            [schema],
        )
        return [row["table_name"] for row in found]

    def columns(self, schema: str, table: str) -> dict[str, str]:
        # `describe` would abort an open transaction when the table is missing.
        described = self.connection.execute(
            "select column_name, lower(data_type) from duckdb_columns()"
            " where database_name = current_database() and schema_name = ? and table_name = ?"
            " order by column_index",
            [schema, table],
        ).fetchall()
        return {name: CANONICAL.get(type_, type_) for name, type_ in described}

    def add_columns(self, schema: str, name: str, columns: Mapping[str, str]) -> None:
        for column, type_ in columns.items():
            self.execute(
                f"alter table {self.table(schema, name)} add column {self._declared({column: type_})}"
            )

    def sql_numbered(self, query: str, number: str, columns: Sequence[str]) -> str:
        return f"select row_number() over () - 1 as {number}, {', '.join(columns)} from ({query})"

    def rename_table(self, old: tuple[str, str], new: tuple[str, str]) -> None:
        if old[0] == new[0]:
            self.execute(f"alter table {self.table(*old)} rename to {self.quote(new[1])}")
            return
        # DuckDB cannot move a table to another schema.
        table, own = (
            self.table(*new),
            "database_name = current_database() and schema_name = ? and table_name = ?",
        )
        self.execute(f"create table {table} as from {self.table(*old)}")
        for row in self.rows(
            f"select column_name, comment from duckdb_columns() where {own} and comment <> ''"
            f" union all select null, comment from duckdb_tables() where {own} and comment <> ''",
            [*old, *old],
        ):
            about = (
                f"column {table}.{self.quote(row['column_name'])}" if row["column_name"] else f"table {table}"
            )
            self.execute(f"comment on {about} is {self.literal(row['comment'])}")
        self.execute(f"drop table {self.table(*old)}")

    def close(self) -> None:
        self.connection.close()
