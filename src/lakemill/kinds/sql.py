"""Any database with a SQLAlchemy URL. The kinds `sqlserver` and `oracle` are built on this one."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from lakemill.kinds import Kind, Request
from lakemill.seeds.cells import CellError, duration
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

    from lakemill_sources.sql import Login

MAX_PARALLEL = 32
_CHOICES = {"missing": ("delete", "keep"), "feed": ("tracking", "cdc"), "reader": ("native", "sqlalchemy")}

CONNECTION_OPTIONS = {
    "schema": "The schema of objects that name none.",
    "parallel": "How many connections read one table. By default 4 for a big table, else 1.",
}
TABLE_OPTIONS = {
    "lookback": "How far behind the cursor a read starts, to catch late commits. By default 2h, or 1000.",
    "reconcile": "How often everything is read again, to find deletes: a duration (1d) or `never`.",
    "missing": "`keep` to keep the rows that the source no longer shows. By default `delete`.",
    "parallel": CONNECTION_OPTIONS["parallel"],
}


def login(request: Request) -> "Login":
    from lakemill_sources.sql import Login

    location, connection = request.location, request.feed.connection
    if connection.kind != "sql":
        location = f"{connection.kind}://{location.split('://', 1)[-1]}"
    elif "://" not in location and location.lower().endswith((".db", ".sqlite", ".sqlite3")):
        location = f"sqlite:///{location}"
    return Login.parse(
        location,
        user=request.secret("user"),
        password=request.secret("password"),
        root=request.project.root,
        portable=connection.options.get("reader", "").lower() == "sqlalchemy",
    )


def open_table(request: Request) -> "DltResource":
    from lakemill_sources.sql import Read, sql_table

    feed = request.feed
    options = {**feed.connection.options, **feed.options}
    changes: Any = options.get("feed", "auto").lower() if feed.load == "cdc" else ""
    read = Read(
        where=request.where,
        cursor=feed.cursor if feed.load == "incremental" else "",
        lookback=_lookback(options["lookback"]) if "lookback" in options else None,
        reconcile=_reconcile(options.get("reconcile", "never" if changes else "1d")),
        changes=changes,
        keys=feed.keys,
        parallel=int(options["parallel"]) if "parallel" in options else None,
        zone=ZoneInfo(options.get("timezone", "UTC")),
    )
    schema = options.get("schema", "")
    return sql_table(login(request), feed.object, read, schema=schema, reading=request.reading)


def check(feed: Feed) -> Iterator[str]:
    options = {**feed.connection.options, **feed.options}
    if feed.load == "incremental" and not feed.cursor:
        yield "an incremental load of a database needs a cursor. Name a column that rises with each change."
    if feed.load == "cdc" and not feed.keys:
        yield "a change feed needs keys. List the table's primary key."
    for name, load in (("lookback", "incremental"), ("feed", "cdc")):
        if name in options and feed.load != load:
            yield f"the option {name} needs the load {load}. Remove it, or change the load."
    for name, parse, example in (
        ("lookback", _lookback, "6h or 5000"),
        ("reconcile", _reconcile, "7d or never"),
    ):
        try:
            parse(options.get(name, "1d"))
        except CellError:
            yield f'{name} cannot be "{options[name]}". Write it like {example}.'
    parallel = options.get("parallel", "1")
    if not (parallel.isdecimal() and 1 <= int(parallel) <= MAX_PARALLEL):
        yield f'parallel cannot be "{parallel}". Give a number from 1 to {MAX_PARALLEL}.'
    for name, choices in _CHOICES.items():
        if options.get(name, choices[0]).lower() not in choices:
            yield f'{name} cannot be "{options[name]}". Use {" or ".join(choices)}.'


def _lookback(text: str) -> timedelta | int:
    return int(text) if text.isdecimal() else duration(text)


def _reconcile(text: str) -> timedelta | None:
    return None if text.lower() == "never" else duration(text)


KIND = Kind(
    loads=("full", "incremental"),
    open=open_table,
    connection_options={
        **CONNECTION_OPTIONS,
        "reader": "`sqlalchemy` for a server that speaks PostgreSQL's protocol but lacks its binary COPY.",
    },
    table_options=TABLE_OPTIONS,
    check=check,
    # Which database it is may show only in the target's secrets.
    extra="postgres",
    is_database=True,
    holds=("sql",),
    about="A database such as PostgreSQL or SQLite.",
    location="A URL, such as `postgresql://reader@db.example.com:5432/shop`.",
)
