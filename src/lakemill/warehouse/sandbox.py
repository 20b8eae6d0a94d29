"""Keeps the SQL of a process from the host's files and the network, on an engine that runs inside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lakemill.project import Project
from lakemill.warehouse import connect, traits


@dataclass
class Sandbox:
    folders: Sequence[Path] | None = None
    """What SQL may still reach. None leaves it free."""
    is_shared: bool = False
    """The database is open for writing, and DuckDB refuses a second connection in another mode."""


SANDBOX = Sandbox()


def confine(folders: Sequence[Path] = ()) -> None:
    """Every warehouse that this process opens from now on reaches only `folders`."""
    SANDBOX.folders = folders


@contextmanager
def confining_dbt(project: Project) -> Iterator[None]:
    """Around a call of dbt. All of a process's connections to one file share the first one's settings.

    A dbt in another process finds the file locked, so it cannot run outside the sandbox either.
    """
    if SANDBOX.folders is None or SANDBOX.is_shared or not traits(project).is_embedded:
        yield
        return
    with connect(project):
        SANDBOX.is_shared = True
        try:
            yield
        finally:
            SANDBOX.is_shared = False
