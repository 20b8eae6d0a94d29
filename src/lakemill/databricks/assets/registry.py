"""Choosing among the registered assets, and who owns them."""

from collections.abc import Iterable, Sequence

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.assets import Asset, read_assets
from lakemill.seeds.names import snake_case, suggest


class NotOwner(UsageError):
    """Someone other than its owner asked to promote an asset."""


def choose(project: Project, names: Sequence[str]) -> list[Asset]:
    """By title or by file name. All of them, when none is named."""
    assets = read_assets(project)
    for name in names:
        if snake_case(name) not in assets:
            advice = suggest(snake_case(name), assets, "Add a row for it.")
            raise UsageError(f'seeds/assets.csv has no asset named "{name}". {advice}')
    return [assets[name] for name in dict.fromkeys(map(snake_case, names)) or assets]


def is_owner(asset: Asset, user: str, groups: Iterable[str] = ()) -> bool:
    return bool(asset.owner) and asset.owner.casefold() in {name.casefold() for name in (user, *groups)}
