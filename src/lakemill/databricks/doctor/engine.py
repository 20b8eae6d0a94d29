"""Tries, in a scratch schema, each kind of statement that lakemill sends, and what the rules mean."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from lakemill.databricks.doctor.finding import Finding, attempt
from lakemill.errors import LakemillError
from lakemill.pipeline.ingest.transport import Transport
from lakemill.project import Project
from lakemill.warehouse import Warehouse, connect
from lakemill.warehouse.identity import catalog_name, whoami
from lakemill.warehouse.staging import open_staging

Conform = Callable[[Warehouse], str]
"""Runs the conformance cases, and raises when an answer is wrong."""


def engine_findings(project: Project, conform: Conform) -> Iterator[Finding]:
    with ExitStack() as stack:
        opened: list[Warehouse] = []

        def open_it() -> str:
            opened.append(stack.enter_context(connect(project)))
            return f"{whoami(opened[0])} in {catalog_name(project)}"

        yield (connected := attempt("warehouse", open_it))
        if connected.status != "ok":
            return
        warehouse, schema = opened[0], f"lakemill_doctor_{uuid.uuid4().hex[:8]}"
        create = partial(warehouse.execute, f"create schema {schema}")
        yield (
            made := attempt("create a schema", create, "Grant USE CATALOG and CREATE SCHEMA on the catalog.")
        )
        drop = partial(warehouse.execute, f"drop schema if exists {schema} cascade")
        try:
            if made.status == "ok":
                yield from _statements(project, warehouse, schema)
            yield attempt("rules mean the same here", partial(conform, warehouse))
        finally:
            dropped = attempt("drop the scratch schema", drop) if made.status == "ok" else None
        if dropped and dropped.status != "ok":
            yield dropped


def _statements(project: Project, warehouse: Warehouse, schema: str) -> Iterator[Finding]:
    yield attempt("write, merge and replace a table", partial(_write, warehouse, schema))
    advice = "Loads land in a volume. Grant CREATE VOLUME." * warehouse.traits.has_workspace
    yield attempt("land a file through dlt", partial(_land, project, warehouse, f"{schema}_landing"), advice)
    if warehouse.traits.has_workspace:
        is_used = (project.seeds / "access.csv").exists()
        yield attempt(
            "masks and filters survive a rebuild", partial(_protect, warehouse, schema), needed=is_used
        )


def _write(warehouse: Warehouse, schema: str) -> None:
    table, text = f"{schema}.trial", "it's 100% \\ “Köln” ${x}\n"
    warehouse.create(schema, "trial", {"id": "integer", "note": "text"})
    warehouse.insert(schema, "trial", [{"id": id_, "note": "old"} for id_ in (1, 2, 3)])
    warehouse.execute(
        f"merge into {table} as known using (select 1 as id) as given on known.id = given.id"
        f" when matched then update set note = {warehouse.literal(text)}"
    )
    warehouse.execute(f"update {table} set note = ? where id = 2", [text])
    warehouse.execute(f"delete from {table} where id = 3")
    warehouse.execute(f"create or replace table {schema}.copied as select * from {table}")
    warehouse.execute(f"create or replace view {schema}.shown as select * from {schema}.copied")
    _expect(
        warehouse,
        f"select note from {schema}.shown",
        [text, text],
        "text did not come back as it was written",
    )


def _land(project: Project, warehouse: Warehouse, schema: str) -> None:
    """As a load does. The day is what .NET writes for "no date", which a change of calendar would move."""
    given = {"note": ["Köln"], "day": [date(1, 1, 1)]}
    with TemporaryDirectory() as folder, closing(open_staging(project, schema)) as staging:
        transport = Transport(staging, Path(folder))
        transport.add("trial", [pa.table(given)])
        relation = transport.finish().get("trial")
        if relation is None:
            raise LakemillError(transport.refused["trial"])
        query = f"select note || ' ' || cast(day as {warehouse.sql_type('text')}) as note from {relation}"
        _expect(warehouse, query, ["Köln 0001-01-01"], "the row did not land as it was sent")


def _protect(warehouse: Warehouse, schema: str) -> None:
    """With functions that exempt nobody, so that this very session can see them work."""
    table, rows = (
        f"{schema}.protected",
        "select * from (values (1, 'secret'), (2, 'secret')) as given (id, note)",
    )
    for statement in (
        f"create or replace table {table} as {rows}",
        f"create function {schema}.hide(cell string) returns string return"
        " case when is_account_group_member('lakemill doctor: no such group') then cell else 'hidden' end",
        f"create function {schema}.only_first(id int) returns boolean return id = 1",
        f"alter table {table} alter column note set mask {schema}.hide",
        f"alter table {table} set row filter {schema}.only_first on (id)",
    ):
        warehouse.execute(statement)
    _expect(warehouse, f"select note from {table}", ["hidden"], "a mask and a filter had no effect")
    warehouse.execute(f"create or replace table {table} as select *, 0 as added from ({rows}) as again")
    _expect(
        warehouse, f"select note from {table}", ["hidden"], "replacing a table lost its mask or its filter"
    )


def _expect(warehouse: Warehouse, query: str, notes: list[str], otherwise: str) -> None:
    if (found := [row["note"] for row in warehouse.rows(query)]) != notes:
        raise LakemillError(f"{otherwise}: {found!r}, and not {notes!r}.")
