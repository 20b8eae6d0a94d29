"""Starts runs, and says how one ended."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from lakemill.seeds.reading import domain_names
from lakemill.ui.advice import for_screen
from lakemill.ui.web.context import AppContext
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.readers import with_readers
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.users import User
from lakemill.ui.web.viewer import Viewer
from lakemill.warehouse.health import Problem

MOST_TROUBLES = 50


def start_run(context: AppContext, user: User, select: Sequence[str], accept_shrink: bool = False) -> Job:
    """It waits for any run under way, which began with older seeds. No selectors are everything."""
    wanted = list(select) if accept_shrink or not select else _widened(context, select)
    title = ", ".join(wanted[:10]) + " and more" * (len(wanted) > 10) or "everything"
    domains = sorted({name.partition(".")[0] for name in wanted} or domain_names(context.project))
    work = _start_deployed if context.settings.is_hosted else _run
    job = Job("run", user.name, title, domains=domains)
    context.jobs.start(job, lambda job: work(context, job, wanted, accept_shrink))
    context.journal.add(user.name, "ran", title + " (accepting the loss)" * accept_shrink, domains=domains)
    return job


def _widened(context: AppContext, select: Sequence[str]) -> list[str]:
    seeds = context.saved.read().seeds
    readers = with_readers(context.project, seeds, [name for name in select if "." in name])
    # A table of an earlier save may have been deleted since.
    known = {
        name for table in context.listing.all() for name in (table.domain, f"{table.domain}.{table.name}")
    }
    return sorted({*select, *known.intersection(context.unrun.widened([*select, *readers]))})


def _run(context: AppContext, job: Job, select: list[str], accept_shrink: bool) -> Any:
    job.tell("Starting")
    folders = [str(folder) for folder in context.settings.sql_folders]
    try:
        order = {"select": select, "accept_shrink": accept_shrink, "folders": folders}
        result = context.jobs.in_child(job, "run", **order)
        # What reads those tables comes after, so that nothing of theirs is accepted unseen.
        if accept_shrink and result["ok"] and select and (wider := _widened(context, select)) != select:
            result = context.jobs.in_child(job, "run", **order | {"select": wider, "accept_shrink": False})
    finally:
        context.mirror.expire()
    if result["ok"]:
        context.unrun.remove(select)
    job.message = "" if result["ok"] else "Not everything went through."
    return result


def _start_deployed(context: AppContext, job: Job, select: list[str], accept_shrink: bool) -> Any:
    from lakemill.databricks.deploy import start_job

    if not select or accept_shrink:
        raise Refusal(400, "Here a run is a domain's deployed job, as it stands. Choose a domain.")
    started = [start_job(context.project, f"domain_{domain}") for domain in job.domains]
    return {
        "ok": True,
        "is_elsewhere": True,
        "summary": "\n".join(f"Started {address}" for address in started),
    }


def run_result(viewer: Viewer, job: Job) -> dict[str, Any]:
    """Causes come first. The summary quotes messages, so it is only for those who may read them all."""
    result = dict(job.result)
    troubles: list[dict[str, Any]] = []
    for model, said in result.pop("troubles", ()):
        since = said["since"] and datetime.fromisoformat(said["since"])
        if viewer.may_read(model) and len(troubles) < MOST_TROUBLES:
            problem = viewer.problem(model, Problem(**said | {"since": since}))
            troubles.append({"table": model.replace("__", ".", 1), **problem})
    is_open = all(viewer.user.may("reader", domain) for domain in job.domains) and all(
        map(viewer.may_read_messages, result.pop("quoted", ()))
    )
    result.pop("quoted", None)
    for name in ("summary", "errors"):
        result[name] = for_screen(viewer.context.project, result.get(name, "")) if is_open else ""
    return result | {"troubles": troubles}
