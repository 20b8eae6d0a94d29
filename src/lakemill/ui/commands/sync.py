"""`lakemill sync`."""

from typing import Annotated

import typer

from lakemill.errors import LakemillError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target

SHOWN = 40
Check = Annotated[bool, typer.Option("--check", help="Write nothing, and fail if a file is out of date.")]


def register(app: typer.Typer) -> None:
    @app.command("sync")
    def command(select: Select = None, target: Target = LOCAL, check: Check = False) -> None:
        """Check the seeds, then compile them to plans, and write the suites."""
        from lakemill.seeds import select_tables
        from lakemill.seeds.sync import checked_sync, refresh_macros

        project = Project.find(target)
        changes = [] if check else refresh_macros(project)
        changes += checked_sync(project, select_tables(project, select), dry_run=check)
        for change in changes[:SHOWN]:
            print(f"{'would be ' * check}{change.what}: {change.file}")
        if len(changes) > SHOWN:
            print(f"... and {len(changes) - SHOWN:,} more")
        if not changes:
            print("Everything is up to date.")
        elif check:
            raise LakemillError(
                "Generated files are out of date. Run `lakemill sync`, and commit what it writes."
            )
