"""Runs, onboarding, and watching any job."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from lakemill.seeds import cells
from lakemill.ui.web.context import AppContext, Context, Editor, Reader, require
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.listing import past_runs
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.seed_edits import Names
from lakemill.ui.web.typed_cells import escapes

router = APIRouter(tags=["Runs"])


class RunOrder(BaseModel):
    select: Names = Field(
        [], description="`domain`, or `domain.table` with all that reads it. By default all."
    )
    accept_shrink: bool = Field(False, description="Let through full loads that were held for shrinking.")


class Onboarding(BaseModel):
    connection: str
    domain: str
    tables: Names = Field([], description="Names or patterns. By default all.")
    options: str = Field("", description="For each new table, such as `header_row=3`.")
    keys: Names = Field([], description="The keys of each new table. By default they are found.")


@router.post("/runs", status_code=202)
def start_run(body: RunOrder, context: Context, user: Editor) -> Job:
    """Start `lakemill run` on the saved seeds. In a Databricks App, start the domains' deployed jobs."""
    title = ", ".join(body.select[:10]) or "everything"
    work = _start_deployed if context.settings.is_hosted else _run
    job = context.jobs.start(Job("run", user.name, title), lambda job: work(context, job, body), alone=True)
    context.journal.add(user.name, "ran", title + " (accepting shrinkage)" * body.accept_shrink)
    return job


@router.get("/runs")
def list_runs(context: Context, user: Reader) -> dict[str, Any]:
    """The runs that this server started, and the last 50 of `ops.runs`, whoever started them."""
    jobs = [replace(job, result=None, log=[]) for job in context.jobs.all() if job.kind == "run"]
    return {"jobs": jobs, "history": context.mirror.remembered("runs", past_runs)}


@router.post("/onboard", status_code=202)
def onboard(body: Onboarding, context: Context, user: Editor) -> Job:
    """Start a job that samples a source and suggests seed rows. Add them to an edit to save them."""
    options = cells.options(body.options)
    for row in [{"options": body.options}, *({"object": table} for table in body.tables)]:
        for message in escapes(row, set(), user.may("admin")):
            raise Refusal(403, message)

    def sample(job: Job) -> Any:
        job.tell("Connecting")
        with context.aside("onboard") as folder:
            return context.jobs.in_child(
                job, "onboard", folder=folder, **body.model_dump() | {"options": options}
            )

    return context.jobs.start(Job("onboard", user.name, f"{body.connection} to {body.domain}"), sample)


@router.get("/jobs/{id}")
def watch_job(id: str, context: Context, user: Reader) -> Job:
    """A job's progress. Once `finished_at` is set, it has its `result` or its `message`."""
    job = context.jobs.get(id)
    if job.kind != "run" and job.user != user.name:
        require(user, "admin")
    return job


@router.delete("/jobs/{id}")
def stop_job(id: str, context: Context, user: Editor) -> Job:
    """Stop a job. Tables keep their last good state."""
    context.jobs.stop(job := watch_job(id, context, user), f"{user.name} stopped it.")
    return job


def _run(context: AppContext, job: Job, order: RunOrder) -> Any:
    job.tell("Starting")
    folders = [str(folder) for folder in context.settings.sql_folders]
    try:
        result = context.jobs.in_child(job, "run", **order.model_dump(), folders=folders)
    finally:
        context.mirror.expire()
    job.message = "" if result["ok"] else "Not everything went through."
    return result


def _start_deployed(context: AppContext, job: Job, order: RunOrder) -> Any:
    from lakemill.databricks.deploy import start_job

    if not order.select or order.accept_shrink:
        raise Refusal(400, "Here a run is a domain's deployed job, as it stands. Choose a domain.")
    domains = dict.fromkeys(name.lower().partition(".")[0] for name in order.select)
    started = [start_job(context.project, f"domain_{domain}") for domain in domains]
    return {"ok": True, "summary": "\n".join(f"Started {address}" for address in started)}
