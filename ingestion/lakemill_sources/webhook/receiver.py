"""The ASGI application that takes webhooks: verify, store durably, and only then answer."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from lakemill_sources.contract import SourceError
from lakemill_sources.messages.rows import Message
from lakemill_sources.messages.spool import Spool
from lakemill_sources.webhook.committer import Committer
from lakemill_sources.webhook.signatures import Refused, Verifier

MAX_BODY = 25 * 2**20
"""GitHub's own limit, the largest of the senders that have a preset."""
MAX_BUFFERED = 512 * 2**20
BODY_SECONDS = 60
HEALTH = "/health"
_LOG_SECONDS = 10
# Other headers may hold credentials, so they are not stored.
KEPT_HEADERS = ("content-type", "user-agent", "x-github-event", "x-github-hook-id", "webhook-timestamp")
_ADVICE = {
    405: [(b"allow", b"POST")],
    415: [(b"accept-encoding", b"identity")],
    503: [(b"retry-after", b"10")],
}

Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Endpoint:
    spool: Path
    verifier: Verifier
    max_body: int = MAX_BODY
    kept_headers: tuple[str, ...] = ()


class _Declined(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Receiver:
    """Serves `endpoints`, by lower-case path. Plain ASGI: a framework costs more than the work."""

    def __init__(self, endpoints: Mapping[str, Endpoint]) -> None:
        self._endpoints = endpoints
        self._committers: dict[str, Committer] = {}
        with ExitStack() as opened:
            for path, endpoint in endpoints.items():
                self._committers[path] = Committer(Spool(endpoint.spool))
                opened.callback(self._committers[path].close)
            self.close = opened.pop_all().close
        self._buffered = 0
        self._failed_at: float | None = None
        self._logged_at: dict[tuple[str, str], float] = {}

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        path = scope["path"].rstrip("/").lower()
        headers = [(b"content-type", b"application/json")]
        try:
            status, answer = 200, {"status": await self._handle(path, scope, receive)}
        except _Declined as declined:
            status, answer = declined.status, {"error": str(declined)}
            # The rest of the body is unread, and is not worth reading.
            headers.append((b"connection", b"close"))
            headers += _ADVICE.get(status, [])
            if path in self._endpoints:
                self._log(path, f"answered {status}: {declined.__cause__ or declined}")
        body = json.dumps(answer).encode()
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _handle(self, path: str, scope: Event, receive: Receive) -> str:
        if path == HEALTH:
            # The failure ages out, or a balancer that stopped sending would never start again.
            if self._failed_at is not None and time.monotonic() - self._failed_at < 30:
                raise _Declined(503, "the last message could not be stored")
            return "ok"
        endpoint = self._endpoints.get(path)
        if endpoint is None:
            raise _Declined(404, "no webhook has this address")
        if scope["method"] != "POST":
            raise _Declined(405, "only POST is accepted")
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if headers.get("content-encoding", "").lower() not in ("", "identity"):
            raise _Declined(415, "a compressed body is not accepted")
        body = bytearray()
        try:
            endpoint.verifier.check_headers(headers)
            await self._read(body, receive, headers, endpoint.max_body)
            new = await self._committers[path].store(_message(endpoint, headers, bytes(body)))
        except Refused as refusal:
            raise _Declined(401, str(refusal)) from None
        except SourceError as error:
            self._failed_at = time.monotonic()
            raise _Declined(503, "the message could not be stored; send it again later") from error
        finally:
            self._buffered -= len(body)
        self._failed_at = None
        return "stored" if new else "repeat"

    async def _read(self, body: bytearray, receive: Receive, headers: Mapping[str, str], limit: int) -> None:
        declared = int(headers.get("content-length") or 0)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while max(declared, len(body)) <= limit:
                    event = await receive()
                    if event["type"] == "http.disconnect":
                        raise _Declined(400, "the sender hung up before the end of the body")
                    chunk = event.get("body", b"")
                    if self._buffered + len(chunk) > MAX_BUFFERED:
                        raise _Declined(503, "too many large requests at once; send it again later")
                    body += chunk
                    self._buffered += len(chunk)
                    if not event.get("more_body") and len(body) <= limit:
                        return
        except TimeoutError:
            raise _Declined(408, f"the body took more than {BODY_SECONDS} seconds") from None
        raise _Declined(413, f"the body is larger than {limit} bytes")

    def _log(self, path: str, text: str) -> None:
        """Say each thing now and then, so that a flood of bad requests cannot fill the disk."""
        now = time.monotonic()
        if now - self._logged_at.get((path, text), -_LOG_SECONDS) >= _LOG_SECONDS:
            self._logged_at[path, text] = now
            log.warning("%s %s", path, text)


def _message(endpoint: Endpoint, headers: Mapping[str, str], body: bytes) -> Message:
    identity = endpoint.verifier.identify(headers, body)
    # GitHub's default content type wraps the JSON in a form of one field.
    is_form = headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    if is_form and body.startswith(b"payload=") and b"&" not in body:
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    kept = {name: headers[name] for name in KEPT_HEADERS + endpoint.kept_headers if name in headers}
    return Message(identity, time.time_ns() // 1000, body, kept)
