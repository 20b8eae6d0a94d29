"""What previews, erasure and retention ask of dbt."""

import contextlib
import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError, UsageError
from lakemill.pipeline.build import Built, as_built
from lakemill.pipeline.build.dbt import NodeResult, invoke, plain_error
from lakemill.pipeline.build.selectors import selectors
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.warehouse.lease import domain_leases, holding

Queries = dict[str, dict[str, Any]]


def preview_queries(project: Project, selection: Selection, database: Path) -> Queries:
    """For each model that the seeds would change, parents first, what the macro `preview_of` says of it."""
    chosen = selectors(project, selection)
    return _compiled(project, selection, chosen, "preview", {"LAKEMILL_DATABASE": str(database)})


def trace_queries(project: Project, selection: Selection, models: Collection[str]) -> Queries:
    """For each of these silver models that has columns in bronze, what the macro `trace_of` says of it."""
    return _compiled(project, selection, ["--select", *models], "trace", {})


def _compiled(
    project: Project, selection: Selection, chosen: list[str], mode: str, settings: dict[str, str]
) -> Queries:
    """What generated models compile to in this mode, unless empty: parents first, then by name."""
    outcome = invoke(project, selection, ["compile", *chosen], {"LAKEMILL_MODE": mode, **settings})
    if outcome.exception:
        raise UsageError(plain_error(str(outcome.exception)))
    # Results come as dbt's threads finish them: after their parents, but in no fixed order.
    depths: dict[str, int] = {}
    for node in (nodes := [result.node for result in outcome.result]):
        depths[node.unique_id] = 1 + max(
            (depths.get(parent, 0) for parent in node.depends_on_nodes), default=0
        )
    found = {
        # The JSON is followed by the comments that name the model's dependencies.
        node.name: json.JSONDecoder().raw_decode(node.compiled_code.lstrip())[0]
        for node in sorted(nodes, key=lambda node: (depths[node.unique_id], node.name))
        if node.config.materialized in ("silver", "gold")
    }
    return {model: queries for model, queries in found.items() if queries}


def models_onward(project: Project, selection: Selection, models: Collection[str]) -> list[str]:
    """These models, and all that read them."""
    command = ["list", "--resource-type", "model", "--output", "name", "--select", *(f"{m}+" for m in models)]
    with contextlib.redirect_stdout(io.StringIO()):
        return list(invoke(project, selection, command, {}).result or models)


def rebuild_onward(
    project: Project, selection: Selection, models: Collection[str], run_id: str
) -> dict[tuple[str, str], Built]:
    """Build these models, and all that read them, from scratch. Gives each by its schema and table."""
    command = ["run", "--full-refresh", "--select", *(f"{model}+" for model in models)]
    with domain_leases(project, "build", selection.seeds.domains) as locks:
        outcome = invoke(project, selection, command, {"LAKEMILL_RUN_ID": run_id, **holding(locks)})
    if outcome.exception:
        raise LakemillError(f"dbt could not start: {plain_error(str(outcome.exception))}")
    found = {}
    for each in outcome.result:
        node, layer = each.node, "silver" if each.node.config.materialized == "silver" else "gold"
        result = NodeResult(node.resource_type, node.name, str(each.status), plain_error(each.message or ""))
        if built := as_built(result, layer):
            found[node.schema, node.alias] = built
    return found
