"""Commits the reads that landed together. One that fails stops no other."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lakemill.governance.erasure.registry import Registry
from lakemill.pipeline.ingest.commit import apply, outcome
from lakemill.pipeline.ingest.difference import Store
from lakemill.pipeline.ingest.ledger import Ledger, Record
from lakemill.pipeline.ingest.read import Read
from lakemill.warehouse import Warehouse
from lakemill.warehouse.lease import Held
from lakemill.warehouse.memory import with_room

# On Databricks, loads wait to be committed by one statement. This bounds the work that a crash undoes.
WAIT_SECONDS = 60


@dataclass
class Group:
    warehouse: Warehouse
    store: Store
    ledger: Ledger
    registry: Registry
    leases: Mapping[str, Held]
    accept_shrink: bool
    polling: bool
    _reads: list[Read] = field(default_factory=list)
    _records: list[Record] = field(default_factory=list)
    _uncommitted: list[int] = field(default_factory=list)
    """The places of the reads whose rows are in bronze, and whose records are not written yet."""
    _since: float = field(default_factory=time.monotonic)

    def add(self, read: Read) -> None:
        if any(self._reads[place].history is read.history for place in self._uncommitted):
            self._commit()
        self._check_lease(read)
        record = self._append(read)
        self._reads.append(read)
        self._records.append(record)
        if _loaded(record) and self.warehouse.traits.has_transactions:
            self._settle(read, record)
        elif _loaded(record):
            self._uncommitted.append(len(self._reads) - 1)
        if read.reading.after_commit or time.monotonic() > self._since + WAIT_SECONDS:
            self._commit()

    def finish(self) -> list[Record]:
        """Each read's record, in order. Attempts that left bronze alone share one statement."""
        self._commit()
        idle = [pair for pair in zip(self._reads, self._records, strict=True) if not _loaded(pair[1])]
        with self.warehouse.transaction():
            self._write([record for _, record in idle if self._is_worth_recording(record)])
        for read, record in idle:
            self._settle(read, record)
        return self._records

    def _append(self, read: Read) -> Record:
        warehouse, attempt = self.warehouse, read.history.next_attempt()

        def work() -> Record:
            with warehouse.transaction():
                record = apply(
                    warehouse, self.store, read, attempt, self.registry, accept_shrink=self.accept_shrink
                )
                if _loaded(record) and warehouse.traits.has_transactions:
                    self._write([record])
            if message := record.outcome.message:  # it may name a file
                held = replace(record.outcome, message=self.registry.without_mentions(message))
                return replace(record, outcome=held)
            return record

        if read.history.is_in_doubt and not read.error:
            # Going on would clear that load's rows as those of a dead one.
            read.error = "It is not known whether this table's last load was committed. Run again."
        if not read.error:
            try:
                return with_room(warehouse, work)
            except Exception as error:
                read.fail(error)
        return Record(attempt, outcome(read, "failed", self.registry.without_mentions(read.error)))

    def _commit(self) -> None:
        places, self._uncommitted, self._since = self._uncommitted, [], time.monotonic()
        for place in places:
            self._check_lease(self._reads[place])
        try:
            self._write([self._records[place] for place in places])
        except Exception as error:
            for place in places:
                read = self._reads[place]
                read.history.is_in_doubt = True
                read.fail(error)
                self._records[place] = Record(
                    self._records[place].attempt, outcome(read, "failed", read.error)
                )
        else:
            for place in places:
                self._settle(self._reads[place], self._records[place])

    def _write(self, records: list[Record]) -> None:
        if records:
            self.ledger.write(self.warehouse, records, self.store)

    def _check_lease(self, read: Read) -> None:
        if held := self.leases.get(read.feed.domain):
            held.check()

    def _is_worth_recording(self, record: Record) -> bool:
        return not self.polling or record.outcome.status != "unchanged" or record.position is not None

    def _settle(self, read: Read, record: Record) -> None:
        self.ledger.remember(record)
        if record.outcome.ok:
            read.acknowledge()


def _loaded(record: Record) -> bool:
    return record.outcome.status == "loaded"
