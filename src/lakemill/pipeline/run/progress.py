"""One line that shows a terminal what is going on, and leaves no trace."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[str, int, int], None]


@contextmanager
def progress() -> Iterator[Show]:
    """Gives a function of what is going on, how much is done, and of how much (0 when unknown)."""
    if not sys.stderr.isatty():
        yield lambda doing, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as line:
        task = line.add_task("Starting", total=None)
        yield lambda doing, done, total: line.update(
            task, description=f"{done + 1}/{total} {doing}" if total > 1 else doing
        )
