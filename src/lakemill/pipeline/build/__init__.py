"""Builds silver and gold with dbt."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

from lakemill.pipeline.build.dbt import NodeResult, run_nodes
from lakemill.pipeline.build.selectors import selectors
from lakemill.pipeline.build.settled import Settled
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.seeds.sync import refresh_plans
from lakemill.seeds.sync.stamps import TAG
from lakemill.warehouse import connect
from lakemill.warehouse.lease import domain_leases, holding

Status = Literal["built", "unchanged", "failed", "held", "skipped"]
HELD = " was not published: it would lose "


@dataclass(frozen=True)
class Built:
    domain: str
    table: str
    layer: str
    """`silver`, `gold`, or `test` for a dbt test that did not pass."""
    status: Status
    message: str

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
    accept: bool = False,
) -> list[Built]:
    """`dbt build` the selection, but for the models in `skip` and what depends on them.

    With `skip_settled`, dbt is given only the models that may have work, and is not started for none.
    `accept` lets a table lose most of its rows, or jump in size.
    """
    layers = {table.model: "silver" for table in selection.tables} | dict.fromkeys(
        [*(mart.model for mart in selection.marts), *selection.hand_written], "gold"
    )
    if not layers:
        return []

    def show(event: Any) -> None:
        if event.info.name == "LogStartLine":
            progress(f"Building {event.data.node_info.node_name}", event.data.index - 1, event.data.total)

    def attempt() -> list[Built]:
        chosen, settled = selectors(project, selection), Settled(project, selection) if skip_settled else None
        names, spared = settled.narrowed(chosen) if settled else ([], set())
        results = []
        if names or not spared:
            left_out = [*(f"{model}+" for model in skip), *([] if chosen or spared else [f"tag:{TAG}"])]
            command = ["build", *(["--select", *names] if spared else chosen)]
            command += ["--exclude", *left_out] * bool(left_out) + [
                "--vars",
                "{accept_change: true}",
            ] * accept
            with domain_leases(project, "build", (model.partition("__")[0] for model in layers)) as locks:
                settings = {"LAKEMILL_RUN_ID": run_id, **holding(locks)}
                results = run_nodes(project, selection, command, settings, show)
            results = _with_reasons(project, selection, run_id, results)
            if settled:
                settled.remember(None if skip or spared else chosen, run_id, results, spared)
        results += [
            NodeResult("model", model, "success", "unchanged") for model in sorted(spared - set(skip))
        ]
        return [found for result in results if (found := as_built(result, layers.get(result.name, "gold")))]

    refresh_plans(project, selection.seeds, project)
    built = {found.model: found for found in attempt()}
    # A hand-written model that only the warehouse can describe may have just shown what a plan needs.
    for _ in selection.hand_written:
        if all(each.status != "failed" for each in built.values()) or not refresh_plans(
            project, selection.seeds, project
        ):
            break
        built |= {each.model: each for each in attempt() if each.status != "unchanged"}
    # With nothing left out, a model that has no result is ephemeral or disabled.
    for model in sorted(layers.keys() - built.keys()) if skip else ():
        domain, _, table = model.partition("__")
        why = "its load did not finish" if model in skip else "a table that it reads was not loaded"
        built[model] = Built(domain, table, layers[model], "skipped", why)
    return list(built.values())


def _with_reasons(
    project: Project, selection: Selection, run_id: str, results: list[NodeResult]
) -> list[NodeResult]:
    """dbt 2 says only that a model succeeded. `ops.builds` tells whether it had work."""
    generated = {table.model for tables in (selection.tables, selection.marts) for table in tables}
    if not (silent := {each.name for each in results if each.message == "Succeeded"} & generated):
        return results
    with connect(project) as warehouse:
        query = "select domain, table_name, reason from ops.builds where run_id = ? and status = 'built'"
        reasons = {
            f"{row['domain']}__{row['table_name']}": row["reason"] for row in warehouse.rows(query, [run_id])
        }
    return [
        replace(each, message=reasons.get(each.name, "unchanged")) if each.name in silent else each
        for each in results
    ]


def as_built(result: NodeResult, layer: str) -> Built | None:
    failed, message = result.status in ("error", "fail"), result.message
    if result.kind != "model":
        return Built("dbt", result.name, "test", "failed", message) if failed else None
    domain, _, table = (result.name if "__" in result.name else f"dbt__{result.name}").partition("__")
    if result.status == "skipped":
        return Built(domain, table, layer, "skipped", "a table that it reads failed")
    if failed:
        return Built(
            domain,
            table,
            layer,
            "held" if message.startswith(f"{domain}.{table}{HELD}") else "failed",
            message,
        )
    return Built(domain, table, layer, "unchanged" if message == "unchanged" else "built", message)
