"""Sampling objects through their kinds' own readers, with nothing saved, stored or acknowledged."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from lakemill.errors import UsageError
from lakemill.kinds import Kind, Request, kind_of
from lakemill.onboard.file_groups import file_samples, name_of, spread_of
from lakemill.onboard.sample import MAX_ROWS, Sample
from lakemill.project import Project
from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.files.reader import position_after


@dataclass(frozen=True)
class _Scratch(Project):
    """A project whose archives go in a temporary folder."""

    folder: Path = Path()

    @property
    def store(self) -> Path:
        return self.folder


def objects(request: Request, patterns: Sequence[str], notes: list[str]) -> list[Sample]:
    connection, kind = request.feed.connection, kind_of(request.feed)
    if kind.reads_folder:
        return file_samples(request, patterns, notes)
    if not patterns:
        raise UsageError(f"A {connection.kind} connection has no list of objects. Name one with --tables.")
    return [Sample(pattern, _name(pattern, kind, connection.name)) for pattern in patterns]


def read(request: Request, sample: Sample, headings: Sequence[str]) -> None:
    """`headings` are those that its table was onboarded with before."""
    feed, kind = request.feed, kind_of(request.feed)
    # The row would fail this check later, but for its keys, which are not known yet.
    if problem := next(iter(kind.check(replace(feed, keys=("id",)))), None):
        raise SourceError(problem)
    sample.keys = kind.keys_of(request)
    if kind.replays_files:
        sample.files = spread_of(request)
    # The table may start at "now", but there is nothing to learn from there.
    options = {name: value for name, value in feed.options.items() if name != "start"}
    parts = sample.files or [sample.object]
    for part in parts:
        asked = replace(request, feed=replace(feed, object=part, options=options), reading=Reading())
        if kind.reads_folder and (headings or sample.fields):
            # As in a load, the first headings settle the header and its spelling for all files.
            asked.reading.position.update(position_after([*sample.fields, *headings]))
        _read_part(asked, sample, MAX_ROWS // len(parts))
    # A webhook gets no messages until it has a row.
    if not sample.fields and not kind.is_pushed:
        raise SourceError("it holds nothing yet to learn its columns from.")


def _read_part(request: Request, sample: Sample, limit: int) -> None:
    project, kind = request.project, kind_of(request.feed)
    open_ = kind.peek or kind.open
    assert open_
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if not kind.peek:
            request = replace(request, project=_Scratch(project.root, project.target, Path(folder)))
        try:
            with closing(iter(open_(request))) as batches:  # type: ignore[type-var]
                sample.take(batches, limit)
        finally:
            for close in request.reading.on_close:
                close()
    sample.is_complete &= request.reading.whole
    if kind.reads_folder and not sample.notes:
        sample.notes = [
            note.partition(": ")[2].rstrip(".") for note in request.reading.notes if "quarantined" not in note
        ]


def _name(pattern: str, kind: Kind, connection: str) -> str:
    if kind.names_paths:
        return name_of(pattern, connection)
    # A subscription is named after its reader, and its topic after the data.
    return pattern.partition("/subscriptions/")[0].rstrip("/").rpartition("/")[2]
