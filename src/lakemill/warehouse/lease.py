"""A named lock on a target, shared by every machine, that frees itself when its holder dies.

On Databricks it is one row of a Delta table: of two updates that race for it, Delta commits one. A statement
can wait in the warehouse's queue for longer than the row's term, so a holder shows that it lives by its
heartbeat, and a row that has expired is taken only when that has stopped too. The macros do the same.
"""

import os
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from filelock import FileLock, Timeout
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.warehouse import Warehouse, WarehouseError, connect, ops, traits
from lakemill.warehouse.heartbeat import beating, last_beat
from lakemill.warehouse.identity import this_login
from lakemill.warehouse.lock import wait_seconds

WAIT = 900.0
SECONDS = 120
"""How long a silent holder keeps the lock. It shows that it lives four times in that span."""
POLL = 2.0
NOW = "unix_timestamp(current_timestamp())"

# The loser of a race gets an error, once. One that keeps coming is a real fault.
_despite_races = retry(
    retry=retry_if_exception_type(WarehouseError),
    stop=stop_after_attempt(3),
    wait=wait_fixed(1),
    reraise=True,
)


@dataclass
class Held:
    name: str
    warehouse: Warehouse
    """An open session, with `ops` prepared."""
    holder: str = ""
    good_until: float = float("inf")

    def check(self) -> None:
        """Call before each write. A holder that was asleep or cut off may have been replaced."""
        if time.time() > self.good_until and not self.renew(self.warehouse):
            raise LakemillError(f"This run lost the {self.name} lock, so it stopped. Run it again.")

    @_despite_races
    def renew(self, session: Warehouse) -> bool:
        return self.claim(session, "false")

    def claim(self, session: Warehouse, condition: str) -> bool:
        """Take or extend the lock, by the warehouse's own clock."""
        asked = time.time()
        updated = session.rows(
            f"update {self.table} set holder = ?, expires = {NOW} + {SECONDS + 1}"
            f" where (holder = ? and expires > 0) or {condition}",
            [self.holder, self.holder],
        )
        is_mine = updated == [{"num_affected_rows": 1}]
        self.good_until = asked + SECONDS if is_mine else 0
        return is_mine

    @property
    def table(self) -> str:
        return f"ops.{ops.LOCK_PREFIX}{self.name}"


@contextmanager
def lease(project: Project, name: str, wait: float = WAIT) -> Iterator[Held]:
    if traits(project).is_embedded:
        with _file_lock(project, name, wait) as held:
            yield held
    else:
        with _table_locks(project, [name], wait) as (held,):
            yield held


@contextmanager
def domain_leases(project: Project, purpose: str, domains: Iterable[str]) -> Iterator[dict[str, Held]]:
    """`lock.exclusive` covers one machine, and a Databricks target is shared by many."""
    names = sorted(set(domains))
    if traits(project).is_embedded or not names:
        yield {}
        return
    with _table_locks(project, [f"{purpose}_{name}" for name in names], wait_seconds(WAIT)) as locks:
        yield dict(zip(names, locks, strict=True))


def holding(leases: Mapping[str, Held]) -> dict[str, str]:
    """For dbt's environment, so that the macros know these locks for their own."""
    return {"LAKEMILL_LOCK_HOLDER": next((held.holder for held in leases.values()), "")}


@contextmanager
def _file_lock(project: Project, name: str, wait: float) -> Iterator[Held]:
    """The operating system frees it when the process ends."""
    project.store.mkdir(parents=True, exist_ok=True)
    try:
        taken = FileLock(project.store / f"{name}.lock").acquire(timeout=wait)
    except Timeout:
        raise _busy(name, "another process") from None
    with taken, connect(project) as warehouse:
        ops.prepare(warehouse)
        yield Held(name, warehouse)


@contextmanager
def _table_locks(project: Project, names: Sequence[str], wait: float) -> Iterator[list[Held]]:
    """However many they are, they share one session and one heartbeat."""
    me = f"{this_login()} pid {os.getpid()} {uuid.uuid4().hex[:8]}"
    locks: list[Held] = []

    def renew_all() -> None:
        """On a session of its own, since the holder's may be busy with one statement for an hour."""
        with suppress(WarehouseError), connect(project) as session:
            for held in list(locks):
                held.renew(session)

    with connect(project) as warehouse, beating(project, me, SECONDS / 4, otherwise=renew_all):
        try:
            for name in names:
                _acquire(project, held := Held(name, warehouse, me), wait)
                locks.append(held)
            ops.prepare(warehouse)
            yield list(locks)
        finally:
            while locks:
                with suppress(WarehouseError):  # it runs out by itself
                    _release(locks.pop())


def _acquire(project: Project, held: Held, wait: float) -> None:
    deadline, announced = time.monotonic() + wait, False
    while (holder := _take_if_free(project, held)) != held.holder:
        if time.monotonic() >= deadline:
            raise _busy(held.name, holder)
        if not announced:
            print(f"Waiting for the {held.name} lock, which {holder} holds.", file=sys.stderr)
            announced = True
        time.sleep(POLL)


@_despite_races
def _take_if_free(project: Project, held: Held) -> str:
    """Says who holds it then. The table is nearly always there, so it is looked for only after a failure."""
    warehouse = held.warehouse
    try:
        if held.claim(warehouse, "expires = 0"):
            return held.holder
    except WarehouseError:
        if warehouse.columns("ops", ops.LOCK_PREFIX + held.name):
            raise
        warehouse.execute("create schema if not exists ops")
        warehouse.execute(
            f"create table if not exists {held.table} using delta"
            " as select '' as holder, cast(0 as bigint) as expires"
        )
    rows = warehouse.rows(f"select holder, expires, {NOW} as now from {held.table}")
    if len(rows) != 1:
        raise WarehouseError(f"{held.table} must have one row. Drop the table, and lakemill makes it anew.")
    holder, expires, now = rows[0].values()
    is_free = not expires or (expires < now and last_beat(project, warehouse, holder) + SECONDS < now)
    # A holder that wakes meanwhile moves `expires` before it writes again.
    return held.holder if is_free and held.claim(warehouse, f"expires = {expires}") else str(holder)


@_despite_races
def _release(held: Held) -> None:
    held.warehouse.execute(f"update {held.table} set expires = 0 where holder = ?", [held.holder])


def _busy(name: str, holder: str) -> LakemillError:
    return LakemillError(f"The {name} lock is held by {holder}. Try again when that run has ended.")
