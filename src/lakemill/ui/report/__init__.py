"""`lakemill report`: the health of a project's tables as one HTML page."""

from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from lakemill.pipeline.run.lineage import Lineage
from lakemill.project import Project
from lakemill.seeds.access import read_access
from lakemill.seeds.editing import write_file
from lakemill.seeds.records import Selection
from lakemill.ui.protection import Protection
from lakemill.ui.report import trends
from lakemill.ui.report.html import render
from lakemill.ui.report.samples import read_samples
from lakemill.ui.report.sheets import Ops, seconds, sheet_of
from lakemill.warehouse import connect, warehouse_exists
from lakemill.warehouse.health import STATES, read_health

__all__ = ["gather", "render", "report_path", "write_report"]

SPAN = timedelta(days=30)


def report_path(project: Project, selectors: list[str] | None = None) -> Path:
    """A report of part of the project does not replace the one of all of it."""
    words = "-".join(selectors or ()).lower()
    part = "".join(c if c.isalnum() or c in "._" else "-" for c in words)[:80].strip(".")
    return project.reports / f"{'only-' + part if part else 'index'}.html"


def write_report(
    project: Project, selection: Selection, path: Path, *, span: timedelta = SPAN, samples: bool = True
) -> dict[str, int]:
    """Returns how many tables have each word of `STATES`."""
    data = gather(project, selection, span=span, samples=samples)
    write_file(path, render(data).encode())
    counts = Counter(table["health"] for table in data["tables"])
    return {word: counts[word] for word in STATES if counts[word]}


def gather(
    project: Project, selection: Selection, *, span: timedelta = SPAN, samples: bool = True
) -> dict[str, Any]:
    """All that the page shows. It only reads, and needs no warehouse before the first run."""
    now, seeds = datetime.now(UTC), selection.seeds
    models = [
        *(table.model for table in selection.tables),
        *(m.model for m in selection.marts),
        *selection.hand_written,
    ]
    lineage, access, periods, runs = Lineage(project, seeds), read_access(project, seeds), {}, []
    with connect(project, read_only=True) if warehouse_exists(project) else nullcontext() as warehouse:
        # The page has no sign-in, so its reader is in no group.
        protection = Protection(project, lineage, access, (), lambda key, work: work(warehouse))
        health = read_health(warehouse, seeds, models, lineage.ancestors(models), now)
        sheets = {model: sheet_of(model, table, protection) for model, table in health.items()}
        if warehouse:
            ops = Ops(warehouse, sheets)
            trends.read_drift(ops)
            periods, runs = trends.read_trends(ops, now, span), trends.read_runs(ops)
            read_samples(ops, protection, wanted=samples)
    return {
        "project": project.root.name,
        "target": project.target,
        "now": seconds(now),
        "health": STATES,
        "periods": periods,
        "runs": runs,
        "tables": [
            {name: value for name, value in sheet.shown.items() if value} for sheet in sheets.values()
        ],
    }
