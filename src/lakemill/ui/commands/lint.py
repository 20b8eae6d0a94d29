"""`lakemill lint`."""

import typer

from lakemill.errors import LakemillError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target


def register(app: typer.Typer) -> None:
    @app.command("lint")
    def command(select: Select = None, target: Target = LOCAL) -> None:
        """Run sqlfluff on hand-written models, and on the SQL that the seeds render to."""
        from lakemill.authoring.review import lint
        from lakemill.seeds import select_tables
        from lakemill.ui.commands._compiling import run_dbt

        lint.require_sqlfluff()
        project = Project.find(target)
        selection = select_tables(project, select)
        generated = {table.model for tables in (selection.tables, selection.marts) for table in tables}
        nodes = [result.node for result in run_dbt(project, selection, "compile")] if generated else []
        rendered = {node.compiled_path: node.compiled_code for node in nodes if node.name in generated}
        faults = [*lint.hand_written_faults(project, selection), *lint.rendered_faults(project, rendered)]
        if faults:
            raise LakemillError(
                "\n".join([*faults, "`sqlfluff fix FILE` mends the layout of a hand-written model."])
            )
        print(
            f"No faults in {len(selection.hand_written):,} hand-written and {len(rendered):,} other models."
        )
