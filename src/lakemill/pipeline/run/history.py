"""`ops.runs` and `ops.outcomes`: what a run saw, beyond its loads and builds."""

from collections import Counter
from datetime import UTC, datetime

from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.run.summary import few
from lakemill.secrets import without_passwords
from lakemill.warehouse import Warehouse, ops
from lakemill.warehouse.health.steps import UNBUILT

LONGEST_MESSAGE = 1000
ROWS_A_STATEMENT = 500


def record_run(warehouse: Warehouse, run: Run) -> None:
    troubled = run.troubled
    names = few((f"{model.replace('__', '.', 1)} {word}" for model, word in sorted(troubled.items())), 100)
    row = {
        "run_id": run.id,
        "started_at": run.started_at,
        "finished_at": datetime.now(UTC),
        "status": "succeeded" if run.ok else "failed",
        "domains": "|".join(run.selection.domains),
        "rows_read": sum(load.rows_read for load in run.loads),
        "tables_built": Counter(built.status for built in run.builds)["built"],
        "tables_failed": sum(word != "skipped" for word in troubled.values()),
        "message": "\n".join(filter(None, [*run.errors, names])) or None,
    }
    ops.ensure(warehouse, "runs")
    warehouse.insert("ops", "runs", [row])
    _record_outcomes(warehouse, run)


def _record_outcomes(warehouse: Warehouse, run: Run) -> None:
    """Keep failures, recoveries, and the builds of hand-written models."""
    ops.ensure(warehouse, "outcomes", "builds")
    unbuilt = warehouse.rows(
        "select domain, table_name from ops.outcomes group by domain, table_name"
        f" having max(seen_at) = max(case when status in {UNBUILT} then seen_at end)"
        " union select domain, table_name from ops.builds group by domain, table_name"
        " having max(build) = max(case when status <> 'built' then build end)"
    )
    watched = {*(f"{row['domain']}__{row['table_name']}" for row in unbuilt), *run.selection.hand_written}
    now, rows = datetime.now(UTC), []
    for built in run.builds:
        if built.layer != "test" and (built.status in UNBUILT or built.model in watched):
            message = without_passwords(built.message[:LONGEST_MESSAGE]) if built.status in UNBUILT else None
            values = (built.domain, built.table, run.id, now, built.status, message)
            rows.append(dict(zip(ops.TABLES["outcomes"].columns, values, strict=True)))
    for start in range(0, len(rows), ROWS_A_STATEMENT):
        warehouse.insert("ops", "outcomes", rows[start : start + ROWS_A_STATEMENT])
