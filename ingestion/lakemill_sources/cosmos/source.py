"""The dlt source over a Cosmos DB container."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import dlt
import pyarrow as pa
from dlt.extract import DltResource

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.cosmos.changes import change_row, document_row
from lakemill_sources.cosmos.feed import Account, ChangeFeed, PositionExpired, Start, open_feed
from lakemill_sources.messages.rows import tables
from lakemill_sources.standalone import reading_or_state

READ_LIMIT = 100_000
# The SDK does not tell a page's size. The service's limit, 4 MB, bounds it.
_PAGE_BYTES = 4 * 2**20

Rows = Iterator[list[dict[str, Any]]]


@dataclass(frozen=True)
class Plan:
    start: Start = "beginning"
    all_versions: bool = False
    """Read every intermediate version and every delete, rather than each document's latest state."""
    keep_expired: bool = True
    """A document that its time to live removed stays in the table."""
    reconcile: timedelta | None = timedelta(days=1)
    """How often the latest-state feed, which shows no deletes, is checked against the whole container."""
    keys: tuple[str, ...] = ()
    """The table's keys, to check against the container's."""


def cosmos_changes(
    account: Account, database: str, container: str, plan: Plan | None = None, reading: Reading | None = None
) -> DltResource:
    """The documents of a container that changed since the last read."""

    def read() -> Iterator[pa.Table]:
        with open_feed(account, database, container) as feed:
            poll = _Poll(feed, plan or Plan(), reading_or_state(reading), READ_LIMIT if reading else None)
            yield from tables((rows, _PAGE_BYTES) for rows in poll.rows())

    return dlt.resource(read, name="cosmos")


@dataclass
class _Poll:
    feed: ChangeFeed
    plan: Plan
    reading: Reading
    limit: int | None

    @property
    def mirrors(self) -> bool:
        """Whether a document that a fresh read lacks has left the table."""
        return self.plan.start != "now" and not (self.feed.has_ttl and self.plan.keep_expired)

    @property
    def _restart(self) -> Start:
        """Starting from now once more would lose everything since the saved position."""
        return "beginning" if self.plan.start == "now" else self.plan.start

    def rows(self) -> Rows:
        position = self.reading.position
        self._check_keys()
        if not position.get("token") or position["all_versions"] != self.plan.all_versions:
            has_read = bool(position or self.reading.forgotten)
            yield from self._snapshot(self._restart if has_read else self.plan.start)
            self._advise()
        elif position["container"] != self.feed.container_id:
            yield from self._start_again("The container was made anew")
        elif self._reconciliation_is_due():
            yield from self._snapshot(self.plan.start)
        else:
            try:
                yield from self._changes()
            except PositionExpired:
                yield from self._start_again("The saved position is older than the feed's retention")

    def _start_again(self, cause: str) -> Rows:
        missed = "" if self.mirrors else " Documents deleted meanwhile stay in the table."
        self.reading.notes.append(f"{cause}, so the container was read again.{missed}")
        yield from self._snapshot(self._restart)

    def _snapshot(self, start: Start) -> Rows:
        feed, token, is_ahead = self.feed, "", False
        self.reading.whole = self.mirrors
        self.reading.overlaps = not self.mirrors
        if self.plan.all_versions:
            # This feed cannot start in the past. Taking its token first leaves no gap after the snapshot.
            for changes in feed.pages("now", versions=True):
                yield self._change_rows(changes)
            token = feed.token
        if not (self.plan.all_versions and start == "now"):
            for page in feed.pages(start):
                yield self._document_rows(page)
            if is_ahead := self.mirrors and not feed.has_ended:
                yield from map(self._document_rows, feed.written_meanwhile())
        self.reading.position.clear()
        self.reading.position.update(
            token=token or feed.token,
            container=feed.container_id,
            all_versions=self.plan.all_versions,
            snapshot_at=int(time.time()),
            overlaps=self.plan.all_versions or is_ahead,
        )

    def _changes(self) -> Rows:
        position, feed, count = self.reading.position, self.feed, 0
        self.reading.overlaps = position["overlaps"]
        for page in feed.pages(None, position["token"], self.plan.all_versions):
            yield self._change_rows(page) if self.plan.all_versions else self._document_rows(page)
            count += len(page)
            if self.limit and count >= self.limit:
                self.reading.more = True
                break
        else:
            position["overlaps"] = False
        position["token"] = feed.token

    def _change_rows(self, changes: list[Any]) -> list[dict[str, Any]]:
        rows = (change_row(change, self.feed.key_paths, self.plan.keep_expired) for change in changes)
        return [row for row in rows if row is not None]

    def _document_rows(self, documents: list[Any]) -> list[dict[str, Any]]:
        return [document_row(document, self.feed.key_paths) for document in documents]

    def _reconciliation_is_due(self) -> bool:
        every = self.plan.reconcile
        if every is None or self.plan.all_versions or not self.mirrors:
            return False
        return bool(time.time() - self.reading.position["snapshot_at"] >= every.total_seconds())

    def _check_keys(self) -> None:
        carried = self.feed.key_names
        foreign = [key for key in self.plan.keys if key.lower() not in map(str.lower, carried)]
        if foreign and self.plan.all_versions:
            raise SourceError(
                f"A delete carries only {' and '.join(carried)}, so it cannot be matched by the key"
                f' "{foreign[0]}". Set keys to {"|".join(carried)}.'
            )

    def _advise(self) -> None:
        carried = self.feed.key_names
        if [key.lower() for key in self.plan.keys] == ["id"] and len(carried) > 1:
            self.reading.notes.append(
                f"Ids are unique only per partition. If ids can repeat, use keys {'|'.join(carried)}."
            )
        if not (self.plan.all_versions or self.mirrors):
            self.reading.notes.append(
                "Deleted documents will stay in the table: this feed shows no deletes, and comparison cannot"
                " find them with start=now or while expired documents are kept."
                " Use load=cdc, ttl=apply or deleted_when."
            )
