"""A published Parquet file, with the times that each of its row groups spans."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from lakemill.pipeline.publish.files import FileCopy
from lakemill.pipeline.publish.layout import sorted_by
from lakemill.ui.web.refusals import Refusal

NEVER = 2**63
"""Stands for a null time, which sorts last."""


@dataclass(frozen=True)
class Index:
    version: str
    published_at: datetime | None
    metadata: pq.FileMetaData
    schema: pa.Schema
    time: str
    starts: list[int]
    """The position of each group's first row, then the number of rows."""
    least: list[int]
    """Each group's times, in the column's own unit. So is `most`."""
    most: list[int]


_indexes: dict[str, Index] = {}


@contextmanager
def opened(copy: FileCopy) -> Iterator[tuple[pq.ParquetFile, Index]]:
    """One version of the file, even if it is replaced meanwhile. Its footer is parsed once a version."""
    fs, path = copy.place
    try:
        if copy.is_on_disk:
            stream = pa.OSFile(path)
            found = os.fstat(stream.fileno())
            stamp: object = (found.st_ino, found.st_size, found.st_mtime_ns)
            published_at = datetime.fromtimestamp(found.st_mtime, UTC)
        else:
            fs.invalidate_cache()
            stamp, published_at, stream = fs.info(path), None, fs.open(path, "rb")
    except FileNotFoundError:
        raise Refusal(404, "This mart has not been published yet. It will be by its next run.") from None
    with stream:
        version = hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]
        index = _indexes.get(path)
        if index is None or index.version != version:
            index = _indexes[path] = _index(pq.read_metadata(stream), version, published_at)
        yield pq.ParquetFile(stream, metadata=index.metadata), index


def _index(metadata: pq.FileMetaData, version: str, published_at: datetime | None) -> Index:
    schema = metadata.schema.to_arrow_schema()
    time = sorted_by(schema)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    least, most = [], []
    if time:
        place = next(n for n in range(metadata.num_columns) if metadata.schema.column(n).path == time)
        for group in groups:
            span = group.column(place).statistics
            has_times = span is not None and span.has_min_max
            least.append(span.min_raw if has_times else NEVER)
            most.append(span.max_raw if has_times else NEVER)
    starts = [0, *accumulate(group.num_rows for group in groups)]
    return Index(version, published_at, metadata, schema, time, starts, least, most)
