"""Options that `ingest` and `run` share."""

from typing import Annotated

import typer

Reload = Annotated[bool, typer.Option("--reload", help="Forget saved positions, and read from the start.")]
AcceptShrink = Annotated[
    bool, typer.Option("--accept-shrink", help="Take a full load that loses most of a table's rows.")
]
