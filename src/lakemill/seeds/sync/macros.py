"""Keeps a project's copy of `macros/lakemill/` equal to the installed one."""

import hashlib
import json

from lakemill import template
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.sync.changes import Wanted, current

FOLDER = "macros/lakemill"
RECORD = f"{FOLDER}/installed.json"
"""The hash of each file as it was written, which tells lakemill's files from the user's."""
FORMAT = 1


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def wanted_macros(project: Project) -> Wanted:
    if (project.root / FOLDER).resolve() == (template.ROOT / FOLDER).resolve():
        return {}
    if not ((project.root / FOLDER).is_dir() or (project.seeds / "connections.csv").exists()):
        # The macros name schemas and tables, so they would move another project's models.
        raise UsageError(
            f"{project.root} is a dbt project, but not lakemill's. Make one with `lakemill init DIR`, "
            "and move your models there."
        )
    shipped = template.shipped(FOLDER)
    shipped.pop(RECORD, None)
    digests = {file: _digest(content) for file, content in shipped.items()}
    written = _written(project)
    wanted: Wanted = {}
    for file in sorted(digests.keys() | (written or {}).keys()):
        content = current(project.root, file)
        if content is None or written is None or _digest(content) in (written.get(file), digests.get(file)):
            wanted[file] = shipped.get(file)
        elif file in digests and written.get(file) != digests[file]:
            raise UsageError(
                f"{file} was edited here, and this lakemill has a newer one. Move your changes to a file "
                f"outside {FOLDER}/, delete this one, and run `lakemill sync`."
            )
    wanted[RECORD] = json.dumps({"format": FORMAT, "files": digests}, indent=2).encode() + b"\n"
    return wanted


def _written(project: Project) -> dict[str, str] | None:
    if (content := current(project.root, RECORD)) is None:
        return None
    try:
        record = json.loads(content)
        if record["format"] > FORMAT:
            raise UsageError(f"{RECORD} was written by a newer lakemill. Upgrade lakemill.")
        return {
            file: digest
            for file, digest in record["files"].items()
            if (project.root / file).resolve().is_relative_to((project.root / FOLDER).resolve())
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{RECORD} is damaged. Restore it from version control, or delete it.") from error
