"""The committed suites that the seeds imply, which Great Expectations runs."""

import json
from collections.abc import Mapping
from typing import Any

from lakemill.project import LOCAL, Project
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.models import GENERATED_SUITE
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Mart, Seeds, Table
from lakemill.seeds.suites import Expectation, expectations
from lakemill.seeds.sync.changes import Wanted, apply, current
from lakemill.seeds.usage import Shape

_line = json.JSONEncoder(ensure_ascii=False, default=lambda time: time.isoformat()).encode


def wanted_suites(project: Project, seeds: Seeds) -> Wanted:
    # Rules may be active on some targets only, and one set of files must serve all checkouts.
    if project.target != LOCAL:
        return {}
    unread = set(domain_names(project)).difference(seeds.domains)
    wanted: Wanted = {
        f"expectations/{folder.name}/{path.name}": None
        for folder in (project.root / "expectations").glob("*")
        if folder.name not in unread
        for path in folder.glob(f"*{GENERATED_SUITE}")
    }
    for domain in seeds.domains.values():
        for table in (*domain.defined, *domain.described.values()):
            file = _file(table)
            columns = _recorded_columns(current(project.root, file)) if file in wanted else None
            if content := _content(table, seeds.catalogue, columns):
                wanted[file] = content
    return wanted


def current_suite(
    project: Project, table: Table | Mart, catalogue: Mapping[str, Entry], columns: Mapping[str, str]
) -> list[Expectation]:
    """The table's committed suite, brought up to date with the seeds and its `columns` in the warehouse.

    Another target than `local` gets its own version where that differs, and the file stays as it is.
    """
    file, content = _file(table), _content(table, catalogue, columns)
    committed = current(project.root, file)
    if _expectations(committed) == _expectations(content):
        return _expectations(committed)
    if project.target == LOCAL:
        apply(project.root, {file: content}, dry_run=False)
    return _expectations(content)


def _file(table: Table | Mart) -> str:
    return f"expectations/{table.domain}/{table.name}{GENERATED_SUITE}"


def _content(
    table: Table | Mart, catalogue: Mapping[str, Entry], columns: Mapping[str, str] | None
) -> bytes | None:
    """Where the real columns change the suite it records them, so that `sync` agrees with no warehouse."""
    found, meta = expectations(table, catalogue, Shape.of(table, catalogue).types), ""
    if columns and _line(real := expectations(table, catalogue, columns)) != _line(found):
        found, meta = real, f'  "meta": {_line({"columns": columns})},\n'
    if not (found or meta):
        return None
    lines = ",\n".join(f"    {_line(expectation)}" for expectation in found)
    return f'{{\n  "name": "{table.model}",\n{meta}  "expectations": [\n{lines}\n  ]\n}}\n'.encode()


def _parsed(content: bytes | None) -> dict[str, Any]:
    """A damaged file, as after a merge conflict, counts as none."""
    try:
        suite = json.loads(content or b"{}")
    except (ValueError, RecursionError):
        return {}
    return suite if isinstance(suite, dict) else {}


def _expectations(content: bytes | None) -> list[Expectation]:
    found: list[Expectation] = _parsed(content).get("expectations", [])
    return found


def _recorded_columns(content: bytes | None) -> dict[str, str] | None:
    match _parsed(content) if content and b'"columns"' in content else None:
        case {"meta": {"columns": dict(columns)}} if all(
            isinstance(type_, str) for type_ in columns.values()
        ):
            return columns
    return None
