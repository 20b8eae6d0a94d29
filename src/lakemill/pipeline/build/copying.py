"""A scratch copy of all that dbt parses."""

import shutil
from collections.abc import Collection
from pathlib import Path

from lakemill.project import Project
from lakemill.seeds.sync.package import dbt_settings, link_package

# Each setting of dbt_project.yml that names folders, with dbt's default.
FOLDERS = {
    "macro-paths": ["macros"],
    "model-paths": ["models"],
    "seed-paths": ["seeds"],
    "test-paths": ["tests"],
    "snapshot-paths": ["snapshots"],
    "function-paths": ["functions"],
}


def copy_project(project: Project, copy: Path, without: Collection[str] = ()) -> None:
    """`without` are domains to leave out. dbt's cache in the copy stays, as it goes by contents."""
    root, settings = project.root, dbt_settings(project)
    packages = settings.get("packages-install-path", "dbt_packages")
    left_out = {root / "models": without, root / "seeds": without, root / packages: ["lakemill"]}
    folders = {"seeds", "macros", "models", packages}
    folders.update(folder for key, default in FOLDERS.items() for folder in settings.get(key, default))
    copy.mkdir(parents=True, exist_ok=True)
    for folder in sorted(map(Path, folders)):
        # Any other path would lead out of the copy, or hold it.
        if folder.parts and not folder.anchor and ".." not in folder.parts:
            shutil.rmtree(copy / folder, ignore_errors=True)
            if (root / folder).is_dir():
                shutil.copytree(root / folder, copy / folder, ignore=lambda at, _: left_out.get(Path(at), ()))
    for stale in (*copy.glob("*.yml"), *copy.glob(".dbtignore")):
        stale.unlink()
    for file in (*root.glob("*.yml"), *root.glob(".dbtignore")):
        shutil.copyfile(file, copy / file.name)
    link_package(Project(copy, project.target))
