"""`lakemill query`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Target


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def register(app: typer.Typer) -> None:
    @app.command()
    def query(
        sql: Annotated[str, typer.Argument(help="One statement that only reads, or - for standard input.")],
        format_: Annotated[
            Format, typer.Option("--format", "-f", help="How to print the rows.")
        ] = Format.TABLE,
        limit: Annotated[
            int | None,
            typer.Option(min=1, help="Print at most this many rows. A table shows 200 by default."),
        ] = None,
        target: Target = LOCAL,
    ) -> None:
        """Look at the warehouse. Nothing can be changed this way."""
        from lakemill.ui.query import print_query

        print_query(Project.find(target), sys.stdin.read() if sql == "-" else sql, format_.value, limit)
