"""A rule's cells as its macro takes them: checked against the column's type, with nothing left to parse."""

import re
from collections.abc import Callable
from decimal import Decimal

from lakemill.seeds import cells
from lakemill.seeds.arguments import bounds
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.cells import CellError
from lakemill.seeds.formats import number_look
from lakemill.seeds.json_paths import read_path
from lakemill.seeds.plans.draft import Working
from lakemill.seeds.plans.shapes import Plan, without_blanks
from lakemill.seeds.records import Rule
from lakemill.seeds.regex import portable_regex, replacement_parts

COUNTS = {"round": (-15, 15), "mask": (0, 100), "country_code": (2, 3), "split": (-1000, 1000)}
COUNTS |= {"pad_left": (1, 10_000), "pad_right": (1, 10_000), "substring": (1, 10**6)}
COUNTS |= {"min_length": (0, 10**6), "max_length": (0, 10**6), "length": (0, 10**6)}
"""The least and the most of the rules whose numbers are whole."""
TRUTHS = {**dict.fromkeys(("true", "t", "yes", "y", "on", "1"), "true")}
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), "false")


def rule_parts(rule: Rule, entry: Entry, column: Working | None) -> Plan:
    """`gives` is the type of the result, where that is another."""
    type_ = column.type if column else "integer"
    if column and entry.types:
        require_family(rule, column, entry.types)
    parts: Plan = {"gives": entry.gives}
    for header, parameter, cell in (
        ("argument", entry.argument, rule.argument),
        ("value", entry.value, rule.value),
    ):
        try:
            parts |= _parameter(rule, entry, header, parameter.kind, cell, type_) if cell else {}
        except CellError as error:
            raise CellError(f"the {header} of {rule.name}: {error}") from None
    if column and rule.name in PARTICULAR:
        parts |= PARTICULAR[rule.name](rule, column, parts)
    return without_blanks(**parts)


def require_family(rule: Rule, column: Working, families: tuple[str, ...]) -> None:
    if cells.type_family(column.type) not in families:
        raise CellError(
            f'{rule.name} suits a {" or ".join(families)} column, and "{column.name}" is {column.type}. '
            "Declare its type in the columns seed, or change the rule."
        )


def _parameter(rule: Rule, entry: Entry, header: str, kind: str, cell: str, type_: str) -> Plan:
    # A bound need not fit its column: an integer may be at least 0.5.
    must_fit = entry.stage == "typed"
    if entry.stage == "table" and cells.type_family(type_) != "time":
        type_ = "integer"
    if kind == "value":
        return {header: plain_value(cell, type_, must_fit=must_fit)}
    if kind in ("list", "values"):
        if not (items := cells.items(cell)):
            raise CellError("it needs a list, such as a|b|c.")
        return {"arguments": [plain_value(item, type_ if kind == "values" else "text") for item in items]}
    if kind == "range":
        low, high = (end and plain_value(end, type_, must_fit=must_fit) for end in bounds(cell))
        return {"low": low, "high": high}
    if kind in ("count", "number"):
        return {header: _whole(cell, *COUNTS[rule.name]) if rule.name in COUNTS else plain_number(cell)}
    if kind == "regex":
        regex = portable_regex(cell)
        java = regex.databricks_replacing if rule.name == "regex_replace" else regex.databricks
        return {header: cell, "regex": {"duckdb": regex.duckdb, "databricks": java, "groups": regex.groups}}
    if kind == "json_path":
        return {header: cell, "path": read_path(cell)}
    if kind == "duration":
        return {header: cell, "seconds": int(cells.duration(cell).total_seconds())}
    return (
        {header: cell, "arguments": list(cells.items(cell))}
        if entry.is_own and header == "argument"
        else {header: cell}
    )


def plain_value(cell: str, type_: str, *, must_fit: bool = False) -> str:
    """The one spelling of a value, which the macro `typed_literal` takes."""
    family = cells.type_family(type_)
    if family == "text":
        return cell
    if family == "boolean":
        if cell.strip().lower() not in TRUTHS:
            raise CellError(f'"{cell}" is not a boolean. Write true or false.')
        return TRUTHS[cell.strip().lower()]
    if family == "time":
        written, plain = cells.plain_time(cell)
        if type_ == "date" and plain[10:].strip(" 0:Z"):
            raise CellError(f'"{cell}" is not a date. Write it like 2026-03-31.')
        return plain[:10] if type_ == "date" else f"{plain} 00:00:00" if written == "date" else plain
    if family != "number":
        raise CellError(f"a {type_} column takes no value. Declare another type in the columns seed.")
    whole, _, fraction = (number := plain_number(cell)).lstrip("-").partition(".")
    precision, scale = _size(type_)
    is_too_large = len(whole.lstrip("0")) > precision - scale or (
        type_ == "integer" and not -(2**63) <= Decimal(number) < 2**63
    )
    if must_fit and type_ != "double" and (len(fraction) > scale or is_too_large):
        raise CellError(
            f'"{cell}" does not fit the type {type_}. Change it, or the type in the columns seed.'
        )
    return number


