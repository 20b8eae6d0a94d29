"""Options that `ingest`, `run` and `validate` share."""

from typing import Annotated

import typer

Reload = Annotated[bool, typer.Option("--reload", help="Forget saved positions, and read from the start.")]
AcceptShrink = Annotated[
    bool,
    typer.Option(
        "--accept-change",
        "--accept-shrink",
        help="Accept a large loss of rows that is held, or a count that breaks row_count_change.",
    ),
]
