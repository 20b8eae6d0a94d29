"""Builds silver and gold with dbt."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lakemill.errors import LakemillError, UsageError
from lakemill.pipeline.build.selectors import selectors
from lakemill.pipeline.build.settled import Settled
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.warehouse.lease import domain_leases

Status = Literal["built", "unchanged", "failed", "skipped"]


@dataclass(frozen=True)
class Built:
    domain: str
    table: str
    layer: str
    """`silver`, `gold`, or `test` for a dbt test that did not pass."""
    status: Status
    message: str

    @property
    def note(self) -> str:
        """What a build that succeeded found odd, as `publish_judged` appends it."""
        return self.message.partition(". Note: ")[2] if self.status == "built" else ""

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.table}"


def build(
    project: Project,
    selection: Selection,
    run_id: str,
    skip: Collection[str] = (),
    progress: Callable[[str, int, int], None] = lambda doing, done, total: None,
    *,
    skip_settled: bool = False,
) -> list[Built]:
    """`dbt build` the selection, but for the models in `skip` and what depends on them.

    With `skip_settled`, dbt is given only the models that may have work, and is not started for none.
    """
    defined = {table.model: "silver" for table in selection.tables} | dict.fromkeys(
        [*(mart.model for mart in selection.marts), *selection.hand_written], "gold"
    )
    if not defined:
        return []

    def show(event: Any) -> None:
        if event.info.name == "LogStartLine":
            progress(f"Building {event.data.node_info.node_name}", event.data.index - 1, event.data.total)

    def unchanged(models: Collection[str]) -> list[Built]:
        names = ((model, *model.partition("__")) for model in sorted(models))
        return [
            Built(domain, table, defined[model], "unchanged", "unchanged")
            for model, domain, _, table in names
        ]

    left_out = ["--exclude", *(f"{model}+" for model in skip)] if skip else []
    command = ["build", *selectors(project, selection), *left_out]
    settled = Settled(project, selection) if skip_settled else None
    if settled and not skip and settled.spares(command):
        return unchanged(settled.models)

    from lakemill.pipeline.build.dbt import invoke, passing_over

    with (
        domain_leases(project, "build", (model.partition("__")[0] for model in defined)),
        passing_over(settled.models if settled else ()) as passed,
    ):
        outcome = invoke(project, selection, command, {"LAKEMILL_RUN_ID": run_id}, show)
    if outcome.exception:
        raise LakemillError(f"dbt could not start: {_plain(str(outcome.exception))}")

    built = [found for result in outcome.result if (found := _built(result))] + unchanged(passed)
    if settled:
        generated = [r for r in outcome.result if r.node.config.get("materialized") in ("silver", "gold")]
        sound = passed | {result.node.name for result in generated if result.status == "success"}
        is_plain = not skip and len(generated) == len(outcome.result) and sound <= defined.keys()
        settled.remember(command, run_id, sound, is_plain and outcome.success)
    # With nothing left out, a model that has no result is ephemeral or disabled.
    for model in sorted(defined.keys() - {found.model for found in built}) if skip else ():
        domain, _, table = model.partition("__")
        why = "its load did not finish" if model in skip else "a table that it reads was not loaded"
        built.append(Built(domain, table, defined[model], "skipped", why))
    return built


def preview_queries(project: Project, selection: Selection, database: Path) -> dict[str, dict[str, Any]]:
    """For each model that the seeds would change, parents first, what the macro `preview_of` says of it."""
    settings = {"LAKEMILL_PREVIEW": "1", "LAKEMILL_DATABASE": str(database)}
    return compiled_json(project, selection, selectors(project, selection), settings)


def compiled_json(
    project: Project, selection: Selection, chosen: list[str], settings: dict[str, str]
) -> dict[str, dict[str, Any]]:
    """What generated models compile to under `settings`, unless empty: parents first, then by name."""
    from lakemill.pipeline.build.dbt import invoke

    outcome = invoke(project, selection, ["compile", *chosen], settings)
    if outcome.exception:
        raise UsageError(_plain(str(outcome.exception)))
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


def _built(result: Any) -> Built | None:
    node, message = result.node, _plain(result.message or "")
    failed = result.status in ("error", "fail")
    domain, _, table = (node.name if "__" in node.name else f"dbt__{node.name}").partition("__")
    if node.resource_type != "model":
        return Built("dbt", node.name, "test", "failed", message) if failed else None
    layer = "silver" if node.config.materialized == "silver" else "gold"
    if result.status == "skipped":
        return Built(domain, table, layer, "skipped", "a table that it reads failed")
    status: Status = "failed" if failed else "unchanged" if message == "unchanged" else "built"
    return Built(domain, table, layer, status, message)


def _plain(message: str) -> str:
    """An error without dbt's heading and its trail of macros."""
    lines = [line.strip() for line in message.splitlines()]
    kept = [
        line for line in lines if line and not line.startswith(("> in macro", "> called by", "compiled code"))
    ]
    while len(kept) > 1 and kept[0].split(" in ")[0].endswith(" Error"):
        del kept[0]
    return "\n".join(kept)
