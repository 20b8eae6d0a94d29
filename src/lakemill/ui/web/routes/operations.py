"""Plant sites, assets and deployment."""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from lakemill.plants.layout import SITES
from lakemill.project import Project
from lakemill.seeds.assets import Asset, read_assets
from lakemill.ui.web import delivering
from lakemill.ui.web.context import Admin, AppContext, Context, Reader, require
from lakemill.ui.web.jobs import Job
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.users import User
from lakemill.warehouse.workspace import require_databricks, require_sdk

router = APIRouter(tags=["Operations"])


class Delivery(BaseModel):
    target: str = Field("", description="A Databricks target. By default the server's own.")
    dry_run: bool = Field(False, description="Show the plan and change nothing.")
    plan: str = Field("", description="From a dry run. Nothing is done unless the plan is still that one.")


@router.get("/operations")
def operations(context: Context, user: Reader, minutes: Annotated[int, Query(ge=1, le=60)] = 10) -> list[Any]:
    """How each plant site is doing now, with each tag's series over the last minutes."""
    require(user, "reader")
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
    asset = read_assets(context.project).get(name)
    if not asset or not _owns(user, asset):
        raise Refusal(403, "Only an asset's owner may promote it.")
    project = _target(context, body)
    return context.jobs.start(
        Job("promotion", user.name, f"{asset.title} to {project.target}"),
        lambda job: delivering.promote(context, job, project, asset, user, body.dry_run, body.plan),
    )


@router.post("/deploy", status_code=202)
def deploy(body: Delivery, context: Context, user: Admin) -> Job:
    """Start a job that does `lakemill deploy`. For admins."""
    project = _target(context, body)

    return context.jobs.start(
        Job("deployment", user.name, project.target),
        lambda job: delivering.deploy(context, job, project, body.dry_run, body.plan),
        alone=True,
    )


def _owns(user: User, asset: Asset | None) -> bool:
    require_sdk()
    from lakemill.databricks.assets import is_owner

    return asset is not None and is_owner(asset, user.name, user.groups)


def _target(context: AppContext, body: Delivery) -> Project:
    project = Project.find(body.target or context.project.target, context.project.root)
    require_databricks(project)
    return project
