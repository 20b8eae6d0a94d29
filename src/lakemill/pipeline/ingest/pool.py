"""Lands small tables on Databricks as one, since each table that lands costs three statements."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

POOL = "pooled"
# Each pooled row has a cell for every column of the pool, its own or not.
POOL_CELLS = 10_000_000
POOL_COLUMNS = 500
POOL_BYTES = 64 * 2**20


class Pool:
    def __init__(self) -> None:
        self.members: dict[str, dict[str, str]] = {}
        """For each table that joined, the pool's name for each of its columns."""
        self._batches: list[pa.Table] = []
        self._columns: dict[tuple[pa.DataType, int], str] = {}
        self._rows = self._bytes = 0

    def offer(self, table: str, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Take in all of a table's batches, or else give them all back."""
        held: list[pa.Table] = []
        own: dict[str, str] = {}
        used: Counter[pa.DataType] = Counter()
        columns, rows, size = dict(self._columns), self._rows, self._bytes
        for batch in batches:
            held.append(batch)
            for field in batch.schema:
                if field.name not in own:
                    own[field.name] = columns.setdefault((field.type, used[field.type]), f"p{len(columns)}")
                    used[field.type] += 1
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if len(columns) > POOL_COLUMNS or rows * len(columns) > POOL_CELLS or size > POOL_BYTES:
                while held:
                    yield held.pop(0)
                yield from batches
                return
        for batch in held:
            renamed = batch.rename_columns([own[name] for name in batch.column_names])
            self._batches.append(renamed.append_column("member", pa.repeat(table, batch.num_rows)))
        if held:
            self.members[table], self._columns, self._rows, self._bytes = own, columns, rows, size

    def drain(self) -> pa.Table:
        batches, self._batches = self._batches, []
        return pa.concat_tables(batches, promote_options="default")

    def relations(self, pool: str) -> dict[str, str]:
        """SQL for each member's own rows, under its own names."""
        return {
            table: f"(select {', '.join(f'{pooled} as {name}' for name, pooled in own.items())}"
            f" from {pool} where member = '{table}') as {table}"
            for table, own in self.members.items()
        }
