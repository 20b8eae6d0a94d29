"""`lakemill import`. The file's suffix says what it holds."""

from pathlib import Path
from typing import Annotated

import typer

from lakemill.display import printable
from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands.onboard import show

File = Annotated[
    Path,
    typer.Argument(help="A workbook of tables, columns and rules, or a config-driven pipeline's JSON."),
]
Domain = Annotated[str, typer.Option("--domain", "-d", help="By default, named after the file or pipeline.")]
Connection = Annotated[str, typer.Option(help="For a workbook: the connection of tables that name none.")]
Landing = Annotated[str, typer.Option(metavar="DIR", help="For a pipeline: the folder or URL of its files.")]

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def _workbook(project: Project, file: Path, domain: str, connection: str) -> None:
    from lakemill.onboard.naming import table_name
    from lakemill.onboard.workbook import import_workbook

    domain = domain or table_name(file.stem)
    show(import_workbook(project, file, domain, connection=connection), domain)


def _pipeline(project: Project, file: Path, domain: str, landing: str) -> None:
    from lakemill.authoring.importing import import_pipeline

    result = import_pipeline(project, file, domain, landing)
    print_grid(("task", "table", "becomes"), result.made, f"Nothing new for {result.domain}.")
    if result.notes:
        print("\nTo look at:", *map(printable, result.notes), sep="\n  ")
    if result.made:
        print(f"\nThese notes are in {result.notes_file}. Next: lakemill run --select {result.domain}")
    if result.left:
        heading = f"Not carried over, and kept with their code in {result.notes_file}:"
        raise LakemillError("\n  ".join([heading, *map(printable, result.left)]))


def register(app: typer.Typer) -> None:
    @app.command("import")
    def command(file: File, domain: Domain = "", connection: Connection = "", landing: Landing = "") -> None:
        """Write a domain from a data model, or from a config-driven pipeline."""
        is_pipeline = file.suffix.lower() == ".json"
        if not is_pipeline and file.suffix.lower() not in WORKBOOKS:
            raise UsageError(
                f"Cannot import {file.name}. Give a file that ends in {', '.join(WORKBOOKS)}, .json."
            )
        if connection if is_pipeline else landing:
            raise UsageError("--connection is for a workbook, and --landing for a pipeline's JSON file.")
        if is_pipeline:
            _pipeline(Project.find(), file, domain.lower(), landing)
        else:
            _workbook(Project.find(), file, domain.lower(), connection)
