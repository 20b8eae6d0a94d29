"""An asset's content in one fixed form, so that two copies compare equal and a change diffs by line."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.assets import Asset

FORMAT = 1
LINES = ("sql", "content", "queryLines", "lines")
"""Lists of strings that are read joined, with no separator."""
GENIE_ORDER = ("id", "identifier", "column_name")


@dataclass(frozen=True)
class Definition:
    kind: str
    title: str
    description: str
    body: dict[str, Any]

    @classmethod
    def of(cls, kind: str, title: str, description: str, body: dict[str, Any]) -> "Definition":
        return cls(kind, title, description, _settled(body, "", kind))

    @property
    def text(self) -> str:
        return json.dumps(asdict(self), sort_keys=True, ensure_ascii=False)

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass(frozen=True)
class Saved:
    definition: Definition
    target: str
    catalog: str
    """The environment whose names the definition uses, and that environment's catalog."""


def _settled(node: Any, key: str, kind: str) -> Any:
    if isinstance(node, dict):
        if key == "datasets" and isinstance(node.get("query"), str):
            node = {"queryLines": [node["query"]], **{k: v for k, v in node.items() if k != "query"}}
        # A join's `sql` is a condition and then a marker, each of which must stay one string.
        whole = ("sql",) if key == "join_specs" else ()
        return {k: v if k in whole else _settled(v, k, kind) for k, v in node.items()}
    if not isinstance(node, list):
        return node
    if key in LINES and all(isinstance(item, str) for item in node):
        return [line for item in node for line in item.splitlines(keepends=True) or [""]]
    items = [_settled(item, key, kind) for item in node]
    # Genie refuses a list that is not sorted, and a new catalog name can change the order.
    if kind == "genie" and all(isinstance(item, dict) for item in items):
        items.sort(key=lambda item: [str(item.get(name, "")) for name in GENIE_ORDER])
    return items


def file_of(asset: Asset) -> str:
    return f"assets/{asset.name}.{asset.kind}.json"


def render(saved: Saved) -> bytes:
    whole = {"format": FORMAT, "target": saved.target, "catalog": saved.catalog, **asdict(saved.definition)}
    return (json.dumps(whole, sort_keys=True, indent=2, ensure_ascii=False) + "\n").encode()


def read_saved(project: Project, asset: Asset) -> Saved | None:
    file = file_of(asset)
    path: Path = project.root / file
    if not path.exists():
        return None
    try:
        whole = json.loads(path.read_bytes())
        if whole["format"] > FORMAT:
            raise UsageError(f"{file} has format {whole['format']}, from a newer lakemill. Upgrade lakemill.")
        # The seed's title wins, so that a change of letter case or punctuation there is carried over.
        definition = Definition.of(asset.kind, asset.title, whole["description"], dict(whole["body"]))
        return Saved(definition, str(whole["target"]), str(whole["catalog"]))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{file} is damaged ({error!r}). Mend it, or delete it and pull again.") from error
