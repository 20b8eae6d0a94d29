"""How each table stands now: its last load, build and validation. One statement reads each for all tables."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from lakemill.seeds import cells
from lakemill.seeds.records import Table
from lakemill.seeds.suites import timezone_of
from lakemill.ui.report.outcomes import UNBUILT, latest
from lakemill.ui.report.sheets import TableSheet, clipped
from lakemill.warehouse import Warehouse

MOST_DRIFT = 20
KEY_CHECKS = {"expect_column_values_to_not_be_null": "key is present"}
COUNTS = ("rows_read", "applied", "quarantined", "dropped", "duplicate", "superseded")


class Ops:
    """Reads the rows of `ops` that are about the report's tables."""

    def __init__(self, warehouse: Warehouse, sheets: Mapping[tuple[str, str], TableSheet]) -> None:
        self.warehouse, self.sheets = warehouse, sheets
        self.present = set(warehouse.tables("ops"))
        self.domains = {domain for domain, _ in sheets}
        self.chosen = f"domain in ({', '.join(map(warehouse.literal, sorted(self.domains) or ['']))})"

    def about(self, table: str, sql: str, *parameters: Any) -> Iterator[tuple[TableSheet, dict[str, Any]]]:
        for row in self.warehouse.rows(sql, parameters) if table in self.present else ():
            if sheet := self.sheets.get((row["domain"], row["table_name"])):
                yield sheet, row


def seconds(moment: datetime | None) -> int | None:
    return int(moment.timestamp()) if moment else None


def read_loads(ops: Ops) -> None:
    sql = (
        "select domain, table_name, source, status, message, read_at, changed_at from ops.loads as entries"
        " join (select domain as its_domain, table_name as its_table, source as its_source,"
        " max(load) as newest,"
        " max(case when status in ('loaded', 'unchanged') then loaded_at end) as read_at,"
        " max(case when status = 'loaded' then loaded_at end) as changed_at"
        f" from ops.loads where {ops.chosen} and status <> 'rewritten' group by domain, table_name, source"
        ") as tops on domain = its_domain and table_name = its_table"
        " and source = its_source and load = newest order by source"
    )
    for sheet, row in ops.about("loads", sql):
        for name in ("read", "changed"):
            sheet.shown[name] = max(sheet.shown.get(name, 0), seconds(row[f"{name}_at"]) or 0)
        feeds = sheet.defined.feeds if isinstance(sheet.defined, Table) else ()
        is_active = any(feed.active and feed.source == row["source"] for feed in feeds)
        if is_active and row["status"] in ("failed", "held"):
            what = "failed" if row["status"] == "failed" else "is held for review"
            why = sheet.quoted(row["message"], "loads")
            sheet.problems.append(("failed", f"The load from {row['source']} {what}. {why}"))


def read_builds(ops: Ops) -> None:
    summary = (
        "select domain, table_name, max(case when status = 'built' then built_at end) as built_at,"
        " max(case when quarantined > 0 or status <> 'built' then 1 else 0 end) as was_troubled"
        f" from ops.builds where {ops.chosen} group by domain, table_name"
    )
    for sheet, row in ops.about("builds", summary):
        sheet.built_at = row["built_at"]
        # A change in another table can quarantine old rows, which no build counts as read.
        sheet.may_hold_quarantine = bool(
            row["was_troubled"] or (sheet.defined and sheet.defined.rules and sheet.parents)
        )
    failures = {}
    worked = f"{ops.chosen} and coalesce(reason, '') <> 'descriptions changed'"
    columns = f"status, reason, message, rules, state, {', '.join(COUNTS)}"
    for sheet, row in ops.about("builds", latest("builds", "build", columns, worked)):
        sheet.built_masks = tuple(json.loads(row["state"] or "{}").get("masked", ()))
        sheet.shown["counts"] = [row[name] or 0 for name in COUNTS]
        sheet.shown["rules"] = {rule["rule"]: [rule["action"]] for rule in json.loads(row["rules"] or "[]")}
        if row["status"] != "built":
            failures[sheet.model] = f"The build failed. {clipped(row['message'] or 'It did not finish.')}"
        elif row["message"]:
            sheet.problems.append(("warning", f"The last build noted that {clipped(row['message'])}."))
    outcomes = latest("outcomes", "seen_at", "seen_at, status, message", ops.chosen)
    for sheet, row in ops.about("outcomes", outcomes):
        if row["status"] not in UNBUILT:
            sheet.built_at = sheet.built_at or row["seen_at"]
        elif not sheet.built_at or sheet.built_at < row["seen_at"]:
            if row["status"] == "failed":
                failures.setdefault(
                    sheet.model, f"The build failed. {sheet.quoted(row['message'], 'outcomes')}"
                )
            elif not any(health == "failed" for health, _ in sheet.problems):
                sheet.problems.append(("stale", f"The last run skipped it: {row['message']}."))
    for sheet in ops.sheets.values():
        sheet.shown["built"] = seconds(sheet.built_at)
        if sheet.model in failures:
            sheet.problems.append(("failed", failures[sheet.model]))