def plain_number(cell: str) -> str:
    """With no exponent or needless zeros. A decimal comma is taken unless it could group thousands."""
    cell = cell.strip()
    is_number = re.fullmatch(r"[+-]?(?=[.,]?[0-9])[0-9]*([.,][0-9]*)?([eE][+-]?[0-9]{1,2})?", cell)
    if not is_number or re.fullmatch("[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell):
        raise CellError(
            f'"{cell}" is not a number. Write it like 1234.5, with nothing between the thousands.'
        )
    plain = f"{Decimal(cell.replace(',', '.')):f}"
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    if sum(map(str.isdigit, plain.lstrip("-0"))) > 37:
        raise CellError(f'"{cell}" has more than 37 digits. Use a shorter number.')
    return plain


def _whole(cell: str, least: int, most: int) -> int:
    if not re.fullmatch("[+-]?[0-9]{1,9}", cell) or not least <= int(cell) <= most:
        raise CellError(f'it needs a whole number from {least} to {most}, not "{cell}".')
    return int(cell)


def _size(type_: str) -> tuple[int, int]:
    precision, scale = map(int, re.findall("[0-9]+", type_) or (19, 0))
    return precision, scale


def _length(rule: Rule, column: Working, parts: Plan) -> Plan:
    ends = bounds(rule.argument) if ".." in rule.argument else (rule.argument, rule.argument)
    low, high = (_whole(end, *COUNTS["length"]) if end else None for end in ends)
    if high is not None and (low or 0) > high:
        raise CellError(f'the argument of length: "{rule.argument}" holds nothing. Put the lower end first.')
    return {"low": low or 0, "high": 2**31 - 1 if high is None else high}


def _scale(rule: Rule, column: Working, parts: Plan) -> Plan:
    """`operand` and `factor` are the digits and places in which an exact product is worked out."""
    whole, _, fraction = parts["argument"].lstrip("-").partition(".")
    if column.type == "double":
        return {"shift": len(fraction)} if re.fullmatch(r"0\.0*1", parts["argument"]) else {}
    (precision, scale), digits = _size(column.type), len(whole + fraction)
    # Past 38 digits Databricks would drop decimal places unasked.
    if (precision := min(precision, 37 - digits)) < max(scale, 1):
        raise CellError("the result would need over 38 digits. Use a shorter factor, or declare a double.")
    is_whole = column.type == "integer" and not fraction
    gives = "integer" if is_whole else f"decimal({precision + digits},{scale + len(fraction)})"
    return {"operand": [precision, scale], "factor": [digits, len(fraction)], "gives": gives}


def _amount(rule: Rule, column: Working, parts: Plan) -> Plan:
    """Only a scale that a person chose may round. `places` is the most that a value may have otherwise."""
    is_percent = rule.name == "percent"
    is_declared = column.declared.startswith("decimal") or (is_percent and column.declared == "double")
    gives = column.declared if is_declared else "decimal(18,8)" if is_percent else "decimal(18,4)"
    shifted = 2 * (is_percent and (rule.argument == "fraction" or not is_declared))
    may_round = is_declared and (gives == "double" or not column.is_exact)
    look = (rule.value if is_percent else rule.argument) or column.formats.get("") or "1,234.5"
    places = None if may_round else max(0, _size(gives)[1] - shifted)
    return {"look": number_look(cells.text(look)), "places": places, "gives": gives}


def _from_timezone(rule: Rule, column: Working, parts: Plan) -> Plan:
    if column.type == "timestamptz":
        raise CellError(
            f'"{column.name}" already holds instants. Declare it as timestamp in the columns seed.'
        )
    return {}


def _regex_replace(rule: Rule, column: Working, parts: Plan) -> Plan:
    try:
        return {"replacement": replacement_parts(rule.value, parts["regex"]["groups"])}
    except CellError as error:
        raise CellError(f"the value of regex_replace: {error}") from None


PARTICULAR: dict[str, Callable[[Rule, Working, Plan], Plan]] = {
    "length": _length,
    "scale": _scale,
    "currency": _amount,
    "percent": _amount,
    "from_timezone": _from_timezone,
    "regex_replace": _regex_replace,
}
