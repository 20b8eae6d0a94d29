"""One message, in the form that Slack, Teams or any other receiver takes."""

import html
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx

from lakemill.errors import LakemillError

# Together these stay under Slack's 50 blocks of 3,000 characters, and Teams' 28 KB.
MOST_LINES = 20
LONGEST_LINE = 250
TIMEOUT_SECONDS = 10


def _plain(title: str, lines: Sequence[str]) -> dict[str, Any]:
    return {"text": "\n".join(filter(None, [title, *lines]))}


def _slack(title: str, lines: Sequence[str]) -> dict[str, Any]:
    def block(kind: str, text: str) -> dict[str, Any]:
        shown = html.escape(text, quote=False)
        return {"type": kind, "text": {"type": "plain_text", "text": shown, "emoji": False}}

    blocks = [block("header", title[:100])] * bool(title) + [block("section", line) for line in lines]
    return {"text": html.escape(lines[0], quote=False), "mrkdwn": False, "blocks": blocks}


def _teams(title: str, lines: Sequence[str]) -> dict[str, Any]:
    def block(text: str, weight: str) -> dict[str, Any]:
        # A TextBlock would read the underscores of names as Markdown. A TextRun does not.
        return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight}]}

    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [block(title, "bolder")] * bool(title) + [block(line, "default") for line in lines],
    }
    kind = "application/vnd.microsoft.card.adaptive"
    return {"type": "message", "attachments": [{"contentType": kind, "contentUrl": None, "content": card}]}


FORMS: dict[str, Callable[[str, Sequence[str]], dict[str, Any]]] = {
    "slack": _slack,
    "teams": _teams,
    "text": _plain,
}
HOSTS = {
    "slack": (".slack.com", ".slack-gov.com"),
    "teams": (".logic.azure.com", ".logic.azure.us", ".powerplatform.com", ".webhook.office.com"),
}


def form_of(url: str) -> str:
    host = httpx.URL(url).host
    return next((form for form, endings in HOSTS.items() if host.endswith(endings)), "text")


@dataclass(frozen=True, slots=True)
class Webhook:
    url: str = field(repr=False)
    setting: str
    """Where the address came from. Messages name that, since the address is itself the secret."""
    form: str = ""
    """One of `FORMS`. Blank leaves it to the address."""

    def post(self, title: str, lines: Sequence[str]) -> None:
        if self.form and self.form not in FORMS:
            raise LakemillError(f"The alert was not sent. Make its format one of {', '.join(FORMS)}.")
        shown = [line[:LONGEST_LINE] for line in lines[:MOST_LINES]]
        if len(lines) > MOST_LINES:
            shown.append(f"And {len(lines) - MOST_LINES:,} more.")
        # httpx logs each address that it calls.
        log = logging.getLogger("httpx")
        was_disabled, log.disabled = log.disabled, True
        try:
            payload = FORMS[self.form or form_of(self.url)](title, shown)
            httpx.post(self.url, json=payload, timeout=TIMEOUT_SECONDS).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            cause = (
                error.response.status_code
                if isinstance(error, httpx.HTTPStatusError)
                else type(error).__name__
            )
            raise LakemillError(f"The alert was not delivered ({cause}). Check {self.setting}.") from None
        finally:
            log.disabled = was_disabled
