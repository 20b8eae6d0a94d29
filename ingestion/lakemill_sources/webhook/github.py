"""Fetching the deliveries that the receiver missed. GitHub sends each once, and logs it for three days."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx

from lakemill_sources.contract import Reading
from lakemill_sources.messages.rows import Message, microseconds
from lakemill_sources.messages.spool import Spool
from lakemill_sources.records import BadJson, parse_json, to_json
from lakemill_sources.webhook.receiver import KEPT_HEADERS

API = "https://api.github.com"
LOG_SECONDS = 3 * 86_400
CHECK_SECONDS = 60
"""A continuous run must not use up the token's 5,000 requests an hour."""
_LAG_SECONDS = 900
"""A delivery may take a while to show in the log."""
_TOO_LARGE = 413


@dataclass(frozen=True)
class Hook:
    path: str
    """`repos/<owner>/<repository>/hooks/<id>` or `orgs/<organization>/hooks/<id>`."""
    token: str = field(repr=False)
    api_url: str = API
    kept_headers: tuple[str, ...] = ()


class _Failed(Exception):
    pass


def recover(hook: Hook, spool: Spool, reading: Reading) -> None:
    """Spool each logged delivery that the spool lacks. A failure is a note: what was received still loads."""
    now, saved = int(time.time()), reading.position.get("github")
    checked = saved["at"] if saved and saved["of"] == [spool.id, hook.path] else 0
    if 0 <= now - checked < CHECK_SECONDS:
        return
    # The spool has forgotten the ids of the messages that expired.
    forgotten = spool.expired_through()
    recovered = 0
    try:
        with _client(hook) as client:
            for attempts in _deliveries(client, hook, checked - _LAG_SECONDS):
                statuses = [attempt["status_code"] for attempt in attempts]
                was_taken = any(200 <= status < 300 for status in statuses)
                first = attempts[-1]
                if (was_taken and _sent(first) <= forgotten) or statuses[0] == _TOO_LARGE:
                    continue
                if not spool.knows(first["guid"]):
                    recovered += sum(spool.append([_message(client, hook, first)]))
    except _Failed as error:
        reading.notes.append(
            f"GitHub's log of deliveries could not be read: {error} Events that the receiver missed are"
            " lost unless a run reads it within three days."
        )
    else:
        reading.position["github"] = {"of": [spool.id, hook.path], "at": now}
        if checked and now - checked > LOG_SECONDS:
            start, end = (datetime.fromtimestamp(at, UTC) for at in (checked, now - LOG_SECONDS))
            reading.notes.append(
                f"GitHub's log no longer reaches back to the last run. Any event that the receiver missed"
                f" from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC is lost."
            )
    if recovered:
        reading.notes.append(f"Fetched {recovered:,} missed event{'s' * (recovered > 1)} from GitHub's log.")


def _client(hook: Hook) -> httpx.Client:
    headers = {
        "Authorization": f"Bearer {hook.token.strip()}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
        "User-Agent": "lakemill",
    }
    # A renamed repository redirects. httpx drops the token on the way to another host.
    return httpx.Client(headers=headers, timeout=30, follow_redirects=True)


def _deliveries(client: httpx.Client, hook: Hook, since: int) -> Iterator[list[dict[str, Any]]]:
    """The attempts at each event, newest first. The oldest event comes first, as it is the next to go."""
    root = hook.api_url.rstrip("/")
    events: dict[str, list[dict[str, Any]]] = {}
    link: str | None = f"{root}/{hook.path}/deliveries?per_page=100"
    while link:
        if not link.startswith(f"{root}/"):
            raise _Failed(f"a link leads away from {root}.")
        page, link = _get(client, link)
        for attempt in page:
            events.setdefault(attempt["guid"], []).append(attempt)
        if page and _sent(page[-1]) < since * 1_000_000:
            break
    return reversed(events.values())


def _message(client: httpx.Client, hook: Hook, attempt: dict[str, Any]) -> Message:
    delivery, _ = _get(client, f"{hook.api_url.rstrip('/')}/{hook.path}/deliveries/{attempt['id']}")
    headers = {name.lower(): value for name, value in (delivery["request"]["headers"] or {}).items()}
    kept = {name: headers[name] for name in KEPT_HEADERS + hook.kept_headers if name in headers}
    # It takes its place among the received messages, so it cannot overrule a later event.
    sent = _sent(attempt)
    body = to_json(delivery["request"]["payload"]).encode()
    return Message(attempt["guid"], sent, body, kept, f"{sent:018d}-{attempt['id']:020d}")


def _get(client: httpx.Client, url: str) -> tuple[Any, str | None]:
    try:
        response = client.get(url)
        if response.is_success:
            return parse_json(response.content), response.links.get("next", {}).get("url")
    except (httpx.HTTPError, BadJson) as error:
        # The error's text may quote a header.
        raise _Failed(f"{type(error).__name__}.") from None
    status = response.status_code
    if status == 429 or response.headers.get("x-ratelimit-remaining") == "0":
        raise _Failed("the token's rate limit is used up.")
    advice = " Check the option hook, and that the token may read webhooks." * (status in (401, 403, 404))
    raise _Failed(f"it answered {status}.{advice}")


def _sent(attempt: dict[str, Any]) -> int:
    return microseconds(datetime.fromisoformat(attempt["delivered_at"]))
