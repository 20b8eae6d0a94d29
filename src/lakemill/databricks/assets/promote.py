"""Puts a saved asset in a target, or an earlier version back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from databricks.sdk.errors import NotFound

from lakemill.databricks.assets.definition import file_of, read_saved
from lakemill.databricks.assets.delivery import Delivery, Order, Outcome
from lakemill.databricks.assets.log import Entry
from lakemill.databricks.assets.pull import pull
from lakemill.databricks.assets.registry import NotOwner, choose, is_owner
from lakemill.databricks.assets.rewrite import Rewritten, rewrite, rewrite_for
from lakemill.databricks.assets.site import Site, open_site
from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.seeds.assets import Asset
from lakemill.warehouse.workspace import reported, require_databricks


def promote(
    project: Project, names: Sequence[str] = (), *, by: str = "", force: bool = False, dry_run: bool = False
) -> list[Outcome]:
    """The named assets, else all that list the target. One that is refused stops no other."""
    assets = _bound_for(project, names)
    order = Order("promote", by, force, dry_run)
    with open_site(project, writing=not dry_run and bool(assets)) as site:
        return [_attempt(site, asset, partial(_from_file, site, asset), order) for asset in assets]


def promote_as_owner(
    project: Project,
    name: str,
    user: str,
    groups: Iterable[str] = (),
    *,
    fresh: bool = True,
    dry_run: bool = False,
) -> Outcome:
    """The owner's button. It first pulls the author's latest, unless `fresh` is false or it is a dry run."""
    (asset,) = _bound_for(project, [name])
    if not is_owner(asset, user, groups):
        raise NotOwner(
            f"Only its owner, {asset.owner or 'whom the seed does not name'}, may promote {asset.title}."
        )
    if fresh and not dry_run:
        (pulled,) = pull(replace(project, target=asset.environments[0]), [name])
        if pulled.status == "failed":
            return Outcome(asset.title, project.target, "refused", message=pulled.message)
    return promote(project, [name], by=user, dry_run=dry_run)[0]


def rollback(
    project: Project,
    name: str,
    to: int | None = None,
    *,
    by: str = "",
    force: bool = False,
    dry_run: bool = False,
) -> Outcome:
    """To the numbered entry of the history, else to what the latest promotion replaced."""
    (asset,) = _bound_for(project, [name])
    with open_site(project, writing=not dry_run) as site:
        return _attempt(
            site, asset, partial(_from_log, site, asset, to), Order("rollback", by, force, dry_run)
        )


def history(project: Project, name: str) -> list[Entry]:
    (asset,) = _bound_for(project, [name])
    with open_site(project, writing=False) as site:
        return [entry for entry in site.log.of(asset.name, asset.kind) if entry.status == "done"]


def _bound_for(project: Project, names: Sequence[str]) -> list[Asset]:
    require_databricks(project)
    assets = choose(project, names)
    for asset in assets if names else ():
        if project.target not in asset.environments[1:]:
            raise UsageError(
                f"{asset.place}: {asset.title} is authored in {asset.environments[0]} and is not promoted to"
                f" {project.target}. Choose another target, or add this one to its environments."
            )
    return [asset for asset in assets if project.target in asset.environments[1:]]


def _from_file(site: Site, asset: Asset) -> Rewritten:
    if not asset.owner:
        raise LakemillError(f"{asset.place}: it has no owner. Name the person or group that answers for it.")
    saved = read_saved(site.project, asset)
    if saved is None:
        raise LakemillError(f"{file_of(asset)} does not exist. Run `lakemill assets pull` first.")
    return rewrite_for(site.project, saved, site.project.target, site.workspace.catalog)


def _from_log(site: Site, asset: Asset, to: int | None) -> Rewritten:
    versions = [entry for entry in site.log.of(asset.name, asset.kind) if entry.is_version]
    if to is None:
        # Counting from the promotion, and not from the present, makes a second rollback change nothing.
        latest = max(
            (entry for entry in versions if entry.action == "promote"), key=lambda e: e.entry, default=None
        )
        earlier = [
            entry for entry in versions if latest and entry.entry < latest.entry and entry.sent != latest.sent
        ]
    else:
        earlier = [entry for entry in versions if entry.entry == to]
    if not earlier:
        raise LakemillError(
            "there is no such earlier version. `lakemill assets history` lists those there are."
        )
    definition, catalog = site.log.definition(earlier[-1]), site.workspace.catalog
    return replace(
        rewrite(definition, catalog, {catalog.lower(): catalog}, ()), definition=definition, notes=[]
    )


def _attempt(site: Site, asset: Asset, prepare: Callable[[], Rewritten], order: Order) -> Outcome:
    try:
        with reported():
            wanted = prepare()
            _require_sources(site, wanted)
            return replace(Delivery(site, asset, wanted.definition, order).run(), notes=tuple(wanted.notes))
    except LakemillError as error:
        return Outcome(asset.title, site.project.target, "refused", message=str(error))


def _require_sources(site: Site, wanted: Rewritten) -> None:
    client = site.workspace.client

    def exists(name: str, is_table: bool) -> bool:
        try:
            return bool(client.tables.exists(name).table_exists if is_table else client.functions.get(name))
        except NotFound:
            return False

    names = sorted(wanted.tables | wanted.functions)
    if missing := [".".join(name) for name in names if not exists(".".join(name), name in wanted.tables)]:
        raise LakemillError(
            f"{site.project.target} lacks {', '.join(missing)}. Build what is missing there first, or map"
            " its catalog in deploy.toml."
        )
