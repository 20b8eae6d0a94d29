"""Copies of marts, in files and databases."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.publish import ledger
from lakemill.pipeline.publish.copy import Copy, copy_of
from lakemill.pipeline.publish.outcome import Published, describe_copies
from lakemill.project import Project
from lakemill.secrets import Secrets
from lakemill.seeds.publishing import destinations
from lakemill.seeds.records import Mart, Selection
from lakemill.warehouse import connect

__all__ = ["FORMER", "Published", "describe_copies", "publish"]

FORMER = "the seeds no longer name this copy, so it was not replaced. Delete it."


def publish(
    project: Project,
    selection: Selection,
    run_id: str,
    *,
    held: Mapping[str, str] | None = None,
    force: bool = False,
    purge: bool = False,
    progress: Callable[[str, int, int], None] = lambda doing, done, total: None,
) -> list[Published]:
    """Replace the copies of each selected mart that was built since they were written.

    `held` says, by model, why a mart must keep its old copies. `force` writes unchanged marts too. `purge`
    does that and removes earlier versions; a copy that the seeds no longer name is then reported as failed.
    """
    marts = [mart for mart in selection.marts if purge or destinations(mart)]
    if not marts:
        return []
    domains = {mart.domain for mart in marts}
    with connect(project) as warehouse:
        last = ledger.last_published(warehouse, domains)
        marks = ledger.build_marks(warehouse, domains)
    versions = {mart.model: _version(mart, marks) for mart in marts}
    secrets, outcomes = Secrets(project), []
    for number, mart in enumerate(marts):
        progress(f"Publishing {mart.domain}.{mart.name}", number, len(marts))
        job = _Job(mart, secrets, purge)
        copies = job.copies(selection)
        for copy in copies:
            written = last.get((mart.domain, mart.name, copy.shown), {}).get("version")
            if written == versions[mart.model] and not (force or purge) and _may_exist(copy):
                job.note(copy.format, copy.shown, "unchanged")
            elif held and mart.model in held:
                job.note(copy.format, copy.shown, "held", message=held[mart.model])
            else:
                job.due.append(copy)
        job.deliver()
        if attempted := [outcome for outcome in job.outcomes if outcome.status != "unchanged"]:
            with connect(project) as warehouse:
                ledger.record(warehouse, attempted, versions, run_id)
        if purge:
            job.note_former(last)
        outcomes += job.outcomes
    return outcomes


class _Job:
    def __init__(self, mart: Mart, secrets: Secrets, purge: bool) -> None:
        self.mart, self.secrets, self.purge = mart, secrets, purge
        self.due: list[Copy] = []
        self.outcomes: list[Published] = []

    def note(
        self, format_: str, location: str, status: Any, rows: int | None = None, message: str = ""
    ) -> None:
        self.outcomes.append(
            Published(self.mart.domain, self.mart.name, format_, location, status, rows, message)
        )

    def fail(self, format_: str, location: str, error: Exception) -> None:
        message = getattr(error, "strerror", None) or str(error) or type(error).__name__
        plain = re.sub(r"\x1b\[[0-9;]*m", "", message)  # Delta colours its errors
        self.note(format_, location, "failed", message=self.secrets.redact(" ".join(plain.split())))

    def copies(self, selection: Selection) -> list[Copy]:
        from lakemill_sources.contract import SourceError

        found = []
        for destination in destinations(self.mart):
            try:
                found.append(copy_of(self.mart, destination, selection.seeds, self.secrets))
            except (LakemillError, SourceError) as error:
                self.fail(destination.format, destination.connection, error)
        return found

    def deliver(self) -> None:
        if not self.due:
            return
        from lakemill.pipeline.publish.delivery import deliver

        try:
            deliver(self.secrets.project, self.mart, list(self.due), self._delivered)
        except Exception as error:
            for copy in self.due:
                self.fail(copy.format, copy.shown, error)

    def _delivered(self, copy: Copy, rows: int, error: Exception | None) -> None:
        self.due.remove(copy)
        try:
            if error:
                raise error
            if self.purge:
                copy.purge()
        except Exception as failure:
            self.fail(copy.format, copy.shown, failure)
        else:
            self.note(copy.format, copy.shown, "published", rows)

    def note_former(self, last: Mapping[ledger.Key, Mapping[str, Any]]) -> None:
        current = {outcome.location for outcome in self.outcomes}
        for (domain, name, location), row in last.items():
            if (domain, name) != (self.mart.domain, self.mart.name) or location in current:
                continue
            if ledger.may_remain(self.secrets.project, row):
                self.note(row["format"], location, "failed", message=FORMER)


def _version(mart: Mart, marks: Mapping[str, str]) -> str:
    facts = (marks.get(mart.model), mart.options.get("time", "").lower())
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _may_exist(copy: Copy) -> bool:
    """A destination that is out of reach fails no run that has nothing to bring it."""
    try:
        return copy.exists()
    except Exception:
        return True
