"""`lakemill doctor`."""

import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from lakemill.errors import LakemillError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target

if TYPE_CHECKING:
    from lakemill.warehouse import Warehouse

OBJECTS = 25
Everything = Annotated[
    bool, typer.Option("--all", help=f"Try every object, not {OBJECTS} of each connection.")
]


def register(app: typer.Typer) -> None:
    @app.command()
    def doctor(select: Select = None, target: Target = LOCAL, everything: Everything = False) -> None:
        """Try the warehouse, the workspace and each connection, and check what the rules mean there."""
        from lakemill.seeds import select_tables

        project = Project.find(target)
        selection = select_tables(project, select)

        from lakemill.databricks.conformance import check_conformance
        from lakemill.databricks.doctor import examine
        from lakemill.warehouse.lock import exclusive

        def conform(warehouse: "Warehouse") -> str:
            result = check_conformance(project.root, warehouse)
            if result.differences:
                raise LakemillError("\n".join(result.differences))
            return f"{result.values:,} values"

        counts: Counter[str] = Counter()
        with exclusive(project):
            for finding in examine(project, selection, conform, None if everything else OBJECTS):
                counts[finding.status] += 1
                detail = textwrap.indent(finding.detail, " " * 6)
                detail = f": {finding.detail}" if finding.status == "ok" else f"\n{detail}"
                print(f"{finding.status:<6}{finding.what}{detail if finding.detail else ''}", flush=True)
        print(f"{counts['ok']} passed, {counts['warn']} warned, {counts['FAIL']} failed on {project.target}.")
        raise typer.Exit(int(counts["FAIL"] > 0))
