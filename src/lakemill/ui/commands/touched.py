"""`lakemill touched`."""

from typing import Annotated

import typer

from lakemill.project import Project


def register(app: typer.Typer) -> None:
    @app.command()
    def touched(
        base: Annotated[str, typer.Argument(help="A git branch or commit, such as origin/main.")],
    ) -> None:
        """List the domains to build for the changes since BASE: for `--select` in a pull request."""
        from lakemill.authoring.review.touched import touched_domains
        from lakemill.seeds import read_seeds

        project = Project.find()
        print(" ".join(touched_domains(project, read_seeds(project), base)))
