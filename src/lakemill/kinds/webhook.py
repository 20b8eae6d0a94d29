"""Webhooks. `lakemill receive` spools them, and each table reads the spool from its own place."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from lakemill.errors import UsageError
from lakemill.kinds import Kind, Request, _feeds
from lakemill.project import Project
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    import pyarrow as pa
    from dlt.extract import DltResource

    from lakemill_sources.webhook.github import Hook
    from lakemill_sources.webhook.receiver import Endpoint

SIGNATURES = ("fedex", "github", "standard", "hmac")
_HMAC_OPTIONS = ("header", "prefix", "id_header")
_LARGEST_BODY = 250 * 2**20


def address(feed: Feed) -> str:
    """The path that the sender posts to."""
    return f"/{feed.connection.name}/{feed.object.strip('/')}".lower()


def endpoint(project: Project, feed: Feed, secret: Callable[[str], str | None]) -> "Endpoint":
    from lakemill_sources.contract import SourceError
    from lakemill_sources.webhook.receiver import MAX_BODY, Endpoint
    from lakemill_sources.webhook.signatures import SCHEMES, Scheme, Verifier

    connection, options = feed.connection, feed.connection.options
    scheme = SCHEMES.get(options["signature"].lower()) or Scheme(
        options["header"].lower(), options.get("prefix", ""), options.get("id_header", "").lower()
    )
    current, previous = secret("secret"), secret("previous_secret")
    if not current:
        raise UsageError(f"{connection.place}: {_feeds.no_secret(feed, 'secret')}")
    try:
        verifier = Verifier(scheme, [current, previous] if previous else [current])
    except SourceError as error:
        raise UsageError(f"{connection.place}: {error}") from None
    return Endpoint(
        _feeds.spool_path(project, feed),
        verifier,
        _size(options["max_size"]) if "max_size" in options else MAX_BODY,
        _kept_headers(feed),
    )


def caution(feeds: Sequence[Feed]) -> str:
    """What whoever starts the receiver should know of the tables that share an address."""
    feed = feeds[0]
    if feed.connection.options["signature"].lower() != "github" or any("hook" in f.options for f in feeds):
        return ""
    return (
        f"{feed.place}: GitHub never sends an event twice, so any that this receiver misses is lost."
        " Set the option hook, and each run fetches those from GitHub's log."
    )


def open_spool(request: Request) -> "DltResource":
    from lakemill_sources.webhook.source import webhook_messages

    feed = request.feed
    return webhook_messages(
        _feeds.spool_path(request.project, feed),
        _feeds.reader_name(feed),
        metadata=_feeds.wants_metadata(feed),
        hook=_hook(request) if "hook" in feed.options else None,
        reading=request.reading,
    )


def _hook(request: Request) -> "Hook":
    from lakemill_sources.contract import SourceError
    from lakemill_sources.webhook.github import API, Hook

    feed, token = request.feed, request.secret("token")
    if not token:
        raise SourceError(_feeds.no_secret(feed, "token"))
    # The address is no option: whoever edits a seed must not be able to send the token elsewhere.
    return Hook(
        _hook_path(feed.options["hook"]), token, request.secret("api_url") or API, _kept_headers(feed)
    )


def peek(request: Request) -> "Iterator[pa.Table]":
    from lakemill_sources.messages.reader import peek_spool

    return peek_spool(_feeds.spool_path(request.project, request.feed), _feeds.wants_metadata(request.feed))


def check(feed: Feed) -> Iterator[str]:
    options, connection = feed.connection.options, f'the connection "{feed.connection.name}"'
    signature = options.get("signature", "").lower()
    if not signature:
        yield f"{connection} must say how its sender signs. Set signature to one of {', '.join(SIGNATURES)}."
    elif signature == "hmac" and "header" not in options:
        yield f"{connection} has signature=hmac, so it needs the option header: where the signature is."
    elif signature != "hmac" and (extra := [name for name in _HMAC_OPTIONS if name in options]):
        yield f"the option {extra[0]} of {connection} needs signature=hmac. Remove one of them."
    if not re.fullmatch(r"/?\w[\w.-]*(/\w[\w.-]*)*/?", feed.object, re.ASCII) or len(feed.object) > 80:
        yield "a webhook's object ends its address. Use up to 80 letters, digits, dots, dashes and slashes."
    if "hook" in feed.options and signature != "github":
        yield f"the option hook needs signature=github on {connection}."
    header = (_header, "a header's name")
    yield from _feeds.check_feed(
        feed,
        {
            "signature": _feeds.one_of(*SIGNATURES),
            "max_size": (_size, "a size up to 250MB, such as 512KB or 5MB"),
            "header": header,
            "id_header": header,
            "headers": (_headers, "names of headers, such as X-Event|X-Shop"),
            "metadata": _feeds.BOOLEAN,
            "hook": (_hook_path, "owner/repository/id or organization/id, such as acme/shop/4711"),
            "keep": _feeds.KEEP,
        },
    )


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]+) *(b|kb|mb)?", text.lower())
    size = int(found[1]) * {"kb": 2**10, "mb": 2**20}.get(found[2], 1) if found else 0
    if not 0 < size <= _LARGEST_BODY:
        raise ValueError(text)
    return size


def _hook_path(text: str) -> str:
    found = re.fullmatch(r"(\w[\w-]*(/(?!\.+/)[\w.-]+)?)/([0-9]+)", text, re.ASCII)
    if not found:
        raise ValueError(text)
    return f"{'repos' if found[2] else 'orgs'}/{found[1]}/hooks/{found[3]}"


def _kept_headers(feed: Feed) -> tuple[str, ...]:
    listed = feed.connection.options.get("headers")
    return tuple(name.lower() for name in _headers(listed)) if listed else ()


def _header(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text, re.ASCII):
        raise ValueError(text)
    return text


def _headers(text: str) -> list[str]:
    return [_header(name.strip()) for name in text.split("|")]


KIND = Kind(
    loads=("incremental", "cdc"),
    open=open_spool,
    connection_options={
        "signature": "How the sender signs: `fedex`, `github`, `standard` (Standard Webhooks) or `hmac`.",
        "header": "For `hmac`: the header that holds the body's HMAC-SHA256, in hex or base64.",
        "prefix": "For `hmac`: what comes before the signature in that header, such as `sha256=`.",
        "id_header": "For `hmac`: the header that names a delivery. Without it, equal bodies are repeats.",
        "headers": "More headers to keep with each message, as a list.",
        "max_size": "The largest body to accept. By default 25MB.",
        "keep": _feeds.KEEP_HELP,
    },
    table_options={
        "metadata": _feeds.METADATA_HELP,
        "hook": "For `github`: the webhook whose log has the missed events, as owner/repository/id.",
    },
    check=check,
    sparse=True,
    is_stream=True,
    is_pushed=True,
    spools=True,
    keeps_copies=True,
    needs_store=lambda feed, readers: True,
    about="Messages that another system posts to lakemill as they happen.",
    location="Blank.",
    peek=peek,
)
