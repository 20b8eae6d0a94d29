"""What the last load, build and publication say of each table."""

import json
from collections import defaultdict
from typing import Any

from lakemill.seeds.publishing import destinations
from lakemill.seeds.records import Mart, Table
from lakemill.warehouse.health.history import History
from lakemill.warehouse.health.records import Health, State

UNBUILT = ("failed", "held", "skipped")
"""The statuses in `ops.outcomes` of a model that was left as it was."""
WROTE_ROWS = "coalesce(reason, '') <> 'descriptions changed'"
COUNTS = ("rows_read", "applied", "quarantined", "dropped", "duplicate", "superseded")
WORDS: dict[State, str] = {"failed": "failed", "held": "is held for review"}


def read_loads(history: History) -> None:
    for table, row in history.latest(
        "loads",
        "source, status, message",
        is_good="status in ('loaded', 'unchanged')",
        changed="status = 'loaded'",
        part="source",
        where="status <> 'rewritten'",
        order="load",
    ):
        table.layer = table.layer if table.defined else "silver"
        table.read_at = max(filter(None, [table.read_at, row["good_at"]]), default=None)
        table.changed_at = max(filter(None, [table.changed_at, row["changed_at"]]), default=None)
        source, status = row["source"], row["status"]
        feeds = table.defined.feeds if isinstance(table.defined, Table) else ()
        is_active = not table.defined or any(feed.active and feed.source == source for feed in feeds)
        if is_active and status in WORDS:
            reason = f"The load from {source} {WORDS[status]}."
            table.add(status, f"load {source}", reason, row["since"], row["message"])


def read_builds(history: History) -> None:
    """`ops.outcomes` has what `ops.builds` cannot: skips, SQL that did not run, and hand-written models."""
    columns = f"layer, status, message, rules, {', '.join(COUNTS)}"
    for table, row in history.latest(
        "builds", columns, is_good="status = 'built'", where=WROTE_ROWS, order="build"
    ):
        table.build, table.built_at = row | {"rules": json.loads(row["rules"] or "[]")}, row["good_at"]
        table.layer = table.layer if table.defined else row["layer"] or table.layer
    outcomes = {
        table.id: row
        for table, row in history.latest("outcomes", "status, message", is_good=f"status not in {UNBUILT}")
    }
    for table in history.tables.values():
        _note_build(table, outcomes.get(table.id, {}))


def _note_build(table: Health, outcome: dict[str, Any]) -> None:
    build = table.build
    if not build:
        table.built_at = outcome.get("good_at")
    elif outcome and outcome["seen"] < build["seen"]:
        outcome = {}
    # An outcome of `unchanged` after a failure means that the edit which failed was taken back.
    is_mended = bool(outcome.get("good_at") and build and outcome["good_at"] > build["seen"])
    has_failed = bool(build) and build["status"] != "built" and not is_mended
    if outcome.get("status") in WORDS and not (has_failed and build["run_id"] == outcome["run_id"]):
        since = max(outcome["since"], table.built_at or outcome["since"])
        table.add(
            outcome["status"], "build", f"The build {WORDS[outcome['status']]}.", since, outcome["message"]
        )
    elif has_failed:
        state: State = "held" if build["status"] == "held" else "failed"
        reason = "The build did not finish." if build["status"] == "started" else f"The build {WORDS[state]}."
        table.add(state, "build", reason, build["since"], build["message"])
    elif table.problems and outcome.get("status") == "skipped":
        return
    elif outcome.get("status") == "skipped":
        table.add("stale", "skipped", f"The last run skipped it: {outcome['message']}.", outcome["since"])
    elif table.built_at and table.changed_at and table.changed_at > outcome.get("seen", table.built_at):
        table.add("stale", "skipped", "Its last load is not built yet.", table.changed_at)
    if build.get("status") == "built":
        _note_notices(table)


def _note_notices(table: Health) -> None:
    unmatched = [
        rule for rule in table.build["rules"] if rule["rule"].endswith(": unmatched") and rule["violations"]
    ]
    for rule in unmatched:
        reason = (
            f"In the last build, {rows(rule['violations'])} no match in {rule['rule'].partition(':')[0]}."
        )
        table.add("warning", "note", reason, table.built_at)
    for notice in (table.build["message"] or "").split("; "):
        # Sources delete rows every day, so that count is told, and is no fault.
        if notice and "removed" not in notice and not (unmatched and "match" in notice and "join" in notice):
            table.add("warning", "note", "The last build left a note.", table.built_at, notice)


def rows(count: int, one: str = "has", many: str = "have") -> str:
    return f"1 row {one}" if count == 1 else f"{count:,} rows {many}"


def read_copies(history: History) -> None:
    copies = defaultdict(list)
    columns, published = "format, location, status, version, message", "status = 'published'"
    for table, row in history.latest("publications", columns, is_good=published, part="location"):
        if isinstance(table.defined, Mart) and row["format"] in {
            d.format for d in destinations(table.defined)
        }:
            copies[f"{table.domain}__{table.name}"].append(row)
    for model, entries in copies.items():
        table, last = history.tables[model], max(entries, key=lambda row: row["seen"])
        # A copy that fails is tried by every run, so an older entry is of a destination that is gone.
        unsent = [row for row in entries if row["status"] != "published" and row["run_id"] == last["run_id"]]
        for row in unsent:
            if row["status"] == "held":
                reason = f"Its {row['format']} copy is held, and is out of date: {row['message']}"
                table.add("held", "copy", reason, row["since"])
            else:
                reason = f"Its {row['format']} copy could not be written."
                table.add("failed", "copy", reason, row["since"], row["message"])
        if not unsent and table.built_at and table.built_at > last["seen"]:
            table.add("stale", "copy", "Its last build is not published yet.", table.built_at)
