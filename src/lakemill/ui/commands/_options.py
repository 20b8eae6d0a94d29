"""Options that several commands share."""

from typing import Annotated

import typer

Target = Annotated[
    str,
    typer.Option(
        "--target", "-t", envvar="LAKEMILL_TARGET", help="`local` (DuckDB), or a Databricks target."
    ),
]
Select = Annotated[
    list[str] | None,
    typer.Option("--select", "-s", metavar="DOMAIN[.TABLE]", help="Only this domain or table. Repeatable."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and change nothing.")]
