"""A database that Lakeflow Connect reads on Databricks. On the local target, lakemill reads it itself."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from lakemill.kinds import sql
from lakemill.project import Project
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Feed, Table

CONNECTION_OPTIONS = {
    **sql.CONNECTION_OPTIONS,
    "managed": "The Unity Catalog connection through which Lakeflow Connect reads it on Databricks.",
    "database": "For `managed`: the database, or Oracle's service name. By default the location's.",
}


def is_managed(feed: Feed) -> bool:
    return bool(feed.connection.options.get("managed"))


def by_query(feed: Feed) -> bool:
    """Lakeflow polls a cursor. Otherwise it reads the change feed, through a gateway."""
    return feed.load == "incremental"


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


def as_read(project: Project, table: Table, feed: Feed) -> Feed:
    """On Databricks, a managed feed is a full read of the current rows that Lakeflow landed."""
    if project.is_local or not is_managed(feed):
        return feed
    filters = [feed.where] * bool(feed.where) + ["__END_AT is null"] * (table.history == "scd2")
    connection = replace(feed.connection, kind="table", location="")
    where = " and ".join(f"({each})" for each in filters)
    return replace(feed, connection=connection, object=".".join(landing(feed)), load="full", where=where)


def is_bookkeeping(feed: Feed, column: str) -> bool:
    """Lakeflow's own columns, which the source does not have."""
    return is_managed(feed) and column.upper() in ("__START_AT", "__END_AT")


def check(feed: Feed) -> Iterator[str]:
    yield from sql.check(feed)
    if not is_managed(feed):
        return
    database, schema, _ = source_name(feed)
    if not feed.keys:
        yield "a managed connection needs keys. List the table's primary key."
    if not database:
        yield f"Lakeflow needs the database's name. Give {feed.connection.name} the option database."
    if not schema or "." in schema:
        yield "Lakeflow needs the table's schema. Write the object as SCHEMA.TABLE."
    if feed.connection.kind == "oracle" and not by_query(feed):
        yield "Lakeflow reads Oracle by a cursor. Use the load incremental, and name one."
    if "${" in feed.where:
        yield "a managed table is read whole, so a moving where would delete rows. Use a fixed date."
