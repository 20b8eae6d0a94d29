"""Runs `check` on seeds that are not saved yet, in a scratch copy of the little that it reads."""

import shutil
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lakemill.project import Project
from lakemill.seeds import SeedProblems, read_seeds
from lakemill.seeds.assets import read_assets
from lakemill.seeds.models import model_files, suite_files
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Problem, Seeds
from lakemill.seeds.sheet import read_sheet
from lakemill.ui.web.seed_edits import LAYOUTS, Applied
from lakemill.ui.web.typed_cells import code_to_run, escapes, exports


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

    def check(self, applied: Sequence[Applied], domains: Sequence[str] | None, is_admin: bool) -> Checked:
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
            rows = {each.edit.file: self._rows_by_line(each) for each in applied if problems}
            before = Counter((p.place.file, p.message) for p in (self._saved(scope) if problems else ()))
        checked = Checked(seeds=seeds)
        for problem in problems:
            place = problem.place
            seed, row = rows.get(place.file, {}).get(place.line, ("", None))
            before[place.file, problem.message] -= 1
            is_new = before[place.file, problem.message] < 0
            checked.messages.append(Message(place.file, place.line, problem.message, seed, row, is_new))
        checked.messages += _escapes(applied, is_admin)
        return checked

    def _saved(self, domains: tuple[str, ...] | None) -> list[Problem]:
        """The mistakes in the files as they are."""
        if domains not in self._known:
            self._known[domains] = _problems(self.project, domains)[1]
        return self._known[domains]

    def _rows_by_line(self, applied: Applied) -> dict[int, tuple[str, int]]:
        edit = applied.edit
        rows = read_sheet(self.copy.root, edit.file, LAYOUTS[edit.seed]).rows
        return {rows[at].place.line: (edit.seed, n) for at, n in applied.positions.items() if at < len(rows)}

    def _follow_project(self) -> None:
        root, domains = self.project.root, domain_names(self.project)
        paths = [*self.project.seeds.glob("*.csv"), *(root / "macros").rglob("catalogue.toml")]
        for domain in domains:
            paths += [path for path in (self.project.seeds / domain).iterdir() if path.is_file()]
            paths += [root / file for file, is_generated in model_files(root, domain) if not is_generated]
            paths += [root / file for file, _ in suite_files(root, domain)]
        wanted = {path.relative_to(root).as_posix(): _stamp(path) for path in paths}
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


def _stamp(path: Path) -> object:
    found = path.stat()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def _problems(project: Project, domains: Sequence[str] | None) -> tuple[Seeds | None, list[Problem]]:
    seeds, problems, known = None, list[Problem](), domain_names(project)
    try:
        seeds = read_seeds(project, None if domains is None else [name for name in domains if name in known])
    except SeedProblems as error:
        problems += error.problems
    try:
        read_assets(project)
    except SeedProblems as error:
        problems += error.problems
    return seeds, problems


def _escapes(applied: Sequence[Applied], is_admin: bool) -> Iterator[Message]:
    for each in applied:
        edit, earlier = each.edit, {pair for row in each.removed for pair in row.items()}
        for row in each.added if edit.seed in ("tables", "marts") else ():
            found = (
                escapes(row, earlier, is_admin) if edit.seed == "tables" else exports(row, earlier, is_admin)
            )
            for message in found:
                index = next((n for n, typed in enumerate(edit.rows) if row.items() <= typed.items()), None)
                yield Message(edit.file, 0, message, edit.seed, index)
