"""The configuration file in any of its shapes, as one list of tasks."""

import json
import re
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lakemill.errors import UsageError
from lakemill.seeds.names import MAX_NAME, is_identifier, snake_case
from lakemill_sources.text import best_reading

MAX_BYTES = 32 * 2**20
STAGES = ("staging", "standard", "standardization", "serving")


class NotCarried(Exception):
    """Why a task has no counterpart, and what to do."""


@dataclass
class Fields:
    """Settings that are crossed off as they are used, so that those left over can be named."""

    left: dict[str, Any]

    def take(self, *names: str) -> Any:
        """The first of these that has a value. The others stay, unless they say the same or nothing."""
        found = next((self.left[name] for name in names if self.left.get(name) not in (None, "")), None)
        for name in names:
            if self.left.get(name) in (None, "", found):
                self.left.pop(name, None)
        return found

    def text(self, *names: str) -> str:
        found = self.take(*names)
        if not isinstance(found, str | None):
            raise NotCarried(f'its "{names[-1]}" is not text. Put it in quotes.')
        return (found or "").strip()


@dataclass
class Task:
    stage: str
    name: str
    target: str
    """The name by which other tasks read it."""
    fields: Fields
    """Nested ones have dotted names, such as `input.path`."""
    notes: list[str] = field(default_factory=list)

    @property
    def table(self) -> str:
        return identifier(self.target)

    def __str__(self) -> str:
        return f"{self.stage} {self.name}"

    def outputs(self) -> set[str]:
        given = self.fields.take("output.type", "output") or ["table"]
        kinds = {str(kind).lower() for kind in (given if isinstance(given, list) else [given])}
        if unknown := kinds - {"table", "view", "file"}:
            self.notes.append(f"not carried over: the output {', '.join(sorted(unknown))}.")
        return kinds

    def code(self, language: str) -> str:
        given = self.fields.take(f"code.{language}", language) or ""
        lines = given if isinstance(given, list) else [given]
        if not all(isinstance(line, str) for line in lines):
            raise NotCarried(f'its "{language}" is neither text nor a list of lines.')
        return "\n".join(lines)


@dataclass(frozen=True)
class Pipeline:
    name: str
    tasks: list[Task]
    unused: list[str]


def identifier(name: str) -> str:
    """A name for a domain or table."""
    if is_identifier(name.lower()):
        return name.lower()
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    plain = re.sub("[^a-z0-9]+", "_", snake_case(bare)).strip("_")
    if not snake_case(bare).isascii():
        # Names in other scripts lose their letters here, and must still differ from one another.
        plain = f"{plain[:80]}_{zlib.crc32(name.encode()):08x}".lstrip("_")
    return (plain if plain[:1].isalpha() else f"t_{plain}")[: MAX_NAME - 10].rstrip("_")


def read_pipeline(path: Path) -> Pipeline:
    given = _parsed(path)
    stages = [key for key in given if key.lower() in STAGES] if isinstance(given, dict) else []
    if not stages:
        raise UsageError(f"{path.name} is not a pipeline: it has no staging, standard or serving.")
    stages.sort(key=lambda key: STAGES.index(key.lower()))
    tasks = [task for stage in stages for task in _tasks(path.name, stage.lower(), given[stage])]
    seen: dict[str, Task] = {}
    for task in tasks:
        if (first := seen.setdefault(task.table, task)) is not task:
            raise UsageError(f'{path.name}: {first} and {task} both make "{task.table}". Rename one target.')
    unused = [key for key, value in given.items() if key not in (*stages, "name") and value]
    return Pipeline(str(given.get("name") or path.stem), tasks, unused)


def _parsed(path: Path) -> Any:
    def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise UsageError(f'{path.name} has "{key}" twice in one place. Keep one.')
        return found

    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path.name} is larger than {MAX_BYTES >> 20} MiB. Take out its sampleData.")
    if (decoded := best_reading(content)) is None:
        raise UsageError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")
    try:
        return json.loads(str(decoded).lstrip("\ufeff"), object_pairs_hook=unrepeated, strict=False)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path.name}:{error.lineno}: this is not JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path.name} is nested too deeply, or has a number that is too long.") from None


def _tasks(file: str, stage: str, given: Any) -> Iterator[Task]:
    if not isinstance(given, list | dict | None):
        raise UsageError(f'{file}: "{stage}" must be a list of tasks, or a map of them by name.')
    named = given.items() if isinstance(given, dict) else (("", task) for task in given or ())
    for number, (key, task) in enumerate(named, 1):
        place = f"{file}: {stage} {key or number}"
        if not isinstance(task, dict):
            raise UsageError(f"{place} must be an object, with a target.")
        flat: dict[str, Any] = {}
        for name, value in task.items():
            is_group = name in ("input", "output", "code") and isinstance(value, dict)
            flat |= {f"{name}.{inner}": each for inner, each in value.items()} if is_group else {name: value}
        fields = Fields(flat)
        try:
            name, target = fields.text("name") or key, fields.text("output.target", "target")
        except NotCarried as error:
            raise UsageError(f"{place}: {error}") from None
        if not (name or target):
            raise UsageError(f'{place} has no target. Give it a "target".')
        yield Task(stage, name or target, target or name, fields)
