"""The tables, their rows and their quarantine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from lakemill.seeds.reading import domain_names
from lakemill.ui.protection import View
from lakemill.ui.web.browse import EMPTY, Browse
from lakemill.ui.web.context import Viewing, require
from lakemill.ui.web.listing import Listed
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.users import Role
from lakemill.ui.web.viewer import Viewer
from lakemill.warehouse import WarehouseError
from lakemill.warehouse.health import STATES, TROUBLES, Health, count_rows

router = APIRouter(tags=["Tables"])
Offset = Annotated[int, Query(ge=0, le=10**12)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get("/tables")
def list_tables(
    viewer: Viewing,
    search: str = "",
    domain: str = "",
    show: Literal["all", "troubled", "quarantined", "warned"] = "all",
    offset: Offset = 0,
    limit: Limit = 50,
) -> dict[str, Any]:
    """Tables and marts with their health, those in trouble first."""
    health, notices = _health(viewer)
    every = [table for table in viewer.context.listing.all() if viewer.user.may("reader", table.domain)]
    known = {table.model: health[table.model] for table in every if table.model in health}
    weights = {
        "troubled": {
            m: len(TROUBLES) - STATES.index(t.state) for m, t in known.items() if t.state in TROUBLES
        },
        "quarantined": {model: table.quarantined for model, table in known.items()},
        "warned": {model: table.warned for model, table in known.items()},
    }
    weight, words = weights.get(show, weights["troubled"]), search.lower().split()
    chosen = [
        table
        for table in every
        if domain in ("", table.domain)
        and (show == "all" or weight.get(table.model))
        and all(w in f"{table.domain}.{table.name} {table.source} {table.description}".lower() for w in words)
    ]
    chosen.sort(key=lambda table: -weight.get(table.model, 0))
    page = chosen[offset : offset + limit]
    rows = _row_counts(viewer, [known[table.model] for table in page if table.model in known])
    return {
        "tables": [
            asdict(table)
            | viewer.status(table.model, known.get(table.model))
            | {"rows": rows.get(f"{table.domain}.{table.name}")}
            for table in page
        ],
        "total": len(chosen),
        "counts": {
            "tables": len(every),
            "troubled": len(weights["troubled"]),
            "quarantined": sum(weights["quarantined"].values()),
            "warned": sum(weights["warned"].values()),
        },
        "broken": [name for name in viewer.saved.broken if viewer.user.may("reader", name)],
        "notice": " ".join(notices),
    }


@router.get("/tables/{domain}/{table}")
def describe_table(domain: str, table: str, viewer: Viewing) -> dict[str, Any]:
    """One table's health, and its published columns."""
    listed, columns = _listed(viewer, domain, table, "reader"), {}
    health = _health(viewer)[0].get(listed.model)
    if health:
        with suppress(WarehouseError), viewer.context.mirror.open(viewer.image) as warehouse:
            columns = warehouse.columns(listed.schema, table) if warehouse else {}
    return asdict(listed) | viewer.status(listed.model, health) | {"columns": columns}


@router.get("/tables/{domain}/{table}/rows")
def table_rows(
    domain: str,
    table: str,
    viewer: Viewing,
    reason: Annotated[str, Query(description="Only the rows with this warning.")] = "",
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> dict[str, Any]:
    """Rows of silver or gold, as text, newest first. For editors."""
    listed = _listed(viewer, domain, table, "editor")
    view = shown(viewer.protection.view(listed.model))
    with viewer.context.mirror.open(viewer.image) as warehouse:
        if not warehouse:
            return EMPTY
        return Browse(warehouse, listed.schema, table, view, reason, search).page(offset, limit)


@router.get("/tables/{domain}/{table}/quarantine")
def quarantine(
    domain: str,
    table: str,
    viewer: Viewing,
    reason: str = "",
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> dict[str, Any]:
    """Quarantined rows, and how many each reason holds."""
    view = shown(viewer.protection.quarantine(_listed(viewer, domain, table, "reader").model))
    with viewer.context.mirror.open(viewer.image) as warehouse:
        if not warehouse:
            return EMPTY
        return Browse(warehouse, f"{domain}_quarantine", table, view, reason, search).page(offset, limit)


@router.get("/tables/{domain}/{table}/quarantine.csv")
def export_quarantine(
    domain: str, table: str, viewer: Viewing, reason: str = "", search: str = ""
) -> StreamingResponse:
    """All the quarantined rows that match, as CSV for Excel."""
    view = shown(viewer.protection.quarantine(_listed(viewer, domain, table, "reader").model))
    mirror, schema = viewer.context.mirror, f"{domain}_quarantine"
    with mirror.open(viewer.image) as warehouse:
        if not (warehouse and warehouse.columns(schema, table)):
            raise Refusal(404, f"{domain}.{table} has no quarantine yet.")

    def chunks() -> Iterator[bytes]:
        with mirror.open(viewer.image) as warehouse:
            assert warehouse
            yield from Browse(warehouse, schema, table, view, reason, search).csv()

    headers = {"content-disposition": f'attachment; filename="{domain}.{table}.quarantine.csv"'}
    return StreamingResponse(chunks(), headers=headers, media_type="text/csv")


def shown(view: View) -> View:
    if view.withheld:
        raise Refusal(403, view.withheld)
    return view


def _health(viewer: Viewer) -> tuple[dict[str, Health], list[str]]:
    """With what to say of it. The seeds can still be edited while the warehouse is out of reach."""
    try:
        health = viewer.health()
    except (Refusal, WarehouseError) as error:
        return {}, [str(error)]
    return health, [
        "The warehouse is being written, so these figures may lag."
    ] * viewer.context.mirror.is_behind


def _row_counts(viewer: Viewer, tables: list[Health]) -> dict[str, int]:
    """Each table is counted once for each state of the warehouse."""
    if not tables:
        return {}
    counts: dict[str, int] = viewer.context.mirror.remembered("rows", lambda warehouse: {}, viewer.image)
    if due := [table for table in tables if table.current_rows and table.id not in counts]:
        # One broken view must not take the list with it.
        with suppress(WarehouseError), viewer.context.mirror.open(viewer.image) as warehouse:
            counts |= count_rows(warehouse, due) if warehouse else {}
    return counts


def _listed(viewer: Viewer, domain: str, table: str, role: Role) -> Listed:
    require(viewer.user, role, domain)
    context = viewer.context
    if domain in domain_names(context.project) and (found := context.listing.of(domain).get(table)):
        return found
    raise Refusal(404, f"There is no table {domain}.{table}.")
