"""Types a call of a function."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from lakemill.seeds.cells import CellError
from lakemill.seeds.regex import portable_regex, replacement_parts
from lakemill.seeds.sql.arithmetic import calculate, divide
from lakemill.seeds.sql.casts import alike, as_text, converted, decimal, digits, require, require_order
from lakemill.seeds.sql.functions import RANKINGS, SCALARS, SUMMARIES
from lakemill.seeds.sql.values import Value, cast, joined, made, text, word

FAMILIES = {"t": "text", "n": "number", "i": "integer", "d": "time", "b": "boolean", "l": "list"}
SECONDS = {"second": 1, "minute": 60, "hour": 3600}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
TRUNCATIONS = (*MONTHS, "week", "day", *SECONDS)
STRFTIME = {"Y": "yyyy", "y": "yy", "m": "MM", "d": "dd", "H": "HH", "M": "mm", "S": "ss", "j": "DDD"}
STRFTIME |= {"b": "MMM", "B": "MMMM", "a": "EEE", "A": "EEEE"}
PARTS = {"doy": "dayofyear"}


def call(name: str, arguments: Sequence[Value]) -> Value:
    if name in SPECIAL:
        least, most, special = SPECIAL[name]
        _check_count(name, len(arguments), range(least, most + 1))
        return special(name, *arguments)
    forms = {len(form.parameters): form for form in (SCALARS | SUMMARIES | RANKINGS)[name]}
    _check_count(name, len(arguments), list(forms))
    form = forms[len(arguments)]
    typed = [_argument(name, letter, value) for letter, value in zip(form.parameters, arguments, strict=True)]
    if name in ("lag", "lead") and len(typed) == 3:
        typed[0], typed[2] = (cast(side, side.type) for side in alike([typed[0], typed[2]], name))
    type_ = form.type or typed[0].type
    if name == "sum" and type_.startswith("decimal"):
        type_ = decimal(38, digits(typed[0])[1])
    found = made(type_, form.duckdb, form.databricks, *typed)
    # Padded digits are meant to be compared as text.
    return replace(found, loose="") if name in ("lpad", "md5", "sha256") else found


def _check_count(name: str, given: int, allowed: Sequence[int]) -> None:
    if given not in allowed:
        wanted = f"at least {allowed[0]}" if len(allowed) > 4 else " or ".join(map(str, allowed))
        raise CellError(f"{name} takes {wanted} argument{'s' * (wanted != '1')}, and has {given}.")


def _argument(name: str, letter: str, value: Value) -> Value:
    if letter in FAMILIES:
        return require(value, FAMILIES[letter], name)
    return as_text(value, name) if letter == "s" else require_order(value, name) if letter == "o" else value


def _literal(name: str, value: Value, what: str, type_: str = "text") -> str:
    if value.constant is None or value.type != type_:
        raise CellError(f"{name} takes {what} written out, and not worked out from a column.")
    return value.constant


def _unit(name: str, value: Value, known: Sequence[str]) -> str:
    unit = _literal(name, value, "its unit").lower().removesuffix("s")
    if unit not in known:
        raise CellError(f'{name} has no unit "{unit}". Use one of: {", ".join(known)}.')
    return unit


def _one_of(name: str, *values: Value) -> Value:
    if name in ("greatest", "least"):
        values = tuple(require_order(value, name) for value in values)
    same = alike(values, name)
    function = name if name in ("greatest", "least", "nullif") else "coalesce"
    return made(same[0].type, f"{function}({{0}})", "", joined(same[0].type, ", ", same))


def _if(name: str, condition: Value, *values: Value) -> Value:
    yes, no = alike([*values, word("null")][:2], name)
    return made(
        yes.type, "case when {0} then {1} else {2} end", "", require(condition, "boolean", name), yes, no
    )


def _concat(name: str, *values: Value) -> Value:
    """Nulls are skipped."""
    texts = joined("text", ", ", [text("")] * (name == "concat") + [as_text(value, name) for value in values])
    return made("text", "concat_ws({0})", "", texts)


def _round(name: str, value: Value, places: Value | None = None) -> Value:
    value = require(value, "number", name)
    count = int(_literal(name, places, "its places", "integer")) if places else 0
    if abs(count) > 15:
        raise CellError("round takes from -15 to 15 places.")
    plain = f"round({{0}}, {count})"
    if value.type == "double":
        # Through its digits, as Databricks does it: 1.005 is a hair less in binary, and must still round up.
        exact = f"round(try_cast(cast({{0}} as varchar) as decimal(38,20)), {count})"
        return made("double", f"coalesce(cast(cast({exact} as varchar) as double), {{0}})", plain, value)
    whole, scale = digits(value)
    type_ = "integer" if value.type == "integer" else decimal(whole + 1, max(0, min(scale, count)))
    return made(type_, plain, "", value)


def _floor(name: str, value: Value) -> Value:
    value, function = require(value, "number", name), "floor" if name == "floor" else "ceil"
    if value.type == "integer":
        return value
    if value.type == "double":
        large = f"case when abs({{0}}) < 1e18 then cast({function}({{0}}) as double) else {{0}} end"
        return made("double", f"{function}({{0}})", large, value)
    return made(decimal(digits(value)[0] + 1, 0), f"{function}({{0}})", "", value)


def _regexp(name: str, value: Value, pattern: Value, *rest: Value) -> Value:
    regex = portable_regex(_literal(name, pattern, "its pattern"))
    value, patterns = require(value, "text", name), [text(regex.duckdb), text(regex.databricks)]
    if name == "regexp_extract":
        group = int(_literal(name, rest[0], "its group", "integer")) if rest else 0
        if not 0 <= group <= regex.groups:
            raise CellError(f"regexp_extract names group {group}, and the pattern has {regex.groups}.")
        duckdb, databricks = (f"regexp_extract({{0}}, {{{slot}}}, {group})" for slot in (1, 2))
        return made("text", duckdb, databricks, value, *patterns)
    if name == "regexp_replace":
        if len(rest) < 2 or rest[1].constant != "g":
            raise CellError(
                "DuckDB replaces the first match, and Databricks all. Add the argument 'g' for all."
            )
        parts = replacement_parts(_literal(name, rest[0], "its replacement"), regex.groups)
        duckdb = "".join(
            f"\\{part}" if isinstance(part, int) else part.replace("\\", "\\\\") for part in parts
        )
        java = "".join(
            f"${p}" if isinstance(p, int) else re.sub(r"([\\$]|^[0-9])", r"\\\1", p) for p in parts
        )
        return made(
            "text",
            "regexp_replace({0}, {1}, {3}, 'g')",
            "regexp_replace({0}, {2}, {4})",
            *(value, patterns[0], text(regex.databricks_replacing), text(duckdb), text(java)),
        )
    if name == "regexp_full_match":
        whole = text(f"^(?:{regex.databricks})\\z")
        return made(
            "boolean", "regexp_full_match({0}, {1})", "regexp_like({0}, {2})", value, patterns[0], whole
        )
    return made("boolean", "regexp_matches({0}, {1})", "regexp_like({0}, {2})", value, *patterns)


def _date_part(name: str, part: Value, value: Value) -> Value:
    unit = _unit(
        name, part, (*TRUNCATIONS, "dow", "doy", "isodow", "isoyear", "epoch", "dayofweek", "dayofyear")
    )
    return call(PARTS.get(unit, unit), [value])


def _date_trunc(name: str, part: Value, value: Value) -> Value:
    unit, value = _unit(name, part, TRUNCATIONS), require(value, "time", name)
    type_ = "timestamptz" if value.type == "timestamptz" else "timestamp"
    return cast(made(type_, f"date_trunc('{unit}', {{0}})", "", value), type_)


def _date_diff(name: str, *values: Value) -> Value:
    """The unit's boundaries between two times. With no unit, days from the second to the first."""
    unit = _unit(name, values[0], (*MONTHS, "day", *SECONDS)) if len(values) == 3 else "day"
    start, end = (
        require(value, "time", name) for value in (values[1:] if len(values) == 3 else values[::-1])
    )
    if unit == "day":
        return calculate("-", cast(end, "date"), cast(start, "date"))

    def count(time: Value) -> Value:
        if unit in MONTHS:
            sql = {"year": "year({0})", "quarter": "year({0}) * 4 + quarter({0})"}.get(unit)
            return made("integer", f"cast({sql or 'year({0}) * 12 + month({0})'} as bigint)", "", time)
        return made("integer", f"cast(floor({{0}} / {SECONDS[unit]}) as bigint)", "", call("epoch", [time]))

    return calculate("-", count(end), count(start))


