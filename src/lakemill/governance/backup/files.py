"""The files of a backup: the feeds' spools, archives and documents, and what defines the project."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError
from lakemill.governance.backup.location import Location
from lakemill.project import Project
from lakemill.seeds.reading import domain_names

STORES = ("spool", "archive", "documents", "unswept")
DEFINITIONS = ("seeds", "models", "macros", "expectations", "migrations", "assets")
SETTINGS = ("dbt_project.yml", "packages.yml", "selectors.yml", ".dbtignore", "deploy.toml")
_SIDE_FILES = ("-wal", "-shm", "-journal")

Files = dict[str, dict[str, Any]]


def save_stores(project: Project, location: Location, earlier: Files, scratch: Path) -> Files:
    saved: Files = {}
    for name, file in _under(project.store, STORES):
        if name.endswith((".spool", "/manifest.sqlite")):
            # A receiver may be writing to it.
            with closing(sqlite3.connect(file)) as live, closing(sqlite3.connect(scratch / "copy")) as copy:
                live.backup(copy)
            saved[name] = {"file": location.put(scratch / "copy")}
            (scratch / "copy").unlink()
        elif not name.removesuffix(name.rpartition("-")[2]).endswith((".spool-", "/manifest.sqlite-")):
            status, known = file.stat(), earlier.get(name, {})
            stamp = [status.st_size, status.st_mtime_ns]
            is_same = known.get("stamp") == stamp and location.files.get(known["file"]) == status.st_size
            saved[name] = known if is_same else {"file": location.put(file), "stamp": stamp}
    return saved


def save_definitions(project: Project, location: Location) -> Files:
    """Without lakemill's own macros, which `sync` writes. Secrets are in none of these."""
    return {
        name: {"file": location.put(file)}
        for name, file in _under(project.root, (*DEFINITIONS, *SETTINGS))
        if not name.startswith("macros/lakemill/")
    }


def restore_stores(project: Project, location: Location, files: Files) -> int:
    """What outlived the warehouse is newer than its backup, and stays. Gives the count of such files."""
    # An archive's manifest comes after its files, and one that is here already speaks for them all.
    archives = tuple(
        name.removesuffix("manifest.sqlite")
        for name in files
        if name.endswith("/manifest.sqlite") and (project.store / name).exists()
    )
    missing = {
        name: files[name]
        for name in sorted(files)
        if not (project.store / name).exists() and not name.startswith(archives)
    }
    _fetch(location, project.store, missing)
    return len(files) - len(missing)


def restore_definitions(project: Project, location: Location, files: Files) -> bool:
    """Only into a project with no domain, since version control has the better claim."""
    unfinished = project.root / ".restoring"
    if domain_names(project) and not unfinished.exists():
        return False
    unfinished.touch()
    _fetch(location, project.root, files)
    unfinished.unlink()
    return True


def _under(root: Path, names: tuple[str, ...]) -> Iterator[tuple[str, Path]]:
    for start in (root / name for name in names):
        for file in (start, *sorted(start.rglob("*"))):
            if file.is_file():
                yield file.relative_to(root).as_posix(), file


def _fetch(location: Location, root: Path, files: Mapping[str, Mapping[str, Any]]) -> None:
    for name, about in files.items():
        file = root / name
        if ".." in Path(name).parts or not file.is_relative_to(root):
            raise LakemillError(f"The backup at {location.url} names a file outside the project: {name}")
        for suffix in _SIDE_FILES:
            Path(f"{file}{suffix}").unlink(missing_ok=True)
        location.get(about["file"], Path(f"{file}.part")).replace(file)
