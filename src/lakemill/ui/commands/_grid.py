"""Rows in aligned columns, or a line that says there are none."""

from collections.abc import Sequence

from lakemill.display import grid


def print_grid(header: Sequence[str], rows: Sequence[Sequence[object]], empty: str) -> None:
    print(grid([header, *([str(cell) for cell in row] for row in rows)]) if rows else empty)
