"""Keeps erased rows out of bronze, though the source still has them."""

from dataclasses import asdict
from pathlib import Path

from lakemill.governance.erasure.registry import Book, Rows
from lakemill.governance.erasure.registry.positions import without_mentions
from lakemill.governance.erasure.registry.sieve import Sifting
from lakemill.kinds.sharepoint import sweep_documents
from lakemill.pipeline.ingest.changes import Changes
from lakemill.pipeline.ingest.difference import Store
from lakemill.pipeline.ingest.read import Read
from lakemill.project import Project
from lakemill.warehouse import connect
from lakemill_sources.contract import SourceError


def leave_out(changes: Changes, store: Store, book: Book) -> int:
    """Hide the erased rows of a read from `changes` before any is written, and count them."""
    warehouse, read = changes.warehouse, changes.read
    sieves = [(sieve, source) for sieve in book.sieves if (source := sieve.source_for(read.feed))]
    if not (book.key and sieves):
        return 0
    read.position.at = without_mentions(read.position.at, book.key, book.mentions)
    if any(sieve.source_for(read.feed) for sieve in book.sieves_of(book.unfinished)):
        read.reading.notes.append("An erasure is not finished. Run `lakemill erase --finish`.")
    if not read.shape.rows:
        return 0
    entries = [asdict(entry) for entry in changes.layout.entries if entry.source == read.feed.source]
    siftings = [
        Sifting(warehouse, book.key, sieve, Rows(changes.as_bronze(source), entries))
        for sieve, source in sieves
    ]
    erased = store("erased", " union all ".join(sifting.erased_rows() for sifting in siftings))
    count = int(warehouse.rows(f"select count(distinct _row) as counted from {erased}")[0]["counted"])
    if not count:
        return 0
    project = read.secrets.project
    if read.kind.keeps_copies:
        for sifting in siftings:
            book.learn(warehouse, sifting.sieve, sifting.spellings())
        _reminder(project, read).parent.mkdir(parents=True, exist_ok=True)
        _reminder(project, read).touch()
    changes.left_out = erased
    read.reading.notes.append(f"Left out {count:,} erased row{'s' * (count > 1)}.")
    return count


def sweep_after(project: Project, read: Read, book: Book) -> None:
    """What was left out has passed through a spool, an archive or a folder of documents."""
    if not (book.key and _reminder(project, read).exists()):
        return
    from lakemill.governance.erasure.registry.stores import sweep

    try:
        with connect(project) as warehouse:
            sweep_documents(project, warehouse, read.feed)
        for feed in read.table.feeds:
            sweep(project, feed, book.key, book.sieves)
    except SourceError as error:
        read.reading.notes.append(f"Erased rows are still in its files, until the next run: {error}")
    else:
        _reminder(project, read).unlink()


def _reminder(project: Project, read: Read) -> Path:
    """It outlasts a crash between the load and the sweep."""
    return project.store / "unswept" / read.table.model
