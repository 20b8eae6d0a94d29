"""`lakemill init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from lakemill.project import Project


def register(app: typer.Typer) -> None:
    @app.command()
    def init(
        folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
        empty: Annotated[bool, typer.Option("--empty", help="Leave out the example.")] = False,
        azure: Annotated[bool, typer.Option("--azure-pipelines", help="Add azure-pipelines.yml.")] = False,
        hosted: Annotated[bool, typer.Option("--databricks-app", help="Add the web app's app.yaml.")] = False,
    ) -> None:
        """Make a new project, with an example that runs at once."""
        from lakemill.authoring.scaffold import create_project
        from lakemill.databricks.deploy.scaffold import app_files, azure_pipelines_files
        from lakemill.seeds import select_tables
        from lakemill.seeds.sync import sync

        project = Project(folder.resolve())
        more = (azure_pipelines_files() if azure else {}) | (app_files() if hosted else {})
        create_project(project.root, empty=empty, more=more)
        sync(project, select_tables(project))
        then = "add a row to seeds/connections.csv; README.md says what follows" if empty else "lakemill run"
        print(f"Made a project in {project.root}. Next:\n  cd {shlex.quote(str(folder))}\n  {then}")
