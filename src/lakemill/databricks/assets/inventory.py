"""Every Genie space and dashboard of a workspace, with what is amiss about each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from databricks.sdk.errors import PermissionDenied

from lakemill.databricks.assets.remote import Live, Remote, remotes
from lakemill.project import Project
from lakemill.seeds.assets import Asset, read_assets
from lakemill.seeds.deployment import read_deployment
from lakemill.seeds.names import snake_case
from lakemill.warehouse import WarehouseError, connect
from lakemill.warehouse.workspace import open_workspace, pages

COPY_MARKS = re.compile(
    r"^(copy|clone) of |\((copy|clone)( of)?\)|\(\d+\)$|[ _-]+(copy|clone|old|new|final|backup|v\d+)( \d+)?$"
    r"| \d{4}-\d\d-\d\d \d\d:\d\d:\d\d$"
)
CONTENT = ("sql", "queryLines", "identifier", "asset_name", "content")
ORIGINAL = "not promoted: the author's original, or made by hand"
ALIKE = 0.8
COMMON = 200
"""A query that more assets than this share tells nothing about which is a copy of which."""
VIEWS = """
select distinct request_params['dashboard_id'] as id from system.access.audit
where service_name = 'dashboards' and action_name in ('getPublishedDashboard', 'executeQuery')
  and event_date >= ?
"""


@dataclass
class Listed:
    title: str
    kind: str
    id: str
    folder: str = ""
    owner: str = ""
    findings: list[str] = field(default_factory=list)


def inventory(project: Project, unused_days: int = 90) -> list[Listed]:
    registered = [asset for asset in read_assets(project).values() if project.target in asset.environments]
    root = read_deployment(project).root
    since = datetime.now(UTC) - timedelta(days=unused_days)
    listed = []
    with open_workspace(project) as workspace:
        for kind, remote in remotes(workspace).items():
            found = [
                (item, live)
                for item, live in _read(kind, remote)
                # Another environment's copies, where environments share a workspace.
                if not (live and live.is_in(root) and not live.is_in(f"{root}/{project.target}"))
            ]
            own = [asset for asset in registered if asset.kind == kind]
            listed += _register(project, own, found, root)
            _mark_unused(project, remote, [item for item, _ in found], since, unused_days)
            _mark_copies([pair for pair in found if ORIGINAL not in pair[0].findings])
    return sorted(listed, key=lambda item: (item.kind, item.title.casefold(), item.id))


def _read(kind: str, remote: Remote) -> Iterator[tuple[Listed, Live | None]]:
    for id_, title in remote.titles().items():
        try:
            live = remote.get(id_)
        except PermissionDenied:
            yield Listed(title, kind, id_, findings=["content not readable"]), None
        else:
            if live:
                yield Listed(title, kind, id_, live.folder), live


def _register(
    project: Project, assets: list[Asset], found: list[tuple[Listed, Live | None]], root: str
) -> list[Listed]:
    by_name = {asset.name: asset for asset in assets}
    by_id = {asset.options["id"]: asset for asset in assets if "id" in asset.options}
    seen = set()
    for item, live in found:
        asset = by_id.get(item.id) or by_name.get(snake_case(item.title))
        if asset and asset.environments[0] == project.target:
            asset = asset if asset.options.get("id", item.id) == item.id else None
        elif asset and live and not live.is_in(root):
            # Where environments share a workspace, calling it a stray copy would get the original deleted.
            item.owner = asset.owner
            item.findings.append(ORIGINAL)
            continue
        if asset:
            seen.add(asset.name)
            item.owner = asset.owner
        item.findings += ["not registered"] * (not asset) + ["no owner"] * (not item.owner)
    absent = [
        Listed(asset.title, asset.kind, "", "", asset.owner, ["absent"] + ["no owner"] * (not asset.owner))
        for asset in assets
        if asset.name not in seen
    ]
    return [item for item, _ in found] + absent


def _mark_unused(project: Project, remote: Remote, items: list[Listed], since: datetime, days: int) -> None:
    viewed = _viewed(project, since) if items and items[0].kind == "dashboard" else None
    for item in items:
        used = (
            _asked(remote, item.id, since)
            if item.kind == "genie"
            else None
            if viewed is None
            else item.id in viewed
        )
        if used is None:
            lacking = "manage rights" if item.kind == "genie" else "access to system.access.audit"
            item.findings.append(f"use unknown without {lacking}")
        elif not used:
            item.findings.append(f"unused for {days} days")


def _viewed(project: Project, since: datetime) -> set[str] | None:
    with connect(project) as warehouse:
        try:
            return {row["id"] for row in warehouse.rows(VIEWS, [since.date()])}
        except WarehouseError:
            return None


def _asked(remote: Remote, id_: str, since: datetime) -> bool | None:
    try:
        return any(
            (conversation.created_timestamp or 0) >= since.timestamp() * 1000
            for page in pages(remote.client.genie.list_conversations, id_, include_all=True)
            for conversation in page.conversations or ()
        )
    except PermissionDenied:
        return None


def _mark_copies(found: list[tuple[Listed, Live | None]]) -> None:
    """The original is the registered one, else the one with the shortest title."""
    stems: dict[str, Listed] = {}
    holders: dict[str, list[int]] = {}
    ordered = sorted(
        found, key=lambda pair: ("not registered" in pair[0].findings, len(pair[0].title), pair[0].id)
    )
    contents = [set(_content(live.definition.body, "")) if live else set() for _, live in ordered]
    for index, (item, _) in enumerate(ordered):
        original = stems.setdefault(snake_case(COPY_MARKS.sub("", item.title.casefold().strip())), item)
        own = contents[index]
        rivals = {
            other
            for piece in own
            if len(holders.get(piece, ())) <= COMMON
            for other in holders.get(piece, ())
        }
        alike = [
            other for other in rivals if len(own & contents[other]) >= ALIKE * len(own | contents[other])
        ]
        original = ordered[min(alike)][0] if alike else original
        if original is not item:
            item.findings.append(f'looks like a copy of "{original.title}"')
        for piece in own:
            holders.setdefault(piece, []).append(index)


def _content(node: Any, key: str) -> Iterator[str]:
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _content(value, name)
    elif key in CONTENT and all(isinstance(item, str) for item in node):
        yield " ".join("".join(node).casefold().split())
    elif isinstance(node, list):
        for item in node:
            yield from _content(item, key)
