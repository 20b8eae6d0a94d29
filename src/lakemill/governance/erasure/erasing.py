"""Composes an erasure. Once its digests are stored, every step works from them alone and can be repeated."""

from collections.abc import Collection
from dataclasses import dataclass, field

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.backup import known
from lakemill.governance.backup.location import Location
from lakemill.governance.backup.saving import back_up
from lakemill.governance.erasure.downstream import former_copies, rebuild, tables_of
from lakemill.governance.erasure.elsewhere import occurrences
from lakemill.governance.erasure.registry import Key, Registry
from lakemill.governance.erasure.registry.stored import Erasure
from lakemill.governance.erasure.removal import Counts, Removal
from lakemill.governance.erasure.subject import Finder, Request
from lakemill.governance.erasure.traced import Traced, table_meant, with_dependants
from lakemill.governance.erasure.traces import clear_ops, clear_scratch
from lakemill.governance.erasure.unlisted_files import unlisted_files
from lakemill.governance.erasure.unlisted_tables import Name, Remains, UnlistedTables, unlisted_roles
from lakemill.pipeline.run.identity import new_run_id
from lakemill.pipeline.run.progress import Show
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.records import Selection
from lakemill.seeds.sync import refresh_macros, sync
from lakemill.ui.report import remove_reports
from lakemill.warehouse import connect, ops, traits, warehouse_exists
from lakemill.warehouse.bronze import bronze_tables, without_loads
from lakemill.warehouse.lock import exclusive
from lakemill.warehouse.purge import rewrite_file, vacuum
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

    @property
    def obstacles(self) -> list[str]:
        return [*self.troubles, *(f"{place} {why}" for place, why in self.remains.items())]


def erase(
    project: Project, request: Request | None, show: Show, *, dry_run: bool, leave: Collection[str] = ()
) -> Erased:
    """Start this erasure, and finish it along with any that was cut short."""
    _require_warehouse(project)
    refresh_macros(project)
    job = _Job(project, select_tables(project), show, leave)
    with without_loads(project, list(job.selection.domains)):
        sync(project, job.selection)
        if request:
            job.start(request, dry_run)
        if not dry_run:
            job.finish()
    return job.erased


def finish_restored(project: Project, location: Location, show: Show) -> int:
    """Apply the erasures that a restored warehouse has not been through, to it and to its backup."""
    with connect(project) as warehouse:
        registry = Registry(warehouse)
        due = [name for name in registry.unfinished if registry.erasures[name]["status"] == "started"]
        # The others had reached this backup, and only the news of that had not.
        for name in set(registry.unfinished).difference(due):
            registry.log(warehouse, name, "finished")
    if due:
        refresh_macros(project)
        left = {place for name in due for place in registry.erasures[name]["left_in"].split("|")}
        job = _Job(project, select_tables(project), show, left)
        job.finish(restored_from=location)
        if job.erased.obstacles:
            advice = "Restored, but an erasure is unfinished. Mend that, and run `lakemill erase --finish`."
            raise LakemillError("\n".join([*job.erased.obstacles, advice]))
    return len(due)


def listed(project: Project) -> list[Erasure]:
    with connect(project, read_only=True) as warehouse:
        return list(Registry(warehouse).erasures.values())


def lift(project: Project, name: str) -> None:
    _require_warehouse(project)
    with exclusive(project), connect(project) as warehouse:
        registry = Registry(warehouse)
        if name not in registry.erasures:
            raise UsageError(f'There is no erasure "{name}". `lakemill erase --list` shows them.')
        if name in registry.unfinished:
            raise LakemillError("That erasure is half done. Run `lakemill erase --finish` first.")
        registry.lift(warehouse, name)


def _require_warehouse(project: Project) -> None:
    if not warehouse_exists(project):
        raise LakemillError("There is no warehouse yet. Run `lakemill run` first.")
    with connect(project) as warehouse:
        ops.known_format(warehouse)


@dataclass
class _Job:
    project: Project
    selection: Selection
    show: Show
    leave: Collection[str]
    run_id: str = field(default_factory=new_run_id)
    erased: Erased = field(default_factory=Erased)

    def start(self, request: Request, dry_run: bool) -> None:
        from lakemill.pipeline.build.tracing import models_onward, trace_queries

        project, seeds, erased = self.project, self.selection.seeds, self.erased
        root = table_meant(seeds, request.table)
        related = {table.model: table for table in with_dependants(seeds, root)}
        self.show("Reading the rules", 0, 0)
        traces = trace_queries(project, self.selection, related)
        self.show("Finding the rows", 0, 0)
        with connect(project, read_only=dry_run) as warehouse:
            bronze, registry = bronze_tables(warehouse), Registry(warehouse)
            tables = {
                model: Traced(table, stored, traces[model])
                for model, table in related.items()
                if model in traces and (stored := bronze.get((table.domain, table.name)))
            }
            if root.model not in tables:
                raise LakemillError(f"{request.table} has not been loaded. Run `lakemill ingest` first.")
            key = registry.key or (Key.throwaway() if dry_run else Key.keep(warehouse))
            subject = Finder(warehouse, key, registry, tables).find(tables[root.model], request)
            removal = Removal(project, warehouse, key, list(subject.filters.values()), seeds)
            erased.keys, erased.referencing = subject.keys, subject.referencing
            domains = {table.domain for table in (*related.values(), *removal.tables)}
            erased.elsewhere = occurrences(removal, subject.values, domains)
            if not dry_run:
                about = {"domain": root.domain, "table_name": root.name, "columns": "|".join(subject.columns)}
                registry.start(warehouse, {"erasure": self.run_id, **about}, removal.filters)
                return
            erased.backups = known.locations(warehouse)
            onward = models_onward(project, self.selection, [table.model for table in removal.tables])
            erased.onward = _spelled(onward)
            unlisted = self._unlisted(removal, {(root.domain, root.name)})
            self._remove(unlisted, dry_run=True)
            rebuilt = {(f"{domain}_gold", name) for domain, _, name in (m.partition("__") for m in onward)}
            self._search(unlisted, rebuilt)

    def finish(self, restored_from: Location | None = None) -> None:
        with connect(self.project) as warehouse:
            registry = Registry(warehouse)
            self.erased.erasures = registry.unfinished
            backups = [restored_from.url] if restored_from else known.locations(warehouse)
        if started := [
            name for name in registry.unfinished if registry.erasures[name]["status"] == "started"
        ]:
            self._erase(registry, started, is_built=not restored_from)
        # Even an unfinished one has left bronze, which is what a backup holds.
        for url in backups if registry.unfinished else ():
            self.show("Updating a backup", 0, 0)
            try:
                back_up(self.project, Location(self.project, url), must_exist=True)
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
            if not self.erased.obstacles:
                registry.forget_identifiers(warehouse)
            tables |= {
                ("ops", name) for name in clear_ops(warehouse, registry.key, registry.mentions, models)
            }
            if not traits(project).is_embedded:
                vacuum(
                    warehouse, [warehouse.table(*name) for name in sorted(tables) if warehouse.columns(*name)]
                )
        if traits(project).is_embedded:
            rewrite_file(project)
        remove_reports(project)
        clear_scratch(project)
        if not self.erased.obstacles:
            self._log(registry, names, "erased")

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
