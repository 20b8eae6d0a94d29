"""The tables, their rows and their quarantine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from lakemill.seeds.reading import domain_names
from lakemill.ui.web.browse import EMPTY, Browse
from lakemill.ui.web.context import AppContext, Context, Editor, Reader
from lakemill.ui.web.listing import Key, Listed, count_rows, every_table, states
from lakemill.ui.web.refusals import Refusal
from lakemill.warehouse import WarehouseError

router = APIRouter(tags=["Tables"])
Offset = Annotated[int, Query(ge=0, le=10**12)]
Limit = Annotated[int, Query(ge=1, le=1000)]
TROUBLES = ("failed", "held", "invalid")
NEW = {"status": "new", "message": None, "built_at": None, "quarantined": 0, "rows": None}


@router.get("/tables")
def list_tables(
    context: Context,
    user: Reader,
    search: str = "",
    domain: str = "",
    show: Literal["all", "troubled", "quarantined"] = "all",
    offset: Offset = 0,
    limit: Limit = 50,
) -> dict[str, Any]:
    """Tables and marts with how each stands, those in trouble first."""
    known, notice = {}, ""
    try:
        known = context.mirror.remembered("states", states)
    except (Refusal, WarehouseError) as error:
        notice = str(error)  # the seeds can still be edited
    every = [(table, NEW | known.get((table.domain, table.name), {})) for table in context.listing.all()]
    words = search.lower().split()
    chosen = [
        (table, state)
        for table, state in every
        if domain in ("", table.domain)
        and {"all": True, "troubled": state["status"] in TROUBLES, "quarantined": state["quarantined"]}[show]
        and all(w in f"{table.domain}.{table.name} {table.source} {table.description}".lower() for w in words)
    ]
    if show == "quarantined":
        chosen.sort(key=lambda pair: -pair[1]["quarantined"])
    else:
        chosen.sort(key=lambda pair: pair[1]["status"] not in TROUBLES)
    page = chosen[offset : offset + limit]
    if known and page:
        # One broken view must not take the list with it.
        with suppress(WarehouseError):
            counts = _row_counts(context, [(table.schema, table.name) for table, _ in page])
            for table, state in page:
                state["rows"] = counts.get((table.schema, table.name))
                if state["rows"] is not None and state["status"] == "new":
                    state["status"] = "ok"  # a hand-written model leaves no record of its builds
    return {
        "tables": [asdict(table) | state for table, state in page],
        "total": len(chosen),
        "counts": {
            "tables": len(every),
            "troubled": sum(state["status"] in TROUBLES for _, state in every),
            "quarantined": sum(state["quarantined"] for _, state in every),
        },
        "notice": notice
        or ("The warehouse is being written, so these figures may lag." * context.mirror.is_behind),
    }


@router.get("/tables/{domain}/{table}")
def describe_table(domain: str, table: str, context: Context, user: Reader) -> dict[str, Any]:
    """How one table stands, and its published columns."""
    listed, state, columns = _listed(context, domain, table), {}, {}
    with suppress(Refusal, WarehouseError):
        state = context.mirror.remembered("states", states).get((domain, table), {})
        with context.mirror.open(context.mirror.image(0)) as warehouse:
            columns = warehouse.columns(listed.schema, table) if warehouse else {}
    status = "ok" if columns else "new"
    return asdict(listed) | {"status": status, "quarantined": 0, "columns": columns} | state


@router.get("/tables/{domain}/{table}/rows")
def table_rows(
    domain: str,
    table: str,
    context: Context,
    user: Editor,
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> dict[str, Any]:
    """Rows of silver or gold, as text, newest first. For editors."""
    schema = _listed(context, domain, table).schema
    with context.mirror.open() as warehouse:
        return Browse(warehouse, schema, table, "", search).page(offset, limit) if warehouse else EMPTY


@router.get("/tables/{domain}/{table}/quarantine")
def quarantine(
    domain: str,
    table: str,
    context: Context,
    user: Reader,
    reason: str = "",
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> dict[str, Any]:
    """Quarantined rows, and how many each reason holds."""
    _listed(context, domain, table)
    with context.mirror.open() as warehouse:
        if not warehouse:
            return EMPTY
        return Browse(warehouse, f"{domain}_quarantine", table, reason, search).page(offset, limit)


@router.get("/tables/{domain}/{table}/quarantine.csv")
def export_quarantine(
    domain: str, table: str, context: Context, user: Reader, reason: str = "", search: str = ""
) -> StreamingResponse:
    """All the quarantined rows that match, as CSV for Excel."""
    _listed(context, domain, table)
    image, schema = context.mirror.image(), f"{domain}_quarantine"
    with context.mirror.open(image) as warehouse:
        if not (warehouse and warehouse.columns(schema, table)):
            raise Refusal(404, f"{domain}.{table} has no quarantine yet.")

    def chunks() -> Iterator[bytes]:
        with context.mirror.open(image) as warehouse:
            assert warehouse
            yield from Browse(warehouse, schema, table, reason, search).csv()

    headers = {"content-disposition": f'attachment; filename="{domain}.{table}.quarantine.csv"'}
    return StreamingResponse(chunks(), headers=headers, media_type="text/csv")


def _row_counts(context: AppContext, tables: list[Key]) -> dict[Key, int | None]:
    """Each table is counted once for each state of the warehouse. None is for one that does not exist."""
    image = context.mirror.image(0)
    counts: dict[Key, int | None] = image.answers.setdefault("rows", {})
    if due := [table for table in tables if table not in counts]:
        present = context.mirror.remembered("present", every_table, image)
        with context.mirror.open(image) as warehouse:
            found = count_rows(warehouse, [table for table in due if table in present]) if warehouse else {}
        counts |= {table: found.get(table) for table in due}
    return counts


def _listed(context: AppContext, domain: str, table: str) -> Listed:
    if domain in domain_names(context.project) and (found := context.listing.of(domain).get(table)):
        return found
    raise Refusal(404, f"There is no table {domain}.{table}.")
