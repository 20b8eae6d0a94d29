"""`lakemill check`."""

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target


def register(app: typer.Typer) -> None:
    @app.command()
    def check(select: Select = None, target: Target = LOCAL) -> None:
        """Find every mistake in the seeds. Needs no warehouse, and writes nothing."""
        from lakemill.plants import site_problems
        from lakemill.seeds import SeedProblems, select_tables
        from lakemill.seeds.operations import deployment_problems
        from lakemill.seeds.plans.checking import checked_compiler

        project = Project.find(target)
        others = site_problems(project)
        try:
            selection = select_tables(project, select)
            compiler = checked_compiler(project, selection.seeds, project)
        except SeedProblems as error:
            others += deployment_problems(project, None)
            raise SeedProblems([*error.problems, *others]) from None
        if others := others + deployment_problems(project, selection.seeds):
            raise SeedProblems(others)
        counts = {
            "domain": len(selection.domains),
            "table": len(selection.tables),
            "mart": len(selection.marts),
            "rule": sum(
                len(table.rules) for tables in (selection.tables, selection.marts) for table in tables
            ),
        }
        print(
            "No mistakes in " + ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items()) + "."
        )
        found = (
            compiler.compiled(table.model)
            for tables in (selection.tables, selection.marts)
            for table in tables
        )
        if unknown := [each.shape.name for each in found if not each.is_certain]:
            named = ", ".join(unknown[:5]) + (f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else "")
            print(
                f"The columns of {named} are not known before a run, so names and types there are unchecked."
            )
