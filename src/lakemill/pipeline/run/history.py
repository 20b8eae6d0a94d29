"""`ops.runs`: one row for each run that got as far as loading."""

from collections import Counter
from datetime import UTC, datetime

from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.run.summary import few
from lakemill.ui.report import record_outcomes
from lakemill.warehouse import Warehouse, ops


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
        "tables_failed": len(troubled),
        "message": "\n".join(filter(None, [*run.errors, names])) or None,
    }
    ops.ensure(warehouse, "runs")
    warehouse.insert("ops", "runs", [row])
    tables = [built for built in run.builds if built.layer != "test"]
    record_outcomes(warehouse, run.id, tables, run.selection.hand_written)
