"""Flat files from a replication tool such as HVR, in which each record carries an operation code.

Files are archived first and read from the archive, so a load and a rebuild are the same work.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import dlt
import pyarrow as pa
import pyarrow.compute as pc
from dlt.extract import DltResource

from lakemill_sources.cdc_files.archive import Archive
from lakemill_sources.cdc_files.changes import Meaning
from lakemill_sources.cdc_files.framing import Framing
from lakemill_sources.cdc_files.replay import Cursor, Replay
from lakemill_sources.contract import MESSAGE, Reading, SourceError
from lakemill_sources.files.batches import coalesce
from lakemill_sources.files.folder import SETTLE_SECONDS, File, Folder
from lakemill_sources.files.streams import BLOCK
from lakemill_sources.standalone import reading_or_state

__all__ = ["Archive", "Framing", "Meaning", "cdc_files"]


def cdc_files(
    location: str,
    pattern: str,
    archive: Path,
    meaning: Meaning,
    *,
    framing: Framing | None = None,
    storage: Mapping[str, Any] | None = None,
    settle: float = SETTLE_SECONDS,
    reading: Reading | None = None,
) -> DltResource:
    """The changes in the files that match `pattern`, which are kept in the folder `archive`."""

    def rows() -> Iterator[pa.Table]:
        state = reading_or_state(reading)

        def note(message: str) -> None:
            if message not in state.notes:
                state.notes.append(message)

        with Archive(archive) as kept:
            replay = Replay(kept, framing or Framing(), meaning, note)
            settings = repr((replay.framing, replace(meaning, keep=()))).encode()
            digest = hashlib.sha256(settings).hexdigest()[:16]
            afresh = state.position.get("settings") != digest
            if not afresh and state.position["place"] > kept.last_place() + 1:
                raise SourceError(
                    f"The archive {archive} lacks files that were loaded. Restore it, or run with --reload "
                    "--accept-shrink to keep only what the files still there hold."
                )
            _collect(Folder(location, storage), pattern, kept, settle, state, optional=afresh)
            if afresh:
                cursor = _last_start(replay, state)
                yield from coalesce(_distinct(table for table in replay.changes(cursor) if table is not None))
            else:
                cursor = Cursor(**{name: v for name, v in state.position.items() if name != "settings"})
                yield from coalesce(_until_truncate(replay, cursor, state, stop=reading is not None))
            state.position.update(asdict(cursor), settings=digest)

    return dlt.resource(rows, name="cdc_files")()


def _collect(
    folder: Folder, pattern: str, archive: Archive, settle: float, reading: Reading, optional: bool
) -> None:
    """Archive new files by name, up to the first that is unfinished, since their order matters."""
    try:
        found = folder.find(pattern)
    except SourceError as error:
        if not (optional and archive.last_place()):
            raise
        reading.notes.append(f"Read the archive alone. {error}")
        return
    if not found and not archive.last_place():
        raise SourceError(
            f'No file matches "{pattern}" in {folder.shown}. Check the object and the location.'
        )
    new = sorted(
        (file for file in found if not archive.has(file.name, file.fingerprint)), key=File.natural_order
    )
    busy = set(folder.unfinished(new, settle))
    for file in new:
        if file in busy:
            reading.notes.append(
                f"{file.name} is still being written. It and later files wait for the next run."
            )
            break
        archive.add(file.name, file.fingerprint, _content(folder, file))
    archive.save()


def _content(folder: Folder, file: File) -> Iterator[bytes]:
    with folder.open(file) as stream:
        while block := stream.read(BLOCK):
            yield block


def _last_start(replay: Replay, reading: Reading) -> Cursor:
    """The place after the last truncate. What follows it is the whole truth."""
    entries, expired = replay.archive.entries(), replay.archive.expired()
    start = (
        Cursor(**json.loads(entries[0].context)) if expired and entries and entries[0].context else Cursor()
    )
    cursor = replace(start)
    while "truncate" in replay.meaning.codes.values():
        # The list lets the replay run to its end, and so pass the truncate.
        if not [table for table in replay.changes(cursor) if table is None]:
            break
        start, reading.truncated = replace(cursor), True
    reading.whole = bool(entries) and (reading.truncated or not expired)
    if expired and not reading.whole:
        reading.overlaps = True
        reading.notes.append("The oldest files have expired from the archive. Rows already loaded are kept.")
    return start


def _until_truncate(replay: Replay, cursor: Cursor, reading: Reading, stop: bool) -> Iterator[pa.Table]:
    """A truncate is an empty whole read by itself, so that the changes before it reach the log too."""
    reading.overlaps, rows = True, 0
    for table in replay.changes(cursor):
        if table is not None:
            rows += len(table)
            yield table
        elif not stop:
            raise SourceError("The feed truncates its table. Load it afresh, with dlt's refresh='drop_data'.")
        else:
            reading.more = True
            if rows:
                return
            reading.whole = reading.truncated = True


def _distinct(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Without resent changes, which a whole read would count twice."""
    seen: set[int] = set()
    for table in tables:
        first = []
        for message in table[MESSAGE].to_pylist():
            # 96 bits as an integer take a third of the memory of the text.
            key = int.from_bytes(hashlib.blake2b(message.encode(), digest_size=12).digest())
            first.append(key not in seen)
            seen.add(key)
        yield table if all(first) else pc.filter(table, pa.array(first))
