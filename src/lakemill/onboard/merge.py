"""Putting offered rows into a domain's seeds without undoing what people did to earlier ones.

`seeds/_onboarded/<domain>.json` remembers what was offered. A remembered row that the seeds lack was
deleted by someone, and stays deleted.
"""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds import editing, read_seeds

FORMAT = 1
SEEDS = ("tables", "columns", "rules")

Row = dict[str, str]


@dataclass
class Onboarded:
    added: dict[str, list[Row]] = field(default_factory=lambda: {seed: [] for seed in SEEDS})
    """The new rows of `tables`, `columns` and `rules`."""
    changed: int = 0
    """Rows that nobody had edited, and that a newer workbook changed or withdrew."""
    notes: list[str] = field(default_factory=list)
    """What a person should look at."""
    failures: list[str] = field(default_factory=list)
    """The objects that could not be read, each with the reason."""
    offered: dict[str, dict[str, Row]] = field(default_factory=dict)
    origin: str = ""
    """With `offered`, what `Merge.remember` keeps. Whoever saves a dry run's rows hands both back."""


def table_id(object_: str, options: Mapping[str, str]) -> str:
    """What a table is remembered by, whatever it is called."""
    return "#".join(filter(None, (object_, options.get("sheet"), options.get("explode")))).casefold()


class Merge:
    def __init__(self, project: Project, domain: str, origin: str) -> None:
        self.project, self.domain = project, domain
        self.rows = {seed: editing.read_rows(project, seed, domain) for seed in SEEDS}
        self.result = Onboarded()
        self._path = project.seeds / "_onboarded" / f"{domain}.json"
        # An emptied domain starts afresh.
        self._stored = self._read() if self.rows["tables"] else {"format": FORMAT, "offered": {}}
        self.offered: dict[str, dict[str, Row]] = self._stored["offered"].setdefault(origin, {})
        """By seed, then by an id that survives a renaming in the seeds."""
        for seed in SEEDS:
            self.offered.setdefault(seed, {})
        self.result.offered, self.result.origin = self.offered, origin
        self._before = {seed: [dict(row) for row in rows] for seed, rows in self.rows.items()}

    def index(self, seed: str, key: Callable[[Row], Hashable]) -> dict[Hashable, Row]:
        return {key(row): row for row in self.rows[seed]}

    def offer(
        self, seed: str, id_: str, row: Row, present: Row | None, *, follow: bool = False
    ) -> Row | None:
        """Add the row unless it is `present` or was deleted. Returns the row that the seeds now have.

        With `follow`, the cells that nobody has edited take the newly offered values.
        """
        earlier = self.offered[seed].get(id_)
        self.offered[seed][id_] = {header: cell for header, cell in row.items() if cell} if follow else {}
        if present is None and earlier is None:
            self.rows[seed].append(row)
            self.result.added[seed].append(row)
            return row
        if present is not None and earlier is not None and follow:
            unedited = [
                header for header in {**earlier, **row} if present.get(header, "") == earlier.get(header, "")
            ]
            newer = {header: row.get(header, "") for header in unedited}
            self.result.changed += any(present.get(header, "") != cell for header, cell in newer.items())
            present.update(newer)
        return present

    def forget(self, table: str) -> None:
        """Let a deleted table be offered again, with its columns and rules."""
        for offered in self.offered.values():
            for id_ in [id_ for id_ in offered if f"{id_} ".startswith(f"{table} ")]:
                del offered[id_]

    def save(self) -> None:
        """Write the seeds. If they then fail `check`, they are put back and its problems are raised."""
        paths = [self.project.root / editing.seed_path(seed, self.domain) for seed in SEEDS]
        if not self.rows["tables"]:
            return
        with editing.undone_on_failure(paths):
            for seed, path in zip(SEEDS, paths, strict=True):
                if self.rows[seed] != self._before[seed] or not path.exists():
                    editing.write_rows(self.project, seed, self.domain, self.rows[seed])
            read_seeds(self.project, [self.domain])
            self.remember()

    def remember(self) -> None:
        text = json.dumps(self._stored, indent=1, ensure_ascii=False, sort_keys=True)
        editing.write_file(self._path, f"{text}\n".encode(errors="replace"))

    def _read(self) -> dict:
        file = self._path.relative_to(self.project.root).as_posix()
        try:
            stored: dict = json.loads(self._path.read_bytes())
            if stored["format"] > FORMAT:
                raise UsageError(f"{file} was written by a newer lakemill. Upgrade lakemill.")
            stored["offered"] = dict(stored["offered"])
        except FileNotFoundError:
            return {"format": FORMAT, "offered": {}}
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} is damaged. Restore it from version control, or delete it.") from None
        return stored
