"""The report API."""

import math
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Query, Request, Response

from lakemill.pipeline.publish.csv_text import csv_chunks
from lakemill.pipeline.publish.files import FileCopy
from lakemill.ui.protection import View
from lakemill.ui.web.context import Context, Reader, Viewing, require
from lakemill.ui.web.parquet_index import opened
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.routes.tables import shown
from lakemill.ui.web.viewer import Viewer
from lakemill.ui.web.window import Window
from lakemill.warehouse import WarehouseError
from lakemill.warehouse.health import TROUBLES

router = APIRouter(tags=["Reports"])
MOST_ROWS = 100_000
RESERVED = ("from", "to", "limit", "cursor", "format", "columns")


@router.get("/marts")
def list_marts(context: Context, user: Reader) -> list[dict[str, str]]:
    """The marts that have the option `publish=parquet`."""
    return [
        {"domain": m.domain, "mart": m.name, "description": m.description}
        for m, _ in context.reports.all()
        if user.may("reader", m.domain)
    ]


@router.get("/marts/{domain}/{mart}")
def describe_mart(domain: str, mart: str, viewer: Viewing) -> dict[str, Any]:
    """A published mart's columns, size, time column and health. With `is_current` false, the copy is old."""
    (copy, view), model, health = _copy(viewer, domain, mart), f"{domain}__{mart}".lower(), None
    with suppress(Refusal, WarehouseError):
        health = viewer.health().get(model)
    with opened(copy) as (_, index):
        return {
            "columns": [
                {"name": field.name, "type": str(field.type), "is_hidden": field.name.lower() in view.hidden}
                for field in index.schema
            ],
            "rows": None if view.condition else index.starts[-1],
            "time": index.time if index.time and index.time.lower() not in view.hidden else None,
            "published_at": index.published_at,
            "is_current": health.state not in TROUBLES if health else None,
            **viewer.status(model, health),
        }


def _copy(viewer: Viewer, domain: str, mart: str) -> tuple[FileCopy, View]:
    require(viewer.user, "reader", domain.lower())
    copy = viewer.context.reports.copy(domain, mart)
    return copy, shown(viewer.copy_view(f"{domain}__{mart}".lower(), copy.shown))


@router.get("/marts/{domain}/{mart}/rows")
def mart_rows(
    domain: str,
    mart: str,
    request: Request,
    viewer: Viewing,
    start: Annotated[
        str | None, Query(alias="from", description="The first time to include, as ISO 8601.")
    ] = None,
    end: Annotated[str | None, Query(alias="to", description="The first time to leave out.")] = None,
    columns: Annotated[str, Query(description="Names with commas between. By default all.")] = "",
    limit: Annotated[int, Query(ge=1, le=MOST_ROWS, description="Rows a page.")] = 1000,
    cursor: Annotated[str | None, Query(description="Where the page before ended.")] = None,
    format: Annotated[Literal["json", "csv"], Query(description="`json` or `csv`.")] = "json",
) -> Response:
    """Rows of a published mart, in time order.

    Any other parameter filters by a column, as in `region=north&region=south`. Write `key.limit=5` for a
    column that is named like a parameter. The next page's address is in `next`, and in the header `Link`.
    """
    given = request.query_params.multi_items()
    filters = defaultdict(list)
    for name, value in given:
        if name not in RESERVED:
            filters[name.removeprefix("key.").lower()].append(value)
    chosen = [name.strip() for name in columns.split(",") if name.strip()]
    copy, view = _copy(viewer, domain, mart)
    with opened(copy) as (file, index):
        rows, after = Window(file, index, (start, end), filters, chosen, view).page(limit, cursor)
    following, headers = None, {}
    if after:
        kept = [pair for pair in given if pair[0] != "cursor"]
        following = f"/api/marts/{domain}/{mart}/rows?{urlencode([*kept, ('cursor', str(after))])}"
        headers["link"] = f'<{following}>; rel="next"'
    if format == "csv":
        return Response(
            b"".join(csv_chunks(rows.column_names, [rows])), headers=headers, media_type="text/csv"
        )
    values = zip(*map(_values, rows.columns), strict=True)
    names = rows.column_names
    body = {"rows": [dict(zip(names, row, strict=True)) for row in values], "next": following}
    return Response(orjson.dumps(body, default=_plain), headers=headers, media_type="application/json")


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Arrow writes times and decimals many times faster than Python's objects for them are made."""
    type_ = column.type
    if pa.types.is_timestamp(type_):
        text = pc.replace_substring(column.cast(pa.timestamp(type_.unit)).cast("str"), " ", "T")
        text = pc.replace_substring_regex(text, r"\.0+$", "")
        return list((pc.binary_join_element_wise(text, "Z", "") if type_.tz else text).to_pylist())
    if pa.types.is_date(type_):
        return list(column.cast("str").to_pylist())
    if pa.types.is_decimal(type_):
        return [text and orjson.Fragment(text) for text in column.cast("str").to_pylist()]
    if pa.types.is_floating(type_):
        # JSON has no word for these, and null would say that there is no value.
        return [str(value) if value and not math.isfinite(value) else value for value in column.to_pylist()]
    return list(column.to_pylist())


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return orjson.Fragment(format(value, "f"))
    return value.hex() if isinstance(value, bytes) else str(value)
