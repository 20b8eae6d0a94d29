"""Reading, checking, previewing and saving seeds."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from lakemill.errors import LakemillError
from lakemill.governance.erasure.traces import remove_reports
from lakemill.pipeline.run.lineage import Lineage
from lakemill.seeds.records import Seeds
from lakemill.ui.advice import for_screen
from lakemill.ui.web import runs
from lakemill.ui.web.context import AppContext, Context, Editor, Reader, require
from lakemill.ui.web.draft_checker import Checked
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.merging import Side, merge
from lakemill.ui.web.readers import with_readers
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.saving import Offer, written
from lakemill.ui.web.seed_edits import (
    ADMINS_SEEDS,
    Applied,
    Edit,
    Rows,
    Scope,
    SeedName,
    apply_edits,
    read_scope,
    typed_rows,
)
from lakemill.ui.web.users import User
from lakemill.ui.web.viewer import Viewer
from lakemill.ui.web.vocabulary import vocabulary

router = APIRouter(tags=["Seeds"])
MOST_MESSAGES = 500


class Draft(BaseModel):
    edits: list[Edit] = Field(max_length=100, fail_fast=True)


class Check(Draft):
    domain: str = Field("", description="Check only this domain and those that it reads. By default all.")
    scopes: list[Scope] = Field(
        [], max_length=100, fail_fast=True, description="Unedited rows in which to place mistakes too."
    )


class Save(Draft):
    note: str = Field("", max_length=2000, description="Why, for the log and for a reviewer.")
    offers: list[Offer] = Field(
        [], max_length=100, fail_fast=True, description="Of the onboardings whose rows are in the edits."
    )
    run: bool = Field(
        False, description="Then run all that the edits touch. The answer has that job as `run`."
    )


class Merge(Scope):
    base: Rows = Field(description="As they were read.")
    rows: Rows = Field(description="As you have edited them.")
    choices: dict[str, Side] = Field({}, description="By a conflict's id: `mine` or `theirs`.")


@router.get("/catalogue")
def catalogue(context: Context, user: Reader) -> dict[str, Any]:
    """The rules, blueprints, connections and options that seeds can name, with their help."""
    return vocabulary(context.project)


@router.get("/seeds/{seed}")
def read_seed(
    seed: SeedName,
    context: Context,
    user: Reader,
    domain: str = "",
    table: Annotated[list[str] | None, Query()] = None,
) -> dict[str, Any]:
    """A seed's rows, or those about some tables, with the `version` that an edit must name."""
    if seed != "blueprints":
        require(user, "admin" if seed == "connections" else "reader", domain)
    return read_scope(context.project.root, Scope(seed=seed, domain=domain, tables=table or []))


@router.post("/check")
def check(body: Check, context: Context, user: Editor) -> dict[str, Any]:
    """The mistakes that the seeds would have after these edits. Nothing is saved."""
    applied = _applied(context, body.edits, user)
    return _messages(
        context,
        user,
        context.checker.check(applied, [body.domain] if body.domain else None, user, body.scopes),
    )


@router.post("/merge")
def merge_rows(body: Merge, context: Context, user: Editor) -> dict[str, Any]:
    """Your edit on top of the rows as they are now, and the conflicts to settle. Nothing is saved."""
    _require_editor(user, body)
    now = read_scope(context.project.root, body)
    if "text" in now:
        raise Refusal(
            422, f"Someone has saved {body.file} with a line that cannot be read. Your rows are kept here."
        )
    base, mine = (list(filter(None, typed_rows(rows))) for rows in (body.base, body.rows))
    return {"theirs": now, **asdict(merge(body.seed, base, mine, now["rows"], body.choices))}


@router.post("/preview", status_code=202)
def preview(body: Draft, context: Context, user: Editor) -> Job:
    """Start a job that finds what these edits would do to the loaded rows. Nothing is saved."""
    applied = _applied(context, body.edits, user)
    checked = _sound(context, applied, user)
    job = Job("preview", user.name, _title(applied))
    return context.jobs.start(job, lambda job: _preview(context, job, user, applied, checked, samples=20))


