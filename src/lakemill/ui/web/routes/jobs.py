"""Runs, and watching any job."""

import re
from dataclasses import replace
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from lakemill.seeds.reading import domain_names
from lakemill.ui.advice import for_screen
from lakemill.ui.web import runs
from lakemill.ui.web.context import Context, Editor, Viewing, require
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.seed_edits import Names
from lakemill.ui.web.users import User
from lakemill.warehouse import Warehouse

router = APIRouter(tags=["Runs"])
TROUBLED_TABLE = re.compile(r"(\w+)\.\w+ (?:failed|held|skipped|invalid)(?=, |$| and )")


class RunOrder(BaseModel):
    select: Names = Field(
        [], description="`domain`, or `domain.table` with all that reads it. By default all that you may run."
    )
    accept_shrink: bool = Field(
        False, description="Let through what was held for losing rows, in just these."
    )


@router.post("/runs", status_code=202)
def start_run(body: RunOrder, context: Context, user: Editor) -> Job:
    """Start `lakemill run` on the saved seeds. In a Databricks App, start the domains' deployed jobs."""
    select = [word for name in body.select for word in name.lower().replace(",", " ").split()]
    if not select and not user.may("editor"):
        select = [name for name in domain_names(context.project) if user.may("editor", name)]
    for domain in {name.partition(".")[0] for name in select} or {""}:
        require(user, "editor", domain)
    return runs.start_run(context, user, select, body.accept_shrink)


@router.get("/runs")
def list_runs(viewer: Viewing) -> dict[str, Any]:
    """The jobs of this server that you may watch, and the last 50 of `ops.runs`, whoever started them."""
    context, user, history = viewer.context, viewer.user, []
    for run in context.mirror.remembered("runs", _past_runs):
        if domains := [name for name in run["domains"].split("|") if user.may("reader", name)]:
            # The rest of a message is a whole step's error, which may be about any table's values.
            named = TROUBLED_TABLE.finditer((run["message"] or "").rpartition("\n")[2])
            message = ", ".join(found[0] for found in named if found[1] in domains)
            if run["status"] == "failed" and (
                "\n" in (run["message"] or "") or not TROUBLED_TABLE.search(run["message"] or "")
            ):
                message += "; " * bool(message) + "a whole step failed, such as publishing"
            history.append(run | {"domains": "|".join(domains), "message": message or None})
    jobs = [replace(job, result=None, log=[]) for job in context.jobs.all() if _may_watch(user, job)]
    return {"jobs": [replace(job, message="") for job in jobs if job.kind == "run"], "history": history}


@router.get("/jobs")
def list_jobs(viewer: Viewing) -> list[Job]:
    """Your own jobs on this server, newest first and without their results."""
    jobs = viewer.context.jobs.all()
    return [replace(job, result=None, log=[]) for job in jobs if job.user == viewer.user.name]


@router.get("/jobs/{id}")
def watch_job(id: str, viewer: Viewing) -> Job:
    """A job's progress. Once `finished_at` is set, it has its `result` or its `message`."""
    job = replace(viewer.context.jobs.get(id))
    if not _may_watch(viewer.user, job):
        raise Refusal(403, "This is someone else's job.")
    if job.kind == "run" and job.result:
        job.result = runs.run_result(viewer, job)
    elif job.user != viewer.user.name:
        job.result = None  # it was made for what its owner may see
    job.message = for_screen(viewer.context.project, job.message)
    return job


@router.delete("/jobs/{id}")
def stop_job(id: str, viewer: Viewing, user: Editor) -> Job:
    """Stop a job. Tables keep their last good state."""
    job = watch_job(id, viewer)
    for domain in job.domains if job.user != user.name else ():
        require(user, "editor", domain)
    viewer.context.jobs.stop(viewer.context.jobs.get(id), f"{user.name} stopped it.")
    return job


def _may_watch(user: User, job: Job) -> bool:
    is_shared = job.kind == "run" and any(user.may("reader", domain) for domain in job.domains)
    return is_shared or job.user == user.name or user.may("admin")


def _past_runs(warehouse: Warehouse | None) -> list[dict[str, Any]]:
    if warehouse is None or not warehouse.columns("ops", "runs"):
        return []
    return warehouse.rows("select * from ops.runs order by started_at desc, run_id limit 50")
