"""Files at any fsspec location: delimited text, workbooks, JSON, JSON Lines, Parquet, and Delta folders."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import dlt
import pyarrow as pa
from dlt.extract import DltResource

from lakemill_sources.contract import DELIVERY, ORIGIN, MissingColumns, Reading, SourceError
from lakemill_sources.files.batches import coalesce, field_name
from lakemill_sources.files.columnar import DeltaFolder
from lakemill_sources.files.deliveries import Deliveries
from lakemill_sources.files.folder import SETTLE_SECONDS, File, Folder
from lakemill_sources.files.header import missing
from lakemill_sources.files.layout import Layout
from lakemill_sources.files.reader import Reader, check_required
from lakemill_sources.files.where import Where
from lakemill_sources.records import data_name
from lakemill_sources.standalone import reading_or_state

__all__ = ["Layout", "files"]


def files(
    location: str,
    pattern: str,
    *,
    incremental: bool = False,
    layout: Layout | None = None,
    where: str = "",
    storage: Mapping[str, Any] | None = None,
    settle: float = SETTLE_SECONDS,
    one_of: Sequence[Sequence[str]] = (),
    reading: Reading | None = None,
) -> DltResource:
    """The rows of the files that match `pattern`: all, or with `incremental` the new and changed ones.

    `storage` holds fsspec's options, such as keys. A file is read once it has lain still `settle` seconds.
    Each list in `one_of` holds the names that a column has had, one of which a file with a header must have.
    """

    def rows() -> Iterator[Any]:
        state, condition, folder = reading_or_state(reading), Where(where), Folder(location, storage)
        given = layout or Layout()
        reader = Reader(replace(given, required=given.required + condition.columns), state)
        with folder.explained(pattern):
            is_delta = folder.fs.isdir(posixpath.join(folder.path_of(pattern), "_delta_log"))
        if is_delta:
            tables = _delta(folder, pattern, reader)
        else:
            load = _Load(folder, pattern, reader, settle, one_of)
            tables = load.changes() if incremental else load.everything()
        passed = condition.apply(coalesce(tables), state)
        yield from _merged(passed, state, is_delta) if incremental and reading is None else passed

    if reading is not None:
        return dlt.resource(rows, name="files")()
    return dlt.resource(rows, name="files", write_disposition="merge" if incremental else "replace")()


def _merged(tables: Iterator[pa.Table], reading: Reading, is_delta: bool) -> Iterator[Any]:
    """For a plain pipeline. One whose earlier rows name no delivery has to go on by file name."""
    if "files" in reading.position:
        reading.position["by_name"] = True
    hints = dlt.mark.make_hints(merge_key=ORIGIN if is_delta or "by_name" in reading.position else DELIVERY)
    return (dlt.mark.with_hints(table, hints) for table in tables)


@dataclass
class _Load:
    folder: Folder
    pattern: str
    reader: Reader
    settle: float
    one_of: Sequence[Sequence[str]]

    def everything(self) -> Iterator[pa.Table]:
        """All the files, if any came, changed or went."""
        reading = self.reader.reading
        known: dict[str, str] = reading.position.get("files", {})
        found = self._find(required=True)
        changed = [file for file in found if not file.fingerprint or known.get(file.name) != file.fingerprint]
        removed = known.keys() - {file.name for file in found}
        busy = self._busy(changed, lambda file: file.name in known, alone=not known)
        if (len(changed) == len(busy) and not removed) or (busy and (removed or busy & known.keys())):
            return
        due = [file for file in found if file.name not in busy]
        reading.whole = True
        reading.position.update(files={file.name: file.fingerprint for file in due}, whole=True)
        for file in due:
            with self.folder.open(file) as stream:
                yield from self._tables(file, stream)

    def changes(self) -> Iterator[pa.Table]:
        """The files that are new or have changed."""
        reading = self.reader.reading
        deliveries = Deliveries(self.folder, reading)
        found = self._find(required=not deliveries.saved)
        if deliveries.rereading and not found:
            reading.notes.append(f'No file matches "{self.pattern}" in {self.folder.shown}.')
        changed = [file for file in found if deliveries.has_changed(file)]
        busy = self._busy(changed, deliveries.is_known, alone=not deliveries.saved)
        due = deliveries.due(found, busy)
        # After a full load, rows may lie under the name of a file that they have since left.
        is_intact = deliveries.saved.get("files", {}).keys() <= {file.name for file in due}
        reading.whole = "whole" in deliveries.saved and is_intact
        reading.deliveries.update(set(due.values()) - deliveries.unseen)
        for file, delivery in due.items():
            with self.folder.open_with_content(file) as (stream, content):
                deliveries.note(file, content)
                for table in self._tables(file, stream):
                    yield table.append_column(DELIVERY, pa.repeat(pa.scalar(delivery), len(table)))
        deliveries.save()

    def _find(self, *, required: bool) -> list[File]:
        found = self.folder.find(self.pattern)
        if required and not found:
            raise SourceError(
                f'No file matches "{self.pattern}" in {self.folder.shown}. Check the object and the location.'
            )
        return found

    def _busy(self, changed: list[File], is_known: Callable[[File], bool], *, alone: bool) -> set[str]:
        """The changed files that must wait. `alone` says that there are no earlier rows to go on with."""
        busy = {file.name for file in self.folder.unfinished(changed, self.settle)}
        if busy and alone and len(busy) == len(changed):
            raise SourceError(f"{min(busy)} is still being written. Run again when it is finished.")
        if busy:
            others = f" and {len(busy) - 1:,} more" if len(busy) > 1 else ""
            self.reader.reading.notes.append(
                f"{min(busy)}{others}: still being written, so left for a later run."
            )
        for file in (file for file in changed if file.size == 0 and file.name not in busy):
            if is_known(file) and self.reader.format_of(file.name) != "jsonl":
                raise SourceError(
                    f"{file.name} now has no bytes at all, as after a failed export. Export it again. "
                    "To empty the table, leave the header in the file, and run with --accept-shrink."
                )
        return busy

    def _tables(self, file: File, stream: IO[bytes]) -> Iterator[pa.Table]:
        reader, layout, partitions = self.reader, self.reader.layout, file.partitions
        has_header = reader.format_of(file.name) not in ("json", "jsonl")
        reader.layout = replace(layout, required=tuple(missing(layout.required, partitions)))
        for table in reader.tables(stream, file.name):
            names = list(map(field_name, table.schema))
            for name in missing(partitions, names):
                # Spelled as in files that have the column themselves, lest it be taken for another.
                spelling = reader.spelling_of(data_name(name))
                value = pa.scalar(partitions[name], pa.string())
                table = table.append_column(spelling, pa.repeat(value, len(table)))
            for group in self.one_of if has_header else ():
                if len(missing(group, [*names, *partitions])) == len(group):
                    listed = " or ".join(f'"{name}"' for name in group)
                    raise MissingColumns(f"{file.name}: it has no column {listed}.", group[:1], names)
            yield table
        reader.layout = layout


def _delta(folder: Folder, pattern: str, reader: Reader) -> Iterator[pa.Table]:
    """A version of a Delta table is the whole truth, whichever load was asked for."""
    reading = reader.reading
    with folder.explained(pattern):
        delta = DeltaFolder(posixpath.join(folder.location, pattern), folder.storage)
        if reading.position.get("version") == delta.version:
            return
        reading.whole, reading.position["version"] = True, delta.version
        for table in delta.tables():
            check_required(table, reader.layout, pattern)
            yield table.append_column(ORIGIN, pa.repeat(pa.scalar(pattern), len(table)))
