"""A target as a place for promoted assets: its workspace, its log, and the lock on both."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from lakemill.databricks.assets.log import Log
from lakemill.databricks.assets.remote import Live, Remote, remotes
from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.seeds.assets import Asset
from lakemill.seeds.deployment import read_deployment
from lakemill.warehouse import connect
from lakemill.warehouse.lease import lease
from lakemill.warehouse.workspace import Workspace, open_workspace


@dataclass(frozen=True)
class Site:
    project: Project
    workspace: Workspace
    remotes: dict[str, Remote]
    folder: str
    log: Log
    check_lock: Callable[[], None]


@contextmanager
def open_site(project: Project, *, writing: bool) -> Iterator[Site]:
    folder = f"{read_deployment(project).root}/{project.target}/assets"
    with open_workspace(project) as workspace, ExitStack() as stack:
        held = stack.enter_context(lease(project, "assets")) if writing else None
        log = Log(held.warehouse if held else stack.enter_context(connect(project)))
        yield Site(project, workspace, remotes(workspace), folder, log, held.check if held else lambda: None)


def find_promoted(site: Site, asset: Asset) -> Live | None:
    """By the id in the log, which follows a rename or a move, else by its title in the target's folder."""
    remote = site.remotes[asset.kind]
    ids = [entry.remote_id for entry in site.log.of(asset.name, asset.kind) if entry.remote_id]
    if ids and (live := remote.get(ids[-1])):
        return live
    found = [live for live in remote.titled(asset.title) if live.is_in(site.folder)]
    if len(found) > 1:
        ids = [live.id for live in found]
        raise LakemillError(f"{site.folder} holds several with this title ({', '.join(ids)}). Keep one.")
    return found[0] if found else None
