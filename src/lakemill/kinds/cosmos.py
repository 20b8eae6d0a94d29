"""Azure Cosmos DB. `incremental` reads each document's latest state; `cdc` reads every version and delete."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from lakemill.kinds import Kind, Request, _feeds
from lakemill.seeds.cells import duration
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

    from lakemill_sources.cosmos.feed import Account


def open_container(request: Request) -> "DltResource":
    from lakemill_sources.cosmos.source import Plan, cosmos_changes

    feed = request.feed
    plan = Plan(
        start=_feeds.start_of(feed),
        all_versions=feed.load == "cdc",
        keep_expired=feed.options.get("ttl", "").lower() != "apply",
        reconcile=_reconcile(feed.options.get("reconcile", "1d")),
        keys=_document_keys(feed),
    )
    return cosmos_changes(*_container(request), plan, request.reading)


def keys_of(request: Request) -> list[str]:
    """What names a document of the container: `id`, and the partition key's fields."""
    from lakemill_sources.cosmos.feed import open_feed

    with open_feed(*_container(request)) as feed:
        return feed.key_names


def _container(request: Request) -> "tuple[Account, str, str]":
    from lakemill_sources.contract import SourceError
    from lakemill_sources.cosmos.feed import Account

    feed = request.feed
    credential = request.secret("key") or _feeds.identity_of(request)
    if credential is None:
        raise SourceError(_feeds.no_secret(feed, "key"))
    if not re.match(r"https?://", request.location):
        raise SourceError(
            "A Cosmos DB location is the account's address: https://<name>.documents.azure.com."
        )
    discovery = feed.connection.options.get("discovery", "").lower() != "false"
    database, container = feed.object.split("/")
    return Account(request.location, credential, discovery), database, container


def check(feed: Feed) -> Iterator[str]:
    if not re.fullmatch(r"[^/]+/[^/]+", feed.object):
        yield "a Cosmos DB object is a database and a container. Write it like shop/orders."
    if not feed.keys:
        yield "a container needs keys, or each update would add a row. List id and the partition key's field."
    if feed.load == "cdc" and "reconcile" in feed.options:
        yield "the load cdc already shows deletes. Remove the option reconcile."
    yield from _feeds.check_feed(
        feed,
        {
            "start": _feeds.START,
            "ttl": _feeds.one_of("keep", "apply"),
            "reconcile": (_reconcile, "a duration such as 7d, or never"),
            "discovery": _feeds.BOOLEAN,
            "identity": _feeds.one_of("managed"),
        },
    )


def _document_keys(feed: Feed) -> tuple[str, ...]:
    """With `explode`, the keys named after the array belong to its items."""
    array = re.findall(r"[^\W\d]\w*", feed.options.get("explode", ""))[-1:]
    return tuple(key for key in feed.keys if not (array and snake_case(key).startswith(snake_case(array[0]))))


def _reconcile(text: str) -> timedelta | None:
    return None if text.lower() == "never" else duration(text)


KIND = Kind(
    loads=("incremental", "cdc"),
    open=open_container,
    connection_options={
        **_feeds.IDENTITY_OPTIONS,
        "discovery": "`false` to use the location alone, and not the regional addresses that it announces.",
    },
    table_options={
        "start": _feeds.START_HELP,
        "ttl": "What becomes of a document that its time to live removes: `keep` (the default) or `apply`.",
        "reconcile": "How often an incremental load reads everything, to find deletes: 1d, say, or `never`.",
    },
    check=check,
    sparse=True,
    extra="cosmos",
    about="An Azure Cosmos DB account. Each table reads one container.",
    location="The account's address, such as `https://shop.documents.azure.com`.",
    keys_of=keys_of,
)
