"""Composes an erasure. Once its digests are stored, every step works from them alone and can be repeated."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field

from lakemill.errors import LakemillError
from lakemill.governance.backup import known
from lakemill.governance.backup.location import Location
from lakemill.governance.backup.saving import back_up
from lakemill.governance.erasure.downstream import former_copies, rebuild, tables_of
from lakemill.governance.erasure.edits import fingerprint, renewals
from lakemill.governance.erasure.elsewhere import occurrences
from lakemill.governance.erasure.log import require_warehouse, waive
from lakemill.governance.erasure.registry import Key, Registry
from lakemill.governance.erasure.registry.filters import MENTION, QUOTE, SEEDS, TOMBSTONES
from lakemill.governance.erasure.removal import Counts, Removal
from lakemill.governance.erasure.subject import Finder, Request
from lakemill.governance.erasure.traced import Traced, all_tables, table_meant, with_dependants
from lakemill.governance.erasure.traces import clear_ops, clear_scratch, remove_reports
from lakemill.governance.erasure.unlisted_files import unlisted_files
from lakemill.governance.erasure.unlisted_tables import Name, Remains, UnlistedTables, unlisted_roles
from lakemill.pipeline.run.identity import new_run_id
from lakemill.pipeline.run.progress import Show
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.records import Seeds, Selection
from lakemill.seeds.sync import refresh_macros, sync
from lakemill.warehouse import Warehouse, connect, ops
from lakemill.warehouse.bronze import bronze_tables, without_loads
from lakemill.warehouse.purge import purge, rewrite_file
from lakemill_sources.contract import SourceError


@dataclass
class Erased:
    counts: Counts = field(default_factory=dict)
    keys: int = 0
    onward: list[str] = field(default_factory=list)
    """The tables that are built again."""
    backups: list[str] = field(default_factory=list)
    referencing: Counts = field(default_factory=dict)
    elsewhere: Counts = field(default_factory=dict)
    erasures: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    """Why it is not finished."""
    remains: Remains = field(default_factory=dict)
    """The places that only the user can clear. They keep it from finishing too."""
    left: list[str] = field(default_factory=list)
    """Those of them that the user chose to leave."""
    waived: list[str] = field(default_factory=list)
    """The tables and columns that no longer stop a load."""
    not_ours: list[str] = field(default_factory=list)
    """The backups of the warehouse that this one was restored from."""

    @property
    def obstacles(self) -> list[str]:
        return [*self.troubles, *(f"{place} {why}" for place, why in self.remains.items())]


def erase(
    project: Project,
    request: Request | None,
    show: Show,
    *,
    dry_run: bool,
    again: bool = False,
    leave: Collection[str] = (),
) -> Erased:
    """Start this erasure, and finish it along with any that was cut short.

    `again` takes the rows that edited seeds give the values of earlier erasures.
    """
    require_warehouse(project)
    refresh_macros(project)
    job = _Job(project, select_tables(project), show, leave)
    with without_loads(project, list(job.selection.domains)):
        _require_moved(project, job.selection.seeds)
        sync(project, job.selection)
        if request:
            job.start(request, dry_run)
        if again:
            job.reopen(dry_run)
        if not dry_run:
            job.erased.waived = waive(project, job.selection.seeds, leave)
            job.finish()
    return job.erased


def finish_restored(project: Project, show: Show) -> int:
    """Apply the erasures that a restored warehouse has not been through."""
    with connect(project) as warehouse:
        registry = Registry(warehouse)
        due = [name for name in registry.unfinished if registry.erasures[name]["status"] == "started"]
        # The others had reached this backup, and only the news of that had not.
        for name in set(registry.unfinished).difference(due):
            registry.log(warehouse, name, "finished")
    if due:
        refresh_macros(project)
        left = {place for name in due for place in registry.left_in(name)}
        job = _Job(project, select_tables(project), show, left)
        job.finish(is_built=False)
        if job.erased.obstacles:
            advice = "Restored, but an erasure is unfinished. Mend that, and run `lakemill erase --finish`."
            raise LakemillError("\n".join([*job.erased.obstacles, advice]))
    return len(due)


def _require_moved(project: Project, seeds: Seeds) -> None:
    """Until a renamed table has moved, its silver table and its files are where no erasure looks."""
    listed = {(table.domain, table.name) for table in all_tables(seeds)}
    renamed = {
        t.formerly: (t.domain, t.name) for t in all_tables(seeds) if t.formerly and t.formerly not in listed
    }
    if not renamed:
        return
    with connect(project) as warehouse:
        rows = warehouse.rows_if_there("ops", "loads", "select distinct domain, table_name from ops.loads")
        recorded = {(row["domain"], row["table_name"]) for row in rows}
        for old, new in renamed.items():
            if old in recorded and (new not in recorded or warehouse.columns(f"{old[0]}_bronze", old[1])):
                raise LakemillError(
                    f"{'.'.join(old)} has a new name, and has not moved yet, so nothing was erased."
                    " Run `lakemill ingest` first."
                )


@dataclass
class _Job:
    project: Project
    selection: Selection
    show: Show
    leave: Collection[str]
    run_id: str = field(default_factory=new_run_id)
    erased: Erased = field(default_factory=Erased)

    def start(self, request: Request, dry_run: bool) -> None:
        from lakemill.pipeline.build.tracing import trace_queries

        project, seeds, erased = self.project, self.selection.seeds, self.erased
        root = table_meant(seeds, request.table)
        related = {table.model: table for table in with_dependants(seeds, root)}
        self.show("Reading the rules", 0, 0)
        traces = trace_queries(project, self.selection, related)
        self.show("Finding the rows", 0, 0)
        with connect(project, read_only=dry_run) as warehouse, ExitStack() as stack:
            bronze, registry = bronze_tables(warehouse), Registry(warehouse)
            tables = {
                model: Traced(table, stored, traces[model])
                for model, table in related.items()
                if model in traces and (stored := bronze.get((table.domain, table.name)))
            }
            if root.model not in tables:
                raise LakemillError(f"{request.table} has not been loaded. Run `lakemill ingest` first.")
            key = registry.key or (
                stack.enter_context(Key.throwaway(warehouse)) if dry_run else Key.keep(warehouse)
            )
            subject = Finder(warehouse, key, registry, tables).find(tables[root.model], request)
            removal = Removal(project, warehouse, key, list(subject.filters.values()), seeds)
            erased.keys, erased.referencing = subject.keys, subject.referencing
            domains = {table.domain for table in (*related.values(), *removal.tables)}
            erased.elsewhere = occurrences(removal, subject.values, domains)
            if dry_run:
                self._foresee(removal, {(root.domain, root.name)})
                return
            for model, each in subject.filters.items():
                table, stored = tables[model].table, tables[model].bronze
                each.digests[SEEDS] = {fingerprint(seeds, table, stored, each, list(each.digests))}
            about = {"domain": root.domain, "table_name": root.name, "columns": "|".join(subject.columns)}
            registry.start(warehouse, {"erasure": self.run_id, **about}, removal.filters)

    def reopen(self, dry_run: bool) -> None:
        self.show("Reading the rules", 0, 0)
        due = [renewal for renewal in renewals(self.project, self.selection) if renewal.rows]
        with connect(self.project, read_only=dry_run) as warehouse:
            registry = Registry(warehouse)
            if not (key := registry.key):
                return
            for renewal in due:
                renewal.learn_spellings(warehouse, key)
            if dry_run:
                filters = [renewal.erasure_filter for renewal in due]
                removal = Removal(self.project, warehouse, key, filters, self.selection.seeds)
                self._foresee(removal, {each.name for each in filters})
                return
            for renewal in due:
                # First, or a crash would leave the rows in bronze and nothing that says so.
                for name in filter(None, renewal.digests):
                    registry.log(warehouse, name, "started")
                renewal.adopt(warehouse, registry)

    def _foresee(self, removal: Removal, named: Collection[Name]) -> None:
        from lakemill.pipeline.build.tracing import models_onward

        if not (models := [table.model for table in removal.tables]):
            return
        self.erased.backups = known.locations(removal.warehouse)
        self.erased.not_ours = known.locations(removal.warehouse, known.RESTORED)
        onward = models_onward(self.project, self.selection, models)
        self.erased.onward = _spelled(onward)
        unlisted = self._unlisted(removal, named)
        self._remove(unlisted, dry_run=True)
        self._search(unlisted, {(f"{d}_gold", name) for d, _, name in (m.partition("__") for m in onward)})

    def finish(self, *, is_built: bool = True) -> None:
        with connect(self.project) as warehouse:
            registry = Registry(warehouse)
            self.erased.erasures = registry.unfinished
            backups = known.locations(warehouse)
            self.erased.not_ours = known.locations(warehouse, known.RESTORED) if registry.unfinished else []
        if started := [n for n in registry.unfinished if registry.erasures[n]["status"] == "started"]:
            self._erase(registry, started, is_built=is_built)
        # Even an unfinished one has left bronze, which is what a backup holds.
        for url in backups if registry.unfinished else ():
            self.show("Updating a backup", 0, 0)
            try:
                back_up(self.project, Location(self.project, url), after_erasure=True)
            except LakemillError as error:
                self.erased.troubles.append(
                    f"{error} If it is gone for good: `lakemill backup --forget {url}`."
                )
            else:
                self.erased.backups.append(url)
        if not self.erased.obstacles:
            self._log(registry, registry.unfinished, "finished")

    def _erase(self, registry: Registry, names: list[str], *, is_built: bool) -> None:
        project = self.project
        if not registry.key:
            raise LakemillError(
                "ops_private.erasure_key is empty, so erased rows cannot be told. Restore it."
            )
        self.show("Removing the rows", 0, 0)
        with connect(project) as warehouse:
            removal = Removal(
                project, warehouse, registry.key, registry.filters_of(names), self.selection.seeds
            )
            named = {
                (registry.erasures[name]["domain"], registry.erasures[name]["table_name"]) for name in names
            }
            unlisted = self._unlisted(removal, named)
            if removal.filters:
                # After a crash, the rows that gave the identifiers are gone.
                registry.learn(warehouse, removal.filters[0], unlisted.identifiers, names[0])
            self._remove(unlisted, dry_run=False)
        models = {table.model for table in removal.tables}
        tables = {(f"{domain}_bronze", name) for domain, name in removal.concerned}
        built = self._rebuild(models) if is_built and models else {}
        models |= set(built.values())
        tables |= built.keys() | {(f"{domain}_silver", name) for domain, name in removal.concerned}
        tables |= {(f"{schema.rpartition('_')[0]}_quarantine", name) for schema, name in tables}
        cleared = {name for name, role in unlisted.roles.items() if role != "foreign"}
        tables |= cleared
        models |= {f"{schema.rpartition('_')[0]}__{name}" for schema, name in cleared}

        self.show("Clearing old versions", 0, 0)
        with connect(project) as warehouse:
            removal.warehouse = warehouse
            self._search(unlisted, built)
            mentions = registry.of_kind(MENTION, QUOTE)
            quoting = self._may_quote(warehouse, models)
            tables |= {("ops", name) for name in clear_ops(warehouse, registry.key, mentions, quoting)}
            if not self.erased.obstacles:
                registry.forget_identifiers(warehouse)
                tables.add((ops.PRIVATE, TOMBSTONES))
            purge(warehouse, tables)
        rewrite_file(project)
        remove_reports(project)
        clear_scratch(project)
        if not self.erased.obstacles:
            self._log(registry, names, "erased")

    def _may_quote(self, warehouse: Warehouse, models: set[str]) -> set[str]:
        """These, and what may once have read them: their domains' marts, and all that left the seeds."""
        domains, seeds = {model.partition("__")[0] for model in models}, self.selection.seeds
        apart = {table.model for table in all_tables(seeds)}
        for name, domain in seeds.domains.items():
            apart |= {f"{name}__{m}" for m in (*domain.marts, *domain.hand_written) if name not in domains}
        return models | (ops.quoting_models(warehouse) - apart)

    def _unlisted(self, removal: Removal, named: Collection[Name]) -> UnlistedTables:
        roles = unlisted_roles(removal, tables_of(self.project, self.selection, "resource_type:snapshot"))
        return UnlistedTables(removal, removal.identifiers(named), roles)

    def _search(self, unlisted: UnlistedTables, rebuilt: Collection[Name]) -> None:
        project, selection = self.project, self.selection
        self._note(unlisted.remains(rebuilt, tables_of(project, selection, "config.full_refresh:false")))
        self._note(former_copies(project, unlisted.removal.warehouse, selection.seeds))
        self._note(unlisted_files(project, selection.seeds))

    def _note(self, remains: Remains) -> None:
        leave = {place.lower() for place in self.leave}
        for place, why in remains.items():
            if place.lower() not in leave:
                self.erased.remains[place] = why
            elif place not in self.erased.left:
                self.erased.left.append(place)

    def _remove(self, unlisted: UnlistedTables, *, dry_run: bool) -> None:
        try:
            unlisted.removal.run(self.run_id, dry_run=dry_run)
        except SourceError as error:
            if dry_run:
                raise LakemillError(str(error)) from error
            self.erased.troubles.append(str(error))
        unlisted.remove(self.run_id, dry_run=dry_run)
        self.erased.counts = unlisted.removal.counts

    def _rebuild(self, models: Collection[str]) -> dict[Name, str]:
        rebuilt = rebuild(self.project, self.selection, models, self.run_id, self.show)
        self.erased.onward = _spelled(rebuilt.sound)
        self.erased.troubles += rebuilt.troubles
        self._note(rebuilt.remains)
        return rebuilt.models

    def _log(self, registry: Registry, names: list[str], status: str) -> None:
        with connect(self.project) as warehouse:
            for name in names:
                registry.log(warehouse, name, status, self.erased.left)


def _spelled(models: Collection[str]) -> list[str]:
    return sorted(model.strip("_").replace("__", ".", 1) for model in models)
