"""The functions that cells may call, each spelled so that both engines give one answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    parameters: str
    """One letter each: `t`ext, `s`tring (any value, as text), `n`umber, `i`nteger, `d`ate or time, `b`oolean,
    `l`ist, `o`rdered value or `a`ny."""
    type: str
    """Of the result. Blank for that of the first argument."""
    duckdb: str
    databricks: str = ""
    """Blank when it is the same."""


def _same(names: str, parameters: str, type_: str) -> dict[str, list[Function]]:
    slots = ", ".join(f"{{{index}}}" for index in range(len(parameters)))
    return {name: [Function(parameters, type_, f"{name}({slots})")] for name in names.split()}


def _one(
    names: str, parameters: str, type_: str, duckdb: str, databricks: str = ""
) -> dict[str, list[Function]]:
    return {name: [Function(parameters, type_, duckdb, databricks)] for name in names.split()}


def _whole(names: str, parameters: str, duckdb: str, databricks: str = "") -> dict[str, list[Function]]:
    """Databricks gives 32 bits, which later arithmetic could overflow."""
    return _one(names, parameters, "integer", duckdb, f"cast({databricks or duckdb} as bigint)")


def _defined(name: str, condition: str) -> dict[str, list[Function]]:
    """Null outside its domain, where one engine stops and the other gives null or NaN."""
    return _one(name, "n", "double", f"{name}(case when {condition} then {{0}} end)")


def _trim(name: str, side: str) -> dict[str, list[Function]]:
    spaces = (
        r"' \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000'"
    )
    return {
        name: [
            Function("t", "text", f"{name}({{0}})", f"trim({side} {spaces} from {{0}})"),
            Function("tt", "text", f"{name}({{0}}, {{1}})", f"trim({side} {{1}} from {{0}})"),
        ]
    }


_COUNT = "cast(case when {1} < 0 then greatest(length({0}) + {1}, 0) else {1} end as int)"
_DOUBLE = "cast({0} as double)"

SCALARS: dict[str, list[Function]] = {
    **_whole("length len char_length character_length", "t", "length({0})"),
    **_one("upper ucase", "t", "text", "upper(replace({0}, 'ß', 'SS'))", "upper(replace({0}, 'i', 'I'))"),
    **_one("lower lcase", "t", "text", "lower({0})", "lower(translate({0}, 'İIΣ', 'iiσ'))"),
    **_trim("trim", "both"),
    **_trim("ltrim", "leading"),
    **_trim("rtrim", "trailing"),
    **_one("left", "ti", "text", "left({0}, {1})", f"left({{0}}, {_COUNT})"),
    **_one("right", "ti", "text", "right({0}, {1})", f"right({{0}}, {_COUNT})"),
    **{
        name: [
            Function("ti", "text", "substring({0}, {1})", "substring({0}, cast({1} as int))"),
            Function(
                "tii",
                "text",
                "substring({0}, {1}, case when {2} < 0 then 0 else {2} end)",
                "substring({0}, cast({1} as int), cast({2} - cast({1} = 0 as int) as int))",
            ),
        ]
        for name in ("substring", "substr")
    },
    **_same("replace translate", "ttt", "text"),
    **_one("lpad", "sit", "text", "lpad({0}, cast({1} as int), {2})"),
    **_one("rpad", "sit", "text", "rpad({0}, cast({1} as int), {2})"),
    **_one("repeat", "ti", "text", "repeat({0}, cast({1} as int))"),
    **_same("reverse md5", "t", "text"),
    **_one("sha256", "t", "text", "sha256({0})", "sha2({0}, 256)"),
    **_same("contains", "tt", "boolean"),
    **_one("starts_with startswith", "tt", "boolean", "starts_with({0}, {1})", "startswith({0}, {1})"),
    **_one("ends_with endswith", "tt", "boolean", "ends_with({0}, {1})", "endswith({0}, {1})"),
    **_whole("instr strpos", "tt", "instr({0}, {1})"),
    **_one(
        "split_part",
        "tti",
        "text",
        "split_part({0}, {1}, nullif({2}, 0))",
        "split_part({0}, {1}, cast(nullif({2}, 0) as int))",
    ),
    **_one("abs", "n", "", "abs({0})"),
    **_one("sign", "n", "integer", "cast(sign({0}) as bigint)"),
    **_one("power pow", "nn", "double", "power({0}, {1})"),
    **_same("exp sin cos tan atan radians degrees", "n", "double"),
    **_same("atan2", "nn", "double"),
    **_same("pi", "", "double"),
    **_one("isnan", "n", "boolean", f"(isnan({_DOUBLE}) is true)"),
    **_defined("sqrt", "{0} >= 0"),
    **{name: _defined(name, "{0} > 0")[name] for name in ("ln", "log10", "log2")},
    **{name: _defined(name, "abs({0}) <= 1")[name] for name in ("asin", "acos")},
    **{
        name: _whole(name, "d", f"{name}({{0}})")[name]
        for name in ("year", "quarter", "month", "day", "dayofmonth", "dayofyear", "hour", "minute", "second")
    },
    **_whole("week weekofyear", "d", "weekofyear({0})"),
    **_whole("isodow", "d", "isodow({0})", "weekday({0}) + 1"),
    **_whole("dayofweek dow", "d", "dayofweek({0})", "dayofweek({0}) - 1"),
    **_whole("isoyear", "d", "isoyear({0})", "extract(yearofweek from {0})"),
    **_one("epoch", "d", "double", "epoch({0})", "(unix_micros(cast({0} as timestamp)) / 1e6)"),
    **_one("monthname", "d", "text", "monthname({0})", "date_format({0}, 'MMMM')"),
    **_one("dayname", "d", "text", "dayname({0})", "date_format({0}, 'EEEE')"),
    **_one("last_day", "d", "date", "last_day(cast({0} as date))"),
    **_one(
        "add_months",
        "di",
        "date",
        "cast(cast({0} as date) + to_months(cast({1} as int)) as date)",
        "add_months({0}, cast({1} as int))",
    ),
    **_one(
        "make_date",
        "iii",
        "date",
        "try(make_date({0}, {1}, {2}))",
        "try_cast(concat(lpad(cast({0} as string), 4, '0'), '-', {1}, '-', {2}) as date)",
    ),
    **_one(
        "string_split str_split",
        "tt",
        "list",
        "case when {1} <> '' then string_split({0}, {1}) end",
        r"split({0}, concat('\\Q', nullif({1}, ''), '\\E'))",
    ),
    **_whole("array_length size cardinality", "l", "len({0})", "size({0})"),
    **_one("array_contains list_contains", "lt", "boolean", "array_contains({0}, {1})"),
    **_one("array_to_string array_join", "lt", "text", "array_to_string({0}, {1})", "array_join({0}, {1})"),
}

SUMMARIES: dict[str, list[Function]] = {
    **_same("count", "a", "integer"),
    **_one("count_if countif", "b", "integer", "count(case when {0} then 1 end)"),
    **_one("sum", "n", "", "sum({0})"),
    **_one("avg mean", "n", "double", "avg({0})", f"avg({_DOUBLE})"),
    **_same("min max", "o", ""),
    **_one("median", "n", "double", f"median({_DOUBLE})"),
    **_one(
        "quantile_cont percentile", "nn", "double", f"quantile_cont({_DOUBLE}, {{1}})", "percentile({0}, {1})"
    ),
    **_one("stddev stddev_samp", "n", "double", "stddev_samp({0})"),
    **_one("variance var_samp", "n", "double", "var_samp({0})"),
    **_same("stddev_pop var_pop", "n", "double"),
    **_same("bool_and bool_or", "b", "boolean"),
    **_one("arg_max max_by", "ao", "", "max_by({0}, case when {0} is not null then {1} end)"),
    **_one("arg_min min_by", "ao", "", "min_by({0}, case when {0} is not null then {1} end)"),
}
AGGREGATES = {*SUMMARIES, "string_agg", "listagg"}

RANKINGS: dict[str, list[Function]] = {
    **_same("row_number rank dense_rank", "", "integer"),
    **_same("percent_rank cume_dist", "", "double"),
    **_same("ntile", "i", "integer"),
    **_same("first_value last_value", "a", ""),
    **{
        name: [
            Function("a", "", f"{name}({{0}})"),
            Function("ai", "", f"{name}({{0}}, {{1}})"),
            Function("aia", "", f"{name}({{0}}, {{1}}, {{2}})"),
        ]
        for name in ("lag", "lead")
    },
}
"""Those that need `over`."""

INSTEAD = {
    "log": "log10 or ln",
    **dict.fromkeys(("first", "last", "any_value", "mode", "arbitrary"), "min, max, min_by or max_by"),
    **dict.fromkeys(("strptime", "try_strptime", "to_timestamp"), "a type and a format in the columns seed"),
    **dict.fromkeys(("json_extract", "json_extract_string", "get_json_object"), "the rule json_path"),
    "date_format": "strftime(d, '%Y-%m')",
    "initcap": "the rule title_case",
    "strip_accents": "the rule strip_accents",
    "hash": "md5 or sha256",
}
"""What to write for a function whose answer depends on the engine."""
