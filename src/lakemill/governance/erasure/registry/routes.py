"""Which feeds a filter applies to, and how, now that sources and seeds may have other names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lakemill.governance.erasure.registry.fields import Place, Rows, canonical, spelled
from lakemill.governance.erasure.registry.filters import ErasureFilter, Matcher, object_of
from lakemill.governance.erasure.registry.key import Key
from lakemill.seeds.records import Column, Feed, Table
from lakemill.warehouse import Warehouse


@dataclass(frozen=True)
class Route:
    erasure_filter: ErasureFilter
    table: Table
    feed: Feed
    source: str
    """What the filter calls the feed's rows."""
    owner: Table | None
    """The filter's own table, unless it has left the seeds. Its seeds name the fields of the same object."""
    is_new_source: bool = False
    """The feed is none of the filter's, and is only read as if it were `source`."""

    @property
    def is_own(self) -> bool:
        return self.owner is None or self.owner.model == self.table.model

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where each of the filter's columns came from."""
        return self.erasure_filter.places(self.source)

    @cached_property
    def moved(self) -> dict[Place, list[str]]:
        moved = {}
        for name, place in self.places.items():
            names = [] if self.is_own else _names(successor(self.table, self.feed.source, "", place), "")
            owner, source = (self.table, self.feed.source) if self.is_own else (self.owner, self.source)
            if owner:
                names += _names(successor(owner, source, name, place), name)
            if any(canonical(other) != canonical(spelled(place)) for other in names):
                moved[place] = list(dict.fromkeys(names))
        return moved

    def names(self, column: str) -> list[str]:
        """Every field or path in which one of the filter's columns may come."""
        place = self.places.get(column)
        return [*self.moved.get(place, ()), spelled(place)] if place else []

    def matchers(
        self, warehouse: Warehouse, key: Key, relation: str, entries: Iterable[Mapping[str, Any]]
    ) -> list[Matcher]:
        """The last one reads each column from where it is now."""
        own = [entry for entry in entries if entry["source"] == self.feed.source]
        rows = Rows(relation, own, {self.feed.source: self.source})
        found = [replace(rows, moved=self.moved)]
        # A column that was pointed at another field, and not renamed, leaves them in the earlier field too.
        if any(canonical(spelled(place)) not in map(canonical, names) for place, names in self.moved.items()):
            found.insert(0, rows)
        probes = [
            probe
            for probe in self.erasure_filter.probes("clean")
            if not (self.is_new_source and "_source" in probe.columns)
        ]
        return [Matcher(warehouse, key, self.erasure_filter, each, probes) for each in found]


def routes(erasure_filter: ErasureFilter, table: Table, feed: Feed, owner: Table | None) -> list[Route]:
    """Another table that reads the same object holds the same people. Under another `where` it may not."""
    if owner is table:
        sources = former_sources(erasure_filter, table, feed)
        return [Route(erasure_filter, table, feed, source, table) for source in sources] or [
            Route(erasure_filter, table, feed, erasure_filter.feeds[0]["source"], table, is_new_source=True)
        ]
    read = [(then["object"], then["where"], then["source"]) for then in erasure_filter.feeds]
    for now in owner.feeds if owner else ():
        read += [(object_of(now), now.where, s) for s in former_sources(erasure_filter, owner or table, now)]
    same = [source for what, where, source in read if what == object_of(feed) and where in ("", feed.where)]
    return [Route(erasure_filter, table, feed, source, owner) for source in same[:1]]


def former_sources(erasure_filter: ErasureFilter, table: Table, feed: Feed) -> list[str]:
    """What the filter may have called a feed of its own table."""
    objects = {then["source"]: then["object"] for then in erasure_filter.feeds}
    if objects.get(feed.source) == object_of(feed):
        return [feed.source]
    known = [source for source, what in objects.items() if source == feed.source or what == object_of(feed)]
    return known or sorted(objects.keys() - {each.source for each in table.feeds})


def successor(table: Table, source: str, name: str, place: Place | None) -> Column | None:
    """The row of the columns seed that now describes the column `name`, which came from `place`."""
    columns = {column.name: column for column in table.columns if not column.connection}
    columns |= {column.name: column for column in table.columns if column.connection == source}
    old = canonical(spelled(place)) if place else ""
    ordered = sorted(columns.values(), key=lambda column: column.name != name)
    renamed = (column for column in ordered if old in map(canonical, column.formerly))
    same = (column for column in ordered if old == canonical(column.source_column or column.name))
    return next(renamed, None) or next(same, None) or columns.get(name)


def _names(column: Column | None, otherwise: str) -> list[str]:
    names: Sequence[str] = (column.source_column or column.name, *column.formerly) if column else (otherwise,)
    return list(filter(None, names))
