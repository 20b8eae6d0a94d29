"""`lakemill example`."""

from typing import Annotated

import typer

from lakemill.project import Project

Day = Annotated[
    int, typer.Option(min=1, max=2, help="Day 2 brings corrections, new rows and a price change.")
]


def register(app: typer.Typer) -> None:
    @app.command()
    def example(day: Day = 1) -> None:
        """Write the example's sources to example_data/."""
        from lakemill.authoring.scaffold.example import FOLDER, write_example_data

        write_example_data(Project.find().root, day)
        print(f"{FOLDER}/ holds the sources of day {day}.")
