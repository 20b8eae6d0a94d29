"""A value inside JSON text, in either engine's SQL."""

from collections.abc import Sequence

from lakemill.warehouse.base import Warehouse
from lakemill.warehouse.traits import DUCKDB


def json_at(warehouse: Warehouse, text: str, steps: Sequence[str | int]) -> str:
    """As text. Null when it is absent, or the text is not JSON."""
    if warehouse.traits is DUCKDB:
        path = "".join(f"[{step}]" if isinstance(step, int) else f'."{step}"' for step in steps)
        return f"try(json_extract_string({text}, {warehouse.literal(f'${path}')}))"
    path = "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}" if step.isidentifier() else f"['{step}']"
        for step in steps
    )
    return f"get_json_object({text}, {warehouse.literal(f'${path}')})"
