"""Opens each source as a load would, takes its first rows, and neither stores nor acknowledges them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from lakemill.databricks.doctor.finding import Finding, attempt
from lakemill.kinds import Request, kind_of
from lakemill.kinds._managed import as_read, is_managed
from lakemill.kinds.table import name_parts
from lakemill.project import Project
from lakemill.secrets import Secrets
from lakemill.seeds.records import Feed, Selection
from lakemill.warehouse import connect, traits
from lakemill_sources.contract import Reading

GIVE_UP_AFTER = 3


def source_findings(project: Project, selection: Selection, most_objects: int | None) -> Iterator[Finding]:
    secrets = Secrets(project)
    by_connection: dict[str, list[Feed]] = {}
    for table in selection.tables:
        for feed in (feed for feed in table.feeds if feed.active):
            by_connection.setdefault(feed.connection.name, []).append(as_read(project, feed))
    for name, feeds in sorted(by_connection.items()):
        if kind_of(feeds[0]).read_is_delivery and most_objects:
            yield Finding(
                "warn", f"connection {name}", "Not tried, since a read counts as a delivery. Add --all."
            )
            continue
        tried = failed = 0
        for feed in feeds[:most_objects]:
            # What Lakeflow lands is there only after its first update.
            needed = not (traits(project).has_workspace and is_managed(feed))
            finding = attempt(
                f"connection {name}: {feed.object}", partial(_read, secrets, feed), needed=needed
            )
            tried += 1
            if finding.status != "ok":
                failed += 1
                yield replace(finding, detail=secrets.redact(finding.detail))
            # More wrong passwords could lock the account.
            if failed == tried == GIVE_UP_AFTER:
                break
        if failed < tried:
            rest = ". Add --all for the rest" if tried < len(feeds) else ""
            yield Finding("ok", f"connection {name}", f"read {tried - failed} of {len(feeds)} objects{rest}")


def _read(secrets: Secrets, feed: Feed) -> None:
    project, location, source = secrets.project, secrets.location(feed.connection), kind_of(feed)
    if source.open is None:
        with connect(project) as warehouse:
            name = ".".join(map(warehouse.quote, name_parts(location, feed)))
            warehouse.rows(f"select * from {name} limit 0")
        return
    # A database checks rights even when no row matches, so it is spared the scan.
    where = "1 = 0" if source.is_database else ""
    reading, secret = Reading(), partial(secrets.get, feed.connection.name)
    with ExitStack() as stack:
        stack.callback(_close, reading)
        batches = iter(source.open(Request(project, feed, reading, location, where, (), secret)))
        next(stack.enter_context(closing(batches)), None)


def _close(reading: Reading) -> None:
    for close in reading.on_close:
        close()
