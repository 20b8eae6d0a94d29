"""`lakemill run --continuous`: polls the sources, and builds only what changed."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from lakemill.pipeline.ingest import Loaded, ingest
from lakemill.pipeline.run.alarms import Alarms
from lakemill.pipeline.run.outcome import Run
from lakemill.pipeline.run.schedule import Attempts, Schedule
from lakemill.pipeline.run.steps import after_loading, check_health, models, only
from lakemill.pipeline.run.summary import describe_loads, describe_run
from lakemill.project import Project
from lakemill.secrets import without_passwords
from lakemill.seeds import select_tables
from lakemill.seeds.readers import with_readers
from lakemill.seeds.records import Selection
from lakemill.seeds.sync import sync
from lakemill.warehouse import connect
from lakemill.warehouse.lock import exclusive

SWEEP_SECONDS = 900.0
"""How often everything is built and validated anyway, for freshness rules and for builds that failed."""


@dataclass
class Poller:
    project: Project
    selectors: Sequence[str] | None
    interval: float
    selection: Selection
    schedule: Schedule = field(default_factory=Schedule)
    _unbuilt: set[str] = field(default_factory=set)
    _files: object = None
    _next_sweep: float = 0.0

    def __post_init__(self) -> None:
        self._alarms = Alarms(self.project, self.selectors)

    def run(self) -> None:
        cycles = Attempts()
        with _stop_on_signal() as stop:
            _say(f"Polling every {self.interval:g} s. Press Ctrl-C to stop.")
            while not stop.is_set():
                started, more = time.monotonic(), False
                try:
                    with self._alarms.watching(), exclusive(self.project):
                        more = self.poll()
                    cycles.succeed()
                except Exception as error:
                    # Bad seeds get mended, and a warehouse comes back.
                    _say(
                        f"{without_passwords(str(error)) or type(error).__name__}\nThis will be tried again."
                    )
                    cycles.fail(self.interval)
                due = max(started + self.interval, cycles.not_before)
                # In short steps, since Windows runs a signal's handler only once a wait has ended.
                while not (more or stop.is_set()) and time.monotonic() < due:
                    stop.wait(min(due - time.monotonic(), 0.5))
        _say("Stopped.")

    def poll(self) -> bool:
        """One cycle. Says whether a source has more to give at once."""
        self._follow_edits()
        run = Run(self.selection)
        tables = [
            replace(
                table, feeds=tuple(replace(feed, active=self.schedule.is_due(feed)) for feed in table.feeds)
            )
            for table in self.selection.tables
        ]
        if any(table.active for table in tables):
            run.loads = ingest(
                self.project, replace(self.selection, tables=tuple(tables)), run.id, polling=True
            )
        for load in run.loads:
            self._note(load)

        self._unbuilt |= {load.model for load in run.loads if load.status == "loaded"}
        is_sweep = time.monotonic() >= self._next_sweep
        if self._unbuilt or is_sweep:
            if not is_sweep:
                run.selection = only(self.selection, self._with_readers(self._unbuilt))
            after_loading(self.project, run, lambda doing, done, total: None)
            _say(describe_run(run))
            if not run.errors:
                self._unbuilt = set()
            if is_sweep:
                self._next_sweep = time.monotonic() + SWEEP_SECONDS
        elif news := [load for load in run.loads if not load.ok or load.notes]:
            _say(describe_loads(news))
            with connect(self.project) as warehouse:
                check_health(self.project, warehouse, run, ())
        self._alarms.note(run)
        return any(load.more for load in run.loads)

    def _follow_edits(self) -> None:
        if (before := self._edited_files()) != self._files:
            self.selection = select_tables(self.project, self.selectors)
            # What `sync` writes, or someone saves meanwhile, only costs one more look.
            sync(self.project, self.selection)
            self._files, self._next_sweep = before, 0.0
            self.schedule.end_pauses()

    def _edited_files(self) -> object:
        folders = (self.project.root / name for name in ("seeds", "models", "macros", "expectations"))
        return {path: path.stat().st_mtime_ns for folder in folders for path in folder.rglob("*.*")}

    def _note(self, load: Loaded) -> None:
        attempts = self.schedule.of(load.domain, load.table, load.source)
        if not load.ok:
            attempts.fail(self.interval)
            return
        if attempts.failures:
            _say(f"{load.domain}.{load.table} loads again.")
            # Builds that were skipped for its sake are now due.
            self._unbuilt.add(load.model)
        attempts.succeed(more=load.more)

    def _with_readers(self, changed: set[str]) -> set[str]:
        """What hand-written models read is known only to dbt, so they are always among them."""
        return with_readers(self.selection, changed | set(self.selection.hand_written)) & models(
            self.selection
        )


def _say(text: str) -> None:
    gap = "\n" if "\n" in text else " "
    print(f"[{datetime.now():%Y-%m-%d %H:%M:%S}]{gap}{text}", flush=True)


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """The first signal lets the cycle finish. A second ends it at once, which is as safe as any crash."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        # The interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
