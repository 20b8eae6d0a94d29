"""What runs tell the webhook of `[notify]`. Error messages can quote rows, so only names are sent."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lakemill.errors import LakemillError
from lakemill.pipeline.notify import Condition, Webhook, announce
from lakemill.project import Project
from lakemill.secrets import Secrets

if TYPE_CHECKING:
    from lakemill.pipeline.run.outcome import Run

RETRY_SECONDS = 60.0
SENTENCES = {
    "load": (
        {"failed": "could not be loaded from {}", "held": "has a load held for review, from {}"},
        "loads again",
    ),
    "build": (
        {"failed": "failed to build, and keeps its last good rows", "held": "has a build held for review"},
        "builds again",
    ),
    "fresh": ({"stale": "is stale"}, "is fresh again"),
    "valid": ({"failed": "failed validation"}, "passes validation again"),
    "copy": ({"failed": "could not be published", "held": "has a copy that is held"}, "is published again"),
}
"""By aspect: what is said of each state, and of the recovery."""


class Alarms:
    def __init__(self, project: Project, selectors: Sequence[str] | None) -> None:
        self.project = project
        self._name = f"The run of {' '.join(selectors).lower()}" if selectors else "The run"
        self._untold: dict[str, Condition] = {}
        self._not_before = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around a run or a poll. Afterwards, it posts what `note` saw, and whether the work ended early."""
        try:
            yield
        except Exception:
            self._set(self._name, "ends", "stopped before its end. See its output", "finishes again")
            self.tell()
            raise
        self._set(self._name, "ends", "", "finishes again")
        self.tell()

    def note(self, run: "Run") -> None:
        """Each aspect of a table's health has its own state. One that only follows from another has none."""
        from lakemill.pipeline.run.summary import since

        for table in run.health.values():
            sources = (feed.source for feed in getattr(table.defined, "feeds", ()))
            for aspect in (*(f"load {source}" for source in sources), "build", "fresh", "valid", "copy"):
                kind, _, source = aspect.partition(" ")
                troubles, recovery = SENTENCES[kind]
                problem = next(
                    (p for p in table.problems if p.aspect == aspect and p.state in troubles), None
                )
                said = troubles[problem.state].format(source) if problem else ""
                self._set(table.id, aspect, said, recovery, since(problem, run) if problem else "")
        if run.builds or run.errors:
            has_failed = bool(run.errors) or any(built.layer == "test" for built in run.builds)
            said = "had a step or a dbt test that failed. See its output" * has_failed
            self._set(self._name, "steps", said, "has no failed step now")

    def _set(self, name: str, aspect: str, trouble: str, recovery: str, since: str = "") -> None:
        self._untold[f"{name}: {aspect}"] = Condition(not trouble, f"{name} {trouble or recovery}.", since)

    def tell(self) -> None:
        if time.monotonic() < self._not_before:
            return
        try:
            secrets = Secrets(self.project)
            if url := secrets.setting("url", "notify"):
                form = (secrets.setting("format", "notify") or "").lower()
                webhook = Webhook(url.strip(), "the secret notify.url", form)
                title = f"lakemill: {self.project.root.name} ({self.project.target})"
                announce(self.project, "run", self._untold, webhook, title)
            self._untold.clear()
        except (LakemillError, OSError, ValueError) as error:
            # A channel that is down must neither fail the run nor slow each poll.
            print(f"Warning: {error}", file=sys.stderr)
            self._not_before = time.monotonic() + RETRY_SECONDS
