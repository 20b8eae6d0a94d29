"""`lakemill restore`."""

from typing import Annotated

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Target
from lakemill.ui.commands.backup import TakeOver, Where

Erasures = Annotated[
    str | None, typer.Option(metavar="LOCATION", help="A later backup, whose erasures apply to this one too.")
]


def register(app: typer.Typer) -> None:
    @app.command("restore")
    def command(
        where: Where = None, target: Target = LOCAL, erasures: Erasures = None, take_over: TakeOver = False
    ) -> None:
        """Fill an empty warehouse from a backup."""
        from lakemill.governance.backup.location import Location, url_of
        from lakemill.governance.backup.restoring import restore
        from lakemill.governance.backup.saving import back_up
        from lakemill.governance.erasure.erasing import finish_restored
        from lakemill.pipeline.run.progress import progress
        from lakemill.warehouse.lock import exclusive

        project = Project.find(target)
        location = Location(project, url_of(project, where))
        newer = Location(project, url_of(project, erasures)) if erasures else None
        with exclusive(project), progress() as show:
            show("Restoring", 0, 0)
            restored = restore(project, location, newer)
            applied = finish_restored(project, show)
            if take_over:
                show("Updating the backup", 0, 0)
                back_up(project, location, after_erasure=bool(applied), take_over=True)
        bronze = [table["rows"] for table in restored.manifest["tables"] if "rows" in table]
        print(
            f"Restored {sum(bronze):,} rows of {len(bronze):,} bronze tables,"
            f" as of {restored.manifest['saved_at']}."
        )
        if applied:
            where = ", here and to the backup" * take_over
            print(f"Applied {applied:,} later erasure{'s' * (applied > 1)}{where}.")
        if not take_over:
            print(
                "Backups and erasures here leave that backup alone. If this warehouse replaces the one"
                f" that made it, run `lakemill backup {location.url} --take-over`."
            )
        if restored.has_definitions:
            print("The project had no domain, so its seeds and models came from the backup too.")
        if restored.kept_files:
            print(f"Kept {restored.kept_files:,} spools and archived files that were here already.")
        print("Run `lakemill run` to build silver and gold.")
