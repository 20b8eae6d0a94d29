"""Takes erased records out of the files that feeds keep: spools and archives."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lakemill.governance.erasure.registry.fields import folded, readings
from lakemill.governance.erasure.registry.filters import MENTION, MESSAGE
from lakemill.governance.erasure.registry.key import Key
from lakemill.governance.erasure.registry.routes import Route
from lakemill.kinds import _feeds, cdc_files
from lakemill.project import Project
from lakemill.seeds.json_paths import steps_of, value_at
from lakemill.seeds.records import Feed
from lakemill_sources import contract
from lakemill_sources.cdc_files.archive import Archive
from lakemill_sources.messages.rows import UNREADABLE, Message, rows_of, without_rows
from lakemill_sources.messages.spool import Spool
from lakemill_sources.records import BadJson, parse_json

Record = Mapping[str, Any]


def sweep(
    project: Project, feed: Feed, key: Key, routes: Sequence[Route], *, dry_run: bool = False
) -> dict[str, int]:
    """Remove the records that the filters know by their raw values. Gives the count for each store."""
    tests = [_test(key, route) for route in routes]

    def is_erased(record: Record) -> bool:
        return any(test(record) for test in tests)

    def erased_rows(message: Message) -> list[bool]:
        return [is_erased(row) for row in rows_of(message, metadata=True)]

    counts = {}
    if tests and (path := _feeds.spool_path(project, feed)).exists():
        with Spool(path) as spool:
            counts[path] = spool.erase(
                lambda message: any(erased_rows(message)),
                dry_run,
                remainder=lambda message: without_rows(message, erased_rows(message)),
            )
    if tests and (path := cdc_files.archive_folder(project, feed)).exists():
        with Archive(path) as archive:
            counts[path] = sum(
                archive.rewrite(cdc_files.framing_of(feed), is_erased, dry_run=dry_run).values()
            )
    return {path.relative_to(project.root).as_posix(): count for path, count in counts.items() if count}


def _test(key: Key, route: Route) -> Callable[[Record], bool]:
    erasure_filter = route.erasure_filter
    probes = [p for p in erasure_filter.probes("raw") if not (route.is_new_source and "_source" in p.columns)]
    mentions = erasure_filter.digests.get(MENTION, set())
    places = {
        column: [place for name in route.names(column) for place in readings(name)]
        for probe in probes
        for column in probe.columns
    }

    def text(record: Record, column: str) -> str | None:
        if column in ("_source", MESSAGE):
            return route.source if column == "_source" else record.get(contract.MESSAGE)
        return next(
            (found for place in places[column] if (found := _field(record, *place)) is not None), None
        )

    def test(record: Record) -> bool:
        for probe in probes:
            texts = [found for column in probe.columns if (found := text(record, column)) is not None]
            if len(texts) == len(probe.columns) and key.digest(texts) in erasure_filter.digests[probe]:
                return True
        return contract.FAULT in record and key.is_mentioned(mentions, record.get(UNREADABLE, ""))

    return test


def _field(record: Record, name: str, path: str) -> str | None:
    value = record.get(name)
    if value is None:
        value = next((value for other, value in record.items() if folded(other) == folded(name)), None)
    if path:
        try:
            value = value_at(parse_json(value) if isinstance(value, str) else value, steps_of(path))
        except BadJson:
            return None
    return json.dumps(value) if isinstance(value, bool) else None if value is None else str(value)
