"""Compiles a cell against its table's columns: it means the same on both engines, or is refused."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from sqlglot import exp

from lakemill.seeds.cells import CellError, canonical_type
from lakemill.seeds.columns import find_column
from lakemill.seeds.names import nearest, suggest
from lakemill.seeds.sql import values
from lakemill.seeds.sql.arithmetic import calculate, divide, negated
from lakemill.seeds.sql.calls import SPECIAL, call
from lakemill.seeds.sql.casts import alike, as_text, converted, decimal, require, require_order
from lakemill.seeds.sql.functions import AGGREGATES, INSTEAD, RANKINGS, SCALARS
from lakemill.seeds.sql.reading import UNITS, read_expression
from lakemill.seeds.sql.summaries import summarised, windowed
from lakemill.seeds.sql.values import AND, COMPARISON, CONCATENATION, NOT, OR, Value, joined, made, word

FUNCTIONS = sorted({*SCALARS, *SPECIAL, *AGGREGATES, *RANKINGS})
COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
COMPARISONS |= {exp.NullSafeEQ: "is not distinct from", exp.NullSafeNEQ: "is distinct from"}
ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}
DIVISIONS = {exp.Div: "/", exp.IntDiv: "//", exp.Mod: "%"}
INTERVALS = {"year": 12, "quarter": 3, "month": 1, "week": 604800, "day": 86400, "hour": 3600, "minute": 60}
INTERVALS |= {"second": 1}
# These are understood only as a part of another node.
PARTS = (
    exp.Identifier,
    exp.Var,
    exp.DataType,
    exp.DataTypeParam,
    exp.Star,
    exp.Distinct,
    exp.Where,
    exp.Order,
    exp.Ordered,
    exp.WindowSpec,
    exp.IgnoreNulls,
)
MANUAL = "docs/sql.md lists what a cell may hold. For anything else, write a model."

Lookup = Callable[[str, str], Value]
"""Gives the column of a qualifier and a name, or raises `CellError`."""


def compile_cell(cell: str, types: Mapping[str, str]) -> Value:
    """A cell over the columns of one table."""

    def lookup(qualifier: str, name: str) -> Value:
        if qualifier or not (found := find_column(name, types)):
            raise CellError(f'there is no column named "{name}". {suggest(name, types)}')
        return values.column(found, types[found])

    return Compiler(lookup).cell(cell)


@lru_cache(maxsize=65536)
def check_portable(cell: str) -> None:
    """Refuses what no types could mend."""
    for node in read_expression(cell).tree.walk():
        if isinstance(node, exp.Anonymous) and (name := node.name.lower()) not in FUNCTIONS:
            if name in INSTEAD:
                raise CellError(f"{name} has no one meaning on DuckDB and Databricks. Use {INSTEAD[name]}.")
            advice = f'Did you mean "{meant}"?' if (meant := nearest(name, FUNCTIONS, 0.75)) else MANUAL
            raise CellError(f'no function named "{name}" is known on both engines. {advice}')
        if type(node) not in NODES and not isinstance(node, PARTS):
            raise _unsupported(node)


def _unsupported(node: exp.Expr) -> CellError:
    return CellError(f'"{node.sql()[:80]}" has no one meaning on DuckDB and Databricks. {MANUAL}')


@dataclass
class Compiler:
    lookup: Lookup
    groups: Collection[str] = ()
    """The expressions that a mart groups by, as DuckDB spells them."""
    zero_as_one: bool = False
    """Divide by one in place of zero. That shows which nulls a zero caused."""

    def cell(self, cell: str) -> Value:
        check_portable(cell)
        try:
            return self.value(read_expression(cell).tree)
        except RecursionError:
            raise CellError("it nests too deep. Work it out in steps, each in a column of its own.") from None

    def value(self, node: exp.Expr) -> Value:
        if type(node) not in NODES:
            raise _unsupported(node)
        found = NODES[type(node)](self, node)
        return replace(found, ungrouped=frozenset()) if found.duckdb in self.groups else found

    def sides(self, node: exp.Expr) -> tuple[Value, Value]:
        return self.value(node.this), self.value(node.expression)


def _column(compiler: Compiler, node: exp.Column) -> Value:
    if node.db or node.is_star:
        raise _unsupported(node)
    return compiler.lookup(node.table.lower(), node.name)


def _literal(_: Compiler, node: exp.Literal) -> Value:
    if node.is_string:
        return values.text(node.name)
    if not re.fullmatch(r"[0-9]*\.?[0-9]*([eE][-+]?[0-9]{1,3})?", node.name):
        raise CellError(f"{node.name} is not a number. Write one such as 1234.5.")
    if "e" in node.name.lower() or len(node.name) > 37:
        if (number := float(node.name)) == float("inf"):
            raise CellError(f"{node.name} is too large a number.")
        spelled = repr(number) if "e" in repr(number) else f"{number!r}e0"
        return replace(word(spelled, "double"), constant=spelled)
    whole, _point, fraction = (spelled := f"{Decimal(node.name):f}").partition(".")
    is_integer = not fraction and int(whole) < 2**63
    return replace(
        word(spelled, "integer" if is_integer else decimal(len(whole), len(fraction))), constant=spelled
    )


def _comparison(compiler: Compiler, node: exp.Expr) -> Value:
    sign = COMPARISONS[type(node)]
    sides = _comparable(sign, compiler.sides(node), is_ordered=sign in ("<", "<=", ">", ">="))
    return joined("boolean", f" {sign} ", [side.within(CONCATENATION) for side in sides], COMPARISON)


def _comparable(user: str, sides: Collection[Value], *, is_ordered: bool) -> list[Value]:
    same = alike(list(sides), user)
    return [require_order(side, user) for side in same] if is_ordered else same


def _between(compiler: Compiler, node: exp.Between) -> Value:
    if node.args.get("symmetric"):
        raise _unsupported(node)
    sides = _comparable(
        "between", [compiler.value(node.args[k]) for k in ("this", "low", "high")], is_ordered=True
    )
    return made("boolean", "{0} between {1} and {2}", "", *sides, rank=COMPARISON)


def _in(compiler: Compiler, node: exp.In) -> Value:
    if not node.expressions:
        raise CellError("in takes a list in brackets, as in status in ('open', 'held').")
    value, *listed = alike([compiler.value(part) for part in (node.this, *node.expressions)], "in")
    return made("boolean", "{0} in ({1})", "", value, joined("null", ", ", listed), rank=COMPARISON)


def _is(compiler: Compiler, node: exp.Is) -> Value:
    value, test = compiler.value(node.this), "is not" if node.args.get("negate") else "is"
    if isinstance(node.expression, exp.Boolean):
        value = require(value, "boolean", "is")
    elif not isinstance(node.expression, exp.Null):
        raise _unsupported(node)
    return made("boolean", f"{{0}} {test} {node.expression.sql().lower()}", "", value, rank=COMPARISON)


def _like(compiler: Compiler, node: exp.Expr) -> Value:
    """With no `escape`, a backslash is itself."""
    like = node.this if isinstance(node, exp.Escape) else node
    if not isinstance(like, exp.Like | exp.ILike):
        raise _unsupported(node)
    sign = ("not " if like.args.get("negate") else "") + like.key
    value, pattern = (require(side, "text", sign) for side in compiler.sides(like))
    if like is not node:
        escape = require(compiler.value(node.expression), "text", "escape")
        return made(
            "boolean", f"{{0}} {sign} {{1}} escape {{2}}", "", value, pattern, escape, rank=COMPARISON
        )
    if pattern.constant is None or "\\" in pattern.constant:
        pattern = made("text", "{0}", r"replace({0}, '\\', '\\\\')", pattern)
    return made("boolean", f"{{0}} {sign} {{1}}", "", value, pattern, rank=COMPARISON)


def _chain(compiler: Compiler, node: exp.And | exp.Or | exp.DPipe) -> Value:
    """Long chains are flattened, so that they need no deep recursion."""
    parts = [compiler.value(part) for part in node.flatten(unnest=False)]
    if isinstance(node, exp.DPipe):
        return joined(
            "text", " || ", [as_text(part, "||").within(values.ATOM) for part in parts], CONCATENATION
        )
    rank = AND if isinstance(node, exp.And) else OR
    conditions = [require(part, "boolean", node.key).within(NOT) for part in parts]
    return joined("boolean", f" {node.key} ", conditions, rank)


def _case(compiler: Compiler, node: exp.Case) -> Value:
    branches, subject = node.args["ifs"], node.this and compiler.value(node.this)
    tests = [compiler.value(branch.this) for branch in branches]
    if subject:
        subject, *tests = alike([subject, *tests], "case")
    else:
        tests = [require(test, "boolean", "when") for test in tests]
    default = [node.args["default"]] if node.args.get("default") else []
    results = alike([compiler.value(each) for each in [b.args["true"] for b in branches] + default], "case")
    parts = [word("case"), *([subject.within(values.ATOM)] if subject else [])]
    for test, result in zip(tests, results, strict=False):
        parts += [word("when"), replace(test, loose=""), word("then"), result]
    parts += [word("else"), results[-1]] if default else []
    found = joined(results[0].type, " ", [*parts, word("end")])
    return replace(found, loose=next((result.loose for result in results if result.loose), ""))


def _cast(compiler: Compiler, node: exp.Cast) -> Value:
    spelled = {"timestampntz": "timestamp", "timestampltz": "timestamptz"}.get(
        name := node.to.sql().lower(), name
    )
    return converted(
        compiler.value(node.this), canonical_type(spelled), is_lenient=isinstance(node, exp.TryCast)
    )


def _interval(compiler: Compiler, node: exp.Interval) -> Value:
    unit = node.text("unit").lower().removesuffix("s")
    if unit not in INTERVALS:
        raise CellError(f"an interval has one number and one unit, out of: {', '.join(INTERVALS)}.")
    is_written = node.this.is_string and re.fullmatch("-?[0-9]{1,9}", node.this.name)
    count = (
        word(node.this.name, "integer")
        if is_written
        else require(compiler.value(node.this), "integer", "interval")
    )
    size = INTERVALS[unit]
    if unit in ("year", "quarter", "month"):
        months = f"cast({{0}} * {size} as int)"
        return made("months", f"to_months({months})", f"make_ym_interval(0, {months})", count)
    seconds = f"cast({{0}} as bigint) * {size}"
    return made("days", f"to_seconds({seconds})", f"(interval '1' second * ({seconds}))", count)


def _call(compiler: Compiler, node: exp.Anonymous) -> Value:
    name, arguments = node.name.lower(), list(node.expressions)
    if name in AGGREGATES:
        return summarised(compiler.value, node)
    if name in RANKINGS:
        raise CellError(f"{name} needs a window, as in {name}(...) over (order by day).")
    if name in ("date_diff", "datediff") and len(arguments) == 3 and arguments[0].name.lower() in UNITS:
        arguments[0] = exp.Literal.string(arguments[0].name)
    return call(name, [compiler.value(argument) for argument in arguments])


def _spelled_out(name: str, *keys: str) -> Callable[[Compiler, exp.Expr], Value]:
    """A function with keywords between its arguments."""

    def typed(compiler: Compiler, node: exp.Expr) -> Value:
        side = {"LEADING": "l", "TRAILING": "r"}.get(str(node.args.get("position")), "") * (name == "trim")
        return call(side + name, [compiler.value(node.args[key]) for key in keys if node.args.get(key)])

    return typed


NODES: dict[type, Callable[..., Value]] = {
    exp.Column: _column,
    exp.Literal: _literal,
    exp.Null: lambda c, node: word("null"),
    exp.Boolean: lambda c, node: word(node.sql().lower(), "boolean"),
    exp.Paren: lambda c, node: c.value(node.this),
    exp.Neg: lambda c, node: negated(c.value(node.this)),
    exp.Not: lambda c, node: made(
        "boolean", "not {0}", "", require(c.value(node.this), "boolean", "not"), rank=NOT
    ),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(ARITHMETIC, lambda c, node: calculate(ARITHMETIC[type(node)], *c.sides(node))),
    **dict.fromkeys(
        DIVISIONS, lambda c, node: divide(DIVISIONS[type(node)], *c.sides(node), zero_as_one=c.zero_as_one)
    ),
    **dict.fromkeys((exp.And, exp.Or, exp.DPipe), _chain),
    **dict.fromkeys((exp.Like, exp.ILike, exp.Escape), _like),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    exp.RegexpLike: lambda c, node: call("regexp_matches", c.sides(node)),
    exp.Between: _between,
    exp.In: _in,
    exp.Is: _is,
    exp.Case: _case,
    exp.Interval: _interval,
    exp.Anonymous: _call,
    exp.Filter: lambda c, node: summarised(c.value, node),
    exp.Window: lambda c, node: windowed(c.value, node),
    exp.Extract: lambda c, node: call("date_part", [values.text(node.name), c.value(node.expression)]),
    exp.If: _spelled_out("if", "this", "true", "false"),
    exp.StrPosition: _spelled_out("instr", "this", "substr", "position"),
    exp.Substring: _spelled_out("substring", "this", "start", "length"),
    exp.Trim: _spelled_out("trim", "this", "expression"),
}
