"""Any dlt source. The connection's location names its function, and each object is one of its resources."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lakemill.kinds import Kind, Request, _feeds
from lakemill.seeds.cells import items
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

_FUNCTION = re.compile(r"(?:(?:\w[\w -]*/)*\w[\w-]*\.py|[^\W\d]\w*(?:\.\w+)*):[^\W\d]\w*")
LOCATION_ADVICE = (
    "Write a file of the project, as in ingestion/crm.py:crm, or a module, as in crm_source:crm."
)


def open_resource(request: Request) -> "DltResource":
    from lakemill_sources.contract import SourceError
    from lakemill_sources.dlt_source.source import Call, dlt_rows

    feed, project = request.feed, request.project
    if not _FUNCTION.fullmatch(request.location):
        raise SourceError(f"The location of a dlt connection names a function. {LOCATION_ADVICE}")
    call = Call(
        root=project.root,
        function=request.location,
        resource=feed.object,
        section=feed.connection.name,
        target=project.target,
        arguments=_arguments(feed.connection.options.get("arguments", "")),
        is_full=feed.load == "full",
    )
    return dlt_rows(call, request.reading)


def check(feed: Feed) -> Iterator[str]:
    """No code is imported, so what the function gives shows only in a load."""
    if feed.connection.location and not _FUNCTION.fullmatch(feed.connection.location):
        yield f"the location of {feed.connection.name} names no function. {LOCATION_ADVICE}"
    yield from _feeds.check_feed(feed, {"arguments": (_arguments, "a list such as region=eu|page_size=200")})


def _arguments(cell: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in items(cell)]
    found = {name.strip(): value.strip() for name, equals, value in pairs if equals}
    if len(found) < len(pairs) or not all(name.isidentifier() for name in found):
        raise ValueError(cell)
    return found


KIND = Kind(
    loads=("incremental", "full"),
    open=open_resource,
    connection_options={
        "arguments": "Arguments of the function that are no secret: region=eu|page_size=200."
    },
    check=check,
    sparse=True,
    runs_code=True,
    about="Any dlt source, in the project's own code or an installed package. Each table reads one resource.",
    location="Its function, such as `ingestion/crm.py:crm`. Add this connection in the file, not in the app.",
)
