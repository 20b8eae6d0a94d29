"""What the collector has given to the broker, and the forwarder has not yet given a receipt for.

That is the broker's part of the backlog. And since a queue keeps its order, a message that a receipt passes
over is lost. Of its readings only each tag's first and last time are kept, which is enough to make gaps.
"""

import contextlib
import json
import logging
import re
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lakemill_sources.durable import make_folder
from lakemill_sources.edge.errors import EdgeError, require_format
from lakemill_sources.edge.spool import Backlog

FORMAT = 1
_SCHEMA = f"""
    create table if not exists messages (
        number integer primary key, period integer, records integer, size integer, at real, notices text,
        lost integer default 0);
    create index if not exists lost_messages on messages (number) where lost;
    create table if not exists spans (
        period integer, tag text, first integer, last integer, primary key (period, tag)) without rowid;
    pragma user_version = {FORMAT};
"""
_READING = re.compile(rb'"kind":"reading","site":"[^"]*","source_time":(-?\d+),.*?"tag":("(?:[^"\\]|\\.)*")')
_NOTICE = re.compile(rb'^\{"id":"\w+","kind":"(?:gap|outage)".*', re.MULTILINE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loss:
    through: int
    records: int
    spans: Mapping[str, tuple[int, int]]
    """The times of each tag's first and last reading that may be lost."""
    notices: Sequence[bytes]
    """The lost records of gaps and outages, which no history could give back."""


class Transit:
    def __init__(self, path: Path) -> None:
        make_folder(path.parent)
        self._path, self._turn, self._is_failing = path, threading.Lock(), False
        try:
            self._open()
        except sqlite3.OperationalError as error:
            raise EdgeError(f"{path} cannot be used: {error}. Check its disk and its rights.") from None
        except sqlite3.DatabaseError:
            log.error("%s is damaged, so a loss of what the broker now holds would go unnoticed", path)
            self._db.close()
            path.unlink()
            self._open()
        self._number: int = self._db.execute("select coalesce(max(number), 0) from messages").fetchone()[0]
        self._period = 0

    def _open(self) -> None:
        self._db = sqlite3.connect(self._path, check_same_thread=False)
        require_format(self._db.execute("pragma user_version").fetchone()[0], FORMAT, self._path)
        self._db.executescript(f"pragma journal_mode = wal; pragma synchronous = full; {_SCHEMA}")

    def next_number(self) -> int:
        """A time in microseconds, so that a restart does not use the number of an unconfirmed message."""
        self._number = max(self._number + 1, time.time_ns() // 1000)
        return self._number

    def sent(self, bodies: Mapping[int, bytes], stored_at: float) -> None:
        if not bodies:
            return
        spans: dict[bytes, tuple[int, int]] = {}
        for body in bodies.values():
            for digits, tag in _READING.findall(body):
                at = int(digits)
                first, last = spans.get(tag, (at, at))
                spans[tag] = min(first, at), max(last, at)
        with self._changing() as db:
            period = self._period_of(min(bodies))
            db.executemany(
                "insert into messages values (?, ?, ?, ?, ?, ?, 0)",
                [
                    (
                        n,
                        period,
                        body.count(b"\n") + 1,
                        len(body),
                        stored_at,
                        b"\n".join(_NOTICE.findall(body)),
                    )
                    for n, body in bodies.items()
                ],
            )
            db.executemany(
                "insert into spans values (?, ?, ?, ?) on conflict do update"
                " set first = min(first, excluded.first), last = max(last, excluded.last)",
                [(period, tag, *span) for tag, span in spans.items()],
            )

    def _period_of(self, number: int) -> int:
        """Messages share their spans. Periods lengthen through an outage, so that the file stays small."""
        (oldest,) = self._db.execute("select min(number) from messages").fetchone()
        if oldest is None or number - self._period > (number - oldest) // 8:
            self._period = number
        return self._period

    def delivered(self, numbers: Iterable[int], *, in_order: bool) -> None:
        """`in_order` says that no earlier message can be in another consumer's hands."""
        listed = sorted(numbers)
        with self._changing() as db:
            db.executemany("delete from messages where number = ?", [(number,) for number in listed])
            if in_order and listed:
                db.execute("update messages set lost = 1 where number < ?", (listed[-1],))
            self._drop_spans()

    def loss(self) -> Loss | None:
        with self._turn:
            rows = self._db.execute("select number, records, notices from messages where lost").fetchall()
            if not rows:
                return None
            spans = self._db.execute(
                "select tag, min(first), max(last) from spans"
                " where period in (select period from messages where lost) group by tag"
            ).fetchall()
        return Loss(
            max(number for number, _, _ in rows),
            sum(records for _, records, _ in rows),
            {json.loads(tag): (first, last) for tag, first, last in spans},
            [line for _, _, notices in rows for line in notices.splitlines()],
        )

    def forget(self, loss: Loss) -> None:
        with self._changing() as db:
            db.execute("delete from messages where lost and number <= ?", (loss.through,))
            self._drop_spans()

    def backlog(self) -> Backlog:
        with self._turn:
            totals = "select total(records), total(size), min(at) from messages where not lost"
            records, size, oldest = self._db.execute(totals).fetchone()
        return Backlog(int(records), int(size), oldest)

    def close(self) -> None:
        with self._turn:
            self._db.close()

    def _drop_spans(self) -> None:
        self._db.execute(
            "delete from spans"
            " where period < coalesce((select period from messages order by number limit 1), 9e18)"
        )

    @contextlib.contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """A full disk must not stop the spool from draining, which is what frees it."""
        with self._turn:
            try:
                with self._db:
                    yield self._db
                self._is_failing = False
            except sqlite3.Error as error:
                if not self._is_failing:
                    log.error("%s: %s. A loss in the broker may go unnoticed meanwhile", self._path, error)
                self._is_failing = True
