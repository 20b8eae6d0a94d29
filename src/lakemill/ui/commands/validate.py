"""`lakemill validate`."""

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._loading import AcceptShrink
from lakemill.ui.commands._options import Select, Target


def register(app: typer.Typer) -> None:
    @app.command("validate")
    def command(select: Select = None, accept_change: AcceptShrink = False, target: Target = LOCAL) -> None:
        """Run Great Expectations over silver and gold."""
        from lakemill.seeds import select_tables

        project = Project.find(target)
        selection = select_tables(project, select)

        from lakemill.pipeline.run.identity import new_run_id
        from lakemill.pipeline.validate import describe_validations, validate
        from lakemill.warehouse.lock import exclusive

        with exclusive(project):
            tables = validate(project, selection, new_run_id(), accept_change=accept_change)
        print(describe_validations(tables))
        if not all(table.ok for table in tables):
            raise typer.Exit(1)
