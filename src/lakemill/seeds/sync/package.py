"""Makes `macros/lakemill/` a package of the dbt project, and shows dbt the seeds without loading them."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import yaml

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.sync.changes import Wanted, current
from lakemill.seeds.sync.macros import FOLDER
from lakemill.template import shipped

_OLD_SEEDS = re.compile(rb"(# lakemill's macros read its seeds[^\n]*\n)?seed-paths: \[seeds/_dbt\]")
_NEW_SEEDS = re.compile(rb"(#[^\n]*\n)*seed-paths: \[seeds\]")


def wanted_settings(project: Project) -> Wanted:
    """Adds lakemill's lines to these files, and leaves the project's own as they are."""
    root, wanted = project.root, {}
    for file in ("selectors.yml", ".dbtignore"):
        if (content := current(root, file)) is None:
            wanted[file] = shipped(file)[file]
        elif file == ".dbtignore" and f"/{FOLDER}/".encode() not in content:
            wanted[file] = shipped(file)[file] + b"\n" + content
    file = "dependencies.yml" if (root / "dependencies.yml").exists() else "packages.yml"
    if FOLDER.encode() not in (listed := current(root, file) or b""):
        wanted[file] = _with_package(file, listed)
    settings, ours = (
        current(root, "dbt_project.yml") or b"",
        _NEW_SEEDS.search(shipped("dbt_project.yml")["dbt_project.yml"]),
    )
    if ours and _OLD_SEEDS.search(settings):
        wanted["dbt_project.yml"] = _OLD_SEEDS.sub(ours[0], settings)
    elif "seeds" not in dbt_settings(project).get("seed-paths", ["seeds"]):
        raise UsageError("dbt_project.yml must list seeds in seed-paths, in place of any folder inside it.")
    return dict(wanted)


def dbt_settings(project: Project) -> dict:
    try:
        return dict(yaml.safe_load((project.root / "dbt_project.yml").read_bytes()))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UsageError(f"dbt_project.yml cannot be read: {error}") from error


def link_package(project: Project) -> None:
    """What `dbt deps` would do for this one package, with no network."""
    source = project.root / FOLDER
    installed = project.root / dbt_settings(project).get("packages-install-path", "dbt_packages") / "lakemill"
    if installed.resolve() == source.resolve() or _is_copy(installed, source):
        return
    installed.parent.mkdir(parents=True, exist_ok=True)
    if installed.is_symlink():
        installed.unlink()
    shutil.rmtree(installed, ignore_errors=True)
    # Another process may be first. Windows lets few accounts make links, and wants backslashes in them.
    with suppress(OSError, ValueError):
        installed.symlink_to(
            Path(*[".."] * len(installed.parent.relative_to(project.root).parts), FOLDER), True
        )
    if not installed.is_dir() and not installed.is_symlink():
        shutil.copytree(source, installed, dirs_exist_ok=True)


def _is_copy(installed: Path, source: Path) -> bool:
    """Copying afresh each time would pull the files from under a dbt that is running."""

    def contents(folder: Path) -> dict[Path, bytes]:
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    return installed.is_dir() and not installed.is_symlink() and contents(installed) == contents(source)


def _with_package(file: str, listed: bytes) -> bytes:
    entry = f"- local: {FOLDER}\n".encode()
    if first := re.search(rb"(?m)^packages:[^\n\[]*\n(?:\s*#[^\n]*\n|\s*\n)*(?=( *)-)", listed):
        return listed[: first.end()] + first[1] + entry + listed[first.end() :]
    if b"packages:" in listed:
        raise UsageError(f"{file} must list lakemill's macros. Add `local: {FOLDER}` to its packages.")
    return listed + b"\n" * bool(listed) + b"packages:\n  " + entry
