"""Writes a table's batches as Parquet files of bounded size."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# A quarter of DuckDB's own. Larger ones leave it part-filled groups, and it then writes the whole load twice.
ROW_GROUP = 30_720
FEWEST_ROWS = 5000
GROUP_BYTES = 32 * 2**20


@dataclass(frozen=True, slots=True)
class Part:
    table: str
    file: Path
    rows: int
    schema: pa.Schema


def write_parts(
    table: str, batches: Iterable[pa.Table], folder: Path, file_bytes: int, options: Mapping[str, Any]
) -> Iterator[Part]:
    """Each file once it is whole. A column that a batch lacks is null, and a new one starts a new file."""
    groups, schema, number = _row_groups(batches, min(GROUP_BYTES, file_bytes // 2)), pa.schema([]), 0
    group = next(groups, None)
    while group is not None:
        schema, rows, number = pa.unify_schemas([schema, group.schema]), 0, number + 1
        file, names = folder / f"{table}_{number}.parquet", set(schema.names)
        with ExitStack() as stack:
            sink = stack.enter_context(pa.OSFile(str(file), "wb"))
            writer = stack.enter_context(pq.ParquetWriter(sink, schema, **options))
            while group is not None and sink.tell() < file_bytes and names.issuperset(group.column_names):
                if not group.schema.equals(schema):
                    group = pa.concat_tables([schema.empty_table(), group], promote_options="default")
                writer.write_table(group)
                rows, group = rows + group.num_rows, next(groups, None)
        yield Part(table, file, rows, schema)


def _row_groups(batches: Iterable[pa.Table], most_bytes: int) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= FEWEST_ROWS or size >= most_bytes:
            yield from _sliced(held, max(1, min(ROW_GROUP, rows * most_bytes // size)))
            held, rows, size = [], 0, 0
    if held:
        yield from _sliced(held, ROW_GROUP)


def _sliced(batches: list[pa.Table], rows: int) -> Iterator[pa.Table]:
    joined = pa.concat_tables(batches, promote_options="default")
    return (joined.slice(start, rows) for start in range(0, joined.num_rows, rows))
