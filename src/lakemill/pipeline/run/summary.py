"""What a run or an ingest prints when it ends. It stays short however many tables there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from lakemill import display
from lakemill.pipeline.build import Built
from lakemill.pipeline.ingest import Loaded
from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.validate import describe_validations
from lakemill.warehouse.health import STATES, TROUBLES, Problem
from lakemill.warehouse.health.steps import UNBUILT

SHOWN_ROWS = 60
SHOWN_NOTES = 20

Cell = str | int


def describe_run(run: Run) -> str:
    if not (run.loads or run.builds or run.errors):
        return "There are no tables yet. Add one with `lakemill onboard`, or as a row of a tables seed."
    troubled, builds = run.troubled, ranked_builds(run)
    read: Counter[str] = Counter()
    for load in run.loads:
        read[load.model] += load.rows_read
    rows: list[Sequence[Cell]] = []
    for built in sorted(builds[:SHOWN_ROWS], key=lambda b: (b.domain, b.layer != "silver", b.table)):
        health = run.health.get(built.model)
        why = few((f"{reason} ({count:,})" for reason, count in health.reasons.items()), 3) if health else ""
        counts: tuple[Cell, Cell] = ("", "")
        if health and health.id in run.published:
            counts = run.published[health.id], health.quarantined
        status = troubled.get(built.model, built.status)
        rows.append(
            (f"{built.domain}.{built.table}", built.layer, status, read.get(built.model, ""), *counts, why)
        )
    statuses = Counter(troubled.get(built.model, built.status) for built in builds)
    counted = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common()) or "nothing built"
    seconds = (datetime.now(UTC) - run.started_at).total_seconds()
    unloaded = {load.model for load in run.loads} - {load.model for load in run.loads if load.ok}
    unbuilt = [b for b in run.builds if b.status in UNBUILT and b.model not in unloaded]
    return paragraphs(
        grid(("table", "layer", "status", "read", "published", "quarantined", "why"), rows, len(builds)),
        *load_sections(run.loads),
        section("Built with a note", _notes(run)),
        section("Published with a warning", _warnings(run)),
        section(
            "Not built",
            ((f"{b.domain}.{b.table}", b.message) for b in sorted(unbuilt, key=lambda b: b.status)),
        ),
        _shortened(describe_validations(run.validations)) if run.validations else "",
        *run.remarks,
        *run.errors,
        _health(run),
        f"{'Done' if run.ok else 'Failed'} in {seconds:,.1f} s: {counted}.",
    )


def _notes(run: Run) -> Iterator[tuple[str, str]]:
    for table in run.health.values():
        build = table.build
        if build and (build["run_id"], build["status"]) == (run.id, "built") and build["message"]:
            yield table.id, build["message"]


def _warnings(run: Run) -> Iterator[tuple[str, str]]:
    for table in run.health.values():
        if table.warnings:
            yield table.id, few((f"{rule} ({count:,})" for rule, count in table.warnings.items()), 3)


def _health(run: Run) -> str:
    """Nothing while no table needs attention."""
    troubled = [table for table in run.health.values() if table.state in TROUBLES]
    troubled.sort(key=lambda table: STATES.index(table.state))
    states = Counter(table.state for table in run.health.values())
    counted = ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
    reasons = ((table.id, table.problems[0].reason + since(table.problems[0], run)) for table in troubled)
    return section(f"Health ({counted})", reasons)


def since(problem: Problem, run: Run) -> str:
    """For a problem that is older than the run."""
    is_old = problem.since and problem.since < run.started_at
    return f" Since {problem.since:%Y-%m-%d %H:%M} UTC." if is_old else ""


def ranked_builds(run: Run) -> list[Built]:
    """The tables, with those that matter most first."""
    troubled = run.troubled
    tables = [built for built in run.builds if built.layer != "test"]
    return sorted(tables, key=lambda b: (b.model not in troubled, b.status == "unchanged", b.model))


def _shortened(text: str) -> str:
    *lines, last = map(display.printable, text.splitlines())
    rest = [f"... and {len(lines) - SHOWN_NOTES:,} more in ops.validations"] * (len(lines) > SHOWN_NOTES)
    return "\n".join([*lines[:SHOWN_NOTES], *rest, last])


def describe_loads(loads: Sequence[Loaded]) -> str:
    if not loads:
        return "No active table to load."
    shared = Counter(load.model for load in loads)
    shown = sorted(loads, key=lambda load: (load.ok, load.status == "unchanged"))[:SHOWN_ROWS]
    rows: list[Sequence[Cell]] = [
        (name(load, shared), load.status, load.rows_read, load.rows_added, load.rows_retracted)
        for load in sorted(shown, key=lambda load: (load.model, load.source))
    ]
    statuses = Counter(load.status for load in loads)
    return paragraphs(
        grid(("table", "status", "read", "added", "retracted"), rows, len(loads)),
        *load_sections(loads),
        ", ".join(f"{count:,} {status}" for status, count in statuses.items()) + ".",
    )


def load_sections(loads: Sequence[Loaded]) -> list[str]:
    shared = Counter(load.model for load in loads)
    return [
        section(
            "Drift", ((name(load, shared), few(map(str, load.drift), 8)) for load in loads if load.drift)
        ),
        section("Notes", ((name(load, shared), note) for load in loads for note in load.notes)),
        section("Held", ((name(load, shared), load.message) for load in loads if load.status == "held")),
        section(
            "Not loaded", ((name(load, shared), load.message) for load in loads if load.status == "failed")
        ),
    ]


def name(load: Loaded, shared: Counter[str]) -> str:
    return f"{load.domain}.{load.table}" + (f" ({load.source})" if shared[load.model] > 1 else "")


def grid(header: Sequence[str], rows: Sequence[Sequence[Cell]], total: int) -> str:
    """Aligned columns, never wrapped. `total` counts the rows that are not shown too."""
    if not rows:
        return ""
    lines = [header, *([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows)]
    text = [display.grid(lines, display.numeric_columns(rows))]
    if total > len(rows):
        text.append(f"... and {total - len(rows):,} more tables")
    return "\n".join(text)


def section(title: str, items: Iterable[tuple[str, str]]) -> str:
    """Messages by name. Tables with the same message, as in an outage, share one line."""
    names = defaultdict(list)
    for subject, message in items:
        names[message].append(subject)
    lines = [
        f"  {few(subjects, 10)}: " + "\n    ".join(map(display.printable, message.strip().splitlines()))
        for message, subjects in list(names.items())[:SHOWN_NOTES]
    ]
    if rest := [subject for subjects in list(names.values())[SHOWN_NOTES:] for subject in subjects]:
        lines.append(f"  Also {few(rest, 30)}. The tables of ops have every message.")
    return "\n".join([f"{title}:", *lines]) if lines else ""


def few(items: Iterable[str], most: int) -> str:
    listed = list(items)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
