"""Column YAML for dbt's docs. It doubles the time that dbt takes to parse, so it exists only for that run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import yaml

from lakemill.project import Project
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.editing import write_file
from lakemill.seeds.marts import output_name
from lakemill.seeds.records import Mart, Rule, Seeds, Table
from lakemill.seeds.sync.plans import DESCRIPTIONS
from lakemill.seeds.usage import Shape, applies


@contextmanager
def described(project: Project, seeds: Seeds) -> Iterator[None]:
    own = _described_by_hand(project)
    models = [
        _model(table, seeds.catalogue)
        for domain in seeds.domains.values()
        for table in (*domain.defined, *domain.described.values())
        if table.model not in own
    ]
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    write_file(project.root / DESCRIPTIONS, yaml.dump({"models": models}, Dumper=dumper).encode())
    try:
        yield
    finally:
        (project.root / DESCRIPTIONS).unlink(missing_ok=True)


def _described_by_hand(project: Project) -> set[str]:
    """dbt refuses a model that two files describe."""
    names: set[str] = set()
    for path in (project.root / "models").rglob("*.y*ml"):
        try:
            names.update(model["name"] for model in yaml.safe_load(path.read_bytes()).get("models", ()))
        except (yaml.YAMLError, AttributeError, TypeError, KeyError):  # dbt says what is wrong with it
            continue
    return names


def _model(table: Table | Mart, catalogue: Mapping[str, Entry]) -> dict[str, Any]:
    notes = {column.name: column.description for column in table.columns if column.description}
    if isinstance(table, Mart):
        notes = {output_name(r): r.description for r in table.rows if r.kind in ("column", "measure")} | notes
    columns = [
        {
            "name": _plain(name),
            "description": _text(
                notes.get(name, ""), [r for r in table.rules if applies(r, name, table.columns)]
            ),
            "config": {"tags": [_plain(tag) for c in table.columns if c.name == name for tag in c.tags]},
        }
        for name in Shape.of(table, catalogue).types
        if name != "*"
    ]
    whole = [rule for rule in table.rules if not rule.column]
    return {"name": table.model, "description": _text(table.description, whole), "columns": columns}


def _text(description: str, rules: list[Rule]) -> str:
    listed = ", ".join(f"`{' '.join(filter(None, (rule.name, rule.argument)))}`" for rule in rules)
    # The site shows descriptions as Markdown, HTML included.
    return _plain(
        "\n\n".join(filter(None, (description.replace("<", "&lt;"), listed and f"Rules: {listed}")))
    )


def _plain(text: str) -> str:
    """dbt renders its YAML as Jinja."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
