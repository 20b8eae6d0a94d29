"""How a lock's holder shows that it lives: it rewrites a file in a volume, which needs no SQL warehouse."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from lakemill.project import Project
from lakemill.warehouse.base import Warehouse
from lakemill.warehouse.identity import catalog_name
from lakemill.warehouse.volumes import modified
from lakemill.warehouse.workspace import WorkspaceError, open_workspace

SCHEMA, VOLUME = "ops", "locks"
PATIENCE = 10


@contextmanager
def beating(project: Project, holder: str, every: float, otherwise: Callable[[], None]) -> Iterator[None]:
    """`otherwise` is called in place of a beat that fails."""
    stopped, has_file = threading.Event(), False
    path = f"{_folder(project)}/{_file(holder)}"

    def beat() -> None:
        nonlocal has_file
        while not stopped.wait(every):
            try:
                _write(project, path)
                has_file = True
            except WorkspaceError:
                otherwise()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        if has_file:
            with suppress(WorkspaceError), open_workspace(project, PATIENCE) as workspace:
                workspace.client.files.delete(path)


def last_beat(project: Project, warehouse: Warehouse, holder: str) -> float:
    """In seconds since 1970, or 0 for none."""
    warehouse.execute(f"create volume if not exists {SCHEMA}.{VOLUME}")
    return modified(warehouse, _folder(project)).get(_file(holder), 0)


def _folder(project: Project) -> str:
    return f"/Volumes/{catalog_name(project)}/{SCHEMA}/{VOLUME}"


def _file(holder: str) -> str:
    return holder.rpartition(" ")[2]


def _write(project: Project, path: str) -> None:
    with open_workspace(project, PATIENCE) as workspace:
        from databricks.sdk.errors import AlreadyExists, NotFound, ResourceAlreadyExists
        from databricks.sdk.service.catalog import VolumeType

        client = workspace.client
        try:
            client.files.upload(path, io.BytesIO(b"alive"), overwrite=True)
        except NotFound:
            with suppress(AlreadyExists, ResourceAlreadyExists):
                client.volumes.create(workspace.catalog, SCHEMA, VOLUME, VolumeType.MANAGED)
            client.files.upload(path, io.BytesIO(b"alive"), overwrite=True)
