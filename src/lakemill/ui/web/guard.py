"""Stands before every endpoint: refuses other sites' pages, oversized requests and strangers, unread."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lakemill.ui.web.identity import Identities
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.settings import is_loopback

MAX_BODY = 64 * 2**20
MOST_VALUES = 4_000_000
MAX_SIGN_IN = 4096
HEADERS = {
    "content-security-policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, identities: Identities) -> None:
        self.app, self.identities, self.settings = app, identities, identities.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_api = scope["path"].startswith("/api/")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    HEADERS | {"cache-control": "no-store" if is_api else "no-cache"}
                )
            await send(message)

        app = self.app
        if refusal := self._refusal(scope, Headers(scope=scope), is_api):
            app = JSONResponse({"message": refusal[1]}, refusal[0])
        elif is_api and scope["path"] != "/api/session":
            request = Request(scope)
            try:
                request.state.user = await run_in_threadpool(self.identities.of, request)
            except Refusal as stranger:
                app = JSONResponse({"message": str(stranger)}, 401, {"www-authenticate": "Bearer"})
        return await app(scope, _counting(receive), send_guarded)

    def _refusal(self, scope: Scope, headers: Headers, is_api: bool) -> tuple[int, str] | None:
        host = headers.get("host", "")
        if self.settings.auth == "none":
            # A name that someone points at 127.0.0.1 would make their page this server's own.
            is_proxied = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-forwarded-host"))
            if is_proxied or not is_loopback(_split(f"//{host}")[0]):
                return 403, "Without authentication only localhost is served. Start with --auth token."
        if not is_api:
            return None
        if _is_foreign(headers, {host, headers.get("x-forwarded-host", host)}):
            return 403, "Another site's page may not use this server."
        if scope["method"] != "POST":
            return None
        # No form can send JSON, and a script needs a preflight, which is never granted.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return 415, "Send JSON, with the header Content-Type: application/json."
        if "transfer-encoding" in headers:
            return 411, "Send the header Content-Length."
        most = MAX_SIGN_IN if scope["path"] == "/api/session" else MAX_BODY
        if int(headers.get("content-length", "0")) > most:
            return 413, f"A request here holds up to {most:,} bytes."
        return None


def _counting(receive: Receive) -> Receive:
    """Two bytes of JSON can make an object of 64, so a request is measured in values before it is parsed."""
    values = 0

    async def counted() -> Message:
        nonlocal values
        message = await receive()
        values += sum(map(message.get("body", b"").count, b",[{"))
        if values > MOST_VALUES:
            raise HTTPException(
                413, f"A request holds up to {MOST_VALUES:,} values. Send fewer tables' rows."
            )
        return message

    return counted


def _is_foreign(headers: Headers, hosts: set[str]) -> bool:
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and _split(headers["origin"])[1] not in hosts


def _split(url: str) -> tuple[str, str]:
    """The host without and with its port."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.netloc or "?"
    except ValueError:
        return "", "?"
