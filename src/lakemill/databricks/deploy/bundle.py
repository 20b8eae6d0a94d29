"""Folders for the Databricks CLI: an Asset Bundle of the jobs, and the web app as a Databricks App."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from lakemill.databricks.deploy.release import project_files, requirements
from lakemill.databricks.deploy.resources import Resources
from lakemill.databricks.deploy.scaffold import APP_FILE, app_files
from lakemill.databricks.deploy.wheels import lakemill_wheel
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.deployment import Deployment
from lakemill.seeds.records import Seeds
from lakemill.warehouse.databricks import Settings

MARK = ".made-by-lakemill"
RENAMED = {"lakemill.deploy.app": "lakemill.databricks.deploy.app"}
"""Modules that the app.yaml of an older project names."""
HEADER = "# Made by `lakemill deploy`. Change the seeds or deploy.toml, not this file.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def bundle_files(resources: Resources) -> dict[str, bytes]:
    settings, target = resources.settings, resources.target
    workspace = {
        "host": f"https://{resources.warehouse.host}",
        "root_path": f"{settings.root}/{target}/bundle",
    }
    top = {
        "bundle": {"name": settings.name},
        "include": ["resources/*.yml"],
        # The CLI skips what git ignores, which is where this folder usually is.
        "sync": {"include": ["files/*"]},
        "targets": {target: {"default": True, "workspace": workspace}},
    }
    files = {"databricks.yml": _yaml(top)}
    for kind, specs in (("job", resources.jobs()), ("alert", resources.alerts())):
        for key, spec in specs.items():
            files[f"resources/{key}.{kind}.yml"] = _yaml({"resources": {f"{kind}s": {key: spec}}})
    return files | {f"files/{name}": content for name, content in resources.release.files.items()}


def app_folder(project: Project, seeds: Seeds, settings: Deployment, warehouse: Settings) -> dict[str, bytes]:
    """The project, lakemill, and the project's own app.yaml with the target's address added."""
    own = project.root / APP_FILE
    try:
        app = yaml.safe_load(own.read_bytes() if own.exists() else app_files()[APP_FILE])
        given = {each["name"]: each for each in app.get("env") or ()}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise UsageError(f"{APP_FILE} is not understood ({error}). Each item of env needs a name.") from error
    if isinstance(app.get("command"), list):
        app["command"] = [RENAMED.get(str(word), word) for word in app["command"]]
    prefix = f"LAKEMILL_{project.target.upper()}_"
    values = {
        "LAKEMILL_TARGET": project.target,
        f"{prefix}CATALOG": warehouse.catalog,
        f"{prefix}HTTP_PATH": warehouse.http_path,
    }
    app["env"] = list(
        (given | {name: {"name": name, "value": value} for name, value in values.items()}).values()
    )
    name, wheel = lakemill_wheel()
    needs = "\n".join([f"./{name}", *requirements(seeds, settings), ""])
    return project_files(project) | {APP_FILE: _yaml(app), name: wheel, "requirements.txt": needs.encode()}


def write_folder(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Replaces what lakemill wrote there before, and keeps the CLI's state."""
    if folder.exists() and not (folder / MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} holds files that lakemill did not write. Choose a new or empty folder.")
    for old in folder.iterdir() if folder.exists() else ():
        if not old.name.startswith((".databricks", ".git")):
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    for name, content in {MARK: b"", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def _yaml(content: Mapping[str, Any]) -> bytes:
    return (
        HEADER + yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200)
    ).encode()
