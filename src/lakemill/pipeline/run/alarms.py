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
            self._tell()
            raise
        self._set(self._name, "ends", "", "finishes again")
        self._tell()

    def note(self, run: "Run") -> None:
        """A poll may pass over a table, which says nothing of its health. So each step has its own state."""
        for load in run.loads:
            trouble = {"failed": "could not be loaded from", "held": "has a load held for review, from"}
            said = "" if load.ok else f"{trouble[load.status]} {load.source}"
            self._set(f"{load.domain}.{load.table}", f"load {load.source}", said, "loads again")
        for built in run.builds:
            # A dbt test that passes is not among the builds, so its domain's steps stand for it.
            if built.status != "skipped" and built.layer != "test":
                said = "failed to build, and keeps its last good rows" * (built.status == "failed")
                self._set(f"{built.domain}.{built.table}", "build", said, "builds again")
        for table in run.validations:
            name = f"{table.domain}.{table.table}"
            unmet = [result for result in table.results if result.outcome != "passed"]
            stale = [r for r in unmet if r.outcome == "failed" and r.rule.startswith("freshness")]
            is_invalid = any(r not in stale and (r.action == "fail" or r.outcome == "error") for r in unmet)
            self._set(name, "fresh", "is stale" * bool(stale), "is fresh again")
            self._set(name, "valid", "failed validation" * is_invalid, "passes validation again")
        if run.builds or run.errors:
            has_failed = bool(run.errors) or any(built.layer == "test" for built in run.builds)
            said = "had a step or a dbt test that failed. See its output" * has_failed
            self._set(self._name, "steps", said, "has no failed step now")

    def _set(self, name: str, aspect: str, trouble: str, recovery: str) -> None:
        self._untold[f"{name}: {aspect}"] = Condition(not trouble, f"{name} {trouble or recovery}.")

    def _tell(self) -> None:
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
