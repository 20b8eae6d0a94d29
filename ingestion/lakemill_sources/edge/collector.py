"""Reads one server into the spool, and accounts for every time in which it could not."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from itertools import islice

from lakemill_sources.durable import write_whole
from lakemill_sources.edge import protocols, records
from lakemill_sources.edge.config import Server, Site
from lakemill_sources.edge.errors import Unavailable, describe
from lakemill_sources.edge.forwarder import pauses
from lakemill_sources.edge.health import Health
from lakemill_sources.edge.ledger import BROKER, Gap, Ledger
from lakemill_sources.edge.protocols import Delivery, NoHistory
from lakemill_sources.edge.spool import SpoolWriter

SAVE_SECONDS = 2
FILL_ATTEMPTS = 4
GAPS_AT_ONCE = 100

log = logging.getLogger(__name__)


class Collector:
    def __init__(self, site: Site, server: Server, spool: SpoolWriter, health: Health) -> None:
        self.site, self.server, self.spool, self.health = site, server, spool, health
        self.source = protocols.load(server.endpoint)(site, server)
        self.ledger = Ledger(site.folder / "state" / f"{server.name}.json", (tag.name for tag in server.tags))
        self.part = f"server {server.name}"
        self._connected = asyncio.Event()
        self._tried = asyncio.Event()
        self._saving = asyncio.Lock()
        self._saved_at = 0.0

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for job in (self._stay_connected, self._fill_gaps, self._beat):
                    tasks.create_task(job())
        finally:
            await self._save()

    async def refill(self, spans: Mapping[str, tuple[int, int]]) -> None:
        """Record that these tags' readings were lost after they were stored, and ask history for them."""
        for tag, (first, last) in spans.items():
            self.ledger.add(Gap(tag, first, last, BROKER))
        await self._save()

    async def _stay_connected(self) -> None:
        reason, waits = "restart", pauses()
        while True:
            try:
                await self.source.open()
                await self.source.subscribe()
                await self._resume(reason)
                reason = "connection"
                while True:
                    await self._keep(await self.source.receive())
                    waits = pauses()
            except Unavailable as error:
                self.health.report(self.part, str(error))
                self.ledger.interrupt(reason)
            finally:
                self._connected.clear()
                self._tried.set()
                await self.source.close()
            await asyncio.sleep(next(waits))

    async def _resume(self, reason: str) -> None:
        log.info("%s: reading %d tag(s) from %s", self.site.site, len(self.server.tags), self.server.endpoint)
        self.health.clear(self.part)
        if self.ledger.contact is not None:
            outage = self._record("outage", self.ledger.contact, end_time=records.now(), status=reason)
            await self.store([outage])
        self.ledger.contact = records.now()
        self._connected.set()
        self._tried.set()

    async def _keep(self, delivery: Delivery) -> None:
        if delivery.missed:
            self.ledger.interrupt("lost message")
        if self.ledger.introduce(delivery.samples):
            await self._save()
        await self._store_readings(delivery.samples)
        self.ledger.advance(delivery.samples, delivery.unsure)
        self.ledger.contact = records.now()
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            await self._save()
        if refused := self.source.refused:
            some = ", ".join(f"{tag} ({why})" for tag, why in islice(refused.items(), 10))
            self.health.report(f"tags of {self.server.name}", f"the server refuses {len(refused)}: {some}")
        else:
            self.health.clear(f"tags of {self.server.name}")

    async def _store_readings(self, samples: Sequence[records.Sample]) -> None:
        await self.store([records.reading(self.site.site, sample) for sample in samples])
        self.health.count_readings(len(samples))

    async def store(self, lines: Sequence[bytes]) -> None:
        """Wait out a full disk. Meanwhile the server queues, and what it cannot hold becomes a gap."""
        waits = pauses()
        while lines:
            try:
                await asyncio.to_thread(self.spool.append, lines)
                self.health.clear("spool")
                return
            except Unavailable as error:
                self.health.report("spool", f"{error}. Collecting is paused")
                await asyncio.sleep(next(waits))

    async def _save(self) -> None:
        async with self._saving:
            self._saved_at = time.monotonic()
            try:
                await asyncio.to_thread(write_whole, self.ledger.path, self.ledger.dump())
                self.health.clear(f"state of {self.server.name}")
            except OSError as error:
                self.health.report(f"state of {self.server.name}", describe(error))

    def _record(self, kind: str, at: int, **fields: records.Value) -> bytes:
        return records.record(kind, self.site.site, at, server=self.server.name, **fields)

    async def _fill_gaps(self) -> None:
        """A gap leaves the ledger only once its record is stored."""
        gaps = self.ledger.gaps
        while True:
            await self._connected.wait()
            batch = list(islice(gaps, GAPS_AT_ONCE))
            outcomes = [await self._fill(gap) for gap in batch]
            await self.store([line for line in outcomes if line])
            for line in outcomes:
                gap = gaps.popleft()
                if line is None:
                    gaps.append(gap)
            if not batch or None in outcomes:
                await asyncio.sleep(2 if batch else 0.25)

    async def _fill(self, gap: Gap) -> bytes | None:
        """Store what the server's history has of a gap. Returns its record, or None to try again later."""
        recovered, from_start, to_end, note, final = 0, False, False, None, False
        await self._connected.wait()
        try:
            async for samples in self.source.history(gap.tag, gap.start, gap.end):
                from_start |= any(sample.time <= gap.start for sample in samples)
                to_end |= any(sample.time >= gap.end for sample in samples)
                recovered += sum(gap.lacks(sample.time) for sample in samples)
                await self._store_readings([s for s in samples if gap.start <= s.time <= gap.end])
            # A historian may lag behind, but it will not get back what it has forgotten.
            final = to_end
        except NoHistory as error:
            note, final = str(error), True
        except Unavailable as error:
            note = str(error)
        # While collecting is paused, nobody notices a dead connection, so a failure then proves nothing.
        gap.attempts += self._connected.is_set() and "spool" not in self.health.problems
        if not final and gap.attempts < FILL_ATTEMPTS:
            return None
        filled = from_start and to_end and note is None
        self.health.gaps.labels(str(filled).lower()).inc()
        return self._record(
            "gap",
            gap.start,
            end_time=gap.end,
            tag=gap.tag,
            status=gap.reason,
            filled=filled,
            value=float(recovered),
            value_text=None if filled else note or "the server's history does not cover all of it",
        )

    async def _beat(self) -> None:
        """Heartbeats tell a plant that is idle, or cut off from its server, from a site that is gone."""
        await self._tried.wait()
        while True:
            problems = "; ".join(f"{part}: {what}" for part, what in self.health.problems.copy().items())
            quality = "bad" if not self._connected.is_set() else "uncertain" if problems else "good"
            beat = self._record("heartbeat", records.now(), quality=quality, value_text=problems or None)
            with contextlib.suppress(Unavailable):
                await asyncio.to_thread(self.spool.append, [beat])
            self.ledger.end_runs()
            await asyncio.sleep(self.site.heartbeat_seconds)
