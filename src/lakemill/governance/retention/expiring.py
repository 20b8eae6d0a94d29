"""Composes retention."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from lakemill.errors import LakemillError
from lakemill.governance.retention import Expired
from lakemill.governance.retention.bronze import Expiry
from lakemill.governance.retention.ops import expire_ops
from lakemill.governance.retention.ordering import TIME_TO_UNDO, edited_at
from lakemill.governance.retention.readers import history_readers
from lakemill.governance.retention.stores import expire_stores
from lakemill.kinds.sharepoint import sweep_documents
from lakemill.pipeline.run.identity import new_run_id
from lakemill.pipeline.run.progress import Show
from lakemill.project import Project
from lakemill.seeds import read_seeds, select_tables
from lakemill.seeds.cells import duration
from lakemill.seeds.sync import refresh_macros, sync
from lakemill.warehouse import connect, ops, warehouse_exists
from lakemill.warehouse.bronze import bronze_tables, without_loads
from lakemill_sources.contract import SourceError


def expire(
    project: Project,
    selectors: list[str] | None,
    ops_for: timedelta,
    show: Show,
    *,
    dry_run: bool,
    accept_change: bool = False,
) -> list[Expired]:
    if not warehouse_exists(project):
        raise LakemillError("There is no warehouse yet. Run `lakemill run` first.")
    refresh_macros(project)
    selection, now, run_id = select_tables(project, selectors), datetime.now(UTC), new_run_id()
    tables = {table.model: table for table in selection.tables if table.option("retention")}
    whole = replace(selection, seeds=read_seeds(project)) if selectors else selection
    expired, traces = [], {}
    with without_loads(project, list(selection.domains)):
        if tables:
            from lakemill.pipeline.build.tracing import trace_queries

            show("Reading the rules", 0, 0)
            sync(project, selection)
            traces = trace_queries(project, selection, tables)
        with connect(project, read_only=dry_run) as warehouse:
            ops.known_format(warehouse)
            bronze = bronze_tables(warehouse)
            for done, (model, trace) in enumerate(sorted(traces.items())):
                table = tables[model]
                show(f"Expiring {table.domain}.{table.name}", done, len(traces))
                if stored := bronze.get((table.domain, table.name)):
                    before = now - duration(table.option("retention"))
                    readers = history_readers(project, warehouse, whole.seeds, table)
                    edited = edited_at(warehouse, whole.seeds, table, trace["key"], dry_run=dry_run)
                    is_recent = edited is not None and edited > max(before, now - TIME_TO_UNDO)
                    expiry = Expiry(warehouse, table, stored, trace, readers, accept_change=accept_change)
                    expired.append(expiry.run(before, run_id, dry_run=dry_run, is_rekeyed=is_recent))
                if not dry_run:
                    sweep_documents(project, warehouse, table.feeds[0])
            expired += expire_ops(warehouse, selection if selectors else None, now - ops_for, dry_run=dry_run)
        try:
            expired += expire_stores(project, whole, now, dry_run=dry_run)
        except SourceError as error:
            raise LakemillError(str(error)) from error
    return expired
