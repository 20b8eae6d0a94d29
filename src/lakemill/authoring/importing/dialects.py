"""What sqlglot leaves undone when it writes a Spark query for each engine.

The pipelines were written for Spark 3, where bad input gives null. Both targets here would raise an error.
"""

from collections.abc import Callable

import sqlglot
from sqlglot import exp

Type = exp.DataType.Type
OF_A_TIME = (exp.Hour, exp.Minute, exp.Second)
WHOLE = (exp.Floor, exp.Ceil, exp.TimeToUnix)
COMPARED = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod)


def for_databricks(query: exp.Expr) -> exp.Expr:
    return _rewritten(_rewritten(query, _lenient), _try_to_timestamp)


def for_duckdb(query: exp.Expr) -> exp.Expr:
    return _rewritten(_rewritten(query, _lenient), _as_spark_means)


def _rewritten(query: exp.Expr, rewrite: Callable[[exp.Expr], None]) -> exp.Expr:
    query = query.copy()
    for node in reversed(list(query.walk())):
        rewrite(node)
    return query


def _wrap(node: exp.Expr, make: Callable[[exp.Expr], exp.Expr]) -> None:
    """Put `make(node)` in the node's place."""
    hole = node.replace(exp.Null())
    hole.replace(make(node))


def _cast(node: exp.Expr, type_: str, kind: type[exp.Cast] = exp.TryCast) -> None:
    def make(inner: exp.Expr) -> exp.Expr:
        cast = kind(this=inner, to=exp.DataType.build(type_))
        cast.type = cast.to
        return cast

    _wrap(node, make)


def _is_text(node: exp.Expr) -> bool:
    return node.is_type(*exp.DataType.TEXT_TYPES)


def _lenient(node: exp.Expr) -> None:
    if isinstance(node, ARITHMETIC):
        for side in (node.left, node.right):
            if _is_text(side):
                _cast(side, "double")
    elif isinstance(node, COMPARED):
        for side, other in ((node.left, node.right), (node.right, node.left)):
            if _is_text(side) and other.is_type(*exp.DataType.NUMERIC_TYPES):
                _cast(side, "double")
            elif _is_text(side) and not side.is_string and other.is_type(*exp.DataType.TEMPORAL_TYPES):
                _cast(side, "date" if other.is_type(Type.DATE) else "timestamptz")
    elif isinstance(node, (exp.Sum, exp.Avg, exp.Round, exp.Abs)) and _is_text(node.this):
        _cast(node.this, "double")
    elif isinstance(node, OF_A_TIME) and _is_text(node.this):
        _cast(node.this, "timestamptz")
    elif isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES) and _is_text(node.this):
        _cast(node.this, "decimal(38, 18)")
    elif isinstance(node, exp.Cast) and node.to.is_type(Type.TIMESTAMP) and _is_text(node.this):
        _cast(node.replace(node.this), "timestamptz")
    elif isinstance(node, exp.TsOrDsToDate | exp.StrToUnix) and _is_text(node.this):
        _read_leniently(node)
    elif isinstance(node, exp.StrToTime):
        node.set("safe", True)
    if isinstance(node, exp.Div | exp.Mod | exp.IntDiv):
        divisor = node.expression
        if not (divisor.is_number and float(divisor.to_py())):
            _wrap(divisor, lambda inner: exp.Nullif(this=inner, expression=exp.Literal.number(0)))
        if isinstance(node, exp.Div):
            node.set("safe", False)


def _read_leniently(node: exp.Expr) -> None:
    if format_ := node.args.get("format"):
        node.set("this", exp.StrToTime(this=node.this, format=format_.pop(), safe=True))
    if isinstance(node, exp.TsOrDsToDate):
        _cast(node.replace(node.this), "date")


def _try_to_timestamp(node: exp.Expr) -> None:
    if isinstance(node, exp.StrToTime):
        pattern = sqlglot.Dialect.get_or_raise("databricks").generator().format_time(node) or "null"
        given = [node.this, sqlglot.parse_one(pattern, "databricks")]
        node.replace(exp.Anonymous(this="try_to_timestamp", expressions=given))


def _as_spark_means(node: exp.Expr) -> None:
    if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES):
        # Spark cuts a fraction off, where DuckDB rounds it.
        if node.this.is_type(*exp.DataType.TEMPORAL_TYPES):
            _wrap(node.this, lambda inner: exp.func("floor", exp.TimeToUnix(this=inner)))
        elif not node.this.is_type(*exp.DataType.INTEGER_TYPES, Type.BOOLEAN):
            _wrap(node.this, lambda inner: exp.Anonymous(this="trunc", expressions=[inner]))
    elif isinstance(node, exp.ApproxQuantile):
        # Spark gives a value of the column. DuckDB's approximation lies between values.
        node.replace(exp.Anonymous(this="quantile_disc", expressions=[node.this, node.args["quantile"]]))
    elif isinstance(node, exp.StrToUnix):
        _cast(node.replace(exp.func("floor", exp.TimeToUnix(this=node.this))), "bigint", exp.Cast)
    elif isinstance(node, exp.TsOrDsAdd):
        _cast(node, "date", exp.Cast)
    elif isinstance(node, WHOLE) and not node.args.get("decimals"):
        _cast(node, "bigint", exp.Cast)
    elif isinstance(node, exp.Sum) and node.this.is_type(*exp.DataType.INTEGER_TYPES):
        # DuckDB's sum has 128 bits, which most readers take for a decimal.
        whole: exp.Expr = node
        while isinstance(whole.parent, exp.Window | exp.Filter) and whole.arg_key == "this":
            whole = whole.parent
        _cast(whole, "bigint", exp.Cast)
