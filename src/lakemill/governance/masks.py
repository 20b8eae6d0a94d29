"""Once a mask is added to a table, clears what was made of its values while they were still shown."""

import hashlib
import json
from collections.abc import Collection
from datetime import UTC, datetime

from lakemill.governance.erasure.traces import clear_logs, remove_reports
from lakemill.pipeline.publish import FORMER, describe_copies
from lakemill.pipeline.run.lineage import Lineage
from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.run.progress import Show
from lakemill.pipeline.run.publishing import purge_copies
from lakemill.project import Project
from lakemill.seeds.access import ACCESS, read_access
from lakemill.seeds.records import Selection
from lakemill.warehouse import Warehouse, WarehouseError, connect, ops, traits
from lakemill.warehouse.lease import domain_leases
from lakemill.warehouse.purge import purge

REMOVED = "Removed when a mask was added, since it may have quoted values."
LAYERS = ("silver", "quarantine", "gold")
ROWS_A_STATEMENT = 200

Masks = dict[str, list[str]]
"""By model, a word for each of its masks."""


def purge_unmasked(project: Project, run: Run, show: Show) -> None:
    """Call after publishing. A model is purged once for each mask on it, or on a table that it reads."""
    built = {
        found.model
        for found in run.builds
        if found.layer != "test" and found.status in ("built", "unchanged")
    }
    if run.errors or not built:
        return
    declared = _declared(project, run.selection)
    with connect(project) as warehouse:
        logged = _logged(warehouse)
        if not (declared or any(logged.values())):
            return
        masked, first_built = _as_built(warehouse)
    own = {model: masks[model] for model, masks in logged.items() if model in masks and model not in built}
    for model in built:
        # A rule for a pattern or a tag may match none of a table's columns.
        words = (w for w in declared.get(model, ()) if masked.get(model) or w.startswith("grant "))
        own[model] = sorted({*masked.get(model, ()), *words})
    lineage = Lineage(project, run.selection.seeds)
    wanted = {model: {s: own[s] for s in sorted(lineage.sources(model)) if own.get(s)} for model in built}
    changed = {model: masks for model, masks in wanted.items() if masks != logged.get(model, {})}
    granted = {model for model, words in declared.items() if any(w.startswith("grant ") for w in words)}
    due = {
        model
        for model, masks in changed.items()
        for source, words in masks.items()
        if set(words).difference(logged.get(model, {}).get(source, ()))
        # A table that had its masks from its first build never showed a value.
        and not (source in first_built and source not in logged and source not in granted)
    }
    unfinished = _purge(project, run, due, show) if due else set()
    if done := {model: masks for model, masks in changed.items() if model not in unfinished}:
        with connect(project) as warehouse:
            _log(warehouse, run.id, done)


def _purge(project: Project, run: Run, models: set[str], show: Show) -> set[str]:
    """Gives the models whose copies could not be written again."""
    show("Clearing values that are now masked", 0, 0)
    names = [(domain, name) for domain, _, name in (model.partition("__") for model in sorted(models))]
    with domain_leases(project, "build", (domain for domain, _ in names)), connect(project) as warehouse:
        purge(warehouse, ((f"{domain}_{layer}", name) for domain, name in names for layer in LAYERS))
        for name in ops.clear_quotes(warehouse, models, REMOVED, but_run=run.id):
            try:
                warehouse.delete_versions(warehouse.table("ops", name), is_in_use=True)
            except WarehouseError as error:
                run.remarks.append(f"ops.{name} has earlier versions until its next VACUUM: {error}")
    remove_reports(project)
    clear_logs(project)
    copies = purge_copies(project, run, models, show)
    if left := [copy for copy in copies if not copy.ok]:
        (run.remarks if all(copy.message == FORMER for copy in left) else run.errors).append(
            describe_copies(left)
        )
    run.remarks.append(f"A mask is new, so earlier samples and versions were cleared for {_listed(models)}.")
    if incremental := _incremental(project, models.intersection(run.selection.hand_written)):
        run.remarks.append(
            f"{_listed(incremental)}: an incremental model's earlier rows need a --full-refresh."
        )
    return {
        f"{copy.domain}__{copy.table}"
        for copy in copies
        if copy.status != "published" and copy.message != FORMER
    }


def _declared(project: Project, selection: Selection) -> Masks:
    """The mask rules, since a stronger one may replace a weaker, and the masks of the access seed."""
    seeds, found = selection.seeds, Masks()
    for table in (table for name in selection.domains for table in seeds.domains[name].defined):
        for rule in (rule for rule in table.rules if seeds.catalogue[rule.name].stage == "mask"):
            facts = repr((rule.column, rule.name, rule.argument, rule.value, rule.when))
            found.setdefault(table.model, []).append(
                f"rule {hashlib.sha256(facts.encode()).hexdigest()[:12]}"
            )
    if traits(project).has_workspace and (project.root / ACCESS.path()).exists():
        for (schema, name), columns in read_access(project, seeds).masks.items():
            found.setdefault(f"{schema.rpartition('_')[0]}__{name}", []).extend(f"grant {c}" for c in columns)
    return found


def _as_built(warehouse: Warehouse) -> tuple[Masks, set[str]]:
    """The masked columns of each model's last good build, and the models that were built only once."""
    rows = warehouse.rows(
        "select domain || '__' || table_name as model, max(build) as builds,"
        " count(case when status = 'started' then 1 end) as starts,"
        f" max_by({warehouse.sql_json_at('state', ['masked'])},"
        " case when status = 'built' then build else -1 end) as masked"
        " from ops.builds group by domain, table_name"
    )
    masked = {row["model"]: [f"column {name}" for name in json.loads(row["masked"] or "[]")] for row in rows}
    return masked, {row["model"] for row in rows if row["builds"] <= 1 + row["starts"]}


def _logged(warehouse: Warehouse) -> dict[str, Masks]:
    query = "select domain || '__' || table_name as model, max_by(masks, logged_at) as masks from ops.masks"
    rows = warehouse.rows_if_there("ops", "masks", f"{query} group by domain, table_name")
    return {row["model"]: json.loads(row["masks"]) for row in rows}


def _log(warehouse: Warehouse, run_id: str, masks: dict[str, Masks]) -> None:
    ops.ensure(warehouse, "masks")
    about = {"run_id": run_id, "logged_at": datetime.now(UTC)}
    rows = [
        {"domain": model.partition("__")[0], "table_name": model.partition("__")[2], "masks": json.dumps(own)}
        | about
        for model, own in sorted(masks.items())
    ]
    for start in range(0, len(rows), ROWS_A_STATEMENT):
        warehouse.insert("ops", "masks", rows[start : start + ROWS_A_STATEMENT])


def _incremental(project: Project, models: Collection[str]) -> list[str]:
    """A full refresh would mask their rows, but it could also lose history that only they hold."""
    files = (file for file in (project.root / "models").rglob("*.sql") if file.stem in models)
    return [file.stem for file in files if "incremental" in file.read_text("utf-8", "replace")]


def _listed(models: Collection[str]) -> str:
    return ", ".join(sorted(model.replace("__", ".", 1) for model in models))
