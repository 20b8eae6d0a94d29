"""`lakemill publish`."""

from typing import Annotated

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target

Force = Annotated[bool, typer.Option("--force", help="Write marts that have not changed too.")]
Purge = Annotated[bool, typer.Option("--purge", help="Write every copy, and remove its earlier versions.")]


def register(app: typer.Typer) -> None:
    @app.command("publish")
    def command(
        select: Select = None, target: Target = LOCAL, force: Force = False, purge: Purge = False
    ) -> None:
        """Copy marts to Parquet, Delta, CSV or a SQL database."""
        from lakemill.seeds import select_tables

        project = Project.find(target)
        selection = select_tables(project, select)

        from lakemill.pipeline.publish import describe_copies
        from lakemill.pipeline.run.identity import new_run_id
        from lakemill.pipeline.run.progress import progress
        from lakemill.pipeline.run.publishing import publish_sound
        from lakemill.warehouse.lock import exclusive

        with exclusive(project), progress() as show:
            copies = publish_sound(project, selection, new_run_id(), show, force=force, purge=purge)
        print(describe_copies(copies))
        if not all(copy.ok for copy in copies):
            raise typer.Exit(1)
