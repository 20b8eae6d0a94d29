"""Which models dbt need not be asked about.

A generated model is *settled* when dbt last left it up to date, and none of its inputs has changed since.
In any doubt it is not, and dbt decides.
"""

import json
from collections.abc import Collection
from contextlib import suppress

import yaml

from lakemill.pipeline.build.inputs import (
    Marks,
    digest,
    existing_models,
    project_digest,
    read_marks,
    salt_id,
    seed_digests,
)
from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.warehouse import WarehouseError, connect

FORMAT = 1
# dbt words what is wrong with a project, and a warehouse may have no `ops` yet.
_DOUBTS = (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError, WarehouseError)


class Settled:
    def __init__(self, project: Project, selection: Selection) -> None:
        self.models: set[str] = set()
        self._project, self._file = project, project.work / "settled.json"
        self._reads = {table.model: table.depends_on for table in selection.tables}
        self._reads |= {mart.model: mart.depends_on for mart in selection.marts}
        read = {model.partition("__")[0] for models in self._reads.values() for model in models}
        self._domains = sorted(read.union(selection.domains))
        self._generated = {t.model for domain in selection.seeds.domains.values() for t in domain.defined}
        self._stamps: dict[str, str] = {}
        self._plain: set[str] = set()
        self._files: tuple[str, dict[str, str]] | None = None
        with suppress(*_DOUBTS):
            if not (files := self._read_files()):
                return
            with connect(project) as warehouse:
                self._marks = read_marks(warehouse, self._domains)
                self._salt = salt_id(warehouse, selection)
                self._files = files
                kept = json.loads(self._file.read_bytes())
                if (kept.get("format"), kept.get("project")) != (FORMAT, files[0]):
                    return
                self._stamps, self._plain = dict(kept.get("models")), set(kept.get("plain"))
                if same := {m for m in self._reads if self._stamp(m, self._marks) == self._stamps.get(m, "")}:
                    self.models = same & existing_models(warehouse, selection)

    def spares(self, command: Collection[str]) -> bool:
        """Whether this dbt command would find nothing to do, not even a test."""
        return self.models == self._reads.keys() and self._key(command) in self._plain

    def remember(self, command: Collection[str], run_id: str, sound: Collection[str], is_plain: bool) -> None:
        """Note that dbt left the models `sound` up to date. `is_plain` says that it selected no others."""
        with suppress(*_DOUBTS):
            if not self._files or self._read_files() != self._files:
                self._file.unlink(missing_ok=True)
                return
            with connect(self._project) as warehouse:
                after = read_marks(warehouse, self._domains)
            # dbt may not have seen what another machine wrote meanwhile, so that must still count as new.
            marks = {**self._marks, **{key: mark for key, mark in after.items() if mark.run_id == run_id}}
            stamps = {model: stamp for model, stamp in self._stamps.items() if model not in self._reads}
            stamps |= {m: stamp for m in sound if m in self._reads and (stamp := self._stamp(m, marks))}
            plain = sorted(self._plain | {self._key(command)} if is_plain else self._plain)
            kept = {"format": FORMAT, "project": self._files[0], "models": stamps, "plain": plain}
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps(kept), encoding="utf-8")

    def _key(self, command: Collection[str]) -> str:
        return digest(command, sorted(self._reads))

    def _read_files(self) -> tuple[str, dict[str, str]] | None:
        whole = project_digest(self._project)
        return (whole, seed_digests(self._project, self._domains)) if whole else None

    def _stamp(self, model: str, marks: Marks) -> str | None:
        """None for a model that reads a hand-written one, which may always have changed."""
        assert self._files
        models = (model, *self._reads[model])
        builds = [marks.get((name, "builds")) for name in models]
        if None in builds or not self._generated.issuperset(models):
            return None
        seeds = [self._files[1][name.partition("__")[0]] for name in models]
        return digest(models, seeds, builds, marks.get((model, "loads")), self._salt)
