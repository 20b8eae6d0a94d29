"""Cells that hold SQL: parsed once, typed, and written out for each engine."""

from lakemill.seeds.sql.reading import read_expression, read_row_expression

__all__ = ["read_expression", "read_row_expression"]
