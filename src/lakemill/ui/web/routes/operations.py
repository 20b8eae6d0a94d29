"""Plant sites, assets and deployment."""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from lakemill.plants.layout import SITES
from lakemill.project import Project
from lakemill.seeds.assets import Asset, read_assets
from lakemill.ui.web.context import Admin, AppContext, Context, Reader
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.users import User
from lakemill.warehouse.workspace import require_databricks, require_sdk

router = APIRouter(tags=["Operations"])


class Delivery(BaseModel):
    target: str = Field("", description="A Databricks target. By default the server's own.")
    dry_run: bool = Field(False, description="Show the plan and change nothing.")


@router.get("/operations")
def operations(context: Context, user: Reader, minutes: Annotated[int, Query(ge=1, le=60)] = 10) -> list[Any]:
    """How each plant site is doing now, with each tag's series over the last minutes."""
    if not (context.project.root / SITES.path()).exists():
        return []
    from lakemill.plants.live import operations

    return [asdict(site) for site in operations(context.project, window=timedelta(minutes=minutes))]


@router.get("/assets")
def list_assets(context: Context, user: Reader) -> list[dict[str, Any]]:
    """The rows of `seeds/assets.csv`, and whether you own each."""
    return [
        {
            "name": name,
            "title": asset.title,
            "kind": asset.kind,
            "owner": asset.owner,
            "environments": asset.environments,
            "is_yours": _owns(user, asset),
        }
        for name, asset in read_assets(context.project).items()
    ]


@router.post("/assets/{name}/promote", status_code=202)
def promote(name: str, body: Delivery, context: Context, user: Reader) -> Job:
    """Start a job that pulls an asset and promotes it. Only its owner may, whatever the roles."""
    require_sdk()
    from lakemill.databricks.assets import promote_as_owner

    if not _owns(user, read_assets(context.project).get(name)):
        raise Refusal(403, "Only the owner that seeds/assets.csv names may promote an asset.")
    project = _target(context, body)

    def work(job: Job) -> Any:
        outcome = promote_as_owner(project, name, user.name, user.groups, dry_run=body.dry_run)
        job.message = outcome.message
        if not body.dry_run:
            context.journal.add(user.name, "promoted", f"{job.title}: {outcome.status}")
        return asdict(outcome)

    return context.jobs.start(Job("promotion", user.name, f"{name} to {project.target}"), work)


@router.post("/deploy", status_code=202)
def deploy(body: Delivery, context: Context, user: Admin) -> Job:
    """Start a job that does `lakemill deploy`. For admins."""
    project = _target(context, body)

    def work(job: Job) -> Any:
        from lakemill.databricks.deploy.deploying import deploy_project

        if not body.dry_run:
            context.journal.add(user.name, "deployed", project.target)
        report = deploy_project(project, dry_run=body.dry_run, told=lambda change: job.tell(str(change)))
        return {"changes": [str(change) for change in report.changes], "notes": report.notes}

    return context.jobs.start(Job("deployment", user.name, project.target), work, alone=True)


def _owns(user: User, asset: Asset | None) -> bool:
    require_sdk()
    from lakemill.databricks.assets import is_owner

    return asset is not None and is_owner(asset, user.name, user.groups)


def _target(context: AppContext, body: Delivery) -> Project:
    project = Project.find(body.target or context.project.target, context.project.root)
    require_databricks(project)
    return project
