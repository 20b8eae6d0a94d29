"""Parquet files and Delta folders, which bring their own types."""

import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lakemill_sources.contract import IS_JSON, SourceError
from lakemill_sources.files.delta_storage import delta_options
from lakemill_sources.files.layout import Unreadable
from lakemill_sources.files.streams import blocks, is_gzip
from lakemill_sources.records import BadJson, data_name, to_json
from lakemill_sources.standalone import import_extra

_BATCH_BYTES = 32 * 2**20


def read_parquet(stream: IO[bytes], path: str) -> Iterator[pa.Table]:
    if is_gzip(stream):
        with tempfile.TemporaryFile() as unpacked:
            unpacked.writelines(blocks(stream))
            unpacked.seek(0)
            yield from read_parquet(unpacked, path)
        return
    # Spark keeps a partition's column only in the folder's name, as in `year=2026/`.
    partitions = dict(unquote(folder).split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    try:
        # In nanoseconds, Spark's timestamps past the year 2262 would wrap round.
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=2**20)
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        # Some writers leave the footer's own count at 0.
        size, rows = sum(group.total_byte_size for group in groups), sum(group.num_rows for group in groups)
        batches = file.iter_batches(max(1, min(100_000, _BATCH_BYTES * rows // (size + 1)))) if rows else []
        for batch in batches or [file.schema_arrow.empty_table()]:
            table = _flat(pa.table(batch))
            for name, value in partitions.items():
                if name not in table.column_names:
                    text = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
                    table = table.append_column(data_name(name), pa.repeat(text, len(table)))
            yield table
    except (pa.ArrowException, OSError, BadJson) as error:
        raise Unreadable(f"it is not a whole Parquet file, and may be cut off ({error}).") from None


class DeltaFolder:
    def __init__(self, url: str, storage: Mapping[str, Any]) -> None:
        deltalake = import_extra("deltalake", "delta")
        self._error = deltalake.exceptions.DeltaError
        options = delta_options(url, storage)
        try:
            self._table = deltalake.DeltaTable(url, storage_options=options or None)
        except self._error as error:
            raise SourceError(f"The Delta folder cannot be read: {error}") from None
        self.version = f"{self._table.metadata().id}:{self._table.version()}"

    def tables(self) -> Iterator[pa.Table]:
        try:
            reader = pa.RecordBatchReader.from_stream(self._table.scan())
            yield _flat(reader.schema.empty_table())
            for batch in reader:
                yield _flat(pa.table(batch))
        except (self._error, pa.ArrowException) as error:
            raise SourceError(f"The Delta folder cannot be read: {error}") from None


def _flat(table: pa.Table) -> pa.Table:
    """Plain columns only: nested values as JSON text, and no dictionaries or views."""
    fields, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        metadata = None
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_nested(column.type):
            try:
                values = column.to_pylist(maps_as_pydicts="strict")
            except (OverflowError, ValueError, KeyError):
                values = [_plain(value) for value in column]
            column = pa.array([None if value is None else to_json(value) for value in values], pa.string())
            metadata = {IS_JSON: b"true"}
        elif pa.types.is_string_view(column.type):
            column = column.cast(pa.string())
        elif pa.types.is_binary_view(column.type):
            column = column.cast(pa.binary())
        fields.append(pa.field(data_name(name), column.type, metadata=metadata))
        columns.append(column)
    return pa.table(columns, schema=pa.schema(fields))


def _plain(value: pa.Scalar) -> Any:
    """A time that Python cannot hold is text, and a map with a repeated key is a list of pairs."""
    if not value.is_valid:
        return None
    if pa.types.is_struct(value.type):
        return {name: _plain(member) for name, member in value.items()}
    if pa.types.is_map(value.type):
        pairs = [(_plain(pair[0]), _plain(pair[1])) for pair in value.values]
        by_key = {str(key): item for key, item in pairs}
        return by_key if len(by_key) == len(pairs) else pairs
    if isinstance(value, pa.ListScalar):
        return [_plain(item) for item in value.values]
    try:
        return value.as_py()
    except (OverflowError, ValueError):
        return _far_time(value)


def _far_time(value: pa.Scalar) -> str:
    """Arrow's own text for a time ends at the year 32767."""
    if pa.types.is_date32(value.type):
        return str(np.datetime64(value.value, "D"))
    if pa.types.is_timestamp(value.type):
        return f"{np.datetime64(value.value, value.type.unit)}{'+00:00' * bool(value.type.tz)}"
    return str(value.cast(pa.string()))
