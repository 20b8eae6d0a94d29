"""A table that something else fills in the warehouse. The engine reads it itself: see `ingest.resident`."""

from collections.abc import Iterator

from lakemill.kinds import Kind, sql
from lakemill.seeds.records import Feed


def name_parts(location: str, feed: Feed) -> list[str]:
    """The location is the schema, or the catalog and schema, of objects that name none."""
    parts = [part.strip().strip('`"') for part in feed.object.split(".")]
    home = [part.strip().strip('`"') for part in location.split(".") if part.strip()]
    return [*home[: len(home) + 1 - len(parts)], *parts] if len(parts) <= len(home) else parts


def _check(feed: Feed) -> Iterator[str]:
    yield from sql.check(feed)
    parts = name_parts(feed.connection.location, feed)
    if len(parts) > 3 or not all(parts):
        yield f'"{".".join(parts)}" is not the name of a table. Write schema.table or catalog.schema.table.'


KIND = Kind(
    loads=("full", "incremental"),
    open=None,
    table_options={name: sql.TABLE_OPTIONS[name] for name in ("lookback", "reconcile", "missing")},
    check=_check,
    about="Tables that another tool fills in this same warehouse.",
    location="Blank, or their schema, such as `landing`.",
)
