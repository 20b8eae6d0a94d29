"""Reads the warehouse without ever blocking a build.

Even a read-only connection to a DuckDB file fails a `dbt build`. Copying its bytes takes no lock, and a
copy made while nothing was written is what a crash would leave, which DuckDB recovers from. Pages read that.
"""

import copy
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.ui.web.refusals import Refusal
from lakemill.warehouse import Warehouse, connect, traits
from lakemill.warehouse.duck import DuckWarehouse

STILL_SECONDS = 0.25
"""A write this recent could be followed by another with the same modified time."""
PATIENCE_SECONDS = 2
FIRST_COPY_SECONDS = 30
REST = 4
"""Times the length of a copy, before the next may begin."""
REMOTE_SECONDS = 30

T = TypeVar("T")
Stamp = tuple[tuple[int, int, int] | None, ...]


@dataclass
class Image:
    """The warehouse at one moment, with the answers that were worked out from it."""

    stamp: object
    warehouse: DuckWarehouse | None = None
    path: Path | None = None
    answers: dict[object, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Mirror:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder = project, folder
        self.is_copied = traits(project).is_embedded
        self._image = Image(None)
        self._lock = threading.Lock()
        self._copier: threading.Thread | None = None
        self._not_before = self._began = 0.0
        self._failure = ""

    @property
    def is_behind(self) -> bool:
        return self.is_copied and self._image.stamp not in (None, self._stamp())

    @contextmanager
    def open(self, image: Image | None = None) -> Iterator[Warehouse | None]:
        """None before the first run."""
        image = image or self.image()
        if not self.is_copied:
            with connect(self.project, read_only=True) as remote:
                yield remote
        elif image.warehouse is None:
            yield None
        else:
            session = copy.copy(image.warehouse)
            session.connection = image.warehouse.connection.cursor()
            with closing(session):
                session.execute("set timezone = 'UTC'")
                yield session

    def remembered(
        self,
        key: object,
        work: Callable[[Warehouse | None], T],
        image: Image | None = None,
        version: object = None,
    ) -> T:
        """`work`'s answer, found once for each state of the warehouse and each `version` in turn."""
        image = image or self.image()
        with image.lock:
            if key not in image.answers or image.answers[key][0] != version:
                with self.open(image) as warehouse:
                    image.answers[key] = version, work(warehouse)
            answer: T = image.answers[key][1]
            return answer

    def image(self, patience: float = PATIENCE_SECONDS) -> Image:
        """The newest state that can be had in `patience` seconds, else the last one."""
        with self._lock:
            stamp = self._stamp() if self.is_copied else time.monotonic() // REMOTE_SECONDS
            if not self.is_copied and self._image.stamp != stamp:
                self._image = Image(stamp)
            if self._image.stamp == stamp:
                return self._image
            if not (self._copier and self._copier.is_alive()):
                self._copier = threading.Thread(target=self._refresh, daemon=True)
                self._copier.start()
                self._began = time.monotonic()
            copier = self._copier
        if self._image.stamp is None:
            patience = FIRST_COPY_SECONDS
        elif patience <= PATIENCE_SECONDS:
            # Counted from the copier's start, so that a long build does not slow every page.
            patience -= time.monotonic() - self._began
        copier.join(max(patience, 0))
        if self._image.stamp is None:
            raise Refusal(503, self._failure or "The warehouse is being written. Try again in a moment.")
        return self._image

    def expire(self) -> None:
        """A run has ended, and its result is wanted at once."""
        self._not_before = 0
        if self.is_copied:
            with suppress(Refusal):
                self.image(FIRST_COPY_SECONDS)
        else:
            self._image = Image(None)

    def lend(self, to: Path) -> None:
        """Give a child process a copy of its own, since dbt opens it for writing."""
        if self.is_copied and (path := self.image(FIRST_COPY_SECONDS).path):
            to.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, to)

    def _files(self) -> tuple[Path, Path]:
        return self.project.database, self.project.database.with_suffix(".duckdb.wal")

    def _stamp(self) -> Stamp:
        def of(path: Path) -> tuple[int, int, int] | None:
            try:
                found = path.stat()
            except FileNotFoundError:
                return None
            return found.st_mtime_ns, found.st_size, found.st_ino

        return tuple(map(of, self._files()))

    def _refresh(self) -> None:
        deadline = time.monotonic() + FIRST_COPY_SECONDS
        while time.monotonic() < deadline:
            stamp = self._stamp()
            time.sleep(STILL_SECONDS)
            if stamp != self._stamp() or time.monotonic() < self._not_before:
                continue
            started, folder = time.monotonic(), self.folder / uuid.uuid4().hex
            try:
                self._image = self._take(stamp, folder) or self._image
                self._failure = ""
            except (OSError, LakemillError) as error:
                self._failure = f"The warehouse could not be copied for the app to read: {error}"
                deadline = 0
            self._not_before = time.monotonic() + REST * (time.monotonic() - started)
            for old in self.folder.glob("*"):
                # A reader of the old copy keeps its open file. Windows refuses, and a later pass removes it.
                if not self._image.path or old != self._image.path.parent:
                    shutil.rmtree(old, ignore_errors=True)
            if self._image.stamp == stamp:
                return

    def _take(self, stamp: Stamp, folder: Path) -> Image | None:
        if stamp[0] is None:
            return Image(stamp)
        folder.mkdir(parents=True)
        if shutil.disk_usage(folder).free < 3 * stamp[0][1]:
            raise LakemillError("the disk is too full to hold a copy and leave room for builds.")
        for file in self._files():
            with suppress(FileNotFoundError):
                shutil.copyfile(file, folder / file.name)
        if stamp != self._stamp():
            return None
        path = folder / self.project.database.name
        if stamp[1]:
            with closing(DuckWarehouse(path)) as recovered:
                recovered.execute("checkpoint")
        warehouse = DuckWarehouse(path, read_only=True)
        warehouse.confine()
        return Image(stamp, warehouse, path)
