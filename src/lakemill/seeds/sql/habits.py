"""Habits from spreadsheet formulas, which SQL refuses in its own words or reads as something else."""

import re
from typing import TYPE_CHECKING

from lakemill.seeds.cells import CellError

if TYPE_CHECKING:
    from sqlglot import exp

SIGNS = {"–": "-", "—": "-", "−": "-", "×": "*", "÷": "/", "≥": ">=", "≤": "<=", "≠": "<>"}
FUNCTIONS = {
    "and": "a and b",
    "or": "a or b",
    "average": "avg(a)",
    "counta": "count(a)",
    "concatenate": "concat(a, b)",
    "isblank": "a is null",
    "mid": "substring(a, 2, 3)",
    "roundup": "ceil(a)",
    "rounddown": "floor(a)",
    "substitute": "replace(a, 'old', 'new')",
    "proper": "the rule title_case",
    **dict.fromkeys(("iferror", "ifna"), "coalesce(a / nullif(b, 0), 0), or try_cast(a as integer)"),
    **dict.fromkeys(("ifs", "switch"), "case when a then 1 when b then 2 end"),
    **dict.fromkeys(("sumif", "sumifs"), "sum(case when a > 0 then b end)"),
    **dict.fromkeys(("averageif", "averageifs"), "avg(case when a > 0 then b end)"),
    "countifs": "count(case when a > 0 then 1 end)",
    **dict.fromkeys(("vlookup", "hlookup", "xlookup"), "the rule lookup, or a join in a mart"),
}


def refuse_signs(code: str) -> None:
    """`code` is a cell without its quoted texts and names."""
    if code.lstrip().startswith("="):
        raise CellError("it starts with =, as a formula does. This is SQL, so leave that out.")
    for sign in (sign for sign in SIGNS if sign in code):
        raise CellError(f'it holds "{sign}", which SQL does not know. Write {SIGNS[sign]}.')
    if "^" in code:
        raise CellError("^ is a power on DuckDB and an exclusive or on Databricks. Write power(a, b).")
    if found := re.search(r"(?:^|[-+*/(,=<>&])\s*(and|or)\s*\(", code, re.IGNORECASE):
        raise _function(found[1].lower())


def refuse_node(node: "exp.Expr") -> None:
    from sqlglot import exp

    if isinstance(node, exp.Anonymous) and node.name.lower() in FUNCTIONS:
        raise _function(node.name.lower())
    operands = list(node.iter_expressions())
    if isinstance(node, exp.EQ | exp.NEQ) and any(isinstance(side, exp.Null) for side in operands):
        test = "is null" if isinstance(node, exp.EQ) else "is not null"
        raise CellError(f'nothing equals null or differs from it, so this never holds. Write "{test}".')
    if isinstance(node, exp.BitwiseAnd) and any(side.is_string for side in operands):
        raise CellError("& does not join texts in SQL. Write a || b, or concat(a, b).")
    inner = operands[0] if isinstance(node, exp.Array) and len(operands) == 1 else None
    is_name = isinstance(inner, exp.Column | exp.Abs) and isinstance(node.parent, exp.Binary)
    if is_name or isinstance(inner, exp.Parameter):
        raise CellError(
            "square brackets make a list in SQL. Write a column's name bare, or in double quotes."
        )


def _function(name: str) -> CellError:
    return CellError(f"{name.upper()}() is a spreadsheet's function, and this is SQL. Use {FUNCTIONS[name]}.")
