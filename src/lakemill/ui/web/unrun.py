"""The tables that one save changed must be run together: a rule for `*` may pad both sides of a reference."""

import json
import threading
from collections.abc import Collection, Sequence

from lakemill.project import Project
from lakemill.seeds.editing import write_file


class Unrun:
    """For each save that no run has applied yet, its selectors."""

    def __init__(self, project: Project) -> None:
        self.path = project.work / "unrun.json"
        self._lock = threading.Lock()

    def add(self, selectors: Sequence[str]) -> None:
        with self._lock:
            if selectors and list(selectors) not in (saves := self._read()):
                self._write([*saves, list(selectors)])

    def widened(self, selectors: Sequence[str]) -> list[str]:
        """With the rest of each save that they take a part of."""
        found = set(selectors)
        with self._lock:
            saves = self._read()
        while more := {
            name
            for save in saves
            if any(_covers(found, each) for each in save)
            for name in save
            if not _covers(found, name)
        }:
            found |= more
        return sorted(found)

    def remove(self, selectors: Sequence[str]) -> None:
        """No selectors are everything."""
        with self._lock:
            self._write(
                [s for s in self._read() if selectors and not all(_covers(selectors, name) for name in s)]
            )

    def _read(self) -> list[list[str]]:
        try:
            return list(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return []

    def _write(self, saves: list[list[str]]) -> None:
        write_file(self.path, json.dumps(saves).encode())


def _covers(selectors: Collection[str], name: str) -> bool:
    return name in selectors or name.partition(".")[0] in selectors
