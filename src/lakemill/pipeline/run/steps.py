"""The steps of one run, in order."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.access import guarded
from lakemill.governance.erasure.edits import follow_edits
from lakemill.governance.masks import purge_unmasked
from lakemill.pipeline.build import build
from lakemill.pipeline.ingest import ingest
from lakemill.pipeline.run.history import record_run
from lakemill.pipeline.run.leftovers import describe_leftovers
from lakemill.pipeline.run.lineage import Lineage
from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.run.progress import Show
from lakemill.pipeline.run.publishing import publish_run
from lakemill.pipeline.run.summary import SHOWN_ROWS, ranked_builds
from lakemill.pipeline.validate import validate
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.seeds.sync import sync
from lakemill.warehouse import Warehouse, WarehouseError, connect
from lakemill.warehouse.health import count_rows, read_health
from lakemill.warehouse.lock import exclusive
from lakemill.warehouse.sandbox import confining_dbt


def run_once(project: Project, selection: Selection, show: Show, *, reload: bool, accept_shrink: bool) -> Run:
    with exclusive(project):
        run = Run(selection)
        show("Writing generated files", 0, 0)
        sync(project, selection)
        with confining_dbt(project):
            follow_edits(project, selection)
        run.loads = ingest(project, selection, run.id, reload, accept_shrink=accept_shrink, progress=show)
        after_loading(project, run, show, accept=accept_shrink)
        with suppress(WarehouseError), connect(project) as warehouse:
            run.remarks += filter(None, [describe_leftovers(project, warehouse, selection)])
    return run


def after_loading(project: Project, run: Run, show: Show, *, accept: bool = False) -> None:
    """Build and validate `run.selection`, hand the result on, and record the run."""
    try:
        with _step(run):
            show("Starting dbt", 0, 0)
            with (
                guarded(project, run.selection.seeds, run.selection.domains) as access,
                confining_dbt(project),
            ):
                held = follow_edits(project, run.selection)
                run.builds = build(
                    project,
                    run.selection,
                    run.id,
                    skip=sorted({*run.stopped, *held}),
                    progress=show,
                    skip_settled=True,
                    accept=accept,
                )
            run.builds = [
                replace(built, status="failed", message=held[built.model]) if built.model in held else built
                for built in run.builds
            ]
            run.remarks += access.notes
            show("Validating", 0, 0)
            sound = only(run.selection, models(run.selection) - run.stopped.keys())
            run.validations = validate(project, sound, run.id, skip_unchanged=True, accept_change=accept)
        with _step(run):
            publish_run(project, run, show)
        with _step(run):
            purge_unmasked(project, run, show)
    except BaseException as error:
        run.errors.append(f"Stopped by {type(error).__name__}.")
        with suppress(WarehouseError), connect(project) as warehouse:
            record_run(warehouse, run)
        raise
    with _step(run), connect(project) as warehouse:
        record_run(warehouse, run)
        check_health(project, warehouse, run, models(run.selection))
        shown = (run.health.get(built.model) for built in ranked_builds(run)[:SHOWN_ROWS])
        run.published = count_rows(warehouse, list(filter(None, shown)))


def check_health(project: Project, warehouse: Warehouse, run: Run, chosen: Collection[str]) -> None:
    """Of these models, and of any other whose load did not go through."""
    seeds, wanted = run.selection.seeds, {*chosen, *(load.model for load in run.loads if not load.ok)}
    run.health = read_health(warehouse, seeds, wanted, Lineage(project, seeds).ancestors(wanted))


def models(selection: Selection) -> set[str]:
    return {
        *(t.model for t in selection.tables),
        *(m.model for m in selection.marts),
        *selection.hand_written,
    }


def only(selection: Selection, kept: Collection[str]) -> Selection:
    """The part of the selection that these models make."""
    partial = {model.partition("__")[0] for model in models(selection) if model not in kept}
    used = {model.partition("__")[0] for model in kept}
    return replace(
        selection,
        domains=tuple(name for name in selection.domains if name in used or name not in partial),
        tables=tuple(table for table in selection.tables if table.model in kept),
        marts=tuple(mart for mart in selection.marts if mart.model in kept),
        whole_domains=tuple(name for name in selection.whole_domains if name not in partial),
        hand_written=tuple(model for model in selection.hand_written if model in kept),
    )


@contextmanager
def _step(run: Run) -> Iterator[None]:
    """A step that fails as a whole must not hide what the others did."""
    try:
        yield
    except UsageError:
        raise
    except LakemillError as error:
        run.errors.append(str(error))
