"""What each model reads: from the seeds, and for the others from their files."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from lakemill.project import Project
from lakemill.seeds.records import Seeds

REF = re.compile(r"""\bref\(\s*(?:["']\w+["']\s*,\s*)?["'](\w+)["']""")
JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.S)


class Lineage:
    def __init__(self, project: Project, seeds: Seeds) -> None:
        self.project, self.seeds = project, seeds
        self._parents = {
            table.model: set(table.depends_on)
            for domain in seeds.domains.values()
            for table in domain.defined
        }

    def parents(self, model: str) -> set[str]:
        if model not in self._parents:
            text = self._files[model].read_text("utf-8", "replace") if model in self._files else ""
            self._parents[model] = set(REF.findall(JINJA_COMMENT.sub("", text)))
        return self._parents[model]

    def sources(self, model: str) -> set[str]:
        """All that it reads at any remove, itself included."""
        found, waiting = set[str](), {model}
        while waiting:
            found.add(model := waiting.pop())
            waiting |= self.parents(model) - found
        return found

    def ancestors(self, models: Iterable[str]) -> dict[str, set[str]]:
        return {model: self.sources(model) - {model} for model in models}

    @cached_property
    def _files(self) -> dict[str, Path]:
        paths = (self.project.root / "models").rglob("*.*")
        return {path.stem: path for path in paths if path.suffix in (".sql", ".py")}
