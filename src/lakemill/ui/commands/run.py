"""`lakemill run`."""

from typing import Annotated

import typer

from lakemill.errors import UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._loading import AcceptShrink, Reload
from lakemill.ui.commands._options import Select, Target

Continuous = Annotated[bool, typer.Option("--continuous", help="Keep polling, and build what changes.")]
Interval = Annotated[
    str | None, typer.Option(metavar="DURATION", help="The time between polls of --continuous. Default: 30s.")
]


def register(app: typer.Typer) -> None:
    @app.command("run")
    def command(
        select: Select = None,
        target: Target = LOCAL,
        reload: Reload = False,
        accept_shrink: AcceptShrink = False,
        continuous: Continuous = False,
        interval: Interval = None,
    ) -> None:
        """Sync, ingest, build, validate and publish."""
        from lakemill.seeds import select_tables
        from lakemill.seeds.cells import duration
        from lakemill.seeds.sync import refresh_macros

        if continuous and (reload or accept_shrink):
            raise UsageError(
                "--reload and --accept-shrink are for one run. Do that first, then --continuous."
            )
        seconds = duration(interval or "30s").total_seconds()
        if interval and not (continuous and seconds):
            raise UsageError("--interval needs --continuous, and a duration above zero.")
        project = Project.find(target)
        refresh_macros(project)
        if continuous:
            from lakemill.pipeline.run.continuous import Poller

            Poller(project, select, seconds, select_tables(project, select)).run()
            return

        from lakemill.pipeline.run.alarms import Alarms

        alarms = Alarms(project, select)
        with alarms.watching():
            selection = select_tables(project, select)

            from lakemill.pipeline.run.progress import progress
            from lakemill.pipeline.run.steps import run_once
            from lakemill.pipeline.run.summary import describe_run

            with progress() as show:
                run = run_once(project, selection, show, reload=reload, accept_shrink=accept_shrink)
            alarms.note(run)
        print(describe_run(run))
        if not run.ok:
            raise typer.Exit(1)
