"""Flat files from a replication tool, in which each record carries an operation code."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from lakemill.kinds import Kind, Request
from lakemill.kinds._feeds import check_feed
from lakemill.kinds._layout import LAYOUT, LAYOUT_OPTIONS, Parsers, character, options_of, parsed, refusals
from lakemill.kinds.files import SETTLE, SETTLE_HELP, location_of, storage_of
from lakemill.project import Project
from lakemill.seeds.cells import duration, items
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

    from lakemill_sources.cdc_files import Framing

PRESETS = {
    # 3 is the row before a change of key, so its key is gone. 4 is the row before any other update.
    "hvr": "0:delete|1:insert|2:update|3:delete|4:skip|5:truncate",
    "insert_update_delete": "0:insert|1:update|2:delete",
}
_ACTIONS = ("insert", "update", "delete", "truncate", "skip")
_CODES_ADVICE = (
    "hvr (0 delete, 1 insert, 2 update), insert_update_delete (0 insert, 1 update, 2 delete), "
    f"or a list such as I:insert|U:update|D:delete, from {', '.join(_ACTIONS)}"
)
_OPTIONS = {
    "codes": f"Required. What the operation codes mean: {_CODES_ADVICE}.",
    "operation": "The column of the operation code, unless it has a usual name such as `hvr_op` or `op`.",
    "sequence": "The column that rises with each change, unless it is `hvr_integ_seq`.",
    "fields": "The columns of files with no header, as a list. End one with `?` if older files lack it.",
    "separator": "What lies between fields. The default is `0x01`.",
    "record_separator": "What lies between records. The default is `0x02`; `newline` is another.",
    "quote": "What encloses a field. By default nothing does.",
    "null": "How the feed spells null, such as `\\N`. An empty field is always null.",
    "encoding": LAYOUT_OPTIONS["encoding"],
    "archive_retention": "How long the archive keeps each file. The default is two years.",
    "settle": SETTLE_HELP,
}


def archive_folder(project: Project, feed: Feed) -> Path:
    return (
        project.store / "archive" / feed.domain / feed.table / quote(feed.source, safe="").replace(".", "%2E")
    )


def framing_of(feed: Feed) -> "Framing":
    from lakemill_sources.cdc_files import Framing

    return Framing(**parsed(feed, _FRAMING))


def archive_retention(feed: Feed) -> timedelta:
    from lakemill_sources.cdc_files.archive import RETENTION

    retention: timedelta = parsed(feed, _RETENTION).get("archive_retention", RETENTION)
    return retention


def _codes(text: str) -> dict[str, str]:
    pairs = [[part.strip() for part in pair.split(":")] for pair in items(PRESETS.get(text.lower(), text))]
    codes = {code.upper(): action.lower() for code, action in pairs}
    if not codes or len(codes) < len(pairs) or not set(codes.values()) <= set(_ACTIONS):
        raise ValueError(text)
    return codes


_CHARACTER = (character, "one character, tab, newline, or a code such as 0x01")
_FRAMING: Parsers = {
    "separator": _CHARACTER,
    "record_separator": _CHARACTER,
    "quote": LAYOUT["quote"],
    "encoding": LAYOUT["encoding"],
    "null": (str, "text"),
    "fields": (items, "a list such as op|id|name"),
}
_MEANING: Parsers = {
    "codes": (_codes, _CODES_ADVICE),
    "operation": (str, "a name"),
    "sequence": (str, "a name"),
}
_RETENTION: Parsers = {"archive_retention": (duration, "a duration such as 90d or 7y")}


def _open(request: Request) -> "DltResource":
    from lakemill_sources.cdc_files import Meaning, cdc_files

    feed = request.feed
    return cdc_files(
        location_of(request),
        feed.object,
        archive_folder(request.project, feed),
        Meaning(keep=request.required, **parsed(feed, _MEANING)),
        framing=framing_of(feed),
        storage=storage_of(request),
        reading=request.reading,
        **parsed(feed, SETTLE),
    )


def _check(feed: Feed) -> Iterator[str]:
    yield from check_feed(feed, {})
    yield from refusals(feed, {**_FRAMING, **_MEANING, **_RETENTION, **SETTLE})
    if "codes" not in options_of(feed):
        yield f"sites differ in what their operation codes mean. Set the option codes to {_CODES_ADVICE}."
    if not feed.keys:
        yield "updates and deletes need keys. List the columns that identify a row."


KIND = Kind(
    ("cdc",),
    _open,
    _OPTIONS,
    _OPTIONS,
    _check,
    keeps_copies=True,
    needs_store=lambda feed, readers: True,
    about="Files of changes that a replication tool writes, such as HVR or Qlik.",
    location="A folder or a bucket, such as `landing/sap`.",
    names_paths=True,
    replays_files=True,
)
