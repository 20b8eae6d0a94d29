"""What the last validation says of each table."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from lakemill.seeds import cells
from lakemill.seeds.suites import timezone_of
from lakemill.warehouse.health.history import History
from lakemill.warehouse.health.records import Health, State

KEY_CHECKS = {"expect_column_values_to_not_be_null": "key is present"}


def read_checks(history: History, now: datetime) -> None:
    found = defaultdict(list)
    for table, row in history.latest(
        "validations",
        "suite, rule, expectation, column_name, action, outcome, observed, message",
        is_good="outcome = 'passed'",
        part="concat_ws(' ', suite, column_name, rule, expectation)",
    ):
        found[f"{table.domain}__{table.name}"].append(row)
    for model, results in found.items():
        table, last = history.tables[model], max(row["seen"] for row in results)
        for row in results:
            if row["seen"] == last and _is_in_force(table, row):
                _note(table, row, now)


def _is_in_force(table: Health, row: dict[str, Any]) -> bool:
    """A table whose last rule was deleted is not validated again, so its last result would stay."""
    if row["suite"] != "seeds" or row["rule"] == "key" or not table.defined:
        return True
    return any(row["rule"].startswith(rule.name) for rule in table.defined.rules)


def _note(table: Health, row: dict[str, Any], now: datetime) -> None:
    outcome = "warning" if (row["outcome"], row["action"]) == ("failed", "warn") else row["outcome"]
    label = KEY_CHECKS.get(row["expectation"], "key is unique") if row["rule"] == "key" else row["rule"]
    label += f" on {row['column_name']}" if row["column_name"] else ""
    table.checks.append(row := row | {"label": label, "outcome": outcome})
    if row["suite"] == "seeds" and row["rule"].startswith("freshness ") and outcome != "error":
        row["allowed"] = allowed = row["rule"].removeprefix("freshness ").partition(" when ")[0]
        expiry = _expiry(table, row) if outcome == "passed" else row["since"]
        if expiry and (outcome != "passed" or expiry < now):
            table.add("stale", "fresh", f"It has no data newer than {allowed}.", expiry)
    elif outcome != "passed":
        state: State = "warning" if outcome == "warning" else "failed"
        verb = "could not run" if outcome == "error" else "was not met"
        table.add(state, "valid", f"The check {label} {verb}.", row["since"], row["message"])


def _expiry(table: Health, row: dict[str, Any]) -> datetime | None:
    """When runs stop, the last validation still says `passed`, so it lasts as long as its rule allows."""
    if table.defined is None or (table.built_at and table.built_at > row["seen"]):
        return None
    try:
        newest = datetime.fromisoformat(row["observed"])
    except (TypeError, ValueError):
        newest = row["seen"]
    if len(row["observed"] or "") == len("yyyy-mm-dd"):
        newest = newest.replace(hour=23, minute=59, second=59)
    try:
        return newest.replace(tzinfo=newest.tzinfo or timezone_of(table.defined)) + cells.duration(
            row["allowed"]
        )
    except OverflowError:
        return None
