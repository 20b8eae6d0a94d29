"""One copy of a mart, at one destination."""

from abc import ABC, abstractmethod
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from lakemill.kinds import Request
from lakemill.secrets import Secrets
from lakemill.seeds.publishing import Destination, copy_name
from lakemill.seeds.records import Connection, Mart, Place, Seeds

OWN_FOLDER = "published"
"""The connection of a destination that names none. Configure its `location` to move the folder."""


class Copy(ABC):
    format: str
    shown: str
    """Where it is, without secrets."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def replace(self, parquet: Path) -> None:
        """Readers see the old rows or those of this file, whatever stops it on the way."""

    def purge(self) -> None:  # noqa: B027 - most destinations keep no history
        """Remove the earlier versions."""


def copy_of(mart: Mart, destination: Destination, seeds: Seeds, secrets: Secrets) -> Copy:
    from lakemill.kinds.files import location_of, storage_of

    project, name = secrets.project, copy_name(mart, destination)
    own = Connection(Place("", 0), OWN_FOLDER, "files", f"{OWN_FOLDER}/{project.target}", {})
    connection = seeds.connections[destination.connection] if destination.connection else own
    # A connection means here what it means as a source, and its kind reads no more of a request than this.
    request = cast(
        Request,
        SimpleNamespace(
            project=project,
            feed=SimpleNamespace(connection=connection),
            location=secrets.location(connection),
            secret=lambda secret: secrets.get(connection.name, secret),
        ),
    )
    if destination.format == "sql":
        from lakemill.kinds.sql import login
        from lakemill.pipeline.publish.database import TableCopy

        return TableCopy(login(request), connection.options.get("schema"), name, mart.model)
    from lakemill.pipeline.publish.files import FILE_COPIES

    return FILE_COPIES[destination.format](project, location_of(request), storage_of(request), name)
