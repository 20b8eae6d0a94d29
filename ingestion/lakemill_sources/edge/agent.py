"""Puts a site's parts together and runs them until told to stop."""

import asyncio
import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any

from lakemill_sources.edge import rejected, spool
from lakemill_sources.edge.collector import Collector
from lakemill_sources.edge.config import MEGABYTE, Site
from lakemill_sources.edge.errors import ConfigError
from lakemill_sources.edge.flow import Buffer, Sink
from lakemill_sources.edge.forwarder import Forwarder
from lakemill_sources.edge.health import Health, serving
from lakemill_sources.edge.sinks import open_sink
from lakemill_sources.edge.transit import Transit

RELAY_SECONDS = 0.2
LOSS_SECONDS = 1
FAREWELL_SECONDS = 5
"""How long a stopping agent goes on sending. What is left stays in its buffer."""

log = logging.getLogger(__name__)


async def run_agent(site: Site, *, collect: bool = True, forward: bool = True) -> None:
    """Run until cancelled. If one part fails for good, all stop, so that a supervisor sees it."""
    health = Health(site.site)
    folder = site.folder / "spool"
    with contextlib.ExitStack() as stack:
        collectors, forwarders, jobs = [], [], []
        backlogs = [partial(spool.backlog, folder)]

        def join(
            buffer: Buffer,
            sink: Sink,
            origin: str,
            destination: str,
            when_idle: Callable[[], None] | None = None,
        ) -> None:
            linger = RELAY_SECONDS if destination == "broker" else site.sink.flush_seconds
            hop = Forwarder(
                site, buffer, sink, health, route=(origin, destination), linger=linger, when_idle=when_idle
            )
            health.gauges.append(lambda: {"oldest_unsent_seconds": _age(hop.oldest)})
            forwarders.append(hop)

        def spooled() -> Buffer:
            return stack.enter_context(contextlib.closing(spool.SpoolReader(folder)))

        if collect:
            if not any(server.tags for server in site.servers):
                raise ConfigError(f"{site.site} has no tags to read. Find some with `lakemill-edge browse`.")
            writer = spool.SpoolWriter(folder, site.spool_mb * MEGABYTE, site.reserve_mb * MEGABYTE)
            stack.callback(writer.close)
            collectors = [Collector(site, server, writer, health) for server in site.servers if server.tags]
            health.gauges.append(lambda: {"readings_per_second": health.rate()})
        if collect or not site.broker:
            health.gauges.append(lambda: _backlog_numbers([ask() for ask in backlogs]))
        if site.broker:
            from lakemill_sources.edge.broker import BrokerBuffer, BrokerSink

            if collect:
                transit = stack.enter_context(
                    contextlib.closing(Transit(site.folder / "state" / "transit.db"))
                )
                sink = BrokerSink(site.broker, site.site, transit)
                join(spooled(), sink, "spool", "broker", sink.read_receipts)
                backlogs.append(partial(transit.backlog))
                jobs.append(partial(_make_good, transit, collectors))
            if forward:
                queue = BrokerBuffer(site.broker, site.site)
                join(queue, open_sink(site), "broker", "sink")
                health.gauges.append(lambda: {"backlog_messages": queue.depth()})
        elif forward:
            join(spooled(), open_sink(site), "spool", "sink")
        health.gauges.append(lambda: {"rejected_files": len(rejected.files(site))})
        stack.enter_context(serving(health, site.listen))
        await _supervise([*(collector.run for collector in collectors), *jobs], forwarders)


async def _make_good(transit: Transit, collectors: list[Collector]) -> None:
    """Turn what the broker lost into gaps, which the collectors fill from history."""
    while True:
        if loss := await asyncio.to_thread(transit.loss):
            log.error(
                "%s: RabbitMQ lost %d records. Their times become gaps", collectors[0].site.site, loss.records
            )
            await collectors[0].store(loss.notices)
            spans = dict(loss.spans)
            for collector in collectors[1:]:
                await collector.refill(
                    {tag.name: spans.pop(tag.name) for tag in collector.server.tags if tag.name in spans}
                )
            # The rest includes tags that are no longer collected, whose gaps are still recorded.
            await collectors[0].refill(spans)
            await asyncio.to_thread(transit.forget, loss)
        await asyncio.sleep(LOSS_SECONDS)


async def _supervise(
    jobs: list[Callable[[], Coroutine[Any, Any, None]]], forwarders: list[Forwarder]
) -> None:
    stops = [threading.Event() for _ in forwarders]
    hops = [_in_thread(hop.run, stop) for hop, stop in zip(forwarders, stops, strict=True)]
    readers = [asyncio.create_task(job()) for job in jobs]
    try:
        done, _ = await asyncio.wait([*readers, *hops], return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for reader in readers:
            reader.cancel()
        await asyncio.gather(*readers, return_exceptions=True)
        # Upstream first, so that each hop can pass on what the one before it has just handed over.
        deadline = time.monotonic() + FAREWELL_SECONDS
        for hop, stop in zip(hops, stops, strict=True):
            stop.set()
            await asyncio.wait([hop], timeout=max(0.5, deadline - time.monotonic()))


def _in_thread(job: Callable[[threading.Event], None], stop: threading.Event) -> "asyncio.Future[None]":
    """A daemon thread, unlike an executor's, cannot hold up the exit while it waits on a dead network."""
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            job(stop)
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(outcome)


def _age(stored_at: float | None) -> float:
    return 0 if stored_at is None else round(max(0, time.time() - stored_at), 3)


def _backlog_numbers(parts: list[spool.Backlog]) -> dict[str, float | None]:
    return {
        "backlog_records": sum(part.records for part in parts),
        "backlog_bytes": sum(part.size for part in parts),
        "oldest_unsent_seconds": max(_age(part.oldest) for part in parts),
    }


def until_signalled(job: Coroutine[Any, Any, None]) -> None:
    """Run a job, and stop it in good order on Ctrl-C or SIGTERM."""

    async def watched() -> None:
        task, loop = asyncio.create_task(job), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            before[number] = signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        with contextlib.suppress(asyncio.CancelledError):
            await task

    before: dict[int, Any] = {}
    try:
        asyncio.run(watched())
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
