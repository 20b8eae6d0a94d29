"""A deployment, for the command line and the REST API: what is released must be what `sync` would write."""

from collections.abc import Callable
from pathlib import Path

from lakemill.databricks.deploy import Change, Report, deploy, write_bundle
from lakemill.errors import UsageError
from lakemill.plants import site_alert_query
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.sync import checked_sync
from lakemill.warehouse.workspace import require_databricks


def deploy_project(
    project: Project, *, dry_run: bool = False, told: Callable[[Change], None] = lambda change: None
) -> Report:
    _require_synced(project)
    return deploy(project, site_alert_query(project), dry_run=dry_run, told=told)


def bundle_project(project: Project, folder: Path | None) -> Path:
    _require_synced(project)
    return write_bundle(project, site_alert_query(project), folder)


def _require_synced(project: Project) -> None:
    require_databricks(project)
    if stale := checked_sync(project, select_tables(project), dry_run=True, ask_warehouse=False):
        raise UsageError(
            f"{stale[0].file} is out of date. Run `lakemill sync`, commit what it writes, and deploy."
        )
