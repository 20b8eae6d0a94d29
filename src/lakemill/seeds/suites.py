"""The Great Expectations suite that the seeds imply for a table, as plain data."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any
from zoneinfo import ZoneInfo

from lakemill.seeds import cells
from lakemill.seeds.arguments import bounds
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.columns import OWN_COLUMNS, find_column
from lakemill.seeds.records import Mart, Rule, Table
from lakemill.seeds.usage import applies, is_masked, is_pattern, is_view, key_names

Expectation = dict[str, Any]
# Rules whose bounds are known only when they run. Each bound is a suite parameter.
PARAMETERIZED = {
    "row_count_change": ("expect_table_row_count_to_be_between", ("min_value", "max_value")),
    "freshness": ("expect_column_max_to_be_between", ("min_value",)),
    "total_matches": ("expect_column_sum_to_be_between", ("min_value", "max_value")),
}


def timezone_of(table: Table | Mart) -> ZoneInfo:
    """Where the table's zoneless times are."""
    named = table.feeds[0].connection.options.get("timezone") if isinstance(table, Table) else None
    return ZoneInfo(named or "UTC")


def expectations(
    table: Table | Mart, catalogue: Mapping[str, Entry], types: Mapping[str, str]
) -> list[Expectation]:
    """`types` are the table's columns: those in the warehouse, or else those that the seeds declare."""
    found = list(_keys(table, types)) if isinstance(table, Table) else []
    masks = any(catalogue[rule.name].stage == "mask" for rule in table.rules)
    for rule in table.rules:
        entry = catalogue[rule.name]
        is_enforced = (
            entry.stage == "check" and not is_view(table) and rule.action != "warn" and not rule.when
        )
        if entry.stage != "table" and not (is_enforced and entry.expectation):
            continue
        for column in _columns(table, rule, entry, types):
            if entry.stage == "table":
                found.append(_table_rule(table, rule, entry, column, types.get(column, ""), len(found)))
            elif not (masks and is_masked(table, column, catalogue)) and _restates(
                entry, types.get(column, "")
            ):
                found.append(_expectation(table, rule, entry, column, types.get(column, "")))
    return found


def _restates(entry: Entry, type_: str) -> bool:
    """Whether the expectation means just what the check did. If not, it could fail rows that are right."""
    if "lengths" in entry.expectation["type"]:
        return type_ in ("", "text")
    return not entry.argument.kind or type_ not in ("timestamptz", "json", "binary", "list")


def _keys(table: Table, types: Mapping[str, str]) -> Iterator[Expectation]:
    keys = [find_column(key, types) or key for key in key_names(table)]
    # A key need not be published, which shows once all the columns are known.
    all_known = table.option("columns") == "listed" or not OWN_COLUMNS.isdisjoint(types)
    if not keys or (all_known and not set(keys) <= set(types)):
        return
    meta = {"rule": "key"}
    for key in keys:
        yield {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": key}, "meta": meta}
    if len(whole := keys + ["_source"] * (len(table.feeds) > 1)) > 1:
        yield {"type": "expect_compound_columns_to_be_unique", "kwargs": {"column_list": whole}, "meta": meta}
    else:
        yield {"type": "expect_column_values_to_be_unique", "kwargs": {"column": keys[0]}, "meta": meta}


def _columns(table: Table | Mart, rule: Rule, entry: Entry, types: Mapping[str, str]) -> list[str]:
    if not is_pattern(rule.column):
        if rule.is_broad and rule.column and not find_column(rule.column, types):
            return []
        return [find_column(rule.column, types) or rule.column if rule.column else ""]
    return [
        name
        for name, type_ in types.items()
        if name not in OWN_COLUMNS
        and applies(rule, name, table.columns)
        and (not entry.types or not type_ or cells.type_family(type_) in entry.types)
    ]


def _table_rule(
    table: Table | Mart, rule: Rule, entry: Entry, column: str, type_: str, index: int
) -> Expectation:
    made = _expectation(table, rule, entry, column, type_)
    if rule.name == "null_rate":
        made["type"] = "expect_column_values_to_not_be_null"
        made["kwargs"]["mostly"] = float(1 - Decimal(rule.argument.rstrip("% ")) / 100)
    elif rule.name in PARAMETERIZED:
        made["type"], ends = PARAMETERIZED[rule.name]
        made["kwargs"] |= {end: {"$PARAMETER": f"{rule.name}_{index}_{end}"} for end in ends}
        made["meta"] |= {"argument": rule.argument, "value": rule.value}
        if rule.name == "freshness":
            made["kwargs"].setdefault("column", "_loaded_at")
    if made["type"].startswith("expect_table_"):
        made["kwargs"].pop("column", None)
    if rule.when:
        made["meta"]["when"] = rule.when
    if rule.action == "warn":
        made["severity"] = "warning"
    return made


def _expectation(table: Table | Mart, rule: Rule, entry: Entry, column: str, type_: str) -> Expectation:
    def typed(cell: str) -> Any:
        if entry.argument.kind in ("text", "list", "regex"):
            return cell
        is_counted = entry.argument.kind in ("count", "number") or (entry.stage == "table" and not column)
        if is_counted or (not type_ and "number" in entry.types and not re.match(r"\d{4}-\d", cell)):
            return _number(cell)
        return _value(cell, type_, timezone_of(table))

    kwargs: dict[str, Any] = {"column": column} if column else {}
    for name, given in entry.expectation.items():
        if given == "$list":
            kwargs[name] = [typed(item) for item in cells.items(rule.argument)]
        elif given in ("$min", "$max"):
            if end := bounds(rule.argument)[given == "$max"]:
                kwargs[name] = typed(end)
        elif name != "type":
            kwargs[name] = typed(rule.argument) if given == "$argument" else given
    label = " ".join(part for part in (rule.name, rule.argument, rule.when and f"when {rule.when}") if part)
    return {"type": entry.expectation.get("type", ""), "kwargs": kwargs, "meta": {"rule": label}}


def _number(cell: str) -> int | float | str:
    try:
        number = Decimal(cell)
    except InvalidOperation:
        return cell
    return int(number) if number.is_finite() and number == number.to_integral_value() else float(number)


def _value(cell: str, type_: str, zone: ZoneInfo) -> Any:
    """A cell as a value of its column. One that is not stays text, and the expectation then cannot run."""
    family = cells.type_family(type_)
    if family == "number":
        return _number(cell)
    if family == "boolean":
        return cell.lower() in (*cells.YES, "t", "on")
    if family != "time":
        return cell
    try:
        time = datetime.fromisoformat(cell)
    except ValueError:
        return cell
    if type_ == "timestamptz":
        return time if time.tzinfo else time.replace(tzinfo=zone)
    return (
        time.date()
        if type_ == "date"
        else (time.astimezone(zone) if time.tzinfo else time).replace(tzinfo=None)
    )
