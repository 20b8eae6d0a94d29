"""Keeps erased rows out of bronze, though the source still has them."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from lakemill.governance.erasure.registry import Registry, Rows
from lakemill.governance.erasure.registry.filters import Matcher
from lakemill.governance.erasure.registry.positions import without_mentions
from lakemill.kinds.sharepoint import sweep_documents
from lakemill.project import Project
from lakemill.warehouse import connect
from lakemill_sources.contract import SourceError

if TYPE_CHECKING:
    from lakemill.pipeline.ingest.changes import Changes
    from lakemill.pipeline.ingest.difference import Store
    from lakemill.pipeline.ingest.read import Read


def leave_out(changes: "Changes", store: "Store", registry: Registry) -> int:
    """Hide the erased rows of a read from `changes` before any is written, and count them."""
    warehouse, read = changes.warehouse, changes.read
    filters = [
        (erasure_filter, source)
        for erasure_filter in registry.filters
        if (source := erasure_filter.source_for(read.feed))
    ]
    if not (registry.key and filters):
        return 0
    read.position.at = without_mentions(read.position.at, registry.key, registry.mentions)
    if any(
        erasure_filter.source_for(read.feed) for erasure_filter in registry.filters_of(registry.unfinished)
    ):
        read.reading.notes.append("An erasure is not finished. Run `lakemill erase --finish`.")
    if not read.shape.rows:
        return 0
    entries = [asdict(entry) for entry in changes.layout.entries if entry.source == read.feed.source]
    matchers = [
        Matcher(warehouse, registry.key, erasure_filter, Rows(changes.as_bronze(source), entries))
        for erasure_filter, source in filters
    ]
    erased = store("erased", " union all ".join(matcher.erased_rows() for matcher in matchers))
    count = int(warehouse.rows(f"select count(distinct _row) as counted from {erased}")[0]["counted"])
    if not count:
        return 0
    project = read.secrets.project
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

    try:
        with connect(project) as warehouse:
            sweep_documents(project, warehouse, read.feed)
        for feed in read.table.feeds:
            sweep(project, feed, registry.key, registry.filters)
    except SourceError as error:
        read.reading.notes.append(f"Erased rows are still in its files, until the next run: {error}")
    else:
        _reminder(project, read).unlink()


def _reminder(project: Project, read: "Read") -> Path:
    """It outlasts a crash between the load and the sweep."""
    return project.store / "unswept" / read.table.model
