"""Publishes marts, but for those that rest on a table which failed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from lakemill.pipeline.publish import Published, describe_copies, publish
from lakemill.pipeline.run.lineage import Lineage
from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.run.progress import Show
from lakemill.pipeline.validate import validate
from lakemill.pipeline.validate.plans import plans
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.publishing import destinations
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Selection
from lakemill.warehouse import connect

INVALID = "did not pass validation"
TROUBLES = {"invalid": INVALID, "held": "is held", "skipped": "was not built"}


def publish_run(project: Project, run: Run, show: Show) -> None:
    if run.errors:  # a whole step failed, so nothing is known about the tables
        return
    if copies := _publish(project, run, run.selection, show, purge=False):
        (run.remarks if all(copy.ok for copy in copies) else run.errors).append(describe_copies(copies))


def purge_copies(project: Project, run: Run, models: Collection[str], show: Show) -> list[Published]:
    """Write these marts' copies again, and remove their earlier versions."""
    marts = tuple(mart for mart in run.selection.marts if mart.model in models)
    return _publish(project, run, replace(run.selection, marts=marts), show, purge=True)


def _publish(project: Project, run: Run, selection: Selection, show: Show, *, purge: bool) -> list[Published]:
    troubled = {model: TROUBLES.get(word, "failed") for model, word in run.stopped.items()}
    known = troubled.keys() | {table.model for table in run.validations}
    return publish_sound(project, selection, run.id, show, troubled=troubled, known=known, purge=purge)


def publish_sound(
    project: Project,
    selection: Selection,
    run_id: str,
    show: Show,
    *,
    troubled: Mapping[str, str] | None = None,
    known: Iterable[str] = (),
    force: bool = False,
    purge: bool = False,
) -> list[Published]:
    """`known` are the models whose state the caller knows, and `troubled` those that are not well."""
    lineage = Lineage(project, selection.seeds)
    sources = {mart.model: lineage.sources(mart.model) for mart in selection.marts if destinations(mart)}
    others = set().union(*sources.values()).difference(known)
    unwell = dict.fromkeys(_invalid(project, others, run_id), INVALID) | dict(troubled or {})
    held = {}
    for model, reads in sources.items():
        # A table that was only skipped is not the cause.
        if causes := sorted(reads & unwell.keys(), key=lambda m: (unwell[m] == TROUBLES["skipped"], m)):
            held[model] = f"{causes[0].replace('__', '.', 1)} {unwell[causes[0]]}."
    return publish(project, selection, run_id, held=held, force=force, purge=purge, progress=show)


def _invalid(project: Project, models: set[str], run_id: str) -> set[str]:
    """Those whose last validation failed. One that was built since, as by plain dbt, is validated now."""
    domains = domain_names(project)
    selectors = [model.replace("__", ".", 1) for model in models if model.partition("__")[0] in domains]
    if not selectors:
        return set()
    selection = select_tables(project, selectors)
    expected = {f"{plan.domain}__{plan.name}" for plan in plans(project, selection)}
    results = _results(project, selection) if expected else {}
    invalid = {model for model in expected if results.get(model) is False}
    if unknown := [model.replace("__", ".", 1) for model in expected - results.keys()]:
        tables = validate(project, select_tables(project, unknown), run_id, skip_unchanged=True)
        invalid |= {table.model for table in tables if not table.ok}
    return invalid


def _results(project: Project, selection: Selection) -> dict[str, bool]:
    """Whether each table passed, for those that were validated after their last build."""
    with connect(project) as warehouse:
        if not warehouse.columns("ops", "validations"):
            return {}
        chosen = f"domain in ({', '.join(map(warehouse.literal, selection.domains))})"
        rows = warehouse.rows(
            "select v.domain, v.table_name,"
            " count(case when outcome = 'error' or outcome = 'failed' and action = 'fail' then 1 end)"
            " as faults from (select *, max(validated_at) over (partition by domain, table_name) as latest"
            f" from ops.validations where {chosen}) as v"
            f" join (select domain, table_name, max(built_at) as built_at from ops.builds where {chosen}"
            " group by domain, table_name) as b on b.domain = v.domain and b.table_name = v.table_name"
            " where validated_at = latest and validated_at >= built_at group by v.domain, v.table_name"
        )
    return {f"{row['domain']}__{row['table_name']}": not row["faults"] for row in rows}
