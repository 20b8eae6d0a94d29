"""What is wrong now, and the agent's numbers: in the log, at /health, and at /metrics for Prometheus."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, generate_latest
from prometheus_client.core import GaugeMetricFamily

from lakemill_sources.edge.errors import ConfigError

REPEAT_SECONDS = 60
RATE_SECONDS = 10
GAUGES = {
    "readings_per_second": "Readings stored a second, over the last ten seconds.",
    "backlog_records": "Records that the sink has not confirmed, in the spool or in RabbitMQ.",
    "backlog_bytes": "Their size.",
    "backlog_messages": "Messages in RabbitMQ, with those that the forwarder holds.",
    "oldest_unsent_seconds": "Age of the oldest record that the sink has not confirmed.",
    "rejected_files": "Files of records that were set aside and not yet replayed.",
}

log = logging.getLogger(__name__)


class Health:
    def __init__(self, site: str) -> None:
        self.site = site
        self.problems: dict[str, str] = {}
        self.gauges: list[Callable[[], dict[str, float | None]]] = []
        """Each gives some of `GAUGES`. Where two give the same one, the larger counts."""
        self.registry = CollectorRegistry()
        self.stored = self._counter("readings", "Readings that the collector has stored.")
        self.sent = self._counter("sent_records", "Records that the next hop has confirmed.", "to")
        self.rejected = self._counter("rejected_records", "Records that were set aside.")
        self.gaps = self._counter("gaps", "Gaps recorded.", "filled")
        self.registry.register(self)
        self._logged: dict[str, float] = {}
        self._recent: deque[tuple[float, int]] = deque()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"lakemill_edge_{name}", meaning, labels, registry=self.registry)

    def report(self, part: str, problem: str) -> None:
        """Log a problem when it starts, and every minute while it lasts. Its words may change at each try."""
        if part not in self.problems or time.monotonic() - self._logged[part] > REPEAT_SECONDS:
            log.error("%s: %s: %s", self.site, part, problem)
            self._logged[part] = time.monotonic()
        self.problems[part] = problem

    def clear(self, part: str) -> None:
        if self.problems.pop(part, None):
            log.info("%s: %s: working again", self.site, part)

    def count_readings(self, count: int) -> None:
        self.stored.inc(count)
        self._recent.append((time.monotonic(), count))
        while self._recent[0][0] < self._recent[-1][0] - RATE_SECONDS:
            self._recent.popleft()

    def rate(self) -> float:
        since = time.monotonic() - RATE_SECONDS
        return sum(count for at, count in self._recent.copy() if at >= since) / RATE_SECONDS

    def numbers(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for gauge in self.gauges:
            for name, value in gauge().items():
                if value is not None:
                    found[name] = max(value, found.get(name, 0))
        return found

    def summary(self) -> dict[str, Any]:
        problems = dict(self.problems)
        return {"site": self.site, "healthy": not problems, "problems": problems, **self.numbers()}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("lakemill_edge_healthy", "1 when no part has a problem.", not self.problems)
        failing = GaugeMetricFamily("lakemill_edge_problem", "1 for each failing part.", labels=["part"])
        for part in list(self.problems):
            failing.add_metric([part], 1)
        yield failing
        for name, value in self.numbers().items():
            yield GaugeMetricFamily(f"lakemill_edge_{name}", GAUGES[name], value)


@contextmanager
def serving(health: Health, listen: str) -> Iterator[None]:
    if listen == "off":
        yield
        return

    class Pages(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            page = self.path.partition("?")[0]
            if page == "/metrics":
                self._answer(200, CONTENT_TYPE_LATEST, generate_latest(health.registry))
            elif page == "/health":
                summary = health.summary()
                self._answer(
                    200 if summary["healthy"] else 503, "application/json", json.dumps(summary).encode()
                )
            else:
                self._answer(404, "text/plain", b"There are two pages: /health and /metrics.\n")

        def _answer(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """A scrape every few seconds would drown the log."""

    host, _, port = listen.rpartition(":")
    try:
        server = ThreadingHTTPServer((host, int(port)), Pages)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {listen}: {error}. Choose another with --listen.") from error
    threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
    log.info("%s: health and metrics at http://%s:%d/health", health.site, host, server.server_port)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
