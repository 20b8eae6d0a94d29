"""Deploys and promotes exactly the plan that was read, and says what was done if it stops midway."""

import hashlib
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.seeds.assets import ASSETS, Asset
from lakemill.seeds.deployment import FILE
from lakemill.seeds.editing import write_file
from lakemill.ui.web.context import AppContext
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.users import User

OUTDATED = "Something has changed since that plan was made, so nothing was done. Look at the new plan."


def deploy(context: AppContext, job: Job, project: Project, dry_run: bool, plan: str) -> Any:
    from lakemill.databricks.deploy.deploying import deploy_project
    from lakemill.databricks.deploy.release import project_files

    made: list[str] = []

    def told(change: object) -> None:
        made.append(str(change))
        job.tell(str(change))

    with context.seeds_lock():
        if dry_run or plan:
            job.tell("Making the plan")
            report = deploy_project(project, dry_run=True)
            changes = [str(change) for change in report.changes]
            fresh = _digest(project.target, changes, sorted(project_files(project).items()))
            planned = {"changes": changes, "notes": report.notes, "plan": fresh, "target": project.target}
            if dry_run or fresh != plan:
                job.message = "" if dry_run else OUTDATED
                return planned
        job.result = {"changes": made, "notes": [], "target": project.target}
        try:
            job.result["notes"] = deploy_project(project, told=told).notes
        except Exception:
            _log(context, job, "partly deployed" if made else "could not deploy", made)
            raise
    _log(context, job, "deployed" if made else "had nothing to deploy", made)
    return job.result


def promote(
    context: AppContext, job: Job, project: Project, asset: Asset, user: User, dry_run: bool, plan: str
) -> Any:
    """The author's latest is pulled into a scratch folder, so that a plan changes no file of the project."""
    from lakemill.databricks.assets import promote_as_owner, pull
    from lakemill.databricks.assets.definition import file_of

    with tempfile.TemporaryDirectory(dir=context.folder, ignore_cleanup_errors=True) as folder:
        scratch = Project(Path(folder, project.root.name), project.target)
        for file in ("dbt_project.yml", FILE, ASSETS.path(), file_of(asset)):
            (scratch.root / file).parent.mkdir(parents=True, exist_ok=True)
            if (project.root / file).exists():
                shutil.copyfile(project.root / file, scratch.root / file)
        (pulled,) = pull(replace(scratch, target=asset.environments[0]), [asset.name])
        if pulled.status == "failed":
            raise LakemillError(pulled.message)
        definition = (scratch.root / file_of(asset)).read_bytes()
        outcome = promote_as_owner(scratch, asset.name, user.name, user.groups, fresh=False, dry_run=True)
        fresh = _digest(project.target, definition, outcome.changes)
        if dry_run or (plan and plan != fresh):
            job.message = outcome.message or ("" if dry_run else OUTDATED)
            return asdict(outcome) | {"plan": "" if outcome.message else fresh, "name": asset.name}
        outcome = promote_as_owner(scratch, asset.name, user.name, user.groups, fresh=False)
    write_file(project.root / file_of(asset), definition)
    job.message = outcome.message
    action = {"refused": "could not promote", "unchanged": "had nothing to promote"}.get(outcome.status)
    _log(context, job, action or "promoted", list(outcome.changes))
    return asdict(outcome)


def _log(context: AppContext, job: Job, action: str, made: list[str]) -> None:
    context.journal.add(job.user, action, job.title, made=made)


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
