"""Hashes by which rows are compared. They are never stored, so an engine may change its own."""

import re
from collections.abc import Mapping

from lakemill.warehouse.base import Warehouse


def row_hashes(warehouse: Warehouse, values: Mapping[str, str]) -> list[str]:
    """SQL for hashes that together tell rows apart, from SQL for each value and its canonical type."""
    return {"duckdb": _duckdb, "databricks": _spark}[warehouse.traits.dialect](values)


def _duckdb(values: Mapping[str, str]) -> list[str]:
    # A 128-bit decimal hashes as the xor of its halves, so 1 and -2 would collide.
    plain = [f"cast({sql} as varchar)" if _precision(type_) > 18 else sql for sql, type_ in values.items()]
    return [f"hash({', '.join(plain)})", f"hash({', '.join(reversed(plain))})"]


def _spark(values: Mapping[str, str]) -> list[str]:
    # Spark's own hashes skip nulls, so (1, null) would equal (null, 1). Lengths keep values apart.
    texts = [
        f"hex({sql})" if type_ == "binary" else f"cast({sql} as string)" for sql, type_ in values.items()
    ]
    parts = [f"coalesce(concat(cast(length({text}) as string), ':', {text}), '-')" for text in texts]
    return [f"md5(concat({', '.join(parts)}))"]


def _precision(type_: str) -> int:
    found = re.match(r"decimal\((\d+)", type_)
    return int(found[1]) if found else 0
