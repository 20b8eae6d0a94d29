"""One ingest: lands feeds in groups while the warehouse is closed, then commits them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from lakemill.governance.erasure.loading import sweep_after
from lakemill.governance.erasure.registry import Registry
from lakemill.kinds._managed import as_read
from lakemill.pipeline.ingest.difference import Store
from lakemill.pipeline.ingest.group import Group
from lakemill.pipeline.ingest.landing import Landing
from lakemill.pipeline.ingest.ledger import Ledger, Record
from lakemill.pipeline.ingest.listed import listed_columns
from lakemill.pipeline.ingest.outcome import Loaded
from lakemill.pipeline.ingest.read import Read
from lakemill.pipeline.ingest.renaming import move_renamed
from lakemill.pipeline.ingest.restore import square_with_ledger
from lakemill.pipeline.ingest.shape import Shape
from lakemill.project import Project
from lakemill.secrets import Secrets
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.records import Selection
from lakemill.warehouse import Warehouse, connect, ops
from lakemill.warehouse.lease import Held, domain_leases
from lakemill.warehouse.memory import limit_memory
from lakemill.warehouse.salt import keep_salt

# DuckDB spills what passes its limit, at no cost in time, so the limit need only hold the rows in hand.
LEAST_MIB = 384
MIB_A_THREAD = 128
ROW_GROUP = 122_880

Progress = Callable[[str, int, int], None]
"""Told what is going on, how many feeds are done, and how many there are."""


def ingest(
    project: Project,
    selection: Selection,
    run_id: str,
    reload: bool = False,
    *,
    accept_shrink: bool = False,
    polling: bool = False,
    progress: Progress = lambda doing, done, total: None,
) -> list[Loaded]:
    """Load every active feed of the selection. One that fails is reported, and stops no other.

    The caller holds `warehouse.lock.exclusive`. When `polling`, a read that finds nothing leaves no record,
    and a source with more to give waits for the next call.
    """
    domains = (table.domain for table in selection.tables if table.active)
    with domain_leases(project, "load", domains) as leases:
        secrets = Secrets(project)
        with connect(project) as warehouse:
            if not leases:  # taking one prepares `ops`
                ops.prepare(warehouse)
            ops.create_schemas(warehouse, selection.domains)
            keep_salt(warehouse, secrets.setting("hash_salt", "lakemill"))
            refusals = move_renamed(project, warehouse, selection, leases)
            if not any(table.active for table in selection.tables):
                return []
            ledger = Ledger(warehouse, selection.domains, run_id)
            for name, refusal in refusals.items():
                history = ledger.tables[name]
                history.refusal, history.last_load = refusal.why, max(history.last_load, refusal.last_load)
            square_with_ledger(warehouse, ledger, selection.tables)
            registry = Registry(warehouse)
        creating = frozenset(
            name for name, rule in read_catalogue(project).items() if rule.column == "creates"
        )
        waiting: deque[Read] = deque()
        for table in selection.tables:
            history = ledger.tables[table.domain, table.name]
            for feed in (as_read(project, feed) for feed in table.feeds if feed.active):
                listed = listed_columns(table, feed, creating)
                waiting.append(Read(table, feed, history, secrets, listed, reload))
        job = _Job(project, ledger, registry, leases, waiting, len(waiting), accept_shrink, polling, progress)
        return job.run()


@dataclass
class _Job:
    project: Project
    ledger: Ledger
    registry: Registry
    leases: dict[str, Held]
    waiting: deque[Read]
    total: int
    accept_shrink: bool
    polling: bool
    progress: Progress
    results: dict[tuple[str, str], Loaded] = field(default_factory=dict)

    def run(self) -> list[Loaded]:
        while self.waiting:
            landing = Landing(self.project, self.waiting[0])
            try:
                landing.land(self.waiting, lambda read: self._show("Reading", read))
                with connect(self.project) as warehouse:
                    store = partial(landing.staging.store, warehouse)
                    records = self._commit(warehouse, store, landing.reads)
            finally:
                for read in landing.reads:
                    read.close()
                landing.close()
            for read, record in zip(landing.reads, records, strict=True):
                sweep_after(self.project, read, self.registry)
                self._conclude(read, record)
        return list(self.results.values())

    def _commit(self, warehouse: Warehouse, store: Store, reads: list[Read]) -> list[Record]:
        limit_memory(warehouse, LEAST_MIB, max(_mib_a_thread(read.shape) for read in reads))
        group = Group(
            warehouse, store, self.ledger, self.registry, self.leases, self.accept_shrink, self.polling
        )
        for read in reads:
            self._show("Storing", read)
            group.add(read)
        return group.finish()

    def _conclude(self, read: Read, record: Record) -> None:
        result = replace(record.outcome, notes=tuple(map(read.secrets.redact, read.reading.notes)))
        # A source that says "more" and gives nothing would never end.
        more = result.ok and read.reading.more and bool(read.shape.rows or record.position is not None)
        result = replace(result, more=more and self.polling)
        key = (result.model, result.source)
        self.results[key] = self.results[key].then(result) if key in self.results else result
        if more and not self.polling:
            self.waiting.append(
                Read(read.table, read.feed, read.history, read.secrets, read.listed, continued=True)
            )

    def _show(self, doing: str, read: Read) -> None:
        rows = f" ({read.shape.rows:,} rows)" if read.shape.rows else ""
        done = max(self.total - len(self.waiting) - 1, 0)
        self.progress(f"{doing} {read.feed.domain}.{read.feed.table}{rows}", done, self.total)


def _mib_a_thread(shape: Shape) -> int:
    """Each thread builds whole row groups, and holds a few blocks of every column."""
    group = shape.bytes * min(shape.rows, ROW_GROUP) // max(shape.rows, 1)
    return MIB_A_THREAD + 3 * group // 2**20 + len(shape.slots)
