"""A Kafka topic, or an event hub through its Kafka endpoint."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lakemill.kinds import Kind, Request, _feeds
from lakemill.seeds.cells import duration
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

_FILES = ("ca_file", "certificate_file", "key_file")


def open_topic(request: Request) -> "DltResource":
    from lakemill_sources.kafka.cluster import Cluster
    from lakemill_sources.kafka.source import Plan, kafka_messages

    feed, options = request.feed, request.feed.connection.options
    files = {name: str(request.project.root / options[name]) for name in _FILES if name in options}
    cluster = Cluster(
        request.location,
        username=request.secret("user"),
        password=request.secret("password"),
        connection_string=request.secret("connection_string"),
        protocol=options.get("protocol"),
        mechanism=options.get("mechanism", "plain"),
        key_password=request.secret("key_password"),
        **files,
    )
    plan = Plan(
        start=_feeds.start_of(feed),
        group=feed.options.get("group", f"lakemill.{request.project.target}.{_feeds.reader_name(feed)}"),
        key_field=feed.options.get("key_field"),
        metadata=_feeds.wants_metadata(feed),
        timeout=duration(options.get("timeout", "30s")).total_seconds(),
        is_keyed=bool(feed.keys),
    )
    return kafka_messages(cluster, feed.object, plan, request.reading)


def check(feed: Feed) -> Iterator[str]:
    if not re.fullmatch(r"[\w.-]{1,249}", feed.object, re.ASCII):
        yield "a Kafka object is one topic's name: letters, digits, dots, dashes and underscores."
    yield from _feeds.check_feed(
        feed,
        {
            "start": _feeds.START,
            "metadata": _feeds.BOOLEAN,
            "protocol": _feeds.one_of("plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
            "mechanism": _feeds.one_of("plain", "scram-sha-256", "scram-sha-512"),
            "timeout": _feeds.WAIT,
        },
    )


KIND = Kind(
    loads=("incremental", "cdc"),
    open=open_topic,
    connection_options={
        "protocol": "`plaintext`, `ssl`, `sasl_plaintext` or `sasl_ssl`. A password implies `sasl_ssl`.",
        "mechanism": "`plain` (the default), `scram-sha-256` or `scram-sha-512`.",
        "ca_file": "The certificates to trust, when the system's will not do.",
        "certificate_file": "The client's certificate, for mutual TLS.",
        "key_file": "The private key of that certificate.",
        "timeout": "How long a read may make no progress before it fails. By default 30s.",
    },
    table_options={
        "start": _feeds.START_HELP,
        "key_field": "The field that a message's key holds, so that a tombstone can delete its row.",
        "group": "The consumer group that is told of progress. By default one for each target and table.",
        "metadata": _feeds.METADATA_HELP,
    },
    check=check,
    sparse=True,
    extra="kafka",
    is_stream=True,
    about="Kafka or Event Hubs. Each table reads one topic.",
    location="The brokers, such as `broker1:9093,broker2:9093`.",
)
