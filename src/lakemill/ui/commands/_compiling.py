"""dbt commands that read the warehouse and write no data."""

from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.build.dbt import invoke
from lakemill.pipeline.build.selectors import selectors
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.warehouse.lock import exclusive


def run_dbt(project: Project, selection: Selection, *command: str) -> Any:
    with exclusive(project):
        outcome = invoke(project, selection, [*command, *selectors(project, selection)], {})
    if not outcome.success:
        raise LakemillError(f"dbt {' '.join(command)} failed: {outcome.exception or 'see logs/dbt.log'}")
    return outcome.result
