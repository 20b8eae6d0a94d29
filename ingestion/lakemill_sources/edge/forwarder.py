"""Moves records from a buffer to a sink in large batches, and confirms them only once the sink has them."""

import threading
import time
from collections.abc import Callable, Iterator
from itertools import chain, repeat

from lakemill_sources.edge.config import MEGABYTE, Site
from lakemill_sources.edge.errors import Unavailable, describe
from lakemill_sources.edge.flow import Batch, Buffer, Sink
from lakemill_sources.edge.health import Health
from lakemill_sources.edge.rejected import deliver

BATCH_BYTES = 4 * MEGABYTE
IDLE_RETRY_SECONDS = 1
PAUSES = (0.2, 0.5, 1, 1, 2, 2, 2, 5)


def pauses() -> Iterator[float]:
    """Seconds to wait before each new try."""
    return chain(PAUSES, repeat(PAUSES[-1]))


class Forwarder:
    def __init__(
        self,
        site: Site,
        buffer: Buffer,
        sink: Sink,
        health: Health,
        *,
        route: tuple[str, str],
        linger: float,
        when_idle: Callable[[], None] | None = None,
    ) -> None:
        self.site, self.buffer, self.sink, self.health = site, buffer, sink, health
        self.origin, self.destination = route
        self.linger, self.when_idle = linger, when_idle
        self.oldest: float | None = None
        """When the oldest record in hand was stored."""

    def run(self, stop: threading.Event) -> None:
        """Forward until told to stop, then send what is at hand."""
        waits = pauses()
        try:
            while True:
                stopping = stop.is_set()
                try:
                    moved = self._step(stop)
                    waits = pauses()
                except (Unavailable, OSError) as error:
                    self.health.report(f"from {self.origin}", describe(error))
                    stop.wait(next(waits))
                    self.buffer.rewind()
                    moved = False
                if stopping and not moved:
                    return
        finally:
            self.sink.close()
            self.buffer.rewind()

    def _step(self, stop: threading.Event) -> bool:
        batch = self._gather(stop)
        self.health.clear(f"from {self.origin}")
        if batch is None:
            self.oldest = None
            self._idle(stop)
            return False
        # The batch stays in hand through an outage. Handing it back would count against delivery limits.
        waits = pauses()
        while batch.lines and not self._send(batch):
            if stop.wait(next(waits)):
                self.buffer.rewind()
                return False
        batch.confirm()
        self.oldest = None
        return True

    def _idle(self, stop: threading.Event) -> None:
        if self.when_idle and not stop.is_set():
            try:
                self.when_idle()
                self.health.clear(f"to {self.destination}")
            except Unavailable as error:
                self.health.report(f"to {self.destination}", describe(error))
                stop.wait(IDLE_RETRY_SECONDS)

    def _gather(self, stop: threading.Event) -> Batch | None:
        if (first := self.buffer.take()) is None:
            return None
        self.oldest = first.stored_at
        latest, lines, size = first, list(first.lines), sum(map(len, first.lines))
        deadline = time.monotonic() + self.linger
        while size < BATCH_BYTES and not latest.last and time.monotonic() < deadline:
            if more := self.buffer.take():
                latest = more
                lines += more.lines
                size += sum(map(len, more.lines))
            elif stop.is_set():
                break
        return Batch(lines, first.stored_at, latest.confirm)

    def _send(self, batch: Batch) -> bool:
        try:
            refused = deliver(self.site, self.sink, batch.lines, batch.stored_at)
        except (Unavailable, OSError) as error:
            self.health.report(f"to {self.destination}", describe(error))
            return False
        self.health.clear(f"to {self.destination}")
        self.health.sent.labels(self.destination).inc(len(batch.lines) - refused)
        self.health.rejected.inc(refused)
        return True
