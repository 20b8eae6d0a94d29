"""Lands a group of reads with one dlt pipeline, whose folder and tables last only as long as the group."""

import hashlib
import shutil
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import dlt
import pyarrow as pa
import pyarrow.parquet as pq
from dlt.common.destination.configuration import ParquetFormatConfiguration

from lakemill.pipeline.ingest.difference import Store
from lakemill.pipeline.ingest.pool import POOL, Pool
from lakemill.pipeline.ingest.read import Read
from lakemill.pipeline.ingest.repeats import unless_repeated
from lakemill.pipeline.ingest.shape import CONTROLS, NUMBER
from lakemill.project import Project
from lakemill.warehouse import Warehouse, WarehouseError
from lakemill.warehouse.duck import parquet_files
from lakemill_sources.contract import ORIGIN, SourceError

# A group ends after the read that passes one of these, which bounds scratch space and the warehouse's lock.
GROUP_READS = 100
GROUP_BYTES = 512 * 2**20
GROUP_SECONDS = 60
# A broker's locks and sessions run out while an acknowledgement waits for other tables.
ACKNOWLEDGE_SECONDS = 2
# A quarter of DuckDB's own. Larger ones leave it part-filled groups, and it then writes the whole load twice.
ROW_GROUP = 30_720

Watcher = Callable[[Read], None]


class Landing:
    def __init__(self, project: Project, first: Read) -> None:
        self.project = project
        self.folder = project.work / "landing"
        # The next run of the same tables takes the same name, and so clears what a killed one left.
        self.schema = f"lakemill_landing_{hashlib.sha256(first.table.model.encode()).hexdigest()[:10]}"
        self.reads: list[Read] = []
        self._tables: set[str] = set()
        self._pool = Pool()

    def land(self, waiting: deque[Read], watch: Watcher) -> None:
        """Take reads off the queue and land them. Each ends with its `relation` or its `error`."""
        self.clear()
        try:
            pipeline = dlt.pipeline(
                "lakemill",
                pipelines_dir=str(self.folder),
                destination=self._destination(),
                dataset_name=self.schema,
            )
            pipeline.config.restore_from_destination = False
            resource = dlt.resource(self._items(waiting, watch), name="landing")
            with self._written_plainly():
                extracted = pipeline.extract(resource, loader_file_format="parquet")
            relations = self._files(extracted) if self.project.is_local else self._load(pipeline)
            pipeline.deactivate()
            pa.default_memory_pool().release_unused()
        except Exception as error:
            _raise_if_interrupted(error)
            self.reads = self.reads or [waiting.popleft()]
            for read in self.reads:
                if not read.error:
                    read.fail(error.__cause__ or error)
            return
        for number, read in enumerate(self.reads):
            read.relation = relations.get(f"rows{number}", "")
            read.origins = relations.get(f"origins{number}", "")

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def scratch(self, warehouse: Warehouse) -> Iterator[Store]:
        def store(name: str, query: str) -> str:
            if warehouse.engine == "duckdb":
                warehouse.execute(f"create or replace temporary table {name} as {query}")
                return f"temp.{name}"
            if not self._tables:
                warehouse.execute(f"drop schema if exists {self.schema} cascade")
                warehouse.execute(f"create schema {self.schema}")
            name = f"{name}{len(self._tables)}"
            self._tables.add(name)
            warehouse.execute(f"create table {self.schema}.{name} using delta as {query}")
            return f"{self.schema}.{name}"

        try:
            yield store
        finally:
            if self._tables and warehouse.engine != "duckdb":
                with suppress(WarehouseError):  # the next run drops it
                    warehouse.execute(f"drop schema if exists {self.schema} cascade")

    def _items(self, waiting: deque[Read], watch: Watcher) -> Iterator[Any]:
        size, deadline = 0, time.monotonic() + GROUP_SECONDS
        while waiting and len(self.reads) < GROUP_READS and size < GROUP_BYTES:
            number, read = len(self.reads), waiting.popleft()
            self.reads.append(read)
            watch(read)
            for batch in self._unpooled(f"rows{number}", unless_repeated(read)):
                size += batch.nbytes
                yield self._item(f"rows{number}", batch)
                watch(read)
            reading = read.reading
            replaced = reading.deliveries or reading.replaced
            if replaced and not (read.error or reading.whole) and read.feed.source in read.history.filled:
                origins = pa.table({"origin": sorted(replaced)})
                for batch in self._unpooled(f"origins{number}", iter([origins])):
                    yield self._item(f"origins{number}", batch)
            if reading.after_commit and read.shape.rows:
                deadline = min(deadline, time.monotonic() + ACKNOWLEDGE_SECONDS)
            if time.monotonic() > deadline:
                break
        if self._pool.members:
            yield self._item(POOL, self._pool.drain())

    def _unpooled(self, table: str, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return batches if self.project.is_local else self._pool.offer(table, batches)

    @contextmanager
    def _written_plainly(self) -> Iterator[None]:
        """Dictionaries and statistics are two thirds of the writing, and dlt has no option for them."""
        writer = pq.ParquetWriter

        def plain(file: Any, *arguments: Any, **options: Any) -> Any:
            if str(getattr(file, "name", "")).startswith(str(self.folder)):
                options |= {"use_dictionary": [CONTROLS[ORIGIN]], "write_statistics": [NUMBER]}
            return writer(file, *arguments, **options)

        with mock.patch.object(pq, "ParquetWriter", plain if self.project.is_local else writer):
            yield

    def _item(self, table: str, batch: pa.Table) -> Any:
        self._tables.add(table)
        return dlt.mark.with_table_name(batch, table)

    def _destination(self) -> Any:
        if self.project.is_local:
            # The files are read once and at once, so compressing them would only cost time.
            plain = ParquetFormatConfiguration(compression="none", version="2.6", row_group_size=ROW_GROUP)
            return dlt.destinations.filesystem(self.folder.as_uri(), parquet_format=plain)
        from lakemill.pipeline.ingest import remote

        return remote.destination(self.project, self.schema)

    def _files(self, extracted: Any) -> dict[str, str]:
        """DuckDB reads dlt's Parquet files where they are. Normalizing and loading would only move them."""
        files = defaultdict(list)
        for package in extracted.load_packages:
            for job in package.jobs["new_jobs"]:
                files[job.job_file_info.table_name].append(job.file_path)
        return {table: parquet_files(paths) for table, paths in files.items()}

    def _load(self, pipeline: Any) -> dict[str, str]:
        if not self._tables:
            return {}
        from lakemill.pipeline.ingest import remote

        for refused, why in sorted(remote.load(pipeline).items()):
            for table in self._pool.members if refused == POOL else {refused} & self._tables:
                read = self.reads[int(table.removeprefix("rows").removeprefix("origins"))]
                read.fail(SourceError(f"Databricks refused its rows: {why}"))
        return {table: f"{self.schema}.{table}" for table in self._tables} | self._pool.relations(self.schema)


def _raise_if_interrupted(error: BaseException | None) -> None:
    """dlt wraps Ctrl-C like any failure."""
    while error:
        if isinstance(error, KeyboardInterrupt):
            raise error
        error = error.__cause__
