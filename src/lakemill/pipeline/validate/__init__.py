"""Great Expectations over silver and gold."""

import warnings
from datetime import UTC, datetime

from lakemill.pipeline.validate import history
from lakemill.pipeline.validate.plans import plans
from lakemill.pipeline.validate.results import Result, Validated, describe_validations
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.warehouse import connect

__all__ = ["Result", "Validated", "describe_validations", "validate"]


def validate(
    project: Project,
    selection: Selection,
    run_id: str,
    *,
    skip_unchanged: bool = False,
    accept_change: bool = False,
) -> list[Validated]:
    """Validate each selected table that has expectations, and record the results in `ops.validations`.

    With `skip_unchanged`, a table that passed, and whose rows and suites are as they were then, passes again
    unseen, unless its result depends on the clock or on another table. With `accept_change`, a count that
    breaks `row_count_change` passes, and is the baseline from now on.
    """
    planned = plans(project, selection)
    if not planned:
        return []
    now = datetime.now(UTC)
    with connect(project) as warehouse:
        past = history.read(warehouse, selection.domains)
        found = {}
        if due := [plan for plan in planned if not (skip_unchanged and past.still_passes(plan))]:
            # Importing Great Expectations takes seconds, which a run with nothing to validate is spared.
            with warnings.catch_warnings(action="ignore"):
                from lakemill.pipeline.validate.running import Context, run_plans

            found = run_plans(
                Context(project, warehouse, selection.seeds, past, now, accept_change, skip_unchanged), due
            )
        done = [
            Validated(*name, tuple(found.get(name, ())), skipped=name not in found)
            for plan in planned
            if found.get(name := (plan.domain, plan.name)) != []
        ]
        marks = {(plan.domain, plan.name): past.marks(plan) for plan in planned}
        history.record(warehouse, done, marks, run_id, now)
    return done
