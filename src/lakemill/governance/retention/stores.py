"""Expires the files that feeds keep: spooled messages and archived files."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from lakemill.governance.retention import Expired
from lakemill.kinds import _feeds, cdc_files
from lakemill.project import Project
from lakemill.seeds.records import Feed, Selection
from lakemill_sources.cdc_files.archive import Archive
from lakemill_sources.messages.spool import Spool


def expire_stores(
    project: Project, selection: Selection, now: datetime, *, dry_run: bool
) -> Iterator[Expired]:
    """`selection.seeds` must hold every domain, since a spool waits for each table that reads it."""
    readers: dict[Path, list[Feed]] = defaultdict(list)
    for domain in selection.seeds.domains.values():
        for feed in (feed for table in domain.tables.values() for feed in table.feeds):
            readers[_feeds.spool_path(project, feed)].append(feed)
    for feed in (feed for table in selection.tables for feed in table.feeds):
        path = _feeds.spool_path(project, feed)
        if path.exists() and path in readers:
            names = [_feeds.reader_name(reader) for reader in readers.pop(path)]
            with Spool(path) as spool:
                count = spool.expire(now - _feeds.spool_retention(feed), names, dry_run)
            yield Expired(path.relative_to(project.root).as_posix(), count, "messages")
        if (path := cdc_files.archive_folder(project, feed)).exists():
            with Archive(path) as archive:
                count = len(archive.expire(cdc_files.archive_retention(feed), dry_run=dry_run, now=now))
            yield Expired(path.relative_to(project.root).as_posix(), count, "files")
