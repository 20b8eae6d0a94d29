"""Keeps erased rows out of bronze, though the source still has them."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lakemill.errors import LakemillError
from lakemill.governance.erasure.doubts import Applied, Doubt, Doubts, resembles
from lakemill.governance.erasure.registry import ErasureFilter, Registry
from lakemill.governance.erasure.registry.fields import folded
from lakemill.governance.erasure.registry.filters import MENTION, object_of
from lakemill.governance.erasure.registry.positions import without_mentions
from lakemill.governance.erasure.registry.routes import Route, routes
from lakemill.kinds.sharepoint import sweep_documents
from lakemill.project import Project
from lakemill.seeds.reading import domain_names, read_seeds
from lakemill.seeds.records import Feed, Table
from lakemill.warehouse import Warehouse, connect
from lakemill_sources.contract import SourceError

if TYPE_CHECKING:
    from lakemill.pipeline.ingest.changes import Changes
    from lakemill.pipeline.ingest.difference import Store
    from lakemill.pipeline.ingest.read import Read


def leave_out(changes: "Changes", store: "Store", registry: Registry) -> int:
    """Hide the erased rows of a read from `changes` before any is written, and count them.

    Raises SourceError if they cannot be told from the rest.
    """
    warehouse, read, key = changes.warehouse, changes.read, registry.key
    if not (key and registry.filters):
        return 0
    project, entries = read.secrets.project, [asdict(entry) for entry in changes.layout.entries]
    # What is read may be a stand-in for the row of the seeds, as for a table that Lakeflow lands.
    feed = next(each for each in read.table.feeds if each.source == read.feed.source)
    fields = {folded(entry["name"]) for entry in entries if entry["source"] == feed.source}
    found, former = _routes(project, registry, read.table, feed, fields)
    if found:
        read.position.at = without_mentions(read.position.at, key, registry.of_kind(MENTION))
    if any(route.erasure_filter in registry.filters_of(registry.unfinished) for route in found):
        read.reading.notes.append("An erasure is not finished. Run `lakemill erase --finish`.")
    if not (read.shape.rows and (found or former)):
        return 0

    def applied(route: Route) -> Applied:
        return Applied(route, route.matchers(warehouse, key, changes.as_bronze(feed.source), entries))

    certain = list(map(applied, found))
    matchers = [matcher for each in certain for matcher in each.matchers]
    erased = store("erased", " union all ".join(m.erased_rows() for m in matchers) or "select -1 as _row")
    doubts = Doubts(warehouse, registry, feed, f"select _row from {erased}")
    _stop_for(registry, doubts.about(certain))
    for route in _later_than_their_erasures(warehouse, registry, former):
        _stop_for(registry, doubts.about_former_table(applied(route)))
    counted = f"select count(distinct _row) as counted from {erased}"
    if not (count := int(warehouse.rows(counted)[0]["counted"]) if matchers else 0):
        return 0
    if read.kind.keeps_copies:
        for matcher in matchers:
            registry.learn(warehouse, matcher.erasure_filter, matcher.spellings())
        _reminder(project, read).parent.mkdir(parents=True, exist_ok=True)
        _reminder(project, read).touch()
    changes.left_out = erased
    read.reading.notes.append(f"Left out {count:,} erased row{'s' * (count > 1)}.")
    return count


def sweep_after(project: Project, read: "Read", registry: Registry) -> None:
    """What was left out has passed through a spool, an archive or a folder of documents."""
    if not (registry.key and _reminder(project, read).exists()):
        return
    from lakemill.governance.erasure.registry.stores import sweep

    fields = {folded(entry.name) for entry in read.history.entries}
    try:
        with connect(project) as warehouse:
            sweep_documents(project, warehouse, read.feed)
        for feed in read.table.feeds:
            sweep(project, feed, registry.key, _routes(project, registry, read.table, feed, fields)[0])
    except SourceError as error:
        read.reading.notes.append(f"Erased rows are still in its files, until the next run: {error}")
    else:
        _reminder(project, read).unlink()


def _routes(
    project: Project, registry: Registry, table: Table, feed: Feed, fields: set[str]
) -> tuple[list[Route], list[Route]]:
    """The filters that apply to a feed, and those that would if it were a table that has left the seeds."""
    found, former = [], []
    for erasure_filter in registry.filters:
        if erasure_filter.name == (table.domain, table.name):
            found += routes(erasure_filter, table, feed, table)
        elif resembles(erasure_filter, fields) or object_of(feed) in (
            f["object"] for f in erasure_filter.feeds
        ):
            owner = _owner(project, registry, erasure_filter)
            found += (own := routes(erasure_filter, table, feed, owner))
            if not (own or owner) and resembles(erasure_filter, fields):
                former += [
                    Route(erasure_filter, table, feed, f["source"], None) for f in erasure_filter.feeds
                ]
    return found, former


def _owner(project: Project, registry: Registry, erasure_filter: ErasureFilter) -> Table | None:
    domain, name = erasure_filter.name
    if domain not in registry.listed:
        try:
            is_listed = domain in domain_names(project)
            registry.listed[domain] = (
                read_seeds(project, {domain}).domains[domain].tables if is_listed else {}
            )
        except LakemillError:
            # A mistake in another domain's seeds stops no load here. The table stays as the filter knows it.
            return replace(_UNREAD, domain=domain, name=name)
    return registry.listed[domain].get(name)


_UNREAD = Table("", "", (), "", "", (), (), ())


def _later_than_their_erasures(
    warehouse: Warehouse, registry: Registry, found: list[Route]
) -> Iterator[Route]:
    """A table that was loaded beside the erased one is not that table under a new name."""
    for route in found:
        erased_at = max(registry.started[name] for name in registry.erasures_of(route.erasure_filter))
        if not warehouse.rows(
            "select load from ops.loads where domain = ? and table_name = ? and status = 'loaded'"
            " and loaded_at < ? limit 1",
            [route.table.domain, route.table.name, erased_at],
        ):
            yield route


def _stop_for(registry: Registry, doubts: Iterable[Doubt]) -> None:
    for doubt in doubts:
        if not all(doubt.place.lower() in registry.left_in(erasure) for erasure in doubt.erasures):
            raise SourceError(
                f"Nothing was loaded, since it could bring an erased person back. {doubt.why}"
                f" If it cannot, go on with `lakemill erase --finish --leave {doubt.place}`."
            )


def _reminder(project: Project, read: "Read") -> Path:
    """It outlasts a crash between the load and the sweep."""
    return project.store / "unswept" / read.table.model
