"""What erasure and retention ask of dbt."""

import contextlib
import io
from collections.abc import Collection
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.build import Built, _built, _plain, compiled_json
from lakemill.pipeline.build.dbt import invoke
from lakemill.project import Project
from lakemill.seeds.records import Selection


def trace_queries(
    project: Project, selection: Selection, models: Collection[str]
) -> dict[str, dict[str, Any]]:
    """For each of these silver models that has columns in bronze, what the macro `trace_of` says of it."""
    return compiled_json(project, selection, ["--select", *models], {"LAKEMILL_TRACE": "1"})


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
    outcome = invoke(project, selection, command, {"LAKEMILL_RUN_ID": run_id})
    if outcome.exception:
        raise LakemillError(f"dbt could not start: {_plain(str(outcome.exception))}")
    results = [(result.node, _built(result)) for result in outcome.result]
    return {(node.schema, node.alias): built for node, built in results if built}
