"""`lakemill expire`."""

from typing import Annotated

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import DryRun, Select, Target

Ops = Annotated[str, typer.Option(metavar="DURATION", help="How long `ops` keeps the records of runs.")]
AcceptChange = Annotated[
    bool,
    typer.Option(
        "--accept-change", help="Also expire the versions that marts use, or a key may fall back to."
    ),
]


def register(app: typer.Typer) -> None:
    @app.command("expire")
    def command(
        select: Select = None,
        target: Target = LOCAL,
        dry_run: DryRun = False,
        ops: Ops = "2y",
        accept_change: AcceptChange = False,
    ) -> None:
        """Apply retention to bronze, archives, spools and ops."""
        from lakemill.governance.retention.expiring import expire
        from lakemill.pipeline.run.progress import progress
        from lakemill.seeds.cells import duration

        with progress() as show:
            expired = expire(
                Project.find(target),
                select,
                duration(ops),
                show,
                dry_run=dry_run,
                accept_change=accept_change,
            )
        rows = [(e.place, f"{e.count:,} {e.unit}", e.note) for e in expired if e.count or e.note]
        print_grid(("where", "would remove" if dry_run else "removed", ""), rows, "Nothing is due to expire.")
        if not dry_run and any(found.count and "_bronze." in found.place for found in expired):
            print("The next run rebuilds those tables, with the same current rows.")
