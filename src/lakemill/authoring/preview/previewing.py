"""Composes a preview: the seeds are synced and compiled in a scratch copy, so the project stays as it is."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

from lakemill.authoring.preview import Effect, compare
from lakemill.errors import LakemillError
from lakemill.pipeline.build.copying import copy_project
from lakemill.pipeline.build.settled import Settled
from lakemill.pipeline.build.tracing import preview_queries
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.readers import with_readers
from lakemill.seeds.records import Mart, Selection, Table
from lakemill.seeds.sync import refresh_macros, sync
from lakemill.warehouse import connect, warehouse_exists
from lakemill.warehouse.lock import exclusive
from lakemill.warehouse.memory import limit_memory, with_room


def preview(
    project: Project,
    selectors: Sequence[str] | None,
    edits: Mapping[str, bytes] | None = None,
    samples: int = 5,
) -> list[Effect]:
    """`edits` gives seed files that are not saved yet, by their path from the project's root."""
    if not warehouse_exists(project):
        raise LakemillError("There is no warehouse to compare with. Run `lakemill run` first.")
    with exclusive(project):
        copy = Project(project.work / "preview", project.target)
        copy_project(project, copy.root)
        for file, content in (edits or {}).items():
            (copy.root / file).parent.mkdir(parents=True, exist_ok=True)
            (copy.root / file).write_bytes(content)
        is_upgraded = bool(refresh_macros(copy))
        selection = select_tables(copy, list(selectors) if selectors else None)
        doubted = _in_doubt(selection, set() if is_upgraded else _settled(project, selection, edits or {}))
        if doubted:
            selection = _narrowed(copy, selection, doubted)
            sync(copy, selection, project)
        models = preview_queries(copy, selection, project.database) if doubted else {}
        with connect(project, read_only=True) as warehouse:
            limit_memory(warehouse)
            return compare(warehouse, models, samples, partial(with_room, warehouse))


def _settled(project: Project, selection: Selection, unsaved: Collection[str]) -> set[str]:
    """The models that nothing has touched since the last run, on disk or in the `unsaved` files."""
    folders = {PurePosixPath(file).parent.name for file in unsaved}
    if "seeds" in folders:
        return set()
    return {model for model in Settled(project, selection).models if model.partition("__")[0] not in folders}


def _in_doubt(selection: Selection, settled: set[str]) -> set[str]:
    """The domains in which an edit may show. Compiling the others would be most of a preview's time."""
    tables: list[Table | Mart] = [*selection.tables, *selection.marts]
    doubted = with_readers(selection, {table.model for table in tables} - settled)
    return {model.partition("__")[0] for model in doubted}


def _narrowed(project: Project, selection: Selection, domains: set[str]) -> Selection:
    if domains >= set(selection.domains):
        return selection
    whole = domains.intersection(selection.whole_domains)
    tables: list[Table | Mart] = [*selection.tables, *selection.marts]
    singles = [f"{table.domain}.{table.name}" for table in tables if table.domain in domains - whole]
    return select_tables(project, [*sorted(whole), *singles])
