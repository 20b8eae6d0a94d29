"""`lakemill report`."""

from pathlib import Path
from typing import Annotated

import typer

from lakemill.errors import UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file, not to reports/.")]
Days = Annotated[int, typer.Option(min=1, max=3650, help="How many days the trends go back.")]
Samples = Annotated[bool, typer.Option(help="Show a few quarantined rows for each reason.")]
Open = Annotated[bool, typer.Option("--open", help="Open the page in a browser.")]


def register(app: typer.Typer) -> None:
    @app.command("report")
    def command(
        select: Select = None,
        target: Target = LOCAL,
        output: Output = None,
        days: Days = 30,
        samples: Samples = True,
        open_: Open = False,
    ) -> None:
        """Write the health of the tables as one HTML page."""
        from datetime import timedelta

        from lakemill.seeds import select_tables
        from lakemill.ui.report import report_path, write_report

        if output and (output.suffix.lower() not in (".html", ".htm") or output.is_dir()):
            raise UsageError(f"--output names a file that ends in .html, and {output} is not one.")
        project = Project.find(target)
        path = output or report_path(project, select)
        selection = select_tables(project, select)
        counts = write_report(project, selection, path, span=timedelta(days=days), samples=samples)
        counted = ", ".join(f"{count:,} {word}" for word, count in counts.items()) or "none yet"
        print(f"Wrote {path}\nTables: {counted}.")
        if open_:
            typer.launch(path.resolve().as_uri())
