"""Lands a group of reads in a staging area, which lasts only as long as the group."""

import hashlib
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator

import pyarrow as pa

from lakemill.pipeline.ingest.pool import POOL, Pool
from lakemill.pipeline.ingest.read import Read
from lakemill.pipeline.ingest.repeats import unless_repeated
from lakemill.pipeline.ingest.transport import Transport
from lakemill.project import Project
from lakemill.warehouse.staging import open_staging
from lakemill_sources.contract import SourceError

# A group ends after the read that passes one of these, which bounds scratch space and the warehouse's lock.
GROUP_READS = 100
GROUP_BYTES = 512 * 2**20
GROUP_SECONDS = 60
# A broker's locks and sessions run out while an acknowledgement waits for other tables.
ACKNOWLEDGE_SECONDS = 2

Watcher = Callable[[Read], None]


class Landing:
    def __init__(self, project: Project, first: Read) -> None:
        self.folder = project.work / "landing"
        # The next run of the same tables takes the same name, and so clears what a killed one left.
        name = f"lakemill_landing_{hashlib.sha256(first.table.model.encode()).hexdigest()[:10]}"
        self.staging = open_staging(project, name)
        self.reads: list[Read] = []
        self._transport = Transport(self.staging, self.folder)
        self._pool = Pool()

    def land(self, waiting: deque[Read], watch: Watcher) -> None:
        """Take reads off the queue and land them. Each ends with its `relation` or its `error`."""
        shutil.rmtree(self.folder, ignore_errors=True)
        try:
            self._read(waiting, watch)
            relations = self._transport.finish()
            pa.default_memory_pool().release_unused()
        except Exception as error:
            _raise_if_interrupted(error)
            for read in self.reads:
                if not read.error:
                    read.fail(error.__cause__ or error)
            return
        refused = self._transport.refused
        refused |= dict.fromkeys(self._pool.members, refused[POOL]) if POOL in refused else {}
        relations |= self._pool.relations(relations[POOL]) if POOL in relations else {}
        for number, read in enumerate(self.reads):
            tables = f"rows{number}", f"origins{number}"
            read.relation, read.origins = (relations.get(table, "") for table in tables)
            if not read.error and (why := [refused[table] for table in tables if table in refused]):
                read.fail(SourceError(f"The warehouse refused its rows: {why[0]}"))

    def close(self) -> None:
        try:
            self.staging.close()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self, waiting: deque[Read], watch: Watcher) -> None:
        size, deadline = 0, time.monotonic() + GROUP_SECONDS
        while waiting and len(self.reads) < GROUP_READS and size < GROUP_BYTES:
            number, read = len(self.reads), waiting.popleft()
            self.reads.append(read)
            self._add(f"rows{number}", _watched(read, watch))
            size += 0 if read.is_repeat else read.shape.bytes
            reading = read.reading
            replaced = reading.deliveries or reading.replaced
            if replaced and not (read.error or reading.whole) and read.feed.source in read.history.filled:
                self._add(f"origins{number}", iter([pa.table({"origin": sorted(replaced)})]))
            if reading.after_commit and read.shape.rows:
                deadline = min(deadline, time.monotonic() + ACKNOWLEDGE_SECONDS)
            if time.monotonic() > deadline:
                break
        if self._pool.members:
            self._transport.add(POOL, [self._pool.drain()])

    def _add(self, table: str, batches: Iterator[pa.Table]) -> None:
        self._transport.add(
            table, batches if self.staging.reads_in_place else self._pool.offer(table, batches)
        )


def _watched(read: Read, watch: Watcher) -> Iterator[pa.Table]:
    watch(read)
    for batch in unless_repeated(read):
        yield batch
        watch(read)


def _raise_if_interrupted(error: BaseException | None) -> None:
    """dlt wraps Ctrl-C like any failure."""
    while error:
        if isinstance(error, KeyboardInterrupt):
            raise error
        error = error.__cause__
