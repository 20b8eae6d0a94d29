"""Adds the domain `plant`, which reads what `lakemill-edge demo` writes, to a project."""

from pathlib import Path

from lakemill.errors import UsageError
from lakemill.plants.layout import SITES, TAGS
from lakemill.project import Project
from lakemill.seeds import SeedProblems
from lakemill.seeds.editing import write_file
from lakemill.seeds.layout import CONNECTIONS
from lakemill.seeds.sheet import read_sheet
from lakemill_sources.edge.demo import plant

DOMAIN = Path(__file__).with_name("demo_domain")
FOLDER = "plant_data"


def add_demo(project: Project) -> list[str]:
    """Returns the files written. It changes nothing that is there, and writes nothing if it would have to."""
    wanted = {file.relative_to(DOMAIN).as_posix(): file.read_bytes() for file in sorted(DOMAIN.rglob("*.*"))}
    if (project.seeds / "plant").exists() and not (project.root / "models/plant/plant__batches.sql").exists():
        raise UsageError('This project has its own domain "plant". Try the demo in a new project.')
    wanted = {name: content for name, content in wanted.items() if not (project.root / name).exists()}
    site = {"endpoint": "opc.tcp://127.0.0.1:48400", "security": "None", "silent_after": "30s"}
    site |= {"sink": "folder", "destination": FOLDER, "options": "heartbeat_seconds=5; flush_seconds=2"}
    tags = [
        {"site": name, "tag": tag, "node": plant.node(name, tag), "unit": unit, "description": meaning}
        for name in plant.SITES
        for tag, (unit, meaning) in plant.TAGS.items()
    ]
    for seed, keys, rows in (
        (CONNECTIONS, ["connection"], [{"connection": "plant", "kind": "files", "location": FOLDER}]),
        (SITES, ["site"], [{"site": name, **site} for name in plant.SITES]),
        (TAGS, ["site", "tag"], tags),
    ):
        sheet = read_sheet(project.root, seed.path(), seed)
        if sheet.problems:
            raise SeedProblems(sheet.problems)
        present = {tuple(row[key].lower() for key in keys): row for row in sheet.rows}
        added = []
        for row in rows:
            if (old := present.get(tuple(row[key] for key in keys))) is None:
                added.append(row)
            elif any(old[key] != row[key] for key in row.keys() & {"location", "endpoint", "node"}):
                raise UsageError(
                    f'{old.place}: the demo needs the name "{row[keys[-1]]}". Try it in a new project.'
                )
        if added:
            sheet.headers |= {key: key for key in added[0] if key not in sheet.headers}
            wanted[sheet.file] = sheet.render([*sheet.rows, *added], sheet.delimiter).encode()
    for name, content in wanted.items():
        write_file(project.root / name, content)
    return list(wanted)