def read_validations(ops: Ops, now: datetime) -> None:
    columns = "validated_at, suite, rule, expectation, column_name, action, outcome, observed, message"
    sql = latest("validations", "validated_at", columns, ops.chosen)
    for sheet, row in ops.about("validations", f"{sql} order by suite desc, column_name, rule, expectation"):
        outcome = "warning" if (row["outcome"], row["action"]) == ("failed", "warn") else row["outcome"]
        label = KEY_CHECKS.get(row["expectation"], "key is unique") if row["rule"] == "key" else row["rule"]
        rule = clipped(label + (f" on {row['column_name']}" if row["column_name"] else ""))
        observed, message = (
            ("" if sheet.is_protected else clipped(row[k] or "")) for k in ("observed", "message")
        )
        is_freshness = row["suite"] == "seeds" and row["rule"].startswith("freshness ")
        if is_freshness and not _has_freshness_rule(sheet):
            continue
        sheet.shown["validated"] = seconds(row["validated_at"])
        sheet.shown.setdefault("checks", []).append([rule, outcome, observed, message])
        if is_freshness and outcome != "error":
            allowed = row["rule"].removeprefix("freshness ").partition(" when ")[0]
            sheet.shown["allowed"] = allowed
            if outcome != "passed" or _has_aged(sheet, row, allowed, now):
                sheet.problems.append(("stale", f"It has no data newer than {allowed}."))
        elif outcome != "passed":
            verb = "could not run" if outcome == "error" else "was not met"
            health = "warning" if outcome == "warning" else "failed"
            sheet.problems.append((health, f"The check {rule} {verb}{': ' * bool(message)}{message}"))


def _has_freshness_rule(sheet: TableSheet) -> bool:
    return bool(sheet.defined and any(rule.name == "freshness" for rule in sheet.defined.rules))


def _has_aged(sheet: TableSheet, row: Mapping[str, Any], allowed: str, now: datetime) -> bool:
    """When runs stop, the last validation still says `passed`, so its newest time is judged again now."""
    if sheet.defined is None or (sheet.built_at and sheet.built_at > row["validated_at"]):
        return False
    zone = timezone_of(sheet.defined)
    oldest = (now - cells.duration(allowed)).astimezone(zone)
    try:
        newest = datetime.fromisoformat(row["observed"])
    except ValueError:
        return bool(row["validated_at"] < oldest)
    if len(row["observed"]) == len("yyyy-mm-dd"):
        return newest.date() < oldest.date()
    return newest.replace(tzinfo=newest.tzinfo or zone) < oldest


def read_drift(ops: Ops) -> None:
    sql = (
        "select * from (select *, row_number() over (partition by domain, table_name order by seen_at desc,"
        f" column_name, source) as place from ops.drift where {ops.chosen}) as changes"
        f" where place <= {MOST_DRIFT} order by place"
    )
    for sheet, row in ops.about("drift", sql):
        change = [row[name] or "" for name in ("source", "column_name", "change", "old_type", "new_type")]
        sheet.shown.setdefault("drift", []).append([seconds(row["seen_at"]), *change])
