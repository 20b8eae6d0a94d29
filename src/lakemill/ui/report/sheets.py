"""One record a table: what the seeds say of it, which the readers of `ops` then fill in."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from lakemill.project import Project
from lakemill.seeds.access import read_access
from lakemill.seeds.exposure import key_of
from lakemill.seeds.models import model_files
from lakemill.seeds.records import Mart, Selection, Table

LONGEST_TEXT = 400
WITHHELD = "The message is left out, since it could quote protected values. It is in ops.{}."
_REF = re.compile(rb"""\bref\(\s*['"](\w+__\w+)['"]""")
_JINJA_COMMENT = re.compile(rb"\{#.*?#\}", re.S)


@dataclass
class TableSheet:
    domain: str
    name: str
    defined: Table | Mart | None
    parents: tuple[str, ...]
    masks: bool = False
    """A rule masks one of its columns."""
    is_protected: bool = False
    """`access.csv` keeps some readers from its values, or from those of a table that it reads."""
    built_at: datetime | None = None
    built_masks: tuple[str, ...] = ()
    may_hold_quarantine: bool = False
    problems: list[tuple[str, str]] = field(default_factory=list)
    """Each is a health word and a sentence."""
    shown: dict[str, Any] = field(default_factory=dict)
    """For the page."""

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.name}"

    def quoted(self, message: str | None, kept_in: str) -> str:
        """An engine's or a source's message, which may quote a row as it was before masking."""
        return WITHHELD.format(kept_in) if self.masks or self.is_protected else clipped(message or "")


def clipped(text: str, most: int = LONGEST_TEXT) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def sheets_of(project: Project, selection: Selection) -> dict[tuple[str, str], TableSheet]:
    seeds = selection.seeds
    parents = _parents(project, selection)
    protected = _protected(project, selection, parents)
    chosen: dict[str, Table | Mart | None] = {table.model: table for table in selection.tables}
    chosen |= {mart.model: mart for mart in selection.marts}
    for model in selection.hand_written:
        domain, _, name = model.partition("__")
        chosen[model] = seeds.domains[domain].described.get(name)
    sheets = {}
    for model, defined in sorted(chosen.items()):
        domain, _, name = model.partition("__")
        sheet = sheets[domain, name] = TableSheet(domain, name, defined, parents.get(model, ()))
        sheet.is_protected = model in protected
        sheet.masks = bool(defined and any(seeds.catalogue[r.name].stage == "mask" for r in defined.rules))
        sheet.shown = {
            "id": f"{domain}.{name}",
            "layer": "silver" if isinstance(defined, Table) else "gold",
            "about": clipped(defined.description) if defined else "",
            "parents": [parent.replace("__", ".", 1) for parent in sheet.parents],
            "sources": [feed.source for feed in defined.feeds] if isinstance(defined, Table) else [],
        }
    return sheets


def _parents(project: Project, selection: Selection) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for domain in selection.seeds.domains.values():
        found |= {table.model: table.depends_on for table in domain.defined}
        for file, is_generated in model_files(project.root, domain.name) if domain.hand_written else ():
            if not is_generated:
                path = project.root / file
                named = _REF.findall(_JINJA_COMMENT.sub(b"", path.read_bytes()))
                found[path.stem] = tuple(dict.fromkeys(name.decode() for name in named))
    return found


def _protected(project: Project, selection: Selection, parents: dict[str, tuple[str, ...]]) -> set[str]:
    access = read_access(project, selection.seeds)
    found = {model for model in parents if access.protects(key_of(model, selection.seeds))}
    # A hand-written model can read a domain that was not read here, of which nothing is known.
    if (project.seeds / "access.csv").exists():
        found |= {model for model, read in parents.items() if not parents.keys() >= set(read)}
    while more := {m for m, read in parents.items() if m not in found and not found.isdisjoint(read)}:
        found |= more
    return found
