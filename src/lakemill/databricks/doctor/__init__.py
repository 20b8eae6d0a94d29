"""Tries everything that a target needs, and says what to mend."""

from collections.abc import Iterator

from lakemill.databricks.doctor.engine import Conform, engine_findings
from lakemill.databricks.doctor.finding import Finding
from lakemill.databricks.doctor.sources import source_findings
from lakemill.databricks.doctor.workspace import workspace_findings
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.warehouse import traits

__all__ = ["Finding", "examine"]


def examine(
    project: Project, selection: Selection, conform: Conform, most_objects: int | None
) -> Iterator[Finding]:
    """Findings come one by one, since each may wait on a network. None stops the others."""
    yield from engine_findings(project, conform)
    if traits(project).has_workspace:
        yield from workspace_findings(project, selection)
    yield from source_findings(project, selection, most_objects)
