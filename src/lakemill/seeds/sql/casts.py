"""Which values go together, and the casts that mean the same on both engines."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lakemill.seeds.cells import CellError, plain_time
from lakemill.seeds.sql.values import Value, cast, made, or_error, text

TIMES = ("date", "timestamp", "timestamptz")
NOUNS = {"text": "text", "number": "a number", "time": "a date or time", "boolean": "true or false"}
DECLARE = "Declare its type in the columns seed"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"(?:[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?%s)?"
_FRACTION = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?"
READABLE = {
    "integer": "[+-]?[0-9]+",
    "decimal": _FRACTION,
    "double": _FRACTION,
    "boolean": "(?i:true|false|t|f|yes|no|y|n|1|0)",
    "date": _DAY,
    "timestamp": _DAY + _CLOCK % "",
    "timestamptz": _DAY + _CLOCK % "(?:Z|[+-](?:0[0-9]|1[0-7]):[0-5][0-9])?",
}
"""The texts that both engines cast alike."""


def described(value: Value) -> str:
    """For messages, such as `"qty" is text`."""
    name = value.duckdb if len(value.duckdb) < 60 else f"{value.duckdb[:50]}..."
    return name.replace('"."', ".") + f" is {'an interval' if is_interval(value) else value.type}"


def is_interval(value: Value) -> bool:
    return value.type in ("days", "months")


def require(value: Value, family: str, user: str) -> Value:
    """`family` may also be `integer`. A text literal stands for a time, and null for anything."""
    if value.type == "null":
        return cast(value, {"number": "integer", "time": "timestamp"}.get(family, family))
    if family == "time" and value.type == "text" and value.constant is not None:
        return time_literal(value.constant)
    if family not in (value.family, value.type):
        advice = f"{DECLARE}." if value.family == "text" and value.reads else "Cast it, or use another."
        raise CellError(
            f"{user} needs {NOUNS.get(family, 'a whole number')}, and {described(value)}. {advice}"
        )
    return value


def require_order(value: Value, user: str) -> Value:
    if value.loose:
        raise CellError(
            f'{user} would order "{value.loose}" as text, where 9 comes after 10. {DECLARE}, '
            "as text if letter by letter is meant."
        )
    if value.family not in (*NOUNS, "null") and not is_interval(value):
        raise CellError(f"{user} needs values that have an order, and {described(value)}.")
    return value


def time_literal(written: str) -> Value:
    type_, plain = plain_time(written)
    return replace(cast(text(plain), type_), constant=plain)


def digits(value: Value) -> tuple[int, int]:
    """The digits of an exact number before its point and after it."""
    if value.type == "integer":
        return (len(value.constant.lstrip("-")) if value.constant else 19), 0
    precision, scale = map(int, re.findall("[0-9]+", value.type))
    return precision - scale, scale


def decimal(whole: int, scale: int) -> str:
    if scale > 37:
        raise CellError("its result has over 37 decimal places. Round a part of it, or cast one to double.")
    return f"decimal({min(38, max(1, whole + scale))},{scale})"


def alike(values: Sequence[Value], user: str) -> list[Value]:
    """The values, in one type that holds them all."""
    known = [value for value in values if value.type != "null"]
    if any(value.family == "time" for value in known):
        values = [
            require(value, "time", user) if value.constant is not None and value.type == "text" else value
            for value in values
        ]
        known = [value for value in values if value.type != "null"]
    types = {"text" if value.type == "json" else value.type for value in known}
    for value in (value for value in known if value.family != known[0].family):
        untyped = next((each for each in (known[0], value) if each.family == "text" and each.reads), None)
        advice = f"{DECLARE}, or put the other in single quotes." if untyped else "Cast one of them."
        raise CellError(
            f"{user} needs values of one kind, but {described(known[0])} and {described(value)}. {advice}"
        )
    if len(types) < 2:
        wanted = types.pop() if types else "null"
    elif known[0].family == "time":
        wanted = max(types, key=TIMES.index)
    elif "double" in types:
        wanted = "double"
    else:
        wanted = decimal(*map(max, zip(*map(digits, known), strict=True)))

    def converted(value: Value) -> Value:
        # Both engines widen numbers alike, up to their 38 digits.
        is_safe = value.type in (wanted, "null", "json") or (value.family == "number" and "(38" not in wanted)
        return replace(value, type=wanted) if is_safe else cast(value, wanted)

    return [converted(value) for value in values]


def as_text(value: Value, user: str) -> Value:
    if value.family == "text":
        return value
    if value.type in ("double", "timestamptz") or value.family not in (*NOUNS, "null"):
        first = {"double": "Cast it to a decimal first.", "timestamptz": "Use strftime."}.get(value.type, "")
        raise CellError(
            f"{user} needs text, and {described(value)}, which the engines spell differently. {first}"
        )
    if value.type.startswith("decimal") and not digits(value)[0]:
        value = cast(value, decimal(1, digits(value)[1]))  # DuckDB would write .5
    return cast(value, "text")


def converted(value: Value, type_: str, *, is_lenient: bool) -> Value:
    """`cast`, or when lenient `try_cast`."""
    wanted = type_.partition("(")[0]
    if value.type == "null" or value.type == type_ != "text":
        return cast(value, type_)
    if wanted in ("text", "json"):
        return replace(as_text(value, "cast"), type="text", loose="", constant=None)
    if value.family == "text" and wanted in TIMES and value.constant is not None and not is_lenient:
        literal = time_literal(value.constant)
        return literal if literal.type == type_ else cast(literal, type_)
    given = value
    if value.family == "text":
        template = "case when %s(trim({0}), {%d}) then trim({0}) end"
        whole = READABLE[wanted]
        value = made(
            "text",
            template % ("regexp_full_match", 1),
            template % ("regexp_like", 2),
            *(value, text(whole), text(f"^(?:{whole})\\z")),
        )
    elif value.family == "number" and wanted == "boolean":
        return made("boolean", "({0} <> 0)", "", value)
    elif value.type == "boolean" and wanted in ("integer", "decimal", "double"):
        return cast(cast(value, "integer"), type_)
    elif value.family == "time" and wanted in TIMES:
        return cast(value, type_)
    elif value.family != "number" or wanted in TIMES:
        raise CellError(f"{described(value)}, which cannot be cast to {type_}.")
    elif wanted == "double":
        return cast(value, type_)
    elif wanted == "integer":
        # DuckDB's cast would round, and that of Databricks cut off.
        value = value if value.type == "integer" else made(value.type, "round({0}, 0)", "", value)
    elif value.type == "double":
        # Through its digits, as Databricks does it: 1.005 is a hair less in binary, and must still round up.
        value = made("double", "cast({0} as varchar)", "{0}", value)
    attempt = cast(value, type_, "try_cast")
    return (
        attempt
        if is_lenient
        else or_error(attempt, [given], f"A value cannot be cast to {type_}. Use try_cast.")
    )
