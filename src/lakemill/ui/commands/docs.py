"""`lakemill docs`."""

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Target


def register(app: typer.Typer) -> None:
    @app.command()
    def docs(target: Target = LOCAL) -> None:
        """Write dbt's documentation site, with the seeds' descriptions, tags and rules."""
        from lakemill.pipeline.build.site import write_static_site
        from lakemill.seeds import select_tables
        from lakemill.seeds.sync import sync
        from lakemill.seeds.sync.descriptions import described
        from lakemill.ui.commands._compiling import run_dbt

        project = Project.find(target)
        selection = select_tables(project)
        sync(project, selection)
        with described(project, selection.seeds):
            run_dbt(project, selection, "docs", "generate")
        print(f"Open {write_static_site(project.root / 'target')}")
