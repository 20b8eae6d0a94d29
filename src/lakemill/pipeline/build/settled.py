"""Which models dbt need not be asked about.

A generated model is *settled* when dbt last left it up to date, and none of its inputs has changed since.
In any doubt it is not, and dbt decides.
"""

import json
from collections.abc import Collection
from contextlib import suppress

import yaml

from lakemill.pipeline.build.dbt import NodeResult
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
from lakemill.seeds.readers import with_readers
from lakemill.seeds.records import Selection
from lakemill.warehouse import WarehouseError, connect

FORMAT = 2
# dbt searches the whole project once for each name, and a command line has a limit.
MOST_NAMED = 200
# dbt words what is wrong with a project, and a warehouse may have no `ops` yet.
_DOUBTS = (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError, WarehouseError)


class Settled:
    def __init__(self, project: Project, selection: Selection) -> None:
        self.models: set[str] = set()
        self._selection = selection
        self._project, self._file = project, project.work / "settled.json"
        self._reads = {table.model: table.depends_on for table in selection.tables}
        self._reads |= {mart.model: mart.depends_on for mart in selection.marts}
        read = {model.partition("__")[0] for models in self._reads.values() for model in models}
        self._domains = sorted(read.union(selection.domains))
        self._generated = {t.model for domain in selection.seeds.domains.values() for t in domain.defined}
        self._stamps: dict[str, str] = {}
        self._others: dict[str, list[str]] = {}
        """For each selection, the tests and other nodes that dbt runs beside its generated models."""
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
                self._stamps, self._others = dict(kept.get("models")), dict(kept.get("others"))
                if same := {m for m in self._reads if self._stamp(m, self._marks) == self._stamps.get(m, "")}:
                    self.models = same & existing_models(warehouse, selection)

    def narrowed(self, chosen: list[str]) -> tuple[list[str], set[str]]:
        """The nodes that may have work, and the models that dbt is spared. It is spared none if in doubt."""
        due = with_readers(self._selection, self._reads.keys() - self.models)
        others = self._others.get(self._key(chosen))
        if others is None or len(due) + len(others) > MOST_NAMED:
            return [], set()
        return [*sorted(due), *others], self.models - due

    def remember(
        self, chosen: list[str] | None, run_id: str, results: Collection[NodeResult], spared: set[str]
    ) -> None:
        """Note which models dbt left up to date. `chosen` is the selection, if dbt was given all of it."""
        sound = spared | {each.name for each in results if each.kind == "model" and each.status == "success"}
        if chosen is not None:
            others = (each for each in results if each.kind != "operation")
            self._others[self._key(chosen)] = [each.name for each in others if each.name not in self._reads]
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
            kept = {"format": FORMAT, "project": self._files[0], "models": stamps, "others": self._others}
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
        plan = (self._project.root / "models" / model.partition("__")[0] / f"{model}.sql").read_bytes()
        return digest(plan, models, seeds, builds, marks.get((model, "loads")), self._salt)
