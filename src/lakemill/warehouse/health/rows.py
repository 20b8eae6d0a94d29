"""Counts the rows that tables hold now: published, with a warning, and in quarantine."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lakemill.warehouse import Warehouse
from lakemill.warehouse.health.records import Health
from lakemill.warehouse.health.steps import rows

TABLES_A_STATEMENT = 100


def read_rows(warehouse: Warehouse, tables: Sequence[Health]) -> None:
    present = _relations(warehouse, {table.domain for table in tables})
    filled = set(warehouse.may_hold_rows(key for key in present if key[0].endswith("_quarantine")))
    quarantines, warned = [], []
    for table in tables:
        if (key := (f"{table.domain}_{table.layer}", table.name)) in present:
            has_history = table.layer == "silver" and present[key]["has_history"]
            table.current_rows = f"{warehouse.table(*key)} where {'_is_current' if has_history else 'true'}"
            if present[key]["has_warnings"] and _may_warn(table):
                warned.append((table, "_warnings", table.current_rows))
        if (key := (f"{table.domain}_quarantine", table.name)) in filled:
            quarantines.append((table, "_errors", warehouse.table(*key)))
    for table, count, reasons in _by_label(warehouse, quarantines):
        table.quarantined, table.reasons = count, reasons
        table.add("warning", "quarantine", f"{rows(count, 'is', 'are')} in quarantine.", None)
    for table, count, reasons in _by_label(warehouse, warned):
        table.warned, table.warnings = count, reasons
        broken = ", ".join(list(reasons)[:3]) + " and more" * (len(reasons) > 3)
        table.add(
            "warning", "warned", f"{rows(count, 'is', 'are')} published with a warning: {broken}.", None
        )


def count_rows(warehouse: Warehouse, tables: Sequence[Health]) -> dict[str, int]:
    """The current rows of those that exist, by id."""
    built = [table for table in tables if table.current_rows]
    selects = [f"select {n} as position, count(*) as n from {t.current_rows}" for n, t in enumerate(built)]
    return {built[row["position"]].id: row["n"] for row in _together(warehouse, selects)}


def _may_warn(table: Health) -> bool:
    """The rules of a build that failed are not those that its rows were published under."""
    build = table.build
    return bool(build) and (build["status"] != "built" or any(r["action"] == "warn" for r in build["rules"]))


def _relations(warehouse: Warehouse, domains: set[str]) -> Mapping[tuple[str, str], dict[str, Any]]:
    schemas = [
        f"{domain}_{layer}" for domain in sorted(domains) for layer in ("silver", "gold", "quarantine")
    ]
    found = warehouse.rows(
        "select table_schema, table_name,"
        " max(case when column_name = '_is_current' then 1 else 0 end) as has_history,"
        " max(case when column_name = '_warnings' then 1 else 0 end) as has_warnings"
        " from information_schema.columns"
        f" where table_schema in ({', '.join(map(warehouse.literal, schemas or ['']))})"
        " group by table_schema, table_name"
    )
    return {(row["table_schema"], row["table_name"]): row for row in found}


def _by_label(
    warehouse: Warehouse, lists: Sequence[tuple[Health, str, str]]
) -> Iterator[tuple[Health, int, dict[str, int]]]:
    """For a list column of each table's rows: how many have any label, and how many have each."""
    totals: Counter[int] = Counter()
    labels: dict[int, Counter[str]] = defaultdict(Counter)
    selects = [
        f"select {n} as position, {column} as labels, count(*) as n from {source} group by {column}"
        for n, (_, column, source) in enumerate(lists)
    ]
    for row in _together(warehouse, selects):
        if row["labels"]:
            totals[row["position"]] += row["n"]
            labels[row["position"]].update(dict.fromkeys(map(without_record, row["labels"]), row["n"]))
    for position, total in totals.items():
        yield lists[position][0], total, dict(sorted(labels[position].items(), key=lambda p: (-p[1], p[0])))


def without_record(label: str) -> str:
    """What follows `unreadable:` differs from row to row, and may quote the record."""
    return "unreadable" if label.startswith("unreadable:") else label


def _together(warehouse: Warehouse, selects: Sequence[str]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(selects), TABLES_A_STATEMENT):
        yield from warehouse.rows(" union all ".join(selects[start : start + TABLES_A_STATEMENT]))
