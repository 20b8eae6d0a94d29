"""The tables seed's `formerly`: gives all that a table has stored to its new name.

Each step can be repeated. The bronze table moves first and `ops.loads` last, so a move that was cut short
shows as loads under the old name, and no load starts before it is finished.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lakemill.errors import LakemillError
from lakemill.governance.erasure.registry import move_erasures
from lakemill.kinds import _feeds, kind_of
from lakemill.project import Project
from lakemill.seeds.reading import domain_names, read_seeds
from lakemill.seeds.records import Selection, Table
from lakemill.warehouse import Warehouse, ops
from lakemill.warehouse.lease import domain_leases
from lakemill_sources.contract import SourceError
from lakemill_sources.messages.spool import Spool

Name = tuple[str, str]
"""A domain and a table."""

# What these say of the new name stays true, whatever was loaded under it.
_KEPT = ("erasures", "publications")
_STORES = ("archive", "documents")


class Refusal(NamedTuple):
    why: str
    last_load: int
    """Of the old name. A failed load under the new one must not take a number that is yet to move."""


def move_renamed(
    project: Project, warehouse: Warehouse, selection: Selection, leased: Collection[str]
) -> dict[Name, Refusal]:
    """Move the selected tables that have a former name. Gives those that must not load."""
    moves = [_Move(project, warehouse, table, table.formerly) for table in selection.tables if table.formerly]
    if not moves:
        return {}
    domains = ", ".join(map(warehouse.literal, {name[0] for move in moves for name in (move.old, move.new)}))
    rows = warehouse.rows(
        "select domain, table_name, max(load) as last,"
        " count(case when status = 'loaded' then 1 end) as loaded"
        f" from ops.loads where domain in ({domains}) group by domain, table_name"
    )
    loads = {(row["domain"], row["table_name"]): row["loaded"] for row in rows}
    tables = [table for domain in selection.seeds.domains.values() for table in domain.tables.values()]
    claims = Counter(table.formerly for table in tables)
    refusals = {}
    for move in moves:
        try:
            if claims[move.old] > 1:
                raise SourceError(f"Another table is also formerly {'.'.join(move.old)}. Only one can be.")
            move.run(selection, loads, leased)
        except (LakemillError, SourceError, OSError) as error:
            last = max(
                (row["last"] for row in rows if (row["domain"], row["table_name"]) == move.old), default=0
            )
            refusals[move.new] = Refusal(f"It could not take over from {'.'.join(move.old)}. {error}", last)
    return refusals


@dataclass
class _Move:
    project: Project
    warehouse: Warehouse
    table: Table
    old: Name

    @property
    def new(self) -> Name:
        return self.table.domain, self.table.name

    def run(self, selection: Selection, loads: dict[Name, int], leased: Collection[str]) -> None:
        """`loads` counts those that changed bronze, for each name that has any at all."""
        if self.old not in loads:
            # The files move after the loads, and another machine may have its own.
            if not (any(old.exists() for old, _ in self._folders()) and self._is_listed(selection)):
                self._move_files()
            return
        if self._is_listed(selection):
            if loads.get(self.new):  # another table has since taken the name
                return
            raise SourceError(
                "That table is still in the seeds. Remove its rows, or clear formerly at"
                f" {self.table.feeds[0].place}."
            )
        warehouse, domains = self.warehouse, {self.old[0], self.new[0]}
        with ExitStack() as stack:
            stack.enter_context(domain_leases(self.project, "load", domains.difference(leased)))
            stack.enter_context(domain_leases(self.project, "build", domains))
            has_old = self._exists("bronze", self.old)
            if loads.get(self.new) and not has_old:  # the old table was dropped, and this one began anew
                move_erasures(warehouse, self.old, self.new)
                return
            if has_old:
                self._check_new_name_is_free()
            for layer in ("silver", "quarantine"):
                warehouse.execute(f"create schema if not exists {warehouse.quote(f'{self.new[0]}_{layer}')}")
            with warehouse.transaction():
                if has_old:
                    self._forget_new_name()
                self._move_tables()
                move_erasures(warehouse, self.old, self.new)
                ops.rename(warehouse, self.old, self.new)
        self._move_files()

    def _is_listed(self, selection: Selection) -> bool:
        domain, name = self.old
        seeds = selection.seeds
        if domain not in seeds.domains and domain in domain_names(self.project):
            seeds = read_seeds(self.project, [domain])
        return domain in seeds.domains and name in seeds.domains[domain].tables

    def _check_new_name_is_free(self) -> None:
        taken = [f"the table {self.new[0]}_bronze.{self.new[1]}"] * self._exists("bronze", self.new)
        taken += [f"the folder {new}" for old, new in self._folders() if old.is_dir() and new.is_dir()]
        if taken:
            raise SourceError(
                f"It has been loaded under both names. To go on from the old one, drop {' and '.join(taken)},"
                " and with that whatever the source no longer has. To go on from the new one, clear formerly"
                f" at {self.table.feeds[0].place}."
            )

    def _forget_new_name(self) -> None:
        """Loads that failed, or whose bronze table was dropped, would share their numbers with the old."""
        warehouse = self.warehouse
        for layer in ("silver", "quarantine"):
            if self._exists(layer, self.new):
                warehouse.execute(f"drop table {warehouse.table(f'{self.new[0]}_{layer}', self.new[1])}")
        for name, table in ops.existing(warehouse).items():
            if table.about and name not in _KEPT:
                warehouse.execute(
                    f"delete from ops.{name} where {table.is_about(warehouse, [self.table.model])}"
                )

    def _move_tables(self) -> None:
        for layer in ("bronze", "silver", "quarantine"):
            if self._exists(layer, self.old):
                old, new = ((f"{domain}_{layer}", name) for domain, name in (self.old, self.new))
                self.warehouse.rename_table(old, new)

    def _move_files(self) -> None:
        for old, new in self._folders():
            if old.exists() and not new.exists():
                new.parent.mkdir(parents=True, exist_ok=True)
                old.rename(new)
        for feed in self.table.feeds:
            if kind_of(feed).spools and (path := _feeds.spool_path(self.project, feed)).exists():
                earlier = replace(feed, domain=self.old[0], table=self.old[1])
                with Spool(path) as spool:
                    spool.rename_reader(_feeds.reader_name(earlier), _feeds.reader_name(feed))

    def _folders(self) -> list[tuple[Path, Path]]:
        """Its archives, its documents, and the mark of erased rows that are still in those."""
        store = self.project.store
        pairs = [(store.joinpath(each, *self.old), store.joinpath(each, *self.new)) for each in _STORES]
        return [*pairs, (store / "unswept" / "__".join(self.old), store / "unswept" / self.table.model)]

    def _exists(self, layer: str, name: Name) -> bool:
        return bool(self.warehouse.columns(f"{name[0]}_{layer}", name[1]))