@router.post("/save")
def save(body: Save, response: Response, context: Context, user: Editor) -> dict[str, Any]:
    """Save all the edits or none. 409 means that someone else was first, and 422 lists mistakes.

    On a server with `--review`, it answers 202 with a job that previews and commits them to a branch.
    """
    if context.settings.is_hosted and not context.settings.review:
        raise Refusal(
            403, "A Databricks App's disk does not last. To save, start it with --review --remote URL."
        )
    with context.seeds_lock():
        applied = _applied(context, body.edits, user)
        checked = _sound(context, applied, user)
        if applied and context.settings.review:
            response.status_code = 202
            job = Job("review", user.name, _title(applied))
            return {
                "job": context.jobs.start(
                    job, lambda job: _propose(context, job, user, applied, checked, body)
                )
            }
        # Checking takes a while, in which Excel or git may have written the file.
        applied = _applied(context, body.edits, user)
        if applied:
            masks = _masks(context.saved.read().seeds)
            with written(context.project, applied, body.offers):
                context.journal.add(user.name, "saved", body.note, applied)
            if not checked.seeds or _masks(checked.seeds) - masks:
                remove_reports(context.project)  # their samples have the values
        select = _affected(context, applied, checked)
        context.unrun.add(select or ())
    saved: dict[str, Any] = {"saved": [each.edit.file for each in applied]}
    if body.run and select != []:
        saved["run"] = runs.start_run(context, user, select or ())
    return saved


