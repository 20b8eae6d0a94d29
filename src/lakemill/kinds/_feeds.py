"""What the kinds that read a feed of messages or changes share."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote
from zoneinfo import ZoneInfo

from lakemill.kinds import Request
from lakemill.project import Project
from lakemill.seeds.cells import duration
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from lakemill_sources.entra import Entra

Parser = Callable[[str], object]

START_HELP = (
    "Where the first read starts: `beginning` (the default), `now`, or a time such as 2026-01-31T08:00."
)
METADATA_HELP = "`true` adds the columns envelope_id, envelope_time and envelope_headers."
KEEP_HELP = "How long the spool keeps a message that every table has loaded. By default 7d."
IDENTITY_OPTIONS = {
    "tenant_id": "The Microsoft Entra tenant of the service principal.",
    "client_id": "The service principal, or a user-assigned managed identity.",
    "identity": "`managed` to sign in as this machine's managed identity.",
}


def check_feed(feed: Feed, parsers: Mapping[str, tuple[Parser, str]]) -> Iterator[str]:
    """What no feed takes, and what `check_options` finds."""
    if feed.where:
        yield "a feed cannot be filtered with where. Remove it, and use a check rule with the action drop."
    if feed.cursor:
        yield "a feed keeps its own position. Remove the cursor; to order changes by a field, use order_by."
    yield from check_options(feed, parsers)


def check_options(feed: Feed, parsers: Mapping[str, tuple[Parser, str]]) -> Iterator[str]:
    """Options that their parser refuses. Each parser comes with an example."""
    options = {**feed.connection.options, **feed.options}
    for name, (parse, example) in parsers.items():
        try:
            if name in options:
                parse(options[name])
        except ValueError:
            yield f'{name} cannot be "{options[name]}". Use {example}.'


def one_of(*words: str) -> tuple[Parser, str]:
    return lambda text: words.index(text.lower()), f"{', '.join(words[:-1])} or {words[-1]}".removeprefix(
        " or "
    )


def parse_start(text: str, zone: str = "UTC") -> Literal["beginning", "now"] | datetime:
    if text.lower() == "beginning":
        return "beginning"
    if text.lower() == "now":
        return "now"
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def _parse_wait(text: str) -> None:
    if not 0 < duration(text).total_seconds() <= 3600:
        raise ValueError(text)


WAIT = (_parse_wait, "a duration from 1s to 1h")
START = (parse_start, "beginning, now, or a time such as 2026-01-31T08:00")
KEEP = (duration, "a duration such as 7d")
BOOLEAN = one_of("true", "false")


def start_of(feed: Feed) -> Literal["beginning", "now"] | datetime:
    return parse_start(feed.options.get("start", "beginning"), feed.connection.options.get("timezone", "UTC"))


def wants_metadata(feed: Feed) -> bool:
    return feed.options.get("metadata", "").lower() == "true"


def identity_of(request: Request) -> "Entra | None":
    from lakemill_sources.entra import Entra

    options = request.feed.connection.options
    tenant, client = (request.secret(name) or options.get(name) for name in ("tenant_id", "client_id"))
    secret, managed = request.secret("client_secret"), "identity" in options
    return Entra(tenant, client, secret, managed) if secret or managed else None


def spool_folder(project: Project) -> Path:
    return project.store / "spool"


def spool_path(project: Project, feed: Feed) -> Path:
    """One spool for each connection and object, however many tables read it."""
    name = quote(feed.object.strip("/").lower(), safe="")
    return spool_folder(project) / quote(feed.connection.name, safe="") / f"{name}.spool"


def spool_retention(feed: Feed) -> timedelta:
    return duration(feed.connection.options.get("keep", "7d"))


def reader_name(feed: Feed) -> str:
    """What a spool calls the table that reads it."""
    return f"{feed.domain}.{feed.table}.{feed.source}"


def no_secret(feed: Feed, name: str) -> str:
    connection = feed.connection.name
    return (
        f'The connection "{connection}" has no {name}. Set SOURCES__{connection.upper()}__{name.upper()}, or'
        f" {name} under [sources.{connection}] in .dlt/secrets.toml."
    )
