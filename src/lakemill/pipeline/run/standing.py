"""Counts the published and quarantined rows of the tables that the summary will show."""

from collections import Counter, defaultdict
from functools import cache

from lakemill.pipeline.run.outcome import Run, Standing
from lakemill.pipeline.run.summary import SHOWN_ROWS, ranked_builds
from lakemill.warehouse import Warehouse


def measure(warehouse: Warehouse, run: Run) -> dict[str, Standing]:
    existing = cache(lambda schema: set(warehouse.tables(schema)))
    with_history = {table.model for table in run.selection.tables if table.history == "scd2"}
    totals, errors = [], []
    for built in ranked_builds(run)[:SHOWN_ROWS]:
        model = f"{warehouse.literal(built.model)} as model"
        if built.table in existing(schema := f"{built.domain}_{built.layer}"):
            # A table whose build failed may still be from before it had history.
            has_history = built.model in with_history and (
                built.status in ("built", "unchanged")
                or "_is_current" in warehouse.columns(schema, built.table)
            )
            where = " where _is_current" * has_history
            totals.append(f"select {model}, count(*) as n from {warehouse.table(schema, built.table)}{where}")
        if built.table in existing(schema := f"{built.domain}_quarantine"):
            table = warehouse.table(schema, built.table)
            errors.append(f"select {model}, _errors, count(*) as n from {table} group by _errors")

    quarantined: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for row in warehouse.rows(" union all ".join(errors)) if errors else ():
        quarantined[row["model"]] += row["n"]
        reasons[row["model"]].update(dict.fromkeys(row["_errors"] or (), row["n"]))
    return {
        row["model"]: Standing(
            row["n"],
            quarantined[row["model"]],
            tuple(sorted(reasons[row["model"]].items(), key=lambda reason: (-reason[1], reason[0]))),
        )
        for row in (warehouse.rows(" union all ".join(totals)) if totals else ())
    }
