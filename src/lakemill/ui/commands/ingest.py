"""`lakemill ingest`."""

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._loading import AcceptShrink, Reload
from lakemill.ui.commands._options import Select, Target


def register(app: typer.Typer) -> None:
    @app.command("ingest")
    def command(
        select: Select = None,
        target: Target = LOCAL,
        reload: Reload = False,
        accept_shrink: AcceptShrink = False,
    ) -> None:
        """Read the sources into bronze."""
        from lakemill.seeds import select_tables

        project = Project.find(target)
        selection = select_tables(project, select)

        from lakemill.governance.erasure.edits import follow_edits
        from lakemill.pipeline.ingest import ingest
        from lakemill.pipeline.run.identity import new_run_id
        from lakemill.pipeline.run.progress import progress
        from lakemill.pipeline.run.summary import describe_loads
        from lakemill.seeds.sync import refresh_plans
        from lakemill.warehouse.lock import exclusive

        with exclusive(project), progress() as show:
            follow_edits(project, selection)
            loads = ingest(
                project, selection, new_run_id(), reload, accept_shrink=accept_shrink, progress=show
            )
            refresh_plans(project, selection.seeds, project)
            held = follow_edits(project, selection)
        print(describe_loads(loads))
        for model, why in held.items():
            print(f"{model.replace('__', '.', 1)}: {why}")
        if held or not all(load.ok for load in loads):
            raise typer.Exit(1)
