"""The seeds on disk as records, read again when a file changes. A mistake costs only the domains it is in."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lakemill.errors import UsageError
from lakemill.pipeline.run.lineage import Lineage
from lakemill.project import Project
from lakemill.seeds import read_seeds
from lakemill.seeds.access import Access, read_access
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.models import model_files
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Seeds


@dataclass(frozen=True, eq=False)
class Saved:
    seeds: Seeds
    lineage: Lineage
    access: Access | None
    """None when it has a mistake."""
    broken: tuple[str, ...]
    """The domains that `seeds` lacks."""


class SavedSeeds:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._hand_written: list[Path] = []
        self._known: tuple[object, Saved] | None = None
        self._lock = threading.Lock()

    def read(self) -> Saved:
        with self._lock:
            if self._known is None or self._known[0] != self._stamp():
                root = self.project.root
                files = (found for name in domain_names(self.project) for found in model_files(root, name))
                self._hand_written = [root / file for file, is_generated in files if not is_generated]
                self._known = self._stamp(), self._read()
            return self._known[1]

    def _stamp(self) -> object:
        seeds, models = self.project.seeds, self.project.root / "models"
        paths = [*seeds.glob("*.csv"), *seeds.glob("*/*.csv"), *seeds.glob("*/"), *models.glob("*/")]
        return {path: file_stamp(path) for path in (*paths, *self._hand_written)}

    def _read(self) -> Saved:
        project, names, access = self.project, domain_names(self.project), None
        try:
            seeds = read_seeds(project)
        except UsageError:
            seeds = Seeds({}, {}, read_catalogue(project))
            for name in names:
                with suppress(UsageError):
                    if name not in seeds.domains:
                        more = read_seeds(project, [name])
                        seeds = replace(more, domains={**seeds.domains, **more.domains})
        with suppress(UsageError):
            access = read_access(project, seeds)
        return Saved(
            seeds, Lineage(project, seeds), access, tuple(n for n in names if n not in seeds.domains)
        )


def file_stamp(path: Path) -> object:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
