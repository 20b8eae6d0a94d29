"""Work that outlasts a request. What runs dbt or reads a source does so in a child process."""

import json
import os
import subprocess
import sys
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.secrets import without_passwords
from lakemill.ui.web.refusals import Refusal

KEPT = 100
MOST_WAITING = 20
LOG_LINES = 200
SECONDS = {"preview": 900, "onboard": 3600, "workbook": 900}
"""A run has no limit."""


@dataclass
class Job:
    kind: str
    user: str
    title: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    status: Literal["waiting", "running", "succeeded", "failed", "stopped"] = "waiting"
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    done: int = 0
    total: int = 0
    log: list[str] = field(default_factory=list)
    message: str = ""
    result: Any = None
    domains: list[str] = field(default_factory=list)
    """Of a run."""

    def tell(self, doing: str, done: int = 0, total: int = 0) -> None:
        self.done, self.total = done, total
        if self.log[-1:] != [doing]:
            self.log = [*self.log[1 - LOG_LINES :], doing]


class Jobs:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._jobs: dict[str, Job] = {}
        self._lanes: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._children: dict[str, subprocess.Popen] = {}
        self._stopped: dict[str, str] = {}
        self._lock = threading.Lock()

    def all(self) -> list[Job]:
        return list(self._jobs.values())[::-1]

    def get(self, id_: str) -> Job:
        if id_ not in self._jobs:
            raise Refusal(404, "The server no longer knows this job. It may have been restarted.")
        return self._jobs[id_]

    def start(self, job: Job, work: Callable[[Job], Any], *, alone: bool = False) -> Job:
        """Jobs of one kind take turns. With `alone`, a second one is refused and does not wait."""
        with self._lock:
            active = [
                other for other in self._jobs.values() if other.kind == job.kind and not other.finished_at
            ]
            if active and alone:
                raise Refusal(
                    409, f"{active[0].user} has a {job.kind} under way. Wait for it.", job=active[0].id
                )
            if len(active) >= MOST_WAITING:
                raise Refusal(429, f"{len(active)} jobs are waiting. Try again in a while.")
            for old in [other for other in self._jobs.values() if other.finished_at][:-KEPT]:
                del self._jobs[old.id]
            self._jobs[job.id] = job
            threading.Thread(target=self._do, args=(job, work, self._lanes[job.kind]), daemon=True).start()
        return job

    def stop(self, job: Job, why: str) -> None:
        """As safe as any crash: the next run finishes the work."""
        with self._lock:
            child = self._children.get(job.id)
            # A deployment or a push that has begun goes on to its end.
            if child or job.status == "waiting" or (job.kind in ("run", *SECONDS) and not job.finished_at):
                self._stopped[job.id] = why
            if child:
                child.kill()

    @contextmanager
    def between_runs(self) -> Iterator[bool]:
        """Whether no run is under way. If so, none starts meanwhile."""
        with self._lock:
            lane = self._lanes["run"]
        is_idle = lane.acquire(blocking=False)
        try:
            yield is_idle
        finally:
            if is_idle:
                lane.release()

    def raise_if_stopped(self, job: Job) -> None:
        if job.id in self._stopped:
            raise LakemillError(self._stopped[job.id])

    def stop_all(self) -> None:
        for job in self.all():
            self.stop(job, "The server was stopped.")

    def _do(self, job: Job, work: Callable[[Job], Any], lane: threading.Lock) -> None:
        with lane:
            job.status = "running"
            try:
                if job.id not in self._stopped:
                    job.result = work(job)
            except Exception as error:
                kind = "" if isinstance(error, LakemillError) else f"{type(error).__name__}: "
                job.message = without_passwords(f"{kind}{error}")
            why = self._stopped.pop(job.id, "")
            job.message = why or job.message
            job.status = "stopped" if why else "failed" if job.message else "succeeded"
            job.finished_at = datetime.now(UTC)

    def in_child(self, job: Job, task: str, **arguments: Any) -> Any:
        """Call a task of `worker`, and follow its progress."""
        order = {"task": task, "root": str(self.project.root), "target": self.project.target, **arguments}
        child = subprocess.Popen(
            # -P keeps the project's own folders from being imported in place of libraries.
            [sys.executable, "-P", "-m", "lakemill.ui.web.worker"],
            cwd=self.project.root,
            env={**os.environ, "PYTHONUTF8": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        limit = threading.Timer(
            SECONDS.get(task, 0), self.stop, (job, f"The {task} took too long, and was stopped.")
        )
        limit.daemon = True
        if task in SECONDS:
            limit.start()
        self._children[job.id] = child
        said: dict[str, Any] = {}
        try:
            with child:
                self.raise_if_stopped(job)
                assert child.stdin and child.stdout
                child.stdin.write(json.dumps(order).encode() + b"\n")
                child.stdin.flush()
                for line in child.stdout:
                    said = json.loads(line) if line.endswith(b"\n") else {}
                    if "progress" in said:
                        job.tell(*said["progress"])
                child.wait()  # before its input closes, which would end it at once
        finally:
            limit.cancel()
            del self._children[job.id]
        if "result" not in said:
            raise LakemillError(said.get("error") or f"The {task} ended with status {child.returncode}.")
        return said["result"]
