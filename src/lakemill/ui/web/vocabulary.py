"""What the editor offers and explains."""

from dataclasses import asdict
from typing import Any

from lakemill import kinds
from lakemill.project import Project
from lakemill.seeds import assets, cells, options
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.layout import BLUEPRINTS, CONNECTIONS
from lakemill.seeds.marts import KINDS
from lakemill.seeds.sheet import read_sheet


def vocabulary(project: Project) -> dict[str, Any]:
    blueprints: dict[str, list[str]] = {}
    for row in read_sheet(project.root, BLUEPRINTS.path(), BLUEPRINTS).rows:
        step = " ".join(filter(None, (row["rule"], row["argument"], row["value"])))
        blueprints.setdefault(row["blueprint"].lower(), []).append(step)
    connections = read_sheet(project.root, CONNECTIONS.path(), CONNECTIONS).rows
    return {
        "rules": {
            name: {
                "stage": entry.stage,
                "meaning": entry.meaning,
                "example": entry.example,
                "argument": asdict(entry.argument),
                "value": asdict(entry.value),
                "types": entry.types,
            }
            for name, entry in read_catalogue(project).items()
        },
        "blueprints": blueprints,
        "connections": {row["connection"].lower(): row["kind"].lower() for row in connections},
        "kinds": {
            name: {
                "about": kinds.kind(name).about,
                "location": kinds.kind(name).location,
                "loads": kinds.kind(name).loads,
                "tables": {**kinds.kind(name).table_options, **options.TABLE_OPTIONS},
                "connections": {**kinds.kind(name).connection_options, **options.CONNECTION_OPTIONS},
            }
            for name in kinds.kind_names()
        },
        "options": {"marts": options.MART_OPTIONS, "assets": assets.OPTIONS},
        "types": ["decimal(18,2)" if name == "decimal" else name for name in cells.TYPES],
        "mart_kinds": KINDS,
    }
