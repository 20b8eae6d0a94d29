"""A database's CHECK constraints as rules, where they are simple enough to mean the same here."""

import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from lakemill.seeds import cells

_BOUNDS: dict[type, str] = {exp.GTE: "min", exp.LTE: "max", exp.GT: ">", exp.LT: "<"}


def rules_of(check: str, dialect: str) -> Iterator[tuple[str, str, str]]:
    """Each as a column, a rule and its argument. `>` and `<` stand for a `check` against that number."""
    try:
        tree = sqlglot.parse_one(check, read=dialect if sqlglot.Dialect.get(dialect) else None)
    except sqlglot.errors.SqlglotError:
        return
    tree = _bare(tree)
    for part in map(_bare, tree.flatten() if isinstance(tree, exp.And) else [tree]):
        if choices := _choices(part):
            yield choices[0], "in_list", cells.spell_items(choices[1])
        elif isinstance(part.this, exp.Expr) and isinstance(column := _bare(part.this), exp.Column):
            if isinstance(part, exp.Between):
                low, high = _number(part.args["low"]), _number(part.args["high"])
                if low and high:
                    yield column.name, "between", f"{low}..{high}"
            elif (rule := _BOUNDS.get(type(part))) and (bound := _number(part.expression)):
                yield column.name, rule, bound


def _choices(node: exp.Expr) -> tuple[str, list[str]] | None:
    """Each database stores `in (...)` in its own way: as it is, as `= any (array[...])`, or as `or`s."""
    if isinstance(node, exp.Or):
        parts = [_choices(_bare(part)) for part in node.flatten()]
        found = [part for part in parts if part]
        if len(found) < len(parts) or len({name for name, _ in found}) > 1:
            return None
        return found[0][0], [value for _, values in found for value in values]
    if not isinstance(node, exp.In | exp.EQ) or not isinstance(column := _bare(node.this), exp.Column):
        return None
    listed = node.expressions if isinstance(node, exp.In) else [_bare(node.expression)]
    if listed and isinstance(listed[0], exp.Any):
        listed = _bare(listed[0].this).expressions
    values = [_bare(value) for value in listed]
    if not values or not all(isinstance(value, exp.Literal | exp.National) for value in values):
        return None
    return column.name, [value.name for value in values]


def _number(node: exp.Expr) -> str:
    node = _bare(node)
    # PostgreSQL keeps a negative bound as a text with a cast.
    text = node.name if node.is_string else node.sql()
    return text if re.fullmatch(r"-?\d+(\.\d+)?", text) else ""


def _bare(node: exp.Expr) -> exp.Expr:
    """Without the parentheses and the casts that a database adds by itself."""
    while isinstance(node, exp.Paren | exp.Cast):
        node = node.this
    return node
