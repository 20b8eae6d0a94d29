"""Aggregates and windows."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from lakemill.seeds.cells import CellError
from lakemill.seeds.sql.calls import call
from lakemill.seeds.sql.casts import as_text, require, require_order
from lakemill.seeds.sql.functions import AGGREGATES, RANKINGS
from lakemill.seeds.sql.values import Value, joined, made, word

Typed = Callable[[exp.Expr], Value]
WITH_DISTINCT = ("count", "sum", "min", "max", "string_agg", "listagg")


def summarised(typed: Typed, node: exp.Expr) -> Value:
    found = _aggregate(typed, node)
    if found.aggregates or found.windows:
        raise CellError("an aggregate cannot hold another. Summarise in one mart, and again in a second.")
    return replace(found, aggregates=True, ungrouped=frozenset())


def windowed(typed: Typed, node: exp.Window) -> Value:
    function = node.this.this if isinstance(node.this, exp.IgnoreNulls) else node.this
    if function.name.lower() in RANKINGS and isinstance(function, exp.Anonymous):
        found = _ranking(typed, function, skips_nulls=function is not node.this)
        if not node.args.get("order"):
            raise CellError(
                f"{function.name.lower()} depends on the order of rows. Add order by to its window."
            )
    elif function.find(exp.Distinct) or function.name.lower() in ("string_agg", "listagg"):
        raise CellError("Databricks takes neither distinct nor string_agg in a window. Use a second mart.")
    else:
        found = _aggregate(typed, function)
    parts = [word("")]
    if partition := node.args.get("partition_by"):
        parts += [word("partition by"), joined("null", ", ", map(typed, partition))]
    if order := node.args.get("order"):
        parts += [word("order by"), _order(typed, order)]
    if frame := node.args.get("spec"):
        parts.append(word(_frame(frame)))
    window = joined("null", " ", parts[1:] or parts)
    if found.windows or window.windows or node.alias:
        raise CellError("a window cannot hold or name another. Work the inner one out in a mart of its own.")
    return replace(made(found.type, "{0} over ({1})", "", found, window), windows=True, loose=found.loose)


def _aggregate(typed: Typed, node: exp.Expr) -> Value:
    """A `filter` becomes a `case`, which Databricks takes in a window too."""
    function = node.this if isinstance(node, exp.Filter) else node
    if not isinstance(function, exp.Anonymous) or (name := function.name.lower()) not in AGGREGATES:
        raise CellError(f'"{function.sql()[:60]}" is not an aggregate, so it takes no filter or window.')
    given, order = list(function.expressions), None
    if given and isinstance(given[-1], exp.Order):
        order, given[-1] = given[-1], given[-1].this
    if is_distinct := bool(given) and isinstance(given[0], exp.Distinct):
        given = [*given[0].expressions, *given[1:]]
    if is_distinct and name not in WITH_DISTINCT:
        raise CellError(f"{name} takes no distinct. Remove the repeats in a mart of their own.")
    if name == "count" and (not given or isinstance(given[0], exp.Star)):
        arguments = [word("*" if function is node else "1", "integer")]
    else:
        arguments = [typed(argument) for argument in given]
    if arguments and function is not node:
        condition = require(typed(node.expression.this), "boolean", "filter")
        kept = made(arguments[0].type, "case when {0} then {1} end", "", condition, arguments[0])
        arguments[0] = replace(kept, loose=arguments[0].loose)
    if name in ("string_agg", "listagg"):
        return _listed(typed, arguments, order, is_distinct=is_distinct)
    if order:
        raise CellError(f"{name} takes no order by. Use min_by or max_by.")
    if is_distinct and arguments:
        first = arguments[0]
        arguments[0] = replace(
            first, duckdb=f"distinct {first.duckdb}", databricks=f"distinct {first.databricks}"
        )
    return call(name, arguments)


def _listed(typed: Typed, arguments: list[Value], order: exp.Order | None, *, is_distinct: bool) -> Value:
    """With no order of its own it is sorted, so that each build gives the same text."""
    if len(arguments) != 2 or arguments[1].constant is None:
        raise CellError(
            "string_agg takes a value and a separator, as in string_agg(name, ', ' order by name)."
        )
    value, separator = as_text(arguments[0], "string_agg"), require(arguments[1], "text", "string_agg")
    by = _order(typed, order) if order else value
    if is_distinct and not by.duckdb.startswith(value.duckdb):
        raise CellError("string_agg with distinct is ordered by its own text. Remove the order by.")
    distinct = "distinct " * is_distinct
    return made(
        "text",
        f"string_agg({distinct}{{0}}, {{1}} order by {{2}})",
        f"listagg({distinct}{{0}}, {{1}}) within group (order by {{2}})",
        *(value, separator, by),
    )


def _ranking(typed: Typed, function: exp.Anonymous, *, skips_nulls: bool) -> Value:
    given = [each.this if isinstance(each, exp.IgnoreNulls) else each for each in function.expressions]
    found = call(function.name.lower(), [typed(argument) for argument in given])
    if not (skips_nulls or given != function.expressions):
        return found
    return replace(
        found, duckdb=f"{found.duckdb[:-1]} ignore nulls)", databricks=f"{found.databricks} ignore nulls"
    )


def _order(typed: Typed, order: exp.Order) -> Value:
    """The engines put nulls at different ends, unless told."""
    parts = []
    for each in order.expressions:
        way = "desc " * bool(each.args.get("desc"))
        way += "nulls first" if each.args.get("nulls_first") else "nulls last"
        parts.append(made("null", f"{{0}} {way}", "", require_order(typed(each.this), "order by")))
    return joined("null", ", ", parts)


def _frame(frame: exp.WindowSpec) -> str:
    ends = []
    for key in ("start", "end"):
        end = frame.args.get(key) or "current row"
        is_count = not isinstance(end, str) and end.is_int and frame.text("kind").lower() == "rows"
        if (
            frame.args.get("exclude")
            or frame.text("kind").lower() == "groups"
            or not (isinstance(end, str) or is_count)
        ):
            raise CellError(
                "a window's frame is counted in rows, as in rows between 6 preceding and current row."
            )
        ends.append(f"{end} {frame.text(f'{key}_side')}".lower().strip())
    return f"{frame.text('kind').lower()} between {ends[0]} and {ends[1]}"
