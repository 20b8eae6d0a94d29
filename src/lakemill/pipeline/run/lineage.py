"""What each model reads, from the models' files, which tell of hand-written ones too."""

import re
from functools import cached_property
from pathlib import Path

from lakemill.project import Project

REF = re.compile(r"""ref\(\s*["'](\w+)["']""")


class Lineage:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._parents: dict[str, set[str]] = {}

    def parents(self, model: str) -> set[str]:
        if model not in self._parents:
            text = self._files[model].read_text("utf-8", "replace") if model in self._files else ""
            self._parents[model] = set(REF.findall(text))
        return self._parents[model]

    def sources(self, model: str) -> set[str]:
        """All that it reads at any remove, itself included."""
        found, waiting = set[str](), {model}
        while waiting:
            found.add(model := waiting.pop())
            waiting |= self.parents(model) - found
        return found

    @cached_property
    def _files(self) -> dict[str, Path]:
        paths = (self.project.root / "models").rglob("*.*")
        return {path.stem: path for path in paths if path.suffix in (".sql", ".py")}
