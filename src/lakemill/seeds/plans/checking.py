"""All the mistakes that show only against a table's columns, or in the project's own macros."""

import re
from collections.abc import Iterator
from pathlib import Path

from lakemill import template
from lakemill.project import Project
from lakemill.seeds.plans.binding import MACROS
from lakemill.seeds.plans.compiler import Compiler
from lakemill.seeds.plans.sources import read_sources
from lakemill.seeds.reading import SeedProblems
from lakemill.seeds.records import Place, Problem, Seeds

_DEFINED = re.compile(r"\{%-?\s*macro\s+(\w+)")
_TAG = re.compile(r"\{#.*?#\}|(\{\{.*?\}\}|\{%.*?%\})", re.DOTALL)
_CALL = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?<![\w.])(\w+)\s*\(""")
REPLACED = {
    "split_list": "rule.arguments",
    "whole_number": 'the kind "count" in its catalogue entry',
    "number_literal": 'the kind "number" in its catalogue entry',
    "bound_literal": "lakemill.typed_literal",
    "range_ends": "rule.low and rule.high",
    "duration_seconds": "rule.seconds",
    "require_type": "types in its catalogue entry",
    "zone_literal": "lakemill.literal",
}
"""The macros of version 0.1 whose work the compiler does, each with what a rule's macro uses instead."""


def checked_compiler(project: Project, seeds: Seeds, warehouse_of: Project | None) -> Compiler:
    """Raises `SeedProblems`. `warehouse_of` is the project whose warehouse tells the sources' columns."""
    compiler = Compiler(project, seeds, read_sources(project, seeds.domains, warehouse_of), warehouse_of)
    if problems := [*macro_problems(project, seeds), *compiler.problems()]:
        raise SeedProblems(problems)
    return compiler


def macro_problems(project: Project, seeds: Seeds) -> Iterator[Problem]:
    ours = project.root / "macros" / "lakemill"
    files = {
        path: _text(path) for path in (project.root / "macros").rglob("*.sql") if ours not in path.parents
    }
    defined = {name for text in files.values() for name in _DEFINED.findall(text)}
    for entry in seeds.catalogue.values():
        if (
            entry.is_own
            and (macro := f"{MACROS.get(entry.stage)}_{entry.name}") not in defined
            and entry.stage in MACROS
        ):
            yield Problem(Place(entry.file, 1), f"the rule {entry.name} has no macro. Write {macro}.")
    shipped = (template.ROOT / "macros" / "lakemill").rglob("*.sql") if files else ()
    package = {
        name for path in shipped if path.parent.name != "project" for name in _DEFINED.findall(_text(path))
    }
    for path, text in sorted(files.items()):
        for tag in (tag for tag in _TAG.finditer(text) if tag[1]):
            for call in (call for call in _CALL.finditer(tag[1]) if call[1] not in defined):
                place = Place(
                    path.relative_to(project.root).as_posix(),
                    text.count("\n", 0, tag.start() + call.start()) + 1,
                )
                if call[1] in package:
                    yield Problem(
                        place, f"{call[1]} is in the package lakemill. Write lakemill.{call[1]}(...)."
                    )
                elif call[1] in REPLACED:
                    yield Problem(place, f"there is no macro {call[1]}. Use {REPLACED[call[1]]}.")


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace")
