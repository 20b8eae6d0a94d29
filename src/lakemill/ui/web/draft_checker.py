"""Runs `check` on seeds that are not saved yet, in a scratch copy of the little that it reads."""

import re
import shutil
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lakemill.project import Project
from lakemill.seeds import SeedProblems, read_seeds
from lakemill.seeds.access import read_access
from lakemill.seeds.assets import read_assets
from lakemill.seeds.models import model_files, suite_files
from lakemill.seeds.plans.checking import checked_compiler
from lakemill.seeds.plans.sources import sources_file
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Problem, Seeds
from lakemill.seeds.sheet import read_sheet
from lakemill.ui.web.permissions import refusals
from lakemill.ui.web.saved_seeds import file_stamp
from lakemill.ui.web.seed_edits import LAYOUTS, Applied, Cells, Scope, indexes, sheet_of, typed_rows
from lakemill.ui.web.typed_cells import code_to_run
from lakemill.ui.web.users import User

CELLS = {header for layout in LAYOUTS.values() for header in layout.known} - {
    "table",
    "mart",
    "rule",
    "name",
    "on",
}
"""The headers that a message does not also use as plain words."""


@dataclass(frozen=True)
class Message:
    file: str
    line: int
    message: str
    seed: str = ""
    row: int | None = None
    """The index in the edit of that seed, when the mistake is in one of its rows."""
    is_new: bool = True
    """The edits brought it. A mistake that was there before does not stop a save."""
    header: str = ""
    """The cell of that row, when the message points to one."""


@dataclass
class Checked:
    messages: list[Message] = field(default_factory=list)
    seeds: Seeds | None = None
    """As they would be, when nothing is wrong."""


class DraftChecker:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.copy = project, Project(folder, project.target)
        self._stamps: dict[str, object] = {}
        self._state: object = None
        self._known: dict[tuple[str, ...] | None, list[Problem]] = {}
        self._lock = threading.Lock()

    def check(
        self,
        applied: Sequence[Applied],
        domains: Sequence[str] | None,
        user: User,
        scopes: Sequence[Scope] = (),
    ) -> Checked:
        """Of these domains and those that they read. None is all."""
        with self._lock:
            self._follow_project()
            scope = None if domains is None else tuple(domains)
            for each in applied:
                self._stamps[each.edit.file] = None
                (self.copy.root / each.edit.file).parent.mkdir(parents=True, exist_ok=True)
                (self.copy.root / each.edit.file).write_bytes(each.content)
            seeds, problems = _problems(self.copy, domains) if applied else (None, self._saved(scope))
            if any(each.edit.seed == "connections" for each in applied):
                problems += code_to_run(self.project.root, self.copy.root)
            rows = {scope.file: self._saved_rows(scope) for scope in scopes if problems}
            rows |= {each.edit.file: self._edited_rows(each) for each in applied if problems}
            before = Counter((p.place.file, p.message) for p in (self._saved(scope) if problems else ()))
        checked = Checked(seeds=seeds)
        for problem in problems:
            place = problem.place
            seed, row, cells = rows.get(place.file, {}).get(place.line, ("", None, {}))
            before[place.file, problem.message] -= 1
            is_new = before[place.file, problem.message] < 0
            header = header_of(problem.message, cells) if cells else ""
            checked.messages.append(
                Message(place.file, place.line, problem.message, seed, row, is_new, header)
            )
        checked.messages += _refused(self.project, applied, user)
        return checked

    def _saved(self, domains: tuple[str, ...] | None) -> list[Problem]:
        """The mistakes in the files as they are."""
        if domains not in self._known:
            self._known[domains] = _problems(self.project, domains)[1]
        return self._known[domains]

    def _edited_rows(self, applied: Applied) -> dict[int, tuple[str, int, Cells]]:
        """By line of the file: the seed, the row's index in the edit, and its cells."""
        edit = applied.edit
        rows = read_sheet(self.copy.root, edit.file, LAYOUTS[edit.seed]).rows
        return {
            rows[at].place.line: (edit.seed, n, rows[at])
            for at, n in applied.positions.items()
            if at < len(rows)
        }

    def _saved_rows(self, scope: Scope) -> dict[int, tuple[str, int, Cells]]:
        sheet = sheet_of(self.project.root, scope)
        rows = [sheet.rows[index] for index in indexes(sheet, scope)]
        return {row.place.line: (scope.seed, n, row) for n, row in enumerate(rows)}

    def _follow_project(self) -> None:
        root, domains = self.project.root, domain_names(self.project)
        paths = [
            *self.project.seeds.glob("*.csv"),
            *(path for path in (root / "macros").rglob("*.*") if path.is_file()),
        ]
        for domain in domains:
            paths += [path for path in (self.project.seeds / domain).iterdir() if path.is_file()]
            paths += [root / file for file, is_generated in model_files(root, domain) if not is_generated]
            paths += filter(Path.exists, [root / sources_file(domain)])
            paths += [root / file for file, _ in suite_files(root, domain)]
        wanted = {path.relative_to(root).as_posix(): file_stamp(path) for path in paths}
        if self._state != (wanted, domains):
            self._state, self._known = (dict(wanted), domains), {}
        for file in self._stamps.keys() - wanted.keys():
            (self.copy.root / file).unlink(missing_ok=True)
        for gone in set(domain_names(self.copy)) - set(domains):
            shutil.rmtree(self.copy.seeds / gone)
        for domain in domains:
            (self.copy.seeds / domain).mkdir(parents=True, exist_ok=True)
        for file, stamp in wanted.items():
            if self._stamps.get(file) != stamp:
                (self.copy.root / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(root / file, self.copy.root / file)
        self._stamps = wanted


def _problems(project: Project, domains: Sequence[str] | None) -> tuple[Seeds | None, list[Problem]]:
    seeds, problems, known = None, list[Problem](), domain_names(project)
    try:
        seeds = read_seeds(project, None if domains is None else [name for name in domains if name in known])
        read_access(project, seeds)
        checked_compiler(project, seeds, None)
    except SeedProblems as error:
        problems += error.problems
    try:
        read_assets(project)
    except SeedProblems as error:
        problems += error.problems
    return seeds, problems


def _refused(project: Project, applied: Sequence[Applied], user: User) -> Iterator[Message]:
    for each in applied:
        for row, message in refusals(project, each, user):
            rows = typed_rows(each.edit.rows)
            index = rows.index(row) if row in rows else None
            yield Message(each.edit.file, 0, message, each.edit.seed, index, True, header_of(message, row))


def header_of(message: str, row: Cells) -> str:
    """The cell that a message is about: the one that it starts with, quotes or names. Else blank."""
    cells = {header: cell.strip().lower() for header, cell in row.items() if header != "description"}
    said = message.lower()
    quoted, words = re.findall(r'"([^"]+)"', said)[:1], re.findall(r"\w+", said)
    guesses = (
        (header for header in cells if said.startswith(f"{header}:")),
        ("options" for word in words[:1] if word == "option"),
        (header for text in quoted for header, cell in cells.items() if cell == text),
        (header for text in quoted for header, cell in reversed(cells.items()) if text in cell),
        (word for word in words if word in CELLS),
    )
    return next((header for guess in guesses for header in guess), "")
