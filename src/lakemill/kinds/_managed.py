"""A database that Lakeflow Connect reads on Databricks. On the local target, lakemill reads it itself."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from lakemill.kinds import sql
from lakemill.project import Project
from lakemill.seeds.cells import CellError, flag
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Feed
from lakemill.warehouse import traits

CONNECTION_OPTIONS = {
    **sql.CONNECTION_OPTIONS,
    "managed": "The Unity Catalog connection through which Lakeflow Connect reads it on Databricks.",
    "database": "For `managed`: the database, or Oracle's service name. By default the location's.",
}
TABLE_OPTIONS = {
    **sql.TABLE_OPTIONS,
    "strict_cursor": "For `managed`: `true` if the cursor is never null and no row commits behind it.",
}


def is_managed(feed: Feed) -> bool:
    return bool(feed.connection.options.get("managed"))


def by_query(feed: Feed) -> bool:
    """Lakeflow queries the table. Otherwise it reads the change feed, through a gateway."""
    return feed.load == "incremental" or feed.connection.kind == "oracle"


def by_cursor(feed: Feed) -> bool:
    """Lakeflow never reads a row whose cursor is null or behind the last, so by default it is given none."""
    return feed.load == "incremental" and flag(feed.options.get("strict_cursor", "false"))


def source_name(feed: Feed) -> tuple[str, str, str]:
    """The database, schema and table. Lakeflow matches their letter case exactly."""
    connection = feed.connection
    url = urlsplit("//" + connection.location.split("://")[-1].replace("[", "").replace("]", ""))
    database = url.path.strip("/") or parse_qs(url.query).get("service_name", [""])[0]
    schema, _, table = feed.object.rpartition(".")
    schema = schema or connection.options.get("schema") or ("dbo" if connection.kind == "sqlserver" else "")
    return connection.options.get("database", database), exact(feed, schema), exact(feed, table)


def exact(feed: Feed, name: str) -> str:
    """Oracle stores a name in capitals unless it was quoted."""
    bare = name.strip('"[]')
    return name.upper() if feed.connection.kind == "oracle" and bare == name and name.islower() else bare


def landing(feed: Feed) -> tuple[str, str]:
    """The schema and table that Lakeflow writes."""
    return f"{feed.domain}_managed", f"{feed.table}__{snake_case(feed.source)}"


def as_read(project: Project, feed: Feed) -> Feed:
    """On Databricks, a managed feed is a full read of the current rows that Lakeflow landed."""
    if not (traits(project).has_workspace and is_managed(feed)):
        return feed
    connection = replace(feed.connection, kind="table", location="")
    return replace(feed, connection=connection, object=".".join(landing(feed)), load="full")


def current_rows(feed: Feed, columns: Iterable[str]) -> str:
    """A condition. A table that Lakeflow lands as SCD type 2 also holds the versions that have ended."""
    return "__END_AT is null" if is_managed(feed) and "__END_AT" in map(str.upper, columns) else "true"


def is_bookkeeping(feed: Feed, column: str) -> bool:
    """Lakeflow's own columns, which the source does not have."""
    return is_managed(feed) and column.upper() in ("__START_AT", "__END_AT")


def check(feed: Feed) -> Iterator[str]:
    yield from sql.check(feed)
    if not is_managed(feed):
        return
    yield from _check_cursor(feed)
    database, schema, _ = source_name(feed)
    if not feed.keys:
        yield "a managed connection needs keys. List the table's primary key."
    if not database:
        yield f"Lakeflow needs the database's name. Give {feed.connection.name} the option database."
    if not schema or "." in schema:
        yield "Lakeflow needs the table's schema. Write the object as SCHEMA.TABLE."
    if "${" in feed.where:
        yield "a managed table is read whole, so a moving where would delete rows. Use a fixed date."


def _check_cursor(feed: Feed) -> Iterator[str]:
    try:
        is_strict = by_cursor(feed)
    except CellError as error:
        yield f"strict_cursor: {error}"
        return
    if "strict_cursor" in feed.options and feed.load != "incremental":
        yield "the option strict_cursor needs the load incremental. Remove it, or change the load."
    elif is_strict and feed.options.get("lookback", "0") != "0":
        yield "Lakeflow cannot look back from a cursor. Remove lookback, or remove strict_cursor."
    elif not is_strict and feed.options.get("missing", "").lower() == "keep":
        yield (
            "Lakeflow reads this table whole, and so cannot keep rows that have gone."
            " Remove missing=keep, or load it by a cursor with strict_cursor=true."
        )
