"""Saves assets from a workspace to `assets/`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lakemill.databricks.assets.definition import Saved, file_of, read_saved, render
from lakemill.databricks.assets.registry import choose
from lakemill.databricks.assets.remote import Live, Remote, remotes
from lakemill.databricks.assets.rewrite import rewrite_for
from lakemill.databricks.assets.site import find_promoted, open_site
from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.seeds.assets import Asset
from lakemill.seeds.deployment import read_deployment
from lakemill.seeds.editing import write_file
from lakemill.seeds.names import suggest
from lakemill.warehouse import traits
from lakemill.warehouse.workspace import open_workspace, reported


@dataclass(frozen=True)
class Pulled:
    asset: str
    file: str
    status: Literal["new", "changed", "unchanged", "failed"]
    message: str = ""


def pull(project: Project, names: Sequence[str] = (), *, dry_run: bool = False) -> list[Pulled]:
    """From where each is authored. A Databricks target takes them from there instead, to keep an edit."""
    by_target: dict[str, list[Asset]] = {}
    for asset in choose(project, names):
        target = project.target if traits(project).has_workspace else asset.environments[0]
        if target in asset.environments:
            by_target.setdefault(target, []).append(asset)
        elif names:
            raise UsageError(f"{asset.place}: {target} is not among the environments of {asset.title}.")
    results = []
    for target, assets in by_target.items():
        source = replace(project, target=target)
        with open_workspace(source) as workspace:
            kinds = remotes(workspace)
            for asset in assets:
                try:
                    with reported():
                        results.append(
                            _save(source, asset, _fetch(source, asset, kinds[asset.kind]), dry_run)
                        )
                except LakemillError as error:
                    results.append(Pulled(asset.title, file_of(asset), "failed", str(error)))
    return results


def _fetch(project: Project, asset: Asset, remote: Remote) -> Saved:
    catalog = remote.workspace.catalog
    if project.target == asset.environments[0]:
        return Saved(_authored(project, asset, remote).definition, project.target, catalog)
    with open_site(project, writing=False) as site:
        live = find_promoted(site, asset)
    if live is None:
        raise LakemillError(f"it has not been promoted to {project.target}.")
    fetched, before = Saved(live.definition, project.target, catalog), read_saved(project, asset)
    if before is None:
        return fetched
    # Back to the file's own names, so that the diff shows the edit and nothing else.
    return replace(before, definition=rewrite_for(project, fetched, before.target, before.catalog).definition)


def _authored(project: Project, asset: Asset, remote: Remote) -> Live:
    if "id" in asset.options:
        if live := remote.get(asset.options["id"]):
            return live
        raise LakemillError(f"{project.target} has no {asset.kind} with the id {asset.options['id']}.")
    # Where environments share a workspace, the promoted copies have the same title.
    root = read_deployment(project).root
    promoted = [f"{root}/{target}/assets" for target in asset.environments[1:]]
    found = [live for live in remote.titled(asset.title) if not any(map(live.is_in, promoted))]
    if not found and asset.title.casefold() in remote.withheld:
        raise LakemillError(
            f"{remote.workspace.me} may not edit the {asset.kind} with this title in {project.target}, and so"
            " cannot read what is in it. Share it with Can Edit."
        )
    if not found:
        advice = suggest(
            asset.title, remote.titles().values(), "Share it with the identity that lakemill uses."
        )
        raise LakemillError(f"{project.target} has no {asset.kind} with this title. {advice}")
    if len(found) > 1:
        choices = ", ".join(f"id={live.id} (in {live.folder})" for live in found)
        raise LakemillError(f"{project.target} has several with this title. Add one option: {choices}.")
    return found[0]


def _save(project: Project, asset: Asset, saved: Saved, dry_run: bool) -> Pulled:
    file = file_of(asset)
    path = project.root / file
    content = render(replace(saved, definition=replace(saved.definition, title=asset.title)))
    before = path.read_bytes().replace(b"\r\n", b"\n") if path.exists() else None
    if before == content:
        return Pulled(asset.title, file, "unchanged")
    if not dry_run:
        write_file(path, content)
    return Pulled(asset.title, file, "new" if before is None else "changed")