def _strftime(name: str, value: Value, format_: Value) -> Value:
    written, pieces = _literal(name, format_, "its format"), []
    for code, plain in re.findall("%(.?)|([^%]+)", written, re.DOTALL):
        if not plain and code not in STRFTIME:
            raise CellError(f"strftime has no %{code} on both engines. Use: %{', %'.join(STRFTIME)}.")
        pieces.append(
            text(plain) if plain else made("text", f"date_format({{0}}, '{STRFTIME[code]}')", "", value)
        )
    value, spark = require(value, "time", name), joined("text", ", ", pieces or [text("")])
    return made(
        "text", "strftime({0}, {1})", "case when {0} is not null then concat({2}) end", value, format_, spark
    )


MANY = 1000
SPECIAL: dict[str, tuple[int, int, Callable[..., Value]]] = {
    **dict.fromkeys(("coalesce", "ifnull", "nvl"), (1, MANY, _one_of)),
    **dict.fromkeys(("greatest", "least"), (2, MANY, _one_of)),
    "nullif": (2, 2, _one_of),
    **dict.fromkeys(("if", "iff"), (2, 3, _if)),
    **dict.fromkeys(("concat", "concat_ws"), (1, MANY, _concat)),
    "round": (1, 2, _round),
    **dict.fromkeys(("floor", "ceil", "ceiling"), (1, 1, _floor)),
    "mod": (2, 2, lambda _, left, right: divide("%", left, right)),
    **dict.fromkeys(("regexp_matches", "regexp_like", "regexp_full_match"), (2, 2, _regexp)),
    "regexp_extract": (2, 3, _regexp),
    "regexp_replace": (3, 4, _regexp),
    **dict.fromkeys(("date_part", "datepart"), (2, 2, _date_part)),
    "date_trunc": (2, 2, _date_trunc),
    **dict.fromkeys(("date_diff", "datediff"), (2, 3, _date_diff)),
    "date_add": (2, 2, lambda _, time, step: calculate("+", time, step)),
    **dict.fromkeys(("date", "to_date"), (1, 1, lambda _, value: converted(value, "date", is_lenient=False))),
    "strftime": (2, 2, _strftime),
}
"""Each one's fewest and most arguments, and what types it."""
