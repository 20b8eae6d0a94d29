"""Missed GitHub events, against a fake of the REST API's log of deliveries."""

import contextlib
import json
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from lakemill_sources.messages.rows import Message
from lakemill_sources.messages.spool import Spool
from lakemill_sources.webhook import github
from tests.sources.feeds import FeedLake
from tests.sources.receiving import receiving

TOKEN = "a-dummy-token"
DELIVERIES = "/repos/acme/shop/hooks/7/deliveries"


class GitHub(ThreadingHTTPServer):
    """It sends an event once, and lists three days of attempts, newest first, in pages."""

    def __init__(self, spool):
        super().__init__(("127.0.0.1", 0), Handler)
        self.spool, self.url = spool, f"http://127.0.0.1:{self.server_port}"
        self.log, self.now, self.requests_left = [], time.time(), 5000
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def send(self, step, status=200, ago=0):
        """Status 0 is a receiver that could not be reached."""
        guid, payload = f"guid-{step}", {"id": 1, "step": step}
        sent = datetime.fromtimestamp(self.now - ago, UTC)
        request = {"headers": {"X-GitHub-Event": "issues", "X-Hub-Signature-256": "x"}, "payload": payload}
        attempt = {"id": len(self.log), "guid": guid, "delivered_at": f"{sent:%Y-%m-%dT%H:%M:%SZ}"}
        self.log.append((self.now - ago, attempt | {"status_code": status}, request))
        if status == 200:
            with Spool(self.spool) as spool:
                spool.append([Message(guid, 1, json.dumps(payload).encode())])

    def answer(self, path, query, token):
        if token != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        self.requests_left -= 1
        if self.requests_left < 0:
            return 403, {"message": "API rate limit exceeded"}, {"x-ratelimit-remaining": "0"}
        kept = {
            entry["id"]: (entry, request) for at, entry, request in self.log if self.now - at < 3 * 86_400
        }
        if path == DELIVERIES:
            start = int(query.get("cursor", 0))
            link = {"Link": f'<{self.url}{path}?cursor={start + 2}>; rel="next"'}
            page = [entry for entry, _ in reversed(kept.values())][start : start + 2]
            return 200, page, link if start + 2 < len(kept) else {}
        if path.startswith(f"{DELIVERIES}/"):
            entry, request = kept[int(path.rpartition("/")[2])]
            return 200, entry | {"request": request}, {}
        return 404, {"message": "Not Found"}, {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, body, headers = self.server.answer(
            url.path, dict(parse_qsl(url.query)), self.headers["Authorization"]
        )
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(lake, monkeypatch):
    with GitHub(lake.project.store / "spool/feed/events.spool") as server, contextlib.ExitStack() as stack:
        stack.callback(server.shutdown)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(github, "time", SimpleNamespace(time=lambda: server.now))
        yield server


@pytest.fixture
def shop(lake, monkeypatch, hub):
    feeds = FeedLake(lake, monkeypatch, "webhook", "", "signature=github", token=TOKEN, api_url=hub.url)
    return feeds.tables("orders,events,,,hook=acme/shop/7; metadata=true")


def steps(shop):
    return [step for (step,) in shop.live("step")]


def test_missed_events_arrive_once_and_in_their_place(shop, hub):
    for step, status in ((1, 0), (2, 503), (3, 503), (1, 503), (9, 413)):
        hub.send(step, status, ago=30)
    hub.send(4)
    assert "Fetched 3 missed events" in shop.ingest()
    assert steps(shop) == [1, 2, 3, 4]
    assert json.loads(shop.live("envelope_headers")[0][0]) == {"x-github-event": "issues"}

    # Someone redelivers one by hand, and another is erased.
    hub.send(2)
    with Spool(hub.spool) as spool:
        assert spool.erase(lambda message: message.id == "guid-3") == 1
    hub.now += 100
    assert "Fetched" not in shop.ingest()
    assert steps(shop) == [1, 2, 3, 4]


def test_a_log_that_cannot_be_read_holds_up_nothing_and_is_read_later(shop, hub, monkeypatch):
    hub.send(1, 503, ago=30)
    hub.send(2, 503, ago=20)
    hub.send(3)
    hub.requests_left = 3
    assert "rate limit" in shop.ingest()
    assert steps(shop) == [1, 3]
    hub.requests_left = 100
    shop.ingest()
    assert steps(shop) == [1, 2, 3]

    hub.now += 4 * 86_400
    monkeypatch.setenv("SOURCES__FEED__TOKEN", "an-expired-token")
    output = shop.ingest()
    assert "401" in output and "an-expired-token" not in output
    monkeypatch.setenv("SOURCES__FEED__TOKEN", TOKEN)
    assert "no longer reaches back" in shop.ingest()


@pytest.mark.parametrize("hook", ["acme/shop", "acme/../7", "https://example.com/7"])
def test_check(shop, hook):
    assert "hook cannot be" in shop.tables(f"orders,events,,,hook={hook}").lake.cli("check", expect=2).output


def test_the_receiver_says_when_missed_events_would_be_lost(shop, monkeypatch):
    monkeypatch.setenv("SOURCES__FEED__SECRET", "a-dummy-secret")
    shop.tables("orders,events,,,hook=acme/7", "lines,events", "stars,other")
    with receiving(shop.lake) as client:
        said = [client.process.stdout.readline() for _ in range(2)][-1]
    assert "shop_tables.csv:4" in said and "Set the option hook" in said
