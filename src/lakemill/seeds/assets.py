"""`seeds/assets.csv`: the Genie spaces and dashboards that go from one environment to the next."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lakemill.project import LOCAL, Project
from lakemill.seeds import cells
from lakemill.seeds.layout import SeedFile
from lakemill.seeds.names import snake_case, suggest
from lakemill.seeds.options import read_options
from lakemill.seeds.reading import RESERVED_ON_WINDOWS, SeedProblems
from lakemill.seeds.records import Place
from lakemill.seeds.sheet import Row, read_sheet

ASSETS = SeedFile(
    "assets",
    ("asset", "kind", "owner", "environments", "permissions", "options", "description"),
    ("asset", "kind", "environments"),
)
KINDS = {"genie": "genie", "genie space": "genie", "dashboard": "dashboard"}
LEVELS = {"view": "CAN_READ", "run": "CAN_RUN", "edit": "CAN_EDIT", "manage": "CAN_MANAGE"}
OPTIONS = {
    "id": "Its id in the first environment, when several there have its title.",
    "credentials": "Whose rights a dashboard's queries use: `viewer` (the default) or `publisher`.",
}


@dataclass(frozen=True, slots=True)
class Asset:
    place: Place
    title: str
    kind: str
    owner: str
    environments: tuple[str, ...]
    """It is authored in the first, and promoted to the others."""
    permissions: Mapping[str, str]
    """Each principal's level, as Databricks names it."""
    options: Mapping[str, str]

    @property
    def name(self) -> str:
        return snake_case(self.title)


def read_assets(project: Project) -> dict[str, Asset]:
    """By `name`. Raises `SeedProblems`."""
    sheet = read_sheet(project.root, ASSETS.path(), ASSETS)
    assets: dict[str, Asset] = {}
    for row in sheet.rows:
        asset = _asset(row)
        if not asset.name or len(asset.name.encode()) > 200 or asset.name in RESERVED_ON_WINDOWS:
            row.refuse(f'"{asset.title}" cannot name an asset. Give its title, as Databricks shows it.')
        elif assets.setdefault(asset.name, asset) is not asset:
            row.refuse(f"line {assets[asset.name].place.line} has the same name. Retitle one of them.")
    if sheet.problems:
        raise SeedProblems(sheet.problems)
    return assets


def _asset(row: Row) -> Asset:
    kind = KINDS.get(row["kind"].lower(), "")
    if not kind:
        row.refuse(f'no kind named "{row["kind"]}". Use genie or dashboard.')
    environments = cells.items(row["environments"].lower())
    named = all(re.fullmatch(r"[a-z][a-z0-9_]*", name) and name != LOCAL for name in environments)
    if not environments or not named or len(set(environments)) < len(environments):
        row.refuse("environments lists Databricks targets once each, the author's first: dev|test|prod.")
    options = read_options(row, {}, OPTIONS)
    if "credentials" in options:
        options["credentials"] = options["credentials"].lower()
        if kind == "genie" or options["credentials"] not in ("viewer", "publisher"):
            row.refuse("the option credentials is for dashboards, and is viewer or publisher.")
    owner = cells.text(row["owner"])
    if re.search("[|,;]", owner):
        row.refuse("owner is one person's address, or one group. List the others under permissions.")
    return Asset(row.place, cells.text(row["asset"]), kind, owner, environments, _permissions(row), options)


def _permissions(row: Row) -> dict[str, str]:
    found = {}
    for item in cells.items(row["permissions"].replace(";", "|")):
        principal, _, level = (part.strip() for part in item.rpartition("="))
        level = re.sub("^can[ _]", "", level.lower()).replace("read", "view")
        if not principal or "=" in principal:
            row.refuse(
                f'"{item}" is not understood. Write who=level, as in analysts=run|ana@example.com=edit.'
            )
        elif level not in LEVELS:
            row.refuse(f'no level named "{level}". {suggest(level, LEVELS)}')
        elif principal in found:
            row.refuse(f"permissions names {principal} twice. Keep one.")
        else:
            found[principal] = LEVELS[level]
    return found
