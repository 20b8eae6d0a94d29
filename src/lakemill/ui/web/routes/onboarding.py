"""Suggested seed rows, from a source or from a workbook."""

import tempfile
from pathlib import Path, PurePath
from typing import Any

from fastapi import APIRouter
from pydantic import Base64Bytes, BaseModel, Field

from lakemill.kinds import kind
from lakemill.seeds import cells
from lakemill.seeds.editing import seed_path
from lakemill.ui.advice import for_screen
from lakemill.ui.web.context import AppContext, Context, Editor, require
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.seed_edits import Names
from lakemill.ui.web.typed_cells import escapes

router = APIRouter(tags=["Onboarding"])
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


class Onboarding(BaseModel):
    connection: str
    domain: str
    tables: Names = Field([], description="Names or patterns. By default all.")
    options: str = Field("", description="For each new table, such as `header_row=3`.")
    keys: Names = Field([], description="The keys of each new table. By default they are found.")


class Workbook(BaseModel):
    domain: str
    name: str = Field(max_length=200, description="The file's name.")
    content: Base64Bytes
    connection: str = Field("", description="For tables that name none. By default the only one.")


@router.post("/onboard", status_code=202)
def onboard(body: Onboarding, context: Context, user: Editor) -> Job:
    """Start a job that samples a source and suggests seed rows. Add them to an edit to save them."""
    require(user, "editor", body.domain.lower())
    options = cells.options(body.options)
    for row in [{"options": body.options}, *({"object": table} for table in body.tables)]:
        for message in escapes(row, set(), user.may("admin")):
            raise Refusal(403, message)
    source = context.saved.read().seeds.connections.get(body.connection.lower())

    def sample(job: Job) -> Any:
        job.tell("Connecting")
        with context.aside(
            "onboard", with_warehouse=not source or kind(source.kind).is_in_warehouse
        ) as folder:
            order = body.model_dump() | {"options": options}
            return _worded(context, context.jobs.in_child(job, "onboard", folder=folder, **order))

    return context.jobs.start(Job("onboard", user.name, f"{body.connection} to {body.domain}"), sample)


@router.post("/onboard/workbook", status_code=202)
def onboard_workbook(body: Workbook, context: Context, user: Editor) -> Job:
    """The same from a data architect's workbook. `replaced` has the rows that a newer workbook changes."""
    domain, name = body.domain.lower(), PurePath(body.name.replace("\\", "/").replace(":", "_")).name
    require(user, "editor", domain)
    seed_path("tables", domain)
    if PurePath(name).suffix.lower() not in WORKBOOKS or not name.isprintable():
        raise Refusal(400, f"Choose a workbook: a file that ends in {', '.join(WORKBOOKS)}.")

    def read(job: Job) -> Any:
        job.tell(f"Reading {name}")
        with tempfile.TemporaryDirectory(dir=context.folder, ignore_cleanup_errors=True) as folder:
            Path(folder, name).write_bytes(body.content)
            order = {"folder": folder, "name": name, "domain": domain, "connection": body.connection}
            return _worded(context, context.jobs.in_child(job, "workbook", **order))

    return context.jobs.start(Job("onboard", user.name, f"{name} to {domain}"), read)


def _worded(context: AppContext, result: dict[str, Any]) -> dict[str, Any]:
    return result | {
        part: [for_screen(context.project, text) for text in result[part]] for part in ("notes", "failures")
    }
