"""The past: rows read and violations per rule in equal periods, drift, and the latest runs."""

from datetime import datetime, timedelta
from math import ceil
from typing import Any

from lakemill.ui.report.sheets import Ops, seconds

PERIODS = 30
MOST_RUNS = 200
MOST_DRIFT = 20


def read_trends(ops: Ops, now: datetime, span: timedelta) -> dict[str, int]:
    """Gives each table series of `[period, count, period, count, ...]`. Returns where the periods lie."""
    recent = f"{ops.chosen} and built_at >= ? and status <> 'started'"
    bounds = f"select min(built_at) as first_at, max(built_at) as last_at from ops.builds where {recent}"
    since = now - span
    found = ops.warehouse.rows(bounds, [since])[0] if "builds" in ops.present else {}
    if not found.get("first_at"):
        return {}
    start, end = int(found["first_at"].timestamp()), int(found["last_at"].timestamp())
    # A young project's periods are short, so that its first runs do not fall into one.
    width = max(ceil((end - start + 1) / PERIODS), 10)
    second = f"floor({ops.warehouse.sql_micros('built_at')} / 1000000)"
    period = f"cast(floor(({second} - {start}) / {width}) as int) as period"
    # A run may be adding rows meanwhile.
    recent += f" and {second} <= {end}"
    volumes = (
        f"select domain, table_name, period, cast(sum(rows_read) as bigint) as n from (select *, {period}"
        f" from ops.builds where {recent}) as builds group by domain, table_name, period order by period"
    )
    for sheet, row in ops.about("builds", volumes, since):
        sheet.shown.setdefault("volume", []).extend((row["period"], row["n"] or 0))
    violations = (
        "select domain, table_name, rule, max(action) as action, period, cast(sum(violations) as bigint) as n"
        f" from (select *, {period} from ops.rule_counts where {recent} and violations > 0) as counts"
        " group by domain, table_name, rule, period order by period, rule"
    )
    for sheet, row in ops.about("builds", violations, since):
        rules = sheet.shown.setdefault("rules", {})
        rules.setdefault(row["rule"], [row["action"]]).extend((row["period"], row["n"]))
    return {"start": start, "width": width, "count": (end - start) // width + 1}


def read_drift(ops: Ops) -> None:
    sql = (
        "select * from (select *, row_number() over (partition by domain, table_name order by seen_at desc,"
        f" column_name, source) as position from ops.drift where {ops.chosen}) as changes"
        f" where position <= {MOST_DRIFT} order by position"
    )
    for sheet, row in ops.about("drift", sql):
        change = [row[name] or "" for name in ("source", "column_name", "change", "old_type", "new_type")]
        sheet.shown.setdefault("drift", []).append([seconds(row["seen_at"]), *change])


def read_runs(ops: Ops) -> list[list[Any]]:
    """Newest first. Their messages are left out, as they may be about any table."""
    if "runs" not in ops.present or not ops.domains:
        return []
    literal = ops.warehouse.literal
    touches = " or ".join(
        f"instr('|' || domains || '|', {literal(f'|{d}|')}) > 0" for d in sorted(ops.domains)
    )
    rows = ops.warehouse.rows(
        f"select * from ops.runs where {touches} order by started_at desc, run_id limit {MOST_RUNS}"
    )
    return [
        [
            seconds(row["started_at"]),
            round((row["finished_at"] - row["started_at"]).total_seconds()),
            *(row[name] for name in ("status", "rows_read", "tables_built", "tables_failed", "run_id")),
        ]
        for row in rows
    ]
