"""The rule vocabulary: every `catalogue.toml` under `macros/`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.cells import CellError, canonical_type

STAGES = ("text", "typed", "check", "mask", "table")


@dataclass(frozen=True, slots=True)
class Parameter:
    """What a rule's `argument` or `value` holds."""

    kind: str = ""
    """Blank when the cell must be blank, and `choice` for a list of choices."""
    optional: bool = True
    choices: tuple[str, ...] = ()

    @classmethod
    def read(cls, declared: str | list[str] | None) -> "Parameter":
        if declared is None:
            return cls()
        if isinstance(declared, list):
            return cls("choice", "" in declared, tuple(str(choice) for choice in declared if choice != ""))
        return cls(declared.rstrip("?"), declared.endswith("?"))


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    file: str
    stage: str
    argument: Parameter
    value: Parameter
    types: tuple[str, ...]
    column: str
    """`required`, `optional`, `creates`, or `none` for a rule that takes no column."""
    meaning: str
    example: Mapping[str, str]
    expectation: Mapping[str, Any]
    """The matching expectation's `type` and arguments. Empty when it has none."""
    declared: Mapping[str, Any] = field(repr=False)
    """The entry as written, for keys that only one reader knows."""
    gives: str = ""
    """The type of a cleansing rule's result, if it is not the column's."""

    @property
    def is_own(self) -> bool:
        """The project added it."""
        return not self.file.startswith("macros/lakemill/")


def read_catalogue(project: Project) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for path in sorted((project.root / "macros").rglob("catalogue.toml")):
        file = path.relative_to(project.root).as_posix()
        try:
            declared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UsageError(f"{file}: is not valid TOML: {error}") from error
        for name, entry in declared.items():
            if name.lower() in entries:
                raise UsageError(
                    f'{file}: the rule "{name}" is also in {entries[name.lower()].file}. Rename it.'
                )
            entries[name.lower()] = _entry(file, name.lower(), entry)
    return entries


def _entry(file: str, name: str, declared: Any) -> Entry:
    if not isinstance(declared, dict) or declared.get("stage") not in STAGES:
        raise UsageError(f"{file}: [{name}] needs a stage, one of: {', '.join(STAGES)}.")
    for key in ("argument", "value"):
        if not isinstance(declared.get(key, ""), str | list):
            raise UsageError(
                f'{file}: the {key} of [{name}] must be a word such as "text", or a list of choices.'
            )
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
        raise UsageError(f"{file}: [{name}] is a part of its macro's name. Use letters a-z, digits and _.")
    expectation = declared.get("expectation", {})
    if not isinstance(expectation, dict) or (expectation and "type" not in expectation):
        raise UsageError(f'{file}: write the expectation of [{name}] as {{ type = "expect_...", ... }}.')
    return Entry(
        name=name,
        file=file,
        stage=declared["stage"],
        argument=Parameter.read(declared.get("argument")),
        value=Parameter.read(declared.get("value")),
        types=tuple(declared.get("types", ())),
        column=declared.get("column", "required"),
        meaning=declared.get("meaning", ""),
        example=declared.get("example", {}),
        expectation=expectation,
        declared=declared,
        gives=_gives(file, name, declared),
    )


def _gives(file: str, name: str, declared: Mapping[str, Any]) -> str:
    try:
        return canonical_type(str(declared.get("gives", "")))
    except CellError as error:
        raise UsageError(f"{file}: what [{name}] gives: {error}") from error
