"""Removes the rows that filters catch from bronze, silver, quarantine and the feeds' own files."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lakemill.governance.erasure.identifiers import Cells, Identifiers, naming_columns, telling_columns
from lakemill.governance.erasure.registry import ErasureFilter, Key, Rows
from lakemill.governance.erasure.registry.filters import IDENTIFIERS, Matcher
from lakemill.governance.erasure.registry.routes import Route, routes
from lakemill.governance.erasure.registry.stores import sweep
from lakemill.governance.erasure.traced import all_tables
from lakemill.kinds.sharepoint import sweep_documents
from lakemill.project import Project
from lakemill.seeds.records import Seeds, Table
from lakemill.warehouse import Warehouse
from lakemill.warehouse.bronze import ERASED, Bronze, Scratch, bronze_tables

Counts = dict[str, int]
"""Rows or records, by the table or file that holds them."""


@dataclass
class Removal:
    project: Project
    warehouse: Warehouse
    key: Key
    filters: Sequence[ErasureFilter]
    seeds: Seeds
    counts: Counts = field(default_factory=dict)
    concerned: list[tuple[str, str]] = field(default_factory=list)
    """The domain and name of each bronze table that was searched."""

    @cached_property
    def routes(self) -> list[Route]:
        tables = {(table.domain, table.name): table for table in all_tables(self.seeds)}
        # A restored warehouse may be from before a rename.
        owners = {table.formerly: table for table in tables.values() if table.formerly} | tables
        return [
            route
            for table in tables.values()
            for erasure_filter in self.filters
            for feed in table.feeds
            for route in routes(erasure_filter, table, feed, owners.get(erasure_filter.name))
        ]

    @property
    def tables(self) -> list[Table]:
        return list({route.table.model: route.table for route in self.routes}.values())

    def identifiers(self, named: Collection[tuple[str, str]]) -> Identifiers:
        """Those that the filters have, and those of the rows that are yet to be removed.

        Only the `named` tables give texts. A product that only this person ordered says nothing of them.
        """
        found = [
            {p: digests for p, digests in erasure_filter.digests.items() if p.kind in IDENTIFIERS}
            for erasure_filter in self.filters
        ]
        names = naming_columns(self.filters)
        for bronze, query in self._searched():
            name = (bronze.domain, bronze.table)
            tells = telling_columns(
                [s for s in self.filters if (s.domain, s.table) == name and name in named]
            )
            with Scratch(self.warehouse, bronze) as scratch:
                ids = scratch.store("erased", query)
                for schema in (bronze.schema, f"{bronze.domain}_silver"):
                    if "_row" in (types := self.warehouse.columns(schema, bronze.table)):
                        relation = self.warehouse.table(schema, bronze.table)
                        found.append(
                            Cells(self.warehouse, self.key, relation, types).identifiers(ids, names, tells)
                        )
        identifiers: Identifiers = defaultdict(set)
        for probe, digests in (pair for some in found for pair in some.items()):
            identifiers[probe] |= digests
        return identifiers

    def run(self, run_id: str, *, dry_run: bool) -> Counts:
        for bronze, query in self._searched():
            self.concerned.append((bronze.domain, bronze.table))
            self.remove(bronze, query, run_id, dry_run=dry_run)
        for feed in (feed for table in self.tables for feed in table.feeds):
            own = [route for route in self.routes if route.feed is feed]
            self.counts |= sweep(self.project, feed, self.key, own, dry_run=dry_run)
            if not dry_run:
                sweep_documents(self.project, self.warehouse, feed)
        return self.counts

    def _searched(self) -> Iterator[tuple[Bronze, str]]:
        stored = bronze_tables(self.warehouse)
        for bronze in stored.values():
            if query := self.erased_rows(bronze, stored.keys()):
                yield bronze, query

    def erased_rows(self, bronze: Bronze, loaded: Collection[tuple[str, str]]) -> str:
        """A query for the ids; blank if no filter concerns the table. `loaded` are all of bronze's tables."""
        name, rows = (bronze.domain, bronze.table), Rows(bronze.relation, bronze.entries)
        # These take in the sources that have left the seeds too.
        matchers = [
            Matcher(self.warehouse, self.key, each, rows) for each in self.filters if each.name == name
        ]
        for route in self.routes:
            now = (route.table.domain, route.table.name)
            is_plain = (
                route.erasure_filter.name == name and route.source == route.feed.source and not route.moved
            )
            if name == (now if now in loaded else route.table.formerly) and not is_plain:
                matchers += route.matchers(self.warehouse, self.key, bronze.relation, bronze.entries)
        return " union all ".join(matcher.erased_rows() for matcher in matchers)

    def remove(self, bronze: Bronze, query: str, run_id: str, *, dry_run: bool) -> None:
        """Take the rows whose ids the query gives out of all three layers."""
        with Scratch(self.warehouse, bronze) as scratch:
            ids, holding = scratch.store("erased", query), []
            for layer in ("bronze", "silver", "quarantine"):
                schema = f"{bronze.domain}_{layer}"
                table = self.warehouse.table(schema, bronze.table)
                if "_row" in self.warehouse.columns(schema, bronze.table) and (
                    count := scratch.count(f"{table} where _row in (select _row from {ids})")
                ):
                    self.counts[f"{schema}.{bronze.table}"] = count
                    holding.append(table)
            if holding and not dry_run:
                # A rebuild would clear silver too, but it may fail. Bronze is last, since it gives the ids.
                with bronze.rewriting(self.warehouse, run_id, ERASED):
                    for table in reversed(holding):
                        scratch.remove(table, ids)
