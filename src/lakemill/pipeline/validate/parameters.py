"""The bounds of rules that move with the clock, with the last accepted count, or with another table."""

from datetime import datetime
from decimal import Decimal
from math import ceil, floor
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.validate.history import History
from lakemill.pipeline.validate.plans import Plan
from lakemill.seeds import cells
from lakemill.seeds.columns import find_column
from lakemill.seeds.records import Seeds
from lakemill.seeds.rules import reference
from lakemill.seeds.suites import Expectation, timezone_of
from lakemill.warehouse import Warehouse

# Sums of doubles differ in their last digits with the order of the rows.
ROUNDING = Decimal("1e-12")


def _allowed(tolerance: str, whole: Decimal) -> Decimal:
    amount = Decimal(tolerance.rstrip("%").strip() or 0)
    return abs(whole) * amount / 100 if tolerance.endswith("%") else amount


def row_count_change(expectation: Expectation, plan: Plan, past: History) -> dict[str, Any]:
    before = past.baseline(plan, expectation["meta"]["rule"])
    if before is None:
        return {"min_value": 0, "max_value": None}
    allowed = _allowed(expectation["meta"]["argument"], Decimal(before))
    return {"min_value": max(0, ceil(before - allowed)), "max_value": floor(before + allowed)}


def freshness(expectation: Expectation, plan: Plan, type_: str, now: datetime) -> dict[str, Any]:
    assert plan.table is not None
    if type_ and cells.type_family(type_) != "time":
        raise LakemillError(f"the column is {type_}. Declare it a date or timestamp in the columns seed.")
    oldest = now.replace(microsecond=0) - cells.duration(expectation["meta"]["argument"])
    local = oldest.astimezone(timezone_of(plan.table)).replace(tzinfo=None)
    return {"min_value": {"date": local.date(), "timestamp": local}.get(type_, oldest)}


def total_matches(expectation: Expectation, plan: Plan, warehouse: Warehouse, seeds: Seeds) -> dict[str, Any]:
    model, wanted = reference(expectation["meta"]["argument"], plan.domain)
    domain, _, name = model.partition("__")
    table = seeds.domains[domain].tables.get(name)
    schema = f"{domain}_{'silver' if table else 'gold'}"
    types = warehouse.columns(schema, name)
    if (column := find_column(wanted, types)) is None:
        raise LakemillError(
            f"{schema}.{name} " + (f'has no column "{wanted}".' if types else "is not built yet.")
        )
    current = " where _is_current" if table and table.history == "scd2" else ""
    query = f"select sum({warehouse.quote(column)}) as total from {warehouse.table(schema, name)}{current}"
    total = Decimal(warehouse.rows(query)[0]["total"] or 0)
    allowed = _allowed(expectation["meta"]["value"], total)
    if types[column] == "double":
        allowed += abs(total) * ROUNDING
    return {"min_value": float(total - allowed), "max_value": float(total + allowed)}