@router.get("/log")
def edit_log(
    context: Context, user: Editor, search: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[dict[str, Any]]:
    """Who saved, ran, deployed or promoted what, newest first. A proposal has its `state`. For editors."""

    def may_read(entry: dict[str, Any]) -> bool:
        folders = {Path(change["file"]).parent.name for change in entry["changes"]} - {"seeds"}
        return all(user.may("reader", domain) for domain in entry.get("domains") or folders or [""])

    entries = context.journal.latest(limit, search, may_read)
    for entry in entries:
        if "branch" in entry:
            entry["state"] = context.proposals.states.get(entry["branch"], "proposed")
        for change in entry["changes"]:
            if change["file"] == "seeds/connections.csv" and not user.may("admin"):
                change.update(removed=[], added=[])
    return entries


@router.post("/proposals/refresh")
def refresh_proposals(context: Context, user: Editor) -> dict[str, str]:
    """With `--review`: see now what was merged, and take the main line's seeds."""
    if context.settings.review:
        context.follow_main_line()
    return {"notice": context.proposals.notice}


def _require_editor(user: User, scope: Scope) -> None:
    require(user, "admin" if scope.seed in ADMINS_SEEDS else "editor", scope.domain)


def _applied(context: AppContext, edits: Sequence[Edit], user: User) -> list[Applied]:
    for edit in edits:
        _require_editor(user, edit)
    return apply_edits(context.project.root, edits)


def _messages(context: AppContext, user: User, checked: Checked) -> dict[str, Any]:
    ranked = sorted(checked.messages, key=lambda message: not message.is_new)
    problems = [
        asdict(message)
        | {
            "message": for_screen(context.project, message.message),
            "place": for_screen(context.project, f"{message.file}:{message.line}"),
        }
        for message in ranked
        if message.is_new
        or user.may("reader", Path(message.file).parent.name)
        or message.file.count("/") == 1
    ]
    return {"problems": problems[:MOST_MESSAGES], "total": len(problems)}


def _sound(context: AppContext, applied: Sequence[Applied], user: User) -> Checked:
    """All domains are checked, since another may read what an edit removes."""
    checked = context.checker.check(applied, None, user)
    if new := [message for message in checked.messages if message.is_new]:
        raise Refusal(422, f"{new[0].file}: {new[0].message}", **_messages(context, user, checked))
    if checked.seeds is None and applied:  # a mistake in another domain need not hide what these edits touch
        domains = sorted({each.edit.domain for each in applied} - {""})
        checked.seeds = context.checker.check(applied, domains, user).seeds if domains else None
    return checked


def _masks(seeds: Seeds) -> set[tuple[object, ...]]:
    """Each mask rule, with the columns and tags that it may meet."""
    return {
        (
            table.model,
            rule.column,
            rule.name,
            rule.argument,
            rule.when,
            *((c.name, c.tags) for c in table.columns),
        )
        for domain in seeds.domains.values()
        for table in domain.defined
        for rule in table.rules
        if seeds.catalogue[rule.name].stage == "mask"
    }


def _title(applied: Sequence[Applied]) -> str:
    names = (f"{each.edit.domain}.{table}" for each in applied for table in each.edit.tables)
    return ", ".join(list(dict.fromkeys(names))[:5] or [Path(each.edit.file).stem for each in applied])


def _affected(context: AppContext, applied: Sequence[Applied], checked: Checked) -> list[str] | None:
    """Selectors for the tables that the edits touch, and for all that reads them. None is everything."""
    if any(each.edit.seed in ("blueprints", "connections") for each in applied):
        return None
    if not checked.seeds:
        return sorted({each.edit.domain for each in applied} - {""})
    rows = ((each.edit.domain, row) for each in applied for row in (*each.removed, *each.added))
    names = {f"{domain}.{row.get('table') or row.get('mart')}" for domain, row in rows}
    return with_readers(context.project, checked.seeds, names)


def _visible(context: AppContext, user: User, checked: Checked, select: list[str] | None) -> list[str]:
    """The tables whose values the user may see, with all that the edits would have them read."""
    if not checked.seeds:
        return []
    viewer, lineage = Viewer(context, user), Lineage(context.project, checked.seeds)
    tables = with_readers(context.project, checked.seeds, ["*.*"]) if select is None else select
    return [
        table
        for table in tables
        if user.may("editor", table.partition(".")[0])
        and all(map(viewer.protection.sees_all, lineage.sources(table.replace(".", "__", 1))))
    ]


def _preview(
    context: AppContext, job: Job, user: User, applied: Sequence[Applied], checked: Checked, samples: int
) -> Any:
    select = _affected(context, applied, checked)
    if select == []:
        return {"effects": [], "text": "No table would change."}
    job.tell("Getting ready")
    files = {each.edit.file: each.content.decode() for each in applied}
    with context.aside(job.kind) as folder:
        return context.jobs.in_child(
            job,
            "preview",
            folder=folder,
            select=select,
            files=files,
            samples=samples,
            visible=_visible(context, user, checked, select),
        )


def _propose(
    context: AppContext, job: Job, user: User, applied: Sequence[Applied], checked: Checked, body: Save
) -> Any:
    from lakemill.ui.web.review import propose

    try:
        # Counts only: rows do not belong in a repository's history.
        effect = _preview(context, job, user, applied, checked, samples=0)["text"]
    except LakemillError as error:
        context.jobs.raise_if_stopped(job)
        effect = f"There is no preview: {str(error).splitlines()[0]}"
    job.tell("Committing")
    subject, _, rest = body.note.replace("\0", "").strip().partition("\n")
    message = "\n\n".join(filter(None, [subject or f"Edit {job.title}", rest.strip(), effect])) + "\n"
    with tempfile.TemporaryDirectory(dir=context.folder, ignore_cleanup_errors=True) as scratch:
        edits = [each.edit for each in applied]
        try:
            branch = propose(context.proposals, Path(scratch), edits, body.offers, job.user, message)
        except Refusal:
            context.follow_main_line()
            advice = context.proposals.notice or "Send it again, to merge your changes with those."
            raise LakemillError(
                f"The main line has other changes to these rows, so nothing was sent. {advice}"
            ) from None
    context.journal.add(job.user, "proposed", body.note, applied, branch=branch)
    return {"branch": branch, "text": effect}
