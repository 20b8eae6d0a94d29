"""`deploy.toml`: how the project runs on each Databricks target. Every setting is optional."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Any, get_origin

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds import cells, options
from lakemill.seeds.cells import CellError
from lakemill.seeds.names import suggest
from lakemill.seeds.quartz import quartz
from lakemill.seeds.toml_file import read_toml

FILE = "deploy.toml"
CONTINUOUS, MANUAL = "continuous", "manual"


@dataclass(frozen=True)
class Deployment:
    """`docs/production.md` says what each setting means."""

    name: str = "lakemill"
    folder: str = ""
    run_as: str = ""
    notify: list[str] = field(default_factory=list)
    timezone: str = "UTC"
    schedule: str = "0 2 * * *"
    schedules: dict[str, str] = field(default_factory=dict)
    silence: dict[str, str] = field(default_factory=dict)
    upkeep: str = "0 4 * * *"
    backup: str = ""
    site_check: str = "*/15 * * * *"
    timeout: str = "12h"
    paused: bool = False
    outside: list[str] = field(default_factory=list)
    secret_scope: str = ""
    cluster: dict[str, Any] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    jobs_by: str = "lakemill"
    catalogs: dict[str, str] = field(default_factory=dict)
    shared_catalogs: list[str] = field(default_factory=list)

    @property
    def root(self) -> str:
        """The workspace folder of all targets. Not under /Shared, where every user may manage everything."""
        return self.folder.rstrip("/") or f"/Workspace/{self.name}"


def read_deployment(project: Project) -> Deployment:
    """The settings for the project's target. Every target's section is checked."""
    written = read_toml(project, FILE)
    sections = written.pop("targets", {})
    if not isinstance(sections, dict) or not all(isinstance(each, dict) for each in sections.values()):
        raise UsageError(f"{FILE}: write a target's settings under a header such as [targets.prod].")
    places = {"": written} | {f"targets.{name}.": section for name, section in sections.items()}
    problems = [
        f"{FILE}: {prefix}{name}: {problem}"
        for prefix, section in places.items()
        for name, value in section.items()
        if (problem := _problem(name, value))
    ]
    if problems:
        raise UsageError("\n".join(problems))
    own = {name.lower(): section for name, section in sections.items()}.get(project.target, {})
    merged = {name: {**written.get(name, {}), **value} for name, value in own.items() if type(value) is dict}
    return Deployment(**(written | own | merged))


def _schedule(text: str) -> None:
    if text not in (CONTINUOUS, MANUAL):
        quartz(text)


def _timeout(text: str) -> None:
    if not timedelta(minutes=1) <= cells.duration(text) <= timedelta(days=30):
        raise CellError(f'"{text}" is out of range. Give between 1m and 30d.')


def _shaped(pattern: str, advice: str) -> Callable[[str], None]:
    def check(text: str) -> None:
        if not re.fullmatch(pattern, text):
            raise CellError(f'"{text}" is not understood. {advice}')

    return check


CHECKS: Mapping[str, Callable[[str], object]] = {
    "name": _shaped(r"[A-Za-z][A-Za-z0-9_-]{0,39}", "Use up to 40 letters, digits, _ and -."),
    "folder": _shaped(r"/Workspace/.+", "Give a folder under /Workspace/."),
    "run_as": _shaped(
        r"[^@\s]+@[^@\s]+|[0-9a-f-]{36}", "Give a user's address, or a service principal's application id."
    ),
    "notify": _shaped(r"[^@\s,;]+@[^@\s,;]+", "Give each email address in quotes of its own."),
    "timezone": options.timezone,
    "schedule": _schedule,
    "schedules": _schedule,
    "upkeep": lambda text: text == MANUAL or quartz(text),
    "site_check": lambda text: text == MANUAL or quartz(text),
    "backup": _shaped(
        r"(abfss://[\w-]+@|s3://|gs://)[\w.-]+(/[\w./=-]*)?|",
        "Give the URL of an external location, such as s3://bucket/backup, with no secret in it.",
    ),
    "silence": lambda text: text == "never" or cells.duration(text),
    "timeout": _timeout,
    "jobs_by": _shaped("lakemill|bundle", "Use lakemill or bundle."),
}
TYPES = {each.name: get_origin(each.type) or each.type for each in fields(Deployment)}
SPELLINGS = {str: 'text in quotes: "a"', list: 'a list: ["a", "b"]', dict: "a table", bool: "true or false"}


def _problem(name: str, value: Any) -> str:
    if name not in TYPES:
        return f"there is no such setting. {suggest(name, TYPES)}"
    if type(value) is not TYPES[name]:
        return f"this must be {SPELLINGS[TYPES[name]]}."  # type: ignore[index]
    if name in ("cluster", "paused"):
        return ""
    for item in value.values() if type(value) is dict else value if type(value) is list else [value]:
        if type(item) is not str:
            return "each value must be text in quotes, and so must a name with a dot in it."
        try:
            CHECKS.get(name, str)(item)
        except CellError as error:
            return str(error)
    return ""
