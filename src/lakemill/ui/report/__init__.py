"""`lakemill report`: the health of a project's tables as one HTML page."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from lakemill.project import Project
from lakemill.seeds.editing import write_file
from lakemill.seeds.records import Selection, Table
from lakemill.ui.report import standing, trends
from lakemill.ui.report.html import render
from lakemill.ui.report.outcomes import record_outcomes
from lakemill.ui.report.quarantine import read_quarantine
from lakemill.ui.report.sheets import TableSheet, sheets_of
from lakemill.warehouse import connect, warehouse_exists

__all__ = ["gather", "record_outcomes", "remove_reports", "render", "report_path", "write_report"]

FOLDER = "reports"
SPAN = timedelta(days=30)
HEALTH = ("failed", "stale", "warning", "healthy", "not built", "inactive")
"""Worst first."""


def report_path(project: Project, selectors: list[str] | None = None) -> Path:
    """A report of part of the project does not replace the one of all of it."""
    words = "-".join(selectors or ()).lower()
    part = "".join(c if c.isalnum() or c in "._" else "-" for c in words)[:80].strip(".")
    return project.root / FOLDER / project.target / f"{'only-' + part if part else 'index'}.html"


def remove_reports(project: Project) -> list[Path]:
    """Delete this target's reports, which hold sample rows. Returns the files that there were."""
    pages = sorted(report_path(project).parent.glob("*.html"))
    for page in pages:
        page.unlink()
    return pages


def write_report(
    project: Project, selection: Selection, path: Path, *, span: timedelta = SPAN, samples: bool = True
) -> dict[str, int]:
    """Returns how many tables have each word of `HEALTH`."""
    data = gather(project, selection, span=span, samples=samples)
    write_file(path, render(data).encode())
    counts = Counter(table["health"] for table in data["tables"])
    return {word: counts[word] for word in HEALTH if counts[word]}


def gather(
    project: Project, selection: Selection, *, span: timedelta = SPAN, samples: bool = True
) -> dict[str, Any]:
    """All that the page shows. It only reads, and needs no warehouse before the first run."""
    now, sheets = datetime.now(UTC), sheets_of(project, selection)
    periods, runs = {}, []
    if warehouse_exists(project):
        with connect(project, read_only=True) as warehouse:
            ops = standing.Ops(warehouse, sheets)
            standing.read_loads(ops)
            standing.read_builds(ops)
            standing.read_validations(ops, now)
            standing.read_drift(ops)
            periods, runs = trends.read_trends(ops, now, span), trends.read_runs(ops)
            read_quarantine(ops, selection.seeds, samples=samples)
    return {
        "project": project.root.name,
        "target": project.target,
        "now": standing.seconds(now),
        "health": HEALTH,
        "periods": periods,
        "runs": runs,
        "tables": [_finished(sheet) for sheet in sheets.values()],
    }


def _finished(sheet: TableSheet) -> dict[str, Any]:
    problems = sorted(sheet.problems, key=lambda problem: HEALTH.index(problem[0]))
    if held := sheet.shown.get("held"):
        problems.append(("warning", f"{held:,} {'row is' if held == 1 else 'rows are'} in quarantine."))
    is_active = not isinstance(sheet.defined, Table) or sheet.defined.active
    otherwise = "inactive" if not is_active else "healthy" if sheet.built_at else "not built"
    shown = {**sheet.shown, "health": problems[0][0] if problems else otherwise, "problems": problems}
    return {name: value for name, value in shown.items() if value}
