"""One interface to both engines."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from lakemill.errors import LakemillError
from lakemill.warehouse.traits import Traits

if TYPE_CHECKING:
    import pyarrow as pa

BUCKETS = 251


class WarehouseError(LakemillError):
    """The engine refused a statement or a connection."""


class Secret(str):
    """A parameter that must stay out of query history, which keeps statements and bound values.

    It may stand wherever a scalar subquery can, and in the rows of `insert`.
    """


class Warehouse(ABC):
    """A session in UTC. Parameters are written `?`. Types are lakemill's canonical names."""

    traits: ClassVar[Traits]

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None: ...

    @abstractmethod
    def batches(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator["pa.RecordBatch"]:
        """Stream a result. An empty result still gives one batch, which holds the columns."""

    @abstractmethod
    def private_rows(self, rows: "pa.Table") -> AbstractContextManager[str]:
        """A relation to select these rows from, without their values passing through query history."""

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def literal(self, text: str) -> str: ...

    @abstractmethod
    def sql_type(self, type_: str) -> str:
        """The engine's name for a canonical type. `list` is a list of text."""

    @abstractmethod
    def sql_search(self, text: str, pattern: str) -> str:
        """SQL for whether a regular expression matches anywhere. The `sql_` methods take SQL and give it."""

    @abstractmethod
    def sql_micros(self, instant: str) -> str:
        """Microseconds since 1970."""

    @abstractmethod
    def sql_sha256(self, value: str) -> str:
        """As lowercase hex."""

    @abstractmethod
    def sql_row_json(self, alias: str) -> str:
        """The whole row of the query's one table, with its nulls."""

    @abstractmethod
    def sql_hash(self, values: Sequence[str]) -> str:
        """A number that differs when any of the values does. Each engine has its own."""

    @abstractmethod
    def sql_explode(self, items: str) -> str:
        """In a select list, a row for each item."""

    @abstractmethod
    def sql_json_at(self, text: str, steps: Sequence[str | int]) -> str:
        """The value at these keys and indexes, as text. Null when it is absent, or the text is not JSON."""

    @abstractmethod
    def sql_join(self, items: str, separator: str) -> str: ...

    @abstractmethod
    def tables(self, schema: str) -> list[str]:
        """The tables and views of a schema; none when it does not exist."""

    @abstractmethod
    def columns(self, schema: str, table: str) -> dict[str, str]:
        """Each column's canonical type, in order; empty when the table does not exist."""

    @abstractmethod
    def delete_versions(self, table: str, *, is_in_use: bool = False) -> None:
        """Make what the table once held unreadable. `is_in_use` says that other jobs may be writing to it."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing where the engine can. Databricks cannot, so order writes to be safe to repeat."""
        yield

    def may_hold_rows(self, tables: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """These schemas and tables, without those that the catalogue knows to be empty."""
        return sorted(tables)

    def table(self, schema: str, name: str) -> str:
        return f"{self.quote(schema)}.{self.quote(name)}"

    def columns_of(self, tables: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
        """The `columns` of each schema and table."""
        return [self.columns(*table) for table in tables]

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
        return [row for batch in self.batches(sql, parameters) for row in batch.to_pylist()]

    def rows_if_there(self, schema: str, table: str, sql: str) -> list[dict[str, Any]]:
        """The rows of a query of this table; none when the table does not exist."""
        return self.rows(sql) if self.columns(schema, table) else []

    def create(self, schema: str, name: str, columns: Mapping[str, str], apart_by: str = "") -> None:
        """Create a table unless it exists. Updates that name different `apart_by` values never conflict."""
        declared, storage = self._declared(columns), self._storage(columns, apart_by)
        self.execute(f"create table if not exists {self.table(schema, name)} ({declared}){storage}")

    def _storage(self, columns: Mapping[str, str], apart_by: str) -> str:
        return ""

    def add_columns(self, schema: str, name: str, columns: Mapping[str, str]) -> None:
        if "timestamp" in columns.values():
            # Delta turns this on by itself only for a new table.
            feature = "'delta.feature.timestampNtz' = 'supported'"
            self.execute(f"alter table {self.table(schema, name)} set tblproperties ({feature})")
        if columns:
            self.execute(f"alter table {self.table(schema, name)} add columns ({self._declared(columns)})")

    def sql_numbered(self, query: str, number: str, columns: Sequence[str]) -> str:
        """The query's columns after a distinct number from 0, which is seldom much above their count."""
        # One window over all the rows would sort them on one worker.
        return (
            "select (cast(row_number() over (partition by _bucket order by _bucket) as bigint) - 1)"
            f" * {BUCKETS} + _bucket as {number}, {', '.join(columns)} from ("
            f"select pmod(monotonically_increasing_id(), {BUCKETS}) as _bucket, * from ({query}) as given"
            ") as spread"
        )

    def keep_statistics(self, schema: str, name: str) -> None:  # noqa: B027
        """Let the engine skip files by `_load` and `_row`, in a wide table that was made without that."""

    def rename_table(self, old: tuple[str, str], new: tuple[str, str]) -> None:
        """Each is a schema that exists, and a name."""
        self.execute(f"alter table {self.table(*old)} rename to {self.table(*new)}")

    def _declared(self, columns: Mapping[str, str]) -> str:
        return ", ".join(f"{self.quote(column)} {self.sql_type(type_)}" for column, type_ in columns.items())

    def insert(self, schema: str, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Append a few rows, all with the same keys, in one statement."""
        if not rows:
            return
        columns = list(rows[0])
        values = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
        self.execute(
            f"insert into {self.table(schema, name)} ({', '.join(map(self.quote, columns))}) values {values}",
            [row[column] for row in rows for column in columns],
        )
