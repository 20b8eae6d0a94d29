"""Points a definition at another environment's catalogs, and lists what it then reads."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lakemill.databricks.assets.definition import Definition, Saved
from lakemill.databricks.assets.sql_names import PART, Name, Unreadable, parts, rename_catalogs, spell
from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.seeds.deployment import read_deployment

SQL = ("sql", "queryLines", "expression")
NAMES = ("identifier", "asset_name")
PROSE = (
    "content",
    "description",
    "instruction",
    "usage_guidance",
    "question",
    "comment",
    "lines",
    "textbox_spec",
)
MENTION = re.compile(rf"(?<![\w./@`-])({PART})\.({PART})")
EVERYWHERE = ("system", "samples")


@dataclass
class Rewritten:
    definition: Definition
    tables: set[Name] = field(default_factory=set)
    functions: set[Name] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def rewrite_for(project: Project, saved: Saved, target: str, catalog: str) -> Rewritten:
    """Besides the two main catalogs, those that `deploy.toml` gives the same role map to each other."""
    source, wanted = (read_deployment(replace(project, target=name)) for name in (saved.target, target))
    roles = {
        source.catalogs[role].lower(): new for role, new in wanted.catalogs.items() if role in source.catalogs
    }
    return rewrite(
        saved.definition, saved.catalog, roles | {saved.catalog.lower(): catalog}, wanted.shared_catalogs
    )


def rewrite(
    definition: Definition, home: str, catalogs: Mapping[str, str], shared: Iterable[str]
) -> Rewritten:
    """`home` is the catalog that the author's unqualified names meant."""
    rewriter = _Rewriter(definition, home, catalogs)
    result = rewriter.result
    # Prose comes second, since it is the SQL that tells which names are schemas.
    body = rewriter.prose(rewriter.code(definition.body, "", ()), "")
    description = rewriter.prose(definition.description, "description")
    result.definition = Definition.of(definition.kind, definition.title, description, body)
    known = {name.lower() for name in (*catalogs.values(), *shared, *EVERYWHERE)}
    result.notes += [
        f"{'.'.join(name)} was left as it is, since its catalog is neither mapped nor shared in deploy.toml"
        for name in sorted(result.tables | result.functions)
        if name[0].lower() not in known
    ]
    result.notes = list(dict.fromkeys(result.notes))
    return result


class _Rewriter:
    def __init__(self, definition: Definition, home: str, catalogs: Mapping[str, str]) -> None:
        self.home, self.catalogs = home, catalogs
        self.result = Rewritten(definition)

    def code(self, node: Any, key: str, defaults: Name) -> Any:
        """`defaults` is the catalog and schema of unqualified names, where they are known."""
        if isinstance(node, dict):
            return self._object(node, key, defaults)
        if key in SQL and _is_text(node):
            renamed = self._sql("".join(node), defaults)
            return node if renamed == "".join(node) else renamed if isinstance(node, str) else [renamed]
        if isinstance(node, list):
            return [self.code(item, key, defaults) for item in node]
        return node

    def _object(self, node: dict[str, Any], key: str, defaults: Name) -> dict[str, Any]:
        changed = {}
        if key == "datasets":
            catalog = node.get("catalog") or self.home
            changed["catalog"] = self.catalogs.get(catalog.lower(), catalog)
            defaults = (changed["catalog"], node.get("schema") or "default")
        elif key == "join_specs" and node.get("sql"):
            changed["sql"] = [self._sql(node["sql"][0], defaults), *node["sql"][1:]]
        elif key == "answer":
            changed["content"] = self.code(node.get("content", []), "sql", defaults)
        elif key == "genieSpace" and node.get("overrideId"):
            self.result.notes.append("it links to a Genie space by id, and the link still opens the author's")
        for name in NAMES:
            if isinstance(node.get(name), str):
                found = self.result.functions if key == "sql_functions" else self.result.tables
                changed[name] = self._name(node[name], found)
        return changed | {k: self.code(v, k, defaults) for k, v in node.items() if k not in changed}

    def _name(self, written: str, found: set[Name]) -> str:
        name = parts(written)
        if len(name) != 3:
            return written
        new = self.catalogs.get(name[0].lower())
        found.add((new or name[0], *name[1:]))
        return written.replace(name[0], new, 1) if new else written

    def _sql(self, sql: str, defaults: Name) -> str:
        start = " ".join(sql.split())[:60]
        try:
            renamed = rename_catalogs(sql, self.catalogs)
        except Unreadable as error:
            moved = [old for old, new in self.catalogs.items() if old != new.lower()]
            if any(re.search(rf"(?<!\w){re.escape(old)}(?!\w)", sql, re.IGNORECASE) for old in moved):
                raise LakemillError(
                    f'the SQL "{start}" cannot be parsed ({error}), so its catalog cannot be changed safely.'
                    " Simplify it, or leave the catalog out of its names."
                ) from None
            self.result.notes.append(f'the SQL "{start}" cannot be parsed, so its tables were not checked')
            return sql
        if renamed.computed:
            self.result.notes.append(f'the SQL "{start}" computes a table\'s name, which was not checked')
        self.result.functions |= renamed.functions
        for name in renamed.tables:
            if len(name) == 3 or defaults:
                self.result.tables.add((*defaults[: 3 - len(name)], *name))
            else:
                self.result.notes.append(f"{'.'.join(name)} names no catalog, so it was not checked")
        return renamed.text

    def prose(self, node: Any, key: str) -> Any:
        if isinstance(node, dict):
            return node if key == "answer" else {k: self.prose(v, k) for k, v in node.items()}
        if isinstance(node, list):
            return [self.prose(item, key) for item in node]
        return MENTION.sub(self._mention, node) if key in PROSE and isinstance(node, str) else node

    def _mention(self, found: re.Match[str]) -> str:
        """Only a catalog followed by one of the asset's schemas: `dev.example.com` is no table."""
        (catalog,), (schema,) = parts(found[1]), parts(found[2])
        new = self.catalogs.get(catalog.lower())
        if not new or new == catalog:
            return found[0]
        used = self.result.tables | self.result.functions
        if any((name[0].lower(), name[1].lower()) == (new.lower(), schema.lower()) for name in used):
            return f"{f'`{new}`' if found[1][0] == '`' else spell(new)}.{found[2]}"
        self.result.notes.append(f'its text says "{found[0]}", which is none of its schemas and was left')
        return found[0]


def _is_text(node: Any) -> bool:
    return isinstance(node, str) or (isinstance(node, list) and all(isinstance(item, str) for item in node))
