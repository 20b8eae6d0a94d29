"""One endpoint of a JSON API, read whole or from a cursor."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

import dlt
import pyarrow as pa
from dlt.sources.rest_api import rest_api_resources

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.records import as_record, to_arrow
from lakemill_sources.rest import odata
from lakemill_sources.rest.cursor import Cursor
from lakemill_sources.rest.paging import Guarded
from lakemill_sources.rest.session import ApiSession
from lakemill_sources.standalone import reading_or_state

BATCH_ROWS = 10_000
CURSOR = "{cursor}"
_PARENT_FIELD = re.compile(r"\{parent\.([^{}]+)\}")


@dataclass(frozen=True)
class Api:
    location: str
    """The base address. Its query goes with every request."""
    auth: Any = field(default=None, repr=False)
    """One of `dlt.sources.helpers.rest_client.auth`."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Endpoint:
    path: str
    """Under the location, with any query. That may hold `{cursor}`, and either `{parent.<field>}`."""
    paginator: str
    paging: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of that paginator."""
    data_selector: str = ""
    parent: str = ""
    """The path of an endpoint, for each of whose records this one is read."""
    filter: str = ""
    """OData's `$filter`."""

    @property
    def is_odata(self) -> bool:
        return self.paginator == "odata"


@dataclass(frozen=True)
class Plan:
    cursor: str = ""
    """The field that rises with each change. Without one, every read is whole."""
    start: str = ""
    """What `{cursor}` is in a read of everything. Without it, that parameter is left out."""
    lookback: timedelta | int | None = None
    reconcile: timedelta | None = timedelta(days=1)
    zone: tzinfo = UTC


@dlt.resource
def rest_rows(api: Api, endpoint: Endpoint, plan: Plan, reading: Reading | None = None) -> Iterator[pa.Table]:
    reading = reading_or_state(reading)
    position, now = reading.position, datetime.now(UTC)
    cursor = Cursor(plan.cursor, plan.lookback, plan.zone, position.get("cursor") or None)
    reconciled = datetime.fromisoformat(position["reconciled"]) if "reconciled" in position else None
    is_due = reconciled is None or bool(
        plan.reconcile and not reconciled <= now < reconciled + plan.reconcile
    )
    since = None if is_due else cursor.since()
    if since is None:
        cursor.mark = None
    reading.whole = since is None
    reading.overlaps = not reading.whole

    records, rows = _records(api, endpoint, plan, since), 0
    while batch := list(islice(records, BATCH_ROWS)):
        for record in batch if plan.cursor else ():
            cursor.see(record)
        rows += len(batch)
        yield to_arrow(batch)
    if plan.cursor:
        if rows and not cursor.is_found:
            raise SourceError(
                f'No record has the field "{plan.cursor}". Give the cursor as the API spells it.'
            )
        position["cursor"] = cursor.mark
        if since is None:
            position["reconciled"] = now.isoformat()


def _records(api: Api, endpoint: Endpoint, plan: Plan, since: list[str] | None) -> Iterator[dict[str, Any]]:
    location = urlsplit(api.location)
    selector = endpoint.data_selector or (odata.RECORDS if endpoint.is_odata else "")
    fields = list(dict.fromkeys(_PARENT_FIELD.findall(endpoint.path)))
    path = _address(endpoint.path, location.query, fields, partial(_with_cursor, endpoint, plan, since))
    resources: list[Any] = [{"name": "rows", "endpoint": {"path": path, "data_selector": selector or "$"}}]
    if endpoint.parent:
        parent = {
            "path": _address(endpoint.parent, location.query, [], list),
            "data_selector": selector or "$",
        }
        keys = partial(_parent_keys, fields, endpoint.is_odata)
        resources.append({"name": "parent", "endpoint": parent, "processing_steps": [{"map": keys}]})
        resources[0]["include_from_parent"] = ["keys"]
    with ApiSession(api.location) as session:
        client: Any = {
            "base_url": location._replace(query="", fragment="").geturl().rstrip("/") + "/",
            "headers": {"Accept": "application/json", **api.headers},
            "paginator": Guarded(endpoint.paginator, dict(endpoint.paging), api.location, selector),
            "session": session,
            **({"auth": api.auth} if api.auth else {}),
        }
        made = rest_api_resources({"client": client, "resources": resources})
        for item in next(resource for resource in made if resource.name == "rows"):
            parent_keys = item.pop("_parent_keys") if endpoint.parent else {}
            record = as_record(odata.plain(item) if endpoint.is_odata else item)
            for name, value in parent_keys.items():
                record[f"_{name}" if name in record else name] = value
            yield record


def _with_cursor(
    endpoint: Endpoint, plan: Plan, since: list[str] | None, query: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    value = since[1] if since else plan.start
    is_placed = any(CURSOR in text for _, text in query)
    query = [(name, text.replace(CURSOR, value)) for name, text in query if value or CURSOR not in text]
    if not endpoint.is_odata:
        return query
    filters = [endpoint.filter, *(text for name, text in query if name == "$filter")]
    if since and not is_placed:
        filters.append(f"{plan.cursor.replace('.', '/')} ge {odata.literal(*since)}")
    filters = [each for each in filters if each]
    together = " and ".join(f"({each})" if len(filters) > 1 else each for each in filters)
    return [pair for pair in query if pair[0] != "$filter"] + [("$filter", together)] * bool(filters)


def _address(target: str, shared_query: str, fields: list[str], complete: Any) -> str:
    """Encoded here, so that a space is %20, which OData needs, and no brace passes for one of dlt's."""

    def encoded(text: str, safe: str) -> str:
        pieces = _PARENT_FIELD.split(text) if fields else [text]
        return "".join(
            f"{{resources.parent.encoded_{fields.index(piece)}}}" if place % 2 else quote(piece, safe)
            for place, piece in enumerate(pieces)
        )

    path, _, own = target.partition("?")
    query = complete(parse_qsl(own, keep_blank_values=True))
    names = {name for name, _ in query}
    query += [pair for pair in parse_qsl(shared_query, keep_blank_values=True) if pair[0] not in names]
    pairs = "&".join(f"{quote(name, '$[]')}={encoded(text, ',:/')}" for name, text in query)
    return encoded(path.lstrip("/"), "/%()',=:;@$") + (f"?{pairs}" if pairs else "")


def _parent_keys(fields: list[str], is_odata: bool, record: Any) -> dict[str, Any]:
    """The fields that the path names: as they are for the child's rows, and encoded for its address."""
    found: dict[str, Any] = {"keys": {}}
    for number, name in enumerate(fields):
        value = record.get(name) if isinstance(record, dict) else None
        if value in (None, "", ".", "..") or isinstance(value, dict | list):
            raise SourceError(f'A record of the parent has no usable "{name}", which the object names.')
        found["keys"][f"parent_{name}"] = value
        found[f"encoded_{number}"] = quote(str(value).replace("'", "''") if is_odata else str(value), "")
    return found
