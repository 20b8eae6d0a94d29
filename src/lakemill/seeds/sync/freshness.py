"""Which domains' plans need not be compiled again, since nothing that they were compiled from has changed."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from lakemill.project import Project
from lakemill.seeds.plans.sources import Sources
from lakemill.seeds.sync.stamps import Contents, seed_files


class Freshness:
    def __init__(self, project: Project, contents: Contents, sources: Mapping[str, Sources]) -> None:
        self.project, self.contents, self.sources = project, contents, sources
        self._file = project.work / "plans.json"
        self._known: dict[str, dict[str, str]] = {}
        """For each domain, the digests of those that its plans were compiled from."""
        self._digests: dict[str, str] = {}
        macros = (path for path in (project.root / "macros").rglob("*.*") if _may_shape_a_plan(path, project))
        self._common = _compiler_digest() + _digest_of(macros)
        with suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(self._file.read_bytes()))

    def is_fresh(self, domain: str) -> bool:
        known = self._known.get(domain)
        return bool(
            known and all(name in self.sources and self._digest(name) == known[name] for name in known)
        )

    def remember(self, compiled_from: Mapping[str, Iterable[str]]) -> None:
        """Call it once the plans are written."""
        self._digests.clear()
        self._known |= {
            name: {each: self._digest(each) for each in read} for name, read in compiled_from.items()
        }
        with suppress(OSError):  # then they are compiled again
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps(self._known), encoding="utf-8")

    def _digest(self, domain: str) -> str:
        if domain not in self._digests:
            models = (
                Path(at, name)
                for at, _, names in os.walk(self.project.root / "models" / domain)
                for name in names
            )
            parts: list[object] = [self._common, _digest_of(models), self.sources[domain].tables]
            parts += [self.contents[file] for file in seed_files(domain)]
            self._digests[domain] = hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
        return self._digests[domain]


def _may_shape_a_plan(path: Path, project: Project) -> bool:
    return path.suffix == ".toml" or not path.is_relative_to(project.root / "macros" / "lakemill")


@cache
def _compiler_digest() -> str:
    return _digest_of(Path(__file__).parents[1].rglob("*.py"))


def _digest_of(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths, key=str):
        with suppress(OSError):  # a folder, or gone since
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()
