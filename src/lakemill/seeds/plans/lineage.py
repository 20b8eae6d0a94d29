"""Column lineage: from a source's field, through silver, marts and hand-written models."""

from collections.abc import Iterator

from lakemill.seeds.plans.compiler import Compiler
from lakemill.seeds.plans.shapes import Origin


def upstream(compiler: Compiler, model: str, column: str, depth: int = 0) -> Iterator[tuple[int, Origin]]:
    """The column, and depth first all that its values are made from."""
    yield depth, (model, column)
    is_source = ":" in model
    if (
        not is_source
        and depth < len(compiler.tables) + 100
        and (found := compiler.compiled(model).shape.columns.get(column))
    ):
        for origin in sorted(found.origins):
            yield from upstream(compiler, *origin, depth + 1)
