"""`lakemill preview`."""

from typing import Annotated

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target

Markdown = Annotated[bool, typer.Option("--markdown", help="Write Markdown, for a pull request.")]
Samples = Annotated[
    int, typer.Option(min=0, max=1000, help="Rows to show of each kind. 0 shows only counts.")
]


def register(app: typer.Typer) -> None:
    @app.command("preview")
    def command(
        select: Select = None, target: Target = LOCAL, markdown: Markdown = False, samples: Samples = 5
    ) -> None:
        """Show what the edited seeds would do to silver and gold, and write nothing."""
        from lakemill.authoring.preview import as_markdown, as_text
        from lakemill.authoring.preview.previewing import preview

        effects = preview(Project.find(target), select, samples=samples)
        print((as_markdown if markdown else as_text)(effects))
        if any(effect.failures for effect in effects):
            raise typer.Exit(1)
