"""Tries the parts of the workspace's API that `deploy` and `assets` use. It changes nothing there."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import PurePosixPath

from lakemill.databricks.doctor.finding import Finding, attempt
from lakemill.errors import LakemillError
from lakemill.kinds._managed import is_managed
from lakemill.project import Project
from lakemill.seeds.assets import read_assets
from lakemill.seeds.deployment import Deployment, read_deployment
from lakemill.seeds.records import Selection
from lakemill.warehouse.workspace import Workspace, open_workspace, reported

PATIENCE = 15


def workspace_findings(project: Project, selection: Selection) -> Iterator[Finding]:
    with ExitStack() as stack:
        opened: list[Workspace] = []

        def sign_in() -> str:
            opened.append(stack.enter_context(open_workspace(project, PATIENCE)))
            with reported():
                return opened[0].me

        yield (signed_in := attempt("workspace", sign_in))
        for what, trial, needed in _trials(project, selection, opened[0]) if signed_in.status == "ok" else ():
            yield attempt(what, reported()(trial), needed=needed)


def _trials(
    project: Project, selection: Selection, workspace: Workspace
) -> Iterator[tuple[str, Callable[[], object], bool]]:
    client, settings = workspace.client, read_deployment(project)
    kinds = {asset.kind for asset in read_assets(project).values() if project.target in asset.environments}
    managed = {
        f.connection.options["managed"]
        for t in selection.tables
        for f in t.feeds
        if f.active and is_managed(f)
    }
    yield "workspace folder", partial(_folder, workspace, settings), True
    yield "list jobs", lambda: next(client.jobs.list(limit=1), None), True
    yield "list alerts", lambda: next(client.alerts_v2.list_alerts(page_size=1), None), True
    yield "list pipelines", lambda: next(client.pipelines.list_pipelines(max_results=1), None), bool(managed)
    yield "list Genie spaces", lambda: client.genie.list_spaces(page_size=1), "genie" in kinds
    yield "list dashboards", lambda: next(client.lakeview.list(page_size=1), None), "dashboard" in kinds
    yield (
        "read the catalog's grants",
        lambda: client.grants.get("catalog", workspace.catalog, max_results=0),
        False,
    )
    for name in sorted(managed):
        yield f"Unity Catalog connection {name}", partial(client.connections.get, name), True
    if scope := settings.secret_scope:
        yield (
            f"secret scope {scope}",
            lambda: f"{len(list(client.secrets.list_secrets(scope)))} secrets",
            True,
        )


def _folder(workspace: Workspace, settings: Deployment) -> str:
    from databricks.sdk.errors import NotFound

    try:
        workspace.client.workspace.get_status(settings.root)
    except NotFound:
        groups = {group.display for group in workspace.client.current_user.me().groups or ()}
        if PurePosixPath(settings.root).parent.name == "Workspace" and "admins" not in groups:
            raise LakemillError(
                f"{settings.root} does not exist, and only an administrator can make a folder there."
                f" Have it made, with CAN MANAGE for {workspace.me}, or set folder in deploy.toml."
            ) from None
        return f"{settings.root} will be made by the first deployment"
    return settings.root
