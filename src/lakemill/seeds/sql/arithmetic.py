"""Arithmetic on numbers and times, with one result and one type on both engines."""

from dataclasses import replace

from lakemill.seeds.cells import CellError
from lakemill.seeds.sql.casts import alike, decimal, described, digits, is_interval, require
from lakemill.seeds.sql.values import ATOM, PRODUCT, SUM, Value, cast, joined, made, or_error

CAUTIOUS = {"+": "try_add", "-": "try_subtract", "*": "try_multiply"}
# Past 38 digits, Databricks rounds a result to as few places as this.
KEPT_PLACES = 6


def calculate(sign: str, left: Value, right: Value) -> Value:
    """For `+`, `-` and `*`."""
    if sign != "*" and any(side.family == "time" or is_interval(side) for side in (left, right)):
        return _moved(sign, left, right)
    left, right = require(left, "number", sign), require(right, "number", sign)
    if "double" in (left.type, right.type):
        return _operated("double", sign, left, right)
    if left.type == right.type == "integer":
        type_ = "integer"
        left = cast(left, type_) if left.constant and right.constant else left
    else:
        type_, left, right = _exact(sign, left, right)
    if not (left.is_secret or right.is_secret):
        return _operated(type_, sign, left, right)
    attempt = made(type_, f"try({{0}} {sign} {{1}})", CAUTIOUS[sign] + "({0}, {1})", left, right)
    return or_error(attempt, [left, right], "A result is too large for its type.")


def divide(sign: str, left: Value, right: Value, *, zero_as_one: bool = False) -> Value:
    """For `/`, `//` and `%`. Dividing by zero gives null, and not infinity or an error."""
    family = "integer" if sign == "//" else "number"
    left, right = require(left, family, sign), require(right, family, sign)
    if sign == "%":
        left, right = alike([left, right], sign)
    if not (right.constant and float(right.constant)):
        right = made(
            right.type,
            "case when {0} = 0 then 1 else {0} end" if zero_as_one else "nullif({0}, 0)",
            "",
            right,
        )
    if sign == "//":
        return made("integer", "{0} // {1}", "{0} div {1}", left, right, rank=PRODUCT)
    if sign == "/" and left.type.startswith("decimal") + right.type.startswith("decimal"):
        left = made("double", "{0}", "cast({0} as double)", left)
    return _operated("double" if sign == "/" else left.type, sign, left, right)


def negated(value: Value) -> Value:
    value = require(value, "number", "-")
    found = made(value.type, "-{0}", "", value, rank=PRODUCT)
    is_plain = value.constant and value.constant[0] != "-"
    return replace(found, constant=f"-{value.constant}") if is_plain else found


def _operated(type_: str, sign: str, left: Value, right: Value) -> Value:
    rank = SUM if sign in "+-" else PRODUCT
    return joined(
        type_, f" {sign} ", [left.within(rank), right.within(ATOM if rank == PRODUCT else PRODUCT)], rank
    )


def _exact(sign: str, left: Value, right: Value) -> tuple[str, Value, Value]:
    """The type of a decimal result, and operands that neither engine will round or overflow on the way."""
    (whole, scale), (other_whole, other_scale) = digits(left), digits(right)
    if sign == "*":
        size, places = whole + other_whole, scale + other_scale
    else:
        size, places = max(whole, other_whole) + 1, max(scale, other_scale)
    if size + places > 37 and places > KEPT_PLACES:
        room = 37 - places
        first = min(whole, max(room // 2, room - other_whole)) if sign == "*" else room
        second = min(other_whole, room - first) if sign == "*" else room
        left, right = cast(left, decimal(first, scale)), cast(right, decimal(second, other_scale))
        whole = first
    if size + places > 18 >= whole + scale:
        # DuckDB keeps the result of two short decimals short, and then overflows.
        left = made(left.type, f"cast({{0}} as decimal(19,{scale}))", "{0}", left)
    return decimal(size, places), left, right


def _moved(sign: str, left: Value, right: Value) -> Value:
    if sign == "+" and right.family == "time":
        left, right = right, left
    if left.type == "date" and right.type == "integer":
        return made("date", f"{{0}} {sign} cast({{1}} as int)", "", left, right, rank=SUM)
    if left.family == "time" and is_interval(right):
        left = cast(left, "timestamp") if left.type == "date" else left
        return _operated(left.type, sign, left, right)
    if is_interval(left) and left.type == right.type:
        return _operated(left.type, sign, left, right)
    if sign == "-" and not (
        is_interval(left) or is_interval(right) or "number" in (left.family, right.family)
    ):
        left, right = alike([require(left, "time", sign), require(right, "time", sign)], sign)
        if left.type == "date":
            return made(
                "integer", "date_diff('day', {1}, {0})", "cast(datediff({0}, {1}) as bigint)", left, right
            )
        return _operated("days", sign, left, right)
    raise CellError(
        f"{sign} cannot join these: {described(left)} and {described(right)}. "
        "Move a time by an interval, as in d + interval 2 day."
    )
