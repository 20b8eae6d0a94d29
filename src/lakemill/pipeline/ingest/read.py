"""One read of one feed, from opening the source to acknowledging it."""

import sys
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from dlt.extract import DltResource
from dlt.extract.exceptions import ResourceExtractionError

from lakemill.errors import LakemillError
from lakemill.kinds import Kind, Request, kind
from lakemill.pipeline.ingest import resident
from lakemill.pipeline.ingest.columns import Entry, fold
from lakemill.pipeline.ingest.explode import Exploder
from lakemill.pipeline.ingest.filters import filled_in
from lakemill.pipeline.ingest.ledger import History
from lakemill.pipeline.ingest.listed import renamed_columns, renaming_advice
from lakemill.pipeline.ingest.position import Position, keeps_missing, scope_of, what_it_reads
from lakemill.pipeline.ingest.shape import Shape
from lakemill.secrets import Secrets
from lakemill.seeds.records import Feed, Table
from lakemill.warehouse import connect
from lakemill_sources.contract import DELIVERY, MissingColumns, Reading, SourceError

LONGEST_MESSAGE = 2000


@dataclass
class Read:
    table: Table
    feed: Feed
    history: History
    secrets: Secrets
    listed: tuple[str, ...]
    """The source columns that the seeds name."""
    reload: bool = False
    continued: bool = False
    """It goes on from a read that stopped early."""

    reading: Reading = field(default_factory=Reading)
    shape: Shape = field(default_factory=Shape)
    position: Position = field(init=False)
    replaces: tuple[str, ...] = ()
    """Sources that the seeds no longer list, whose rows this read retracts."""
    relation: str = ""
    """SQL for the landed rows; blank when there are none."""
    origins: str = ""
    """SQL for the landed `reading.replaced` or `reading.deliveries`; in the engine, for the changed keys."""
    content: str = ""
    """A digest of its rows, when they are few and the whole truth."""
    is_repeat: bool = False
    """Bronze holds just these rows, so they were not landed."""
    is_edited: bool = False
    """It may leave out rows that earlier reads had, though the source never deleted them."""
    error: str = ""
    _scope: str = ""

    @property
    def kind(self) -> Kind:
        return kind(self.feed.connection.kind)

    @property
    def rereadable(self) -> bool:
        """A table or folder can be read whole again. A broker forgets."""
        return "full" in self.kind.loads

    @cached_property
    def exploder(self) -> Exploder | None:
        return Exploder(self.feed, self.history.last_load) if "explode" in self.feed.options else None

    @property
    def required(self) -> tuple[str, ...]:
        """What the source must have under just that name."""
        renamed = {fold(name) for names in self.renamed for name in names}
        return tuple(name for name in self.listed if fold(name) not in renamed and not self._is_item(name))

    @cached_property
    def renamed(self) -> tuple[tuple[str, ...], ...]:
        return renamed_columns(self.table, self.feed)

    @property
    def wanted(self) -> list[tuple[str, ...]]:
        """Each column that the source must have, by all its names."""
        renamed = [names for names in self.renamed if not self._is_item(names[0])]
        return [*((name,) for name in self.required), *renamed]

    def _is_item(self, name: str) -> bool:
        """Items are JSON, so a field that they lack is null."""
        return bool(self.exploder and self.exploder.is_item(name))

    @property
    def known(self) -> list[Entry]:
        """The source's columns before this read."""
        return [entry for entry in self.history.entries if entry.source == self.feed.source]

    @property
    def has_deliveries(self) -> bool:
        return bool(self.reading.deliveries or self.shape.controls[DELIVERY])

    @property
    def keeps_missing(self) -> bool:
        return keeps_missing(self.feed) and not self.reading.truncated

    @property
    def in_engine(self) -> bool:
        return self.kind.open is None and not self.exploder

    def start(self) -> Request:
        feed, required = self.feed, self.required
        if self.history.refusal:
            raise SourceError(self.history.refusal)
        self._check_source()
        if self.exploder:
            self.exploder.check()
            required += (self.exploder.spelled,)
        location = self.secrets.location(feed.connection)
        reads = what_it_reads(feed, location, rereadable=self.rereadable)
        saved, self._scope = self.history.positions.get(feed.source), scope_of(feed, location)
        self.position = Position.resume(saved, reads, self._scope, reload=self.reload)
        self.reading.position, self.reading.forgotten = self.position.at, self.position.forgotten
        secret = partial(self.secrets.get, feed.connection.name)
        project, renamed = self.secrets.project, tuple(names for names in self.wanted if len(names) > 1)
        return Request(project, feed, self.reading, location, filled_in(feed), required, secret, renamed)

    def batches(self) -> Iterator[pa.Table]:
        """The source's rows, as they land. A failure ends them, and is left in `error`."""
        if self.in_engine:
            return
        try:
            with closing(self._open(self.start())) as source:
                for given in source:
                    batch = pa.table(given) if isinstance(given, pa.RecordBatch) else given
                    for rows in self.exploder.rows(batch) if self.exploder else [batch]:
                        landing = self.shape.conform(rows)
                        if landing.num_rows:
                            yield landing
            self.finish()
        except Exception as error:
            self.fail(error)

    def _open(self, request: Request) -> Generator[pa.Table | pa.RecordBatch, None, None]:
        if self.kind.open:
            yield from _items(self.kind.open(request))
            return
        with connect(request.project) as warehouse:
            yield from warehouse.batches(f"select * {resident.due_rows(warehouse, request)[0]}")

    def finish(self) -> None:
        """Settle how the rows meet bronze, now that the source has had its say."""
        reading, position = self.reading, self.position
        position.at = reading.position
        if reading.whole and reading.more and not reading.truncated:
            # What is yet to come would count as deleted. After a truncate, it is new in any case.
            reading.whole, reading.overlaps = False, True
        if position.rereading and not (self.reload or self.continued):
            reading.notes.append("What this row reads has changed, so it was read from the start.")
        # Only the source can say that a read is the whole truth. A folder, say, is emptied as it is read.
        reading.overlaps |= position.rereading and not (reading.whole or self.has_deliveries)
        if reading.whole or position.rereading or self.keeps_missing:
            # A feed's archive, say, may have lost files that it was once loaded from.
            self.is_edited = position.adopt(self._scope) or (self.reload and not self.rereadable)
        position.rereading &= reading.more
        if self.exploder and self.exploder.parents and not self.exploder.found:
            trouble = f"No row has an array at {self.exploder.spelled}. Check explode at {self.feed.place}."
            if not self.kind.sparse and not self.exploder.rooted:
                raise SourceError(trouble)
            reading.notes.append(trouble)

    def fail(self, error: BaseException) -> None:
        while isinstance(error, ResourceExtractionError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, MissingColumns):
            advice = renaming_advice(self.table, self.feed, error.missing, self.known, error.found)
            if advice:
                error = SourceError(f"{str(error).partition('. ')[0].rstrip('.')}. {advice}")
        self.error = self._describe(error)

    def acknowledge(self) -> None:
        """The rows are safe, so a failure here only means that the source will send them again."""
        self._call(self.reading.after_commit, "The load is saved, but the source was not told so")

    def close(self) -> None:
        self._call(self.reading.on_close, "The source did not close cleanly")

    def _call(self, actions: list[Callable[[], None]], trouble: str) -> None:
        while actions:
            try:
                actions.pop(0)()
            except Exception as error:
                self.reading.notes.append(f"{trouble}: {self._describe(error)}")

    def _describe(self, error: BaseException) -> str:
        text = str(error).strip()
        if not isinstance(error, SourceError | LakemillError):
            text = f"{type(error).__name__}: {text}"
            if "--debug" in sys.argv:
                print(self.secrets.redact("".join(traceback.format_exception(error))), file=sys.stderr)
        return self.secrets.redact(text).encode(errors="backslashreplace").decode()[:LONGEST_MESSAGE]

    def _check_source(self) -> None:
        """A renamed connection would otherwise bring every row a second time."""
        source, known = self.feed.source, self.history.filled
        if not known or source in self.history.sources or known & {feed.source for feed in self.table.feeds}:
            return
        self.replaces = tuple(sorted(known))
        if not self.reload:
            old = self.replaces[0]
            raise SourceError(
                f'Bronze holds rows from "{old}", which the seeds no longer list, and "{source}" is new.'
                f" If it is the same source under a new name, keep its history with the option source={old}"
                f" at {self.feed.place}. To retract the old rows and start afresh, run with --reload."
            )


def _items(resource: DltResource) -> Iterator[Any]:
    """dlt closes a resource that ends or fails, but not one left half read. So that is made to fail."""
    is_left = False

    def watched(item: Any) -> Any:
        if is_left:
            raise SourceError("The read was given up.")
        return item

    items = iter(resource.add_map(watched))
    try:
        while (item := next(items, None)) is not None:
            yield item
    finally:
        is_left = True
        with suppress(Exception):
            next(items, None)
