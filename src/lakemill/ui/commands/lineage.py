"""`lakemill lineage`."""

from typing import Annotated

import typer

from lakemill.display import printable
from lakemill.errors import UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Target

Name = Annotated[
    str, typer.Argument(metavar="DOMAIN.TABLE[.COLUMN]", help="A table, mart or hand-written model.")
]


def register(app: typer.Typer) -> None:
    @app.command()
    def lineage(name: Name, target: Target = LOCAL) -> None:
        """Show what each column is made from, back to the fields of the sources."""
        from lakemill.seeds import select_tables
        from lakemill.seeds.columns import find_column
        from lakemill.seeds.names import suggest
        from lakemill.seeds.plans.checking import checked_compiler
        from lakemill.seeds.plans.lineage import upstream

        domain, table, typed = (*name.lower().split(".", 2), "", "")[:3]
        if not table or "*" in table:
            raise UsageError("Name one table, as DOMAIN.TABLE or DOMAIN.TABLE.COLUMN.")
        project, model = Project.find(target), f"{domain}__{table}"
        compiler = checked_compiler(project, select_tables(project, [f"{domain}.{table}"]).seeds, project)
        shape = compiler.compiled(model).shape
        columns = [column.name for column in shape.published]
        if typed and not (found := find_column(typed, columns)):
            raise UsageError(f'{table} has no column named "{typed}". {suggest(typed, columns)}')
        for column in [found or ""] if typed else columns:
            for depth, (owner, each) in upstream(compiler, model, column):
                shown = f"{owner}, field {each}" if ":" in owner else f"{owner.replace('__', '.')}.{each}"
                print(printable("  " * depth + shown))
        for untraced in sorted(compiler.untraced):
            print(f"{untraced.replace('__', '.')} cannot be traced, so each column counts all that it reads.")
        if shape.is_open:
            print("Not all its columns are known yet. Run `lakemill run`.")
