"""Genie spaces and dashboards in a workspace, behind one interface."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from databricks.sdk.errors import AlreadyExists, NotFound, PermissionDenied, ResourceConflict
from databricks.sdk.service.dashboards import Dashboard, GenieSpace, LifecycleState

from lakemill.databricks.assets.definition import Definition
from lakemill.errors import LakemillError
from lakemill.warehouse.workspace import Workspace, pages


@dataclass(frozen=True)
class Live:
    id: str
    definition: Definition
    folder: str
    warehouse_id: str
    etag: str | None

    def is_in(self, folder: str) -> bool:
        # The API leaves the prefix out of some paths.
        return f"{self.folder.removeprefix('/Workspace')}/".startswith(
            f"{folder.removeprefix('/Workspace')}/"
        )


class Remote(ABC):
    permission_type: ClassVar[str]

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.client = workspace, workspace.client
        self._titles: dict[str, str] | None = None
        self.withheld: set[str] = set()
        """Titles, casefolded, of which `titled` passed one over."""

    @abstractmethod
    def _list(self) -> Iterator[tuple[str, str]]: ...

    @abstractmethod
    def _get(self, id_: str) -> Live | None: ...

    @abstractmethod
    def _create(self, definition: Definition, folder: str) -> str: ...

    @abstractmethod
    def update(self, live: Live, definition: Definition) -> None:
        """Refused by the workspace when the asset changed after `live` was read."""

    @abstractmethod
    def trash(self, id_: str) -> None: ...

    @abstractmethod
    def url(self, id_: str) -> str: ...

    def is_published(self, id_: str, as_publisher: bool) -> bool:
        return True

    def publish(self, id_: str, as_publisher: bool) -> None:
        """A Genie space has no draft."""
        return

    def titles(self) -> dict[str, str]:
        """By id. Listed once, however many assets are looked up."""
        if self._titles is None:
            self._titles = dict(self._list())
        return self._titles

    def get(self, id_: str) -> Live | None:
        try:
            return self._get(id_)
        except NotFound:
            return None

    def titled(self, title: str) -> list[Live]:
        """But for those whose content is withheld: a space is listed to all who may use it."""
        found = []
        for id_, other in self.titles().items():
            try:
                if other.strip().casefold() == title.casefold() and (live := self.get(id_)):
                    found.append(live)
            except PermissionDenied:
                self.withheld.add(title.casefold())
        return found

    def create(self, definition: Definition, folder: str) -> str:
        """The SDK repeats a request whose answer was lost, so one call may make two, or refuse its own."""
        before = set(self.titles())
        self.client.workspace.mkdirs(folder)
        made, refusal = "", None
        try:
            made = self._create(definition, folder)
        except (AlreadyExists, ResourceConflict) as error:
            refusal = error
        self._titles = None
        new = [
            live.id for live in self.titled(definition.title) if live.is_in(folder) and live.id not in before
        ]
        if not made and not new:
            raise LakemillError(f"{folder} already holds something of that name: {refusal}")
        kept = made or new[0]
        for twin in set(new) - {kept}:
            self.trash(twin)
        return kept


class Spaces(Remote):
    permission_type = "genie"

    def _list(self) -> Iterator[tuple[str, str]]:
        for page in pages(self.client.genie.list_spaces):
            yield from ((space.space_id, space.title) for space in page.spaces or ())

    def _get(self, id_: str) -> Live:
        space: GenieSpace = self.client.genie.get_space(id_, include_serialized_space=True)
        body = json.loads(space.serialized_space or "{}")
        definition = Definition.of("genie", space.title, space.description or "", body)
        return Live(id_, definition, space.parent_path or "", space.warehouse_id or "", space.etag)

    def _create(self, definition: Definition, folder: str) -> str:
        return self.client.genie.create_space(parent_path=folder, **self._fields(definition)).space_id

    def update(self, live: Live, definition: Definition) -> None:
        self.client.genie.update_space(live.id, etag=live.etag, **self._fields(definition))

    def _fields(self, definition: Definition) -> dict[str, str]:
        return {
            "warehouse_id": self.workspace.warehouse_id,
            "serialized_space": json.dumps(definition.body),
            "title": definition.title,
            "description": definition.description,
        }

    def trash(self, id_: str) -> None:
        self.client.genie.trash_space(id_)

    def url(self, id_: str) -> str:
        return f"{self.client.config.host}/genie/rooms/{id_}"


class Dashboards(Remote):
    permission_type = "dashboards"

    def _list(self) -> Iterator[tuple[str, str]]:
        return ((each.dashboard_id or "", each.display_name or "") for each in self.client.lakeview.list())

    def _get(self, id_: str) -> Live | None:
        found = self.client.lakeview.get(id_)
        if found.lifecycle_state == LifecycleState.TRASHED:
            return None
        body = json.loads(found.serialized_dashboard or "{}")
        definition = Definition.of("dashboard", found.display_name or "", "", body)
        return Live(id_, definition, found.parent_path or "", found.warehouse_id or "", found.etag)

    def _create(self, definition: Definition, folder: str) -> str:
        dashboard, catalog = self._draft(definition)
        dashboard.parent_path = folder
        return self.client.lakeview.create(dashboard, dataset_catalog=catalog).dashboard_id or ""

    def update(self, live: Live, definition: Definition) -> None:
        dashboard, catalog = self._draft(definition)
        dashboard.etag = live.etag
        self.client.lakeview.update(live.id, dashboard, dataset_catalog=catalog)

    def _draft(self, definition: Definition) -> tuple[Dashboard, str | None]:
        """The default catalog overrides every dataset's own, so it is given only where they all agree."""
        catalogs = {dataset.get("catalog") for dataset in definition.body.get("datasets", ())}
        dashboard = Dashboard(
            display_name=definition.title,
            serialized_dashboard=json.dumps(definition.body),
            warehouse_id=self.workspace.warehouse_id,
        )
        return dashboard, catalogs.pop() if len(catalogs) == 1 else None

    def is_published(self, id_: str, as_publisher: bool) -> bool:
        try:
            return bool(self.client.lakeview.get_published(id_).embed_credentials) == as_publisher
        except NotFound:
            return False

    def publish(self, id_: str, as_publisher: bool) -> None:
        # Left out, embed_credentials is true, and every viewer would query with the publisher's rights.
        self.client.lakeview.publish(
            id_, embed_credentials=as_publisher, warehouse_id=self.workspace.warehouse_id
        )

    def trash(self, id_: str) -> None:
        self.client.lakeview.trash(id_)

    def url(self, id_: str) -> str:
        return f"{self.client.config.host}/dashboardsv3/{id_}/published"


def remotes(workspace: Workspace) -> dict[str, Remote]:
    return {"genie": Spaces(workspace), "dashboard": Dashboards(workspace)}
