"""How each table is, why, and since when. The run's summary, the app, the report and alerts all say this."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from lakemill.seeds.records import Seeds, Table
from lakemill.warehouse import Warehouse
from lakemill.warehouse.health.checks import read_checks
from lakemill.warehouse.health.history import History
from lakemill.warehouse.health.records import STATES, TROUBLES, Health, Problem, State
from lakemill.warehouse.health.rows import count_rows, read_rows
from lakemill.warehouse.health.steps import read_builds, read_copies, read_loads

__all__ = ["STATES", "TROUBLES", "Health", "Problem", "State", "count_rows", "read_health"]


def read_health(
    warehouse: Warehouse | None,
    seeds: Seeds,
    models: Collection[str],
    ancestors: Mapping[str, Collection[str]],
    now: datetime | None = None,
) -> dict[str, Health]:
    """By model. `ancestors` has all that each reads, at any remove. `warehouse` is None before any run."""
    tables = {model: _blank(model, seeds) for model in {*models, *(a for m in models for a in ancestors[m])}}
    if warehouse:
        history = History(warehouse, tables)
        read_loads(history)
        read_builds(history)
        read_checks(history, now or datetime.now(UTC))
        read_copies(history)
        read_rows(warehouse, [tables[model] for model in models])
    stopped = {model: problem for model, table in tables.items() if (problem := _stoppage(table))}
    for model in models:
        table = tables[model]
        if model not in stopped and (causes := sorted(stopped.keys() & set(ancestors[model]))):
            _blame(table, tables[causes[0]], stopped[causes[0]])
        table.problems.sort(key=lambda problem: STATES.index(problem.state))
    return {model: tables[model] for model in sorted(models)}


def _blank(model: str, seeds: Seeds) -> Health:
    domain, _, name = model.partition("__")
    known = seeds.domains.get(domain)
    defined = (
        (known.tables.get(name) or known.marts.get(name) or known.described.get(name)) if known else None
    )
    return Health(domain, name, defined, "silver" if isinstance(defined, Table) else "gold")


def _stoppage(table: Health) -> Problem | None:
    """What keeps the table's readers from current rows."""
    return next((p for p in table.problems if p.state in ("failed", "held") and p.aspect != "copy"), None)


def _blame(table: Health, cause: Health, problem: Problem) -> None:
    model, state = f"{cause.domain}__{cause.name}", "failed" if problem.state == "failed" else "is held"
    others = [
        replace(p, cause=model) if p.state == "held" else p for p in table.problems if p.aspect != "skipped"
    ]
    table.problems = [
        Problem("stale", "skipped", f"It reads {cause.id}, which {state}.", problem.since, "", model),
        *others,
    ]
