"""An Azure Service Bus queue, or a topic's subscription."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lakemill.kinds import Kind, Request, _feeds
from lakemill.seeds.cells import duration
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    import pyarrow as pa
    from dlt.extract import DltResource

    from lakemill_sources.servicebus.source import Namespace


def open_entity(request: Request) -> "DltResource":
    from lakemill_sources.servicebus.source import Plan, servicebus_messages

    feed = request.feed
    plan = Plan(
        _feeds.spool_path(request.project, feed),
        _feeds.reader_name(feed),
        metadata=_feeds.wants_metadata(feed),
        wait=duration(feed.connection.options.get("wait", "3s")).total_seconds(),
        keep=_feeds.spool_retention(feed),
    )
    return servicebus_messages(_namespace(request), feed.object, plan, request.reading)


def peek(request: Request) -> "Iterator[pa.Table]":
    """What waits at the broker, then what other tables have already taken from it."""
    from lakemill_sources.messages.reader import peek_spool
    from lakemill_sources.servicebus import source

    feed, metadata = request.feed, _feeds.wants_metadata(request.feed)
    yield from source.peek(_namespace(request), feed.object, metadata)
    yield from peek_spool(_feeds.spool_path(request.project, feed), metadata)


def _namespace(request: Request) -> "Namespace":
    from lakemill_sources.contract import SourceError
    from lakemill_sources.servicebus.source import Namespace

    credential = request.secret("connection_string") or _feeds.identity_of(request)
    if credential is None:
        raise SourceError(_feeds.no_secret(request.feed, "connection_string"))
    if not (isinstance(credential, str) or request.location):
        raise SourceError(
            "With an identity, the connection's location must be <name>.servicebus.windows.net."
        )
    return Namespace(credential, request.location)


def check(feed: Feed) -> Iterator[str]:
    yield from _feeds.check_feed(
        feed,
        {
            "metadata": _feeds.BOOLEAN,
            "identity": _feeds.one_of("managed"),
            "wait": _feeds.WAIT,
            "keep": _feeds.KEEP,
        },
    )


KIND = Kind(
    loads=("incremental", "cdc"),
    open=open_entity,
    connection_options={
        **_feeds.IDENTITY_OPTIONS,
        "wait": "How long a silence means that the queue is empty. By default 3s.",
        "keep": _feeds.KEEP_HELP,
    },
    table_options={"metadata": _feeds.METADATA_HELP},
    check=check,
    sparse=True,
    extra="servicebus",
    is_stream=True,
    read_is_delivery=True,
    spools=True,
    keeps_copies=True,
    # The first table to load a message completes it, and the others then have only the spool's copy.
    needs_store=lambda feed, readers: readers > 1,
    about="Azure Service Bus. Each table reads one queue or subscription.",
    location="Blank, or with Entra ID `<name>.servicebus.windows.net`.",
    peek=peek,
)
