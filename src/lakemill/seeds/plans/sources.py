"""The columns that sources have shown: from the warehouse, else from the copy that is committed."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.plans.text import as_json
from lakemill.warehouse import Warehouse, connect, traits, warehouse_exists

FORMAT = 1
_COLUMNS = """
select domain, table_name, max_by({columns}, load) as entries
from ops.loads
where {columns} is not null and domain in ({domains})
group by domain, table_name
"""


class SourceField(NamedTuple):
    """An entry of `ops.loads.columns`."""

    source: str
    field: str
    name: str
    column: str
    type: str


@dataclass
class Sources:
    """Those of one domain."""

    tables: dict[str, list[SourceField]] = field(default_factory=dict)
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    """The columns of hand-written models, as they were last built."""

    def text(self, tables: Collection[str], models: Collection[str]) -> bytes | None:
        kept = {
            "tables": {name: fields for name, fields in sorted(self.tables.items()) if name in tables},
            "models": {name: types for name, types in sorted(self.models.items()) if name in models},
        }
        return f"{as_json({'format': FORMAT, **kept})}\n".encode() if any(kept.values()) else None


def sources_file(domain: str) -> str:
    return f"models/{domain}/_sources.json"


def fields_digest(fields: Iterable[SourceField]) -> str:
    """As the macro `require_current_columns` works it out."""
    listed = "".join(f"{each.source}|{each.field}|{each.column}|{each.type}\n" for each in fields)
    return hashlib.md5(listed.encode(), usedforsecurity=False).hexdigest()


def committed_sources(project: Project, domain: str) -> Sources:
    try:
        kept = json.loads((project.root / sources_file(domain)).read_bytes())
        if kept["format"] > FORMAT:
            raise UsageError(f"{sources_file(domain)} was written by a newer lakemill. Upgrade lakemill.")
        tables = {name: [SourceField(*each) for each in fields] for name, fields in kept["tables"].items()}
        return Sources(tables, dict(kept["models"]))
    except FileNotFoundError:
        return Sources()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{sources_file(domain)} is damaged. Delete it, and `lakemill sync` writes it from the warehouse."
        ) from error


def read_sources(
    project: Project, domains: Collection[str], warehouse_of: Project | None
) -> dict[str, Sources]:
    """What the warehouse has loaded wins over the committed copy."""
    found = {domain: committed_sources(project, domain) for domain in domains}
    with _opened(warehouse_of if domains else None) as warehouse:
        if warehouse:
            listed = ", ".join(map(warehouse.literal, domains))
            query = _COLUMNS.format(columns=warehouse.quote("columns"), domains=listed)
            for row in warehouse.rows_if_there("ops", "loads", query):
                found[row["domain"]].tables[row["table_name"]] = [
                    SourceField(*(entry.get(key) or "" for key in SourceField._fields))
                    for entry in json.loads(row["entries"])
                ]
    return found


def built_columns(warehouse_of: Project | None, model: str) -> dict[str, str]:
    """A hand-written model's columns in the warehouse. Empty if it is not there."""
    domain, _, name = model.partition("__")
    with _opened(warehouse_of) as warehouse:
        columns = warehouse.columns(f"{domain}_gold", name) if warehouse else {}
    return {column.lower(): type_ for column, type_ in columns.items()}


@contextmanager
def _opened(project: Project | None) -> Iterator[Warehouse | None]:
    """None where there is no warehouse yet, or the target is not set up on this machine."""
    with ExitStack() as stack:
        warehouse = None
        if project and warehouse_exists(project):
            with suppress(UsageError):
                warehouse = stack.enter_context(connect(project, read_only=not traits(project).has_workspace))
        yield warehouse
