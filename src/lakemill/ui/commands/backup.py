"""`lakemill backup`."""

from typing import Annotated

import typer

from lakemill.errors import LakemillError, UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Target

Where = Annotated[
    str | None,
    typer.Argument(metavar="LOCATION", help="A folder or fsspec URL. Default: the configured one."),
]
Forget = Annotated[bool, typer.Option("--forget", help="This backup is gone, so erasures need not reach it.")]
TakeOver = Annotated[
    bool,
    typer.Option(
        "--take-over", help="This restored warehouse replaces the one that made the backup, and keeps it up."
    ),
]


def register(app: typer.Typer) -> None:
    @app.command("backup")
    def command(
        where: Where = None, target: Target = LOCAL, forget: Forget = False, take_over: TakeOver = False
    ) -> None:
        """Copy what is new of bronze, ops and the feeds' files to a second location."""
        from lakemill.governance.backup import known
        from lakemill.governance.backup.location import Location, url_of
        from lakemill.governance.backup.saving import back_up
        from lakemill.pipeline.run.progress import progress
        from lakemill.seeds.reading import domain_names
        from lakemill.warehouse import connect, traits, warehouse_exists
        from lakemill.warehouse.bronze import without_loads

        project = Project.find(target)
        if not warehouse_exists(project):
            raise LakemillError(
                "There is no warehouse to back up. Run `lakemill run`, or `lakemill restore`."
            )
        url = url_of(project, where)
        with without_loads(project, list(domain_names(project))):
            if forget:
                with connect(project) as warehouse:
                    if url not in (
                        kept := known.locations(warehouse) + known.locations(warehouse, known.RESTORED)
                    ):
                        raise UsageError(f"No backup is known at {url}. Known: {', '.join(kept) or 'none'}.")
                    known.record(warehouse, url, known.FORGOTTEN)
                print(f"Erasures no longer reach {url}. Delete any copy of it that is left.")
                return
            with progress() as show:
                show("Backing up", 0, 0)
                location = Location(project, url)
                manifest = back_up(project, location, take_over=take_over)
        bronze = [table["rows"] for table in manifest["tables"] if "rows" in table]
        copied = f" Copied {location.sent / 1e6:,.1f} MB." if traits(project).is_embedded else ""
        print(f"{url} has {sum(bronze):,} rows of {len(bronze):,} bronze tables.{copied}")
