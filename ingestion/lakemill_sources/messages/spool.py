"""A durable log of messages in one SQLite file, with one writer at a time and any number of readers.

Each reader keeps its own place, so every table that reads a spool gets every message.
"""

import json
import sqlite3
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from lakemill_sources.contract import SourceError
from lakemill_sources.messages.rows import Message, microseconds
from lakemill_sources.messages.series import digest, without_resend

FORMAT = 1
SUFFIX = ".spool"
_BUSY_SECONDS = 5.0
_EXPIRE_STEP = 5_000

# A message's number is the microsecond at which it was stored, raised when needed to keep numbers rising. So
# a spool that is restored from a backup does not reuse numbers that its readers have passed.
_SCHEMA = (
    "create table spool (id text not null, last integer not null, expired integer not null, dirty integer)",
    """create table messages (
        number integer primary key, digest blob not null unique,
        id text, time integer, sequence text, headers text, body blob)""",
    "create table readers (name text primary key, number integer not null)",
)
_READ = "select number, id, time, body, headers, sequence from messages where number > ? and body is not null"


class Spool:
    """Opens the spool at `path`, making it if need be. Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Messages may hold personal data. SQLite gives its side files the same mode.
            if not path.exists():
                path.touch(mode=0o660)
            self._db = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def append(self, messages: Sequence[Message]) -> list[bool]:
        """Store all of them durably, or none. Says of each whether it was new: a known id is a repeat."""
        new = []
        with self._transaction():
            number = max(self._value("select last from spool"), time.time_ns() // 1000)
            for message in messages:
                number += 1
                added = False
                for due in without_resend(self._db, message, number) if message.series else [message]:
                    number += added
                    added |= self._insert(number, due)
                new.append(added)
            self._db.execute("update spool set last = ?", (number,))
        return new

    def after(self, number: int) -> Iterator[tuple[int, Message]]:
        """The messages stored after `number`, each with its own number, as of the start of the read."""
        with self._explained():
            for stored, name, sent, body, headers, sequence in self._db.execute(
                f"{_READ} order by number", (number,)
            ):
                labels = json.loads(headers) if headers else {}
                yield stored, Message(name, sent, body, labels, sequence or f"{stored:018d}")

    def knows(self, name: str) -> bool:
        """Whether a message with this id was stored and has not expired. An erased one counts."""
        return bool(self._value("select exists (select 1 from messages where digest = ?)", digest(name)))

    def has_after(self, number: int) -> bool:
        return bool(self._value(f"select exists ({_READ})", number))

    def expired_through(self) -> int:
        """The number of the newest message that `expire` has removed."""
        return int(self._value("select expired from spool"))

    def mark(self, reader: str, number: int) -> None:
        """Record how far a reader has durably loaded. Only `expire` depends on it."""
        if self._value("select max(number) from readers where name = ?", reader) != number:
            with self._transaction():
                self._db.execute("insert or replace into readers values (?, ?)", (reader, number))

    def rename_reader(self, old: str, new: str) -> None:
        """A mark under a name that no longer reads would keep messages from expiring."""
        if self._value("select count(*) from readers where name = ?", old):
            with self._transaction():
                self._db.execute("update or replace readers set name = ? where name = ?", (new, old))

    def erase(
        self,
        matches: Callable[[Message], bool],
        dry_run: bool = False,
        remainder: Callable[[Message], bytes | None] = lambda message: None,
    ) -> int:
        """Remove the messages that match, leaving none of their bytes in the spool's files. Gives the count.

        A digest of each id stays, so that a redelivery cannot bring the message back. `remainder` gives
        the new body of a message that also holds what must stay.
        """
        numbers = [(remainder(message), number) for number, message in self.after(0) if matches(message)]
        if dry_run:
            return len(numbers)
        if numbers:
            with self._transaction():
                self._db.executemany(
                    "update messages set id = null, time = null, sequence = null, headers = null, body = null"
                    " where number = ?",
                    [(number,) for body, number in numbers if body is None],
                )
                self._db.executemany("update messages set body = ? where number = ?", numbers)
                self._db.execute("update spool set dirty = 1")
        # An earlier erase may have been cut short, and an expired message may linger in a reused page.
        if self._value("select dirty from spool"):
            self._scrub()
        return len(numbers)

    def expire(self, before: datetime, readers: Collection[str] | None = None, dry_run: bool = False) -> int:
        """Remove the messages stored before a time that every reader has loaded. Gives the count.

        `readers` names those that count, by default all that have ever read. With none, nothing is removed.
        """
        with self._explained():
            places = dict(self._db.execute("select name, number from readers"))
        loaded = min((places.get(name, 0) for name in (places if readers is None else readers)), default=0)
        limit = min(loaded, microseconds(before) - 1)
        count = int(self._value("select count(body) from messages where number <= ?", limit))
        oldest = "select max(number) from (select number from messages where number <= ? order by 1 limit ?)"
        # Short transactions let a running receiver in between them.
        while not dry_run and (step := self._value(oldest, limit, _EXPIRE_STEP)):
            with self._transaction():
                self._db.execute("delete from messages where number <= ?", (step,))
                self._db.execute("update spool set expired = ?, dirty = 1", (step,))
        return count

    def _insert(self, number: int, message: Message) -> bool:
        headers = json.dumps(message.headers, default=str) if message.headers else None
        added = self._db.execute(
            "insert into messages values (?, ?, ?, ?, ?, ?, ?) on conflict (digest) do nothing",
            (number, digest(message.id), message.id, message.time, message.sequence, headers, message.body),
        )
        return added.rowcount == 1

    def _scrub(self) -> None:
        with self._explained():
            self._db.execute("vacuum")
            if self._value("pragma wal_checkpoint(truncate)"):
                raise SourceError(f"{self.path} is being read, so it still holds old bytes. Erase again.")
            self._db.execute("update spool set dirty = 0")

    def _prepare(self) -> None:
        version = self._value("pragma user_version")
        if version > FORMAT:
            raise SourceError(
                f"{self.path} has format {version}, and this version reads up to {FORMAT}. Upgrade lakemill."
            )
        for pragma in ("synchronous = full", "fullfsync = on", "secure_delete = on"):
            self._db.execute(f"pragma {pragma}")
        self._db.execute(f"pragma journal_size_limit = {64 * 2**20}")
        if version == 0:
            self._use_wal()
            with self._transaction():
                # Another process may have made it meanwhile.
                if self._value("pragma user_version") == 0:
                    for statement in _SCHEMA:
                        self._db.execute(statement)
                    self._db.execute("insert into spool values (?, 0, 0, 0)", (uuid.uuid4().hex,))
                    self._db.execute(f"pragma user_version = {FORMAT}")
        self.id: str = self._value("select id from spool")

    def _use_wal(self) -> None:
        """SQLite does not wait for a lock here, as it does elsewhere."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("pragma journal_mode = wal")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _value(self, sql: str, *parameters: object) -> Any:
        with self._explained():
            return self._db.execute(sql, parameters).fetchone()[0]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained():
            self._db.execute("begin immediate")
            try:
                yield
                self._db.execute("commit")
            finally:
                if self._db.in_transaction:
                    self._db.execute("rollback")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise SourceError(
                f"The spool {self.path} cannot be used: {error}. Check its disk's free space and its rights."
            ) from None


def spools(folder: Path) -> list[Path]:
    """Every spool at or below a folder."""
    return sorted(folder.rglob(f"*{SUFFIX}"))
