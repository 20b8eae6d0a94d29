"""Tells a chat channel, once, when something goes wrong and when it is well again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lakemill.errors import LakemillError
from lakemill.pipeline.notify.webhook import Webhook
from lakemill.project import Project
from lakemill_sources.durable import write_whole

__all__ = ["Condition", "Webhook", "announce"]

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Condition:
    """The state of one subject. Its sentence is posted, so it holds names only, and never a value."""

    is_well: bool
    sentence: str
    suffix: str = ""
    """Posted after it. A change in this alone is no news."""


def announce(
    project: Project, topic: str, conditions: Mapping[str, Condition], webhook: Webhook, title: str = ""
) -> None:
    """Post what changed since the last delivery. Subjects that are left out stay as they were."""
    path = project.work / f"{topic}_alerts.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        told = _told(path)
        troubles, recoveries = [], []
        for subject, condition in conditions.items():
            if condition.is_well and told.pop(subject, ""):
                recoveries.append(condition.sentence)
            elif not condition.is_well and told.get(subject) != condition.sentence:
                told[subject] = condition.sentence
                troubles.append(condition.sentence + condition.suffix)
        if troubles or recoveries:
            webhook.post(title, troubles + recoveries)
            write_whole(path, json.dumps({"format": FORMAT, "states": told}).encode())


def _told(path: Path) -> dict[str, str]:
    """Without a sound file, each trouble is told once more, which is better than never again."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] > FORMAT:
            raise LakemillError(
                f"{path} was written by a newer lakemill. Upgrade lakemill, or delete the file."
            )
        return dict(saved["states"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
