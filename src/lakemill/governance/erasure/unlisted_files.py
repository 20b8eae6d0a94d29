"""The files of feeds that have left the seeds. Without their rows there, nothing can sweep them."""

from pathlib import Path

from lakemill.governance.erasure.traced import all_tables
from lakemill.governance.erasure.unlisted_tables import Remains
from lakemill.kinds._feeds import spool_folder, spool_path
from lakemill.project import Project
from lakemill.seeds.records import Seeds

WHY = "belongs to no table of the seeds, so it was not searched. Delete it, or list its table again."


def unlisted_files(project: Project, seeds: Seeds) -> Remains:
    tables = all_tables(seeds)
    listed = {spool_path(project, feed) for table in tables for feed in table.feeds}
    found = set(spool_folder(project).glob("*/*.spool"))
    for store in (project.store / "archive", project.store / "documents"):
        listed |= {store / table.domain / table.name for table in tables}
        found |= {folder for folder in store.glob("*/*") if any(map(Path.is_file, folder.rglob("*")))}
    return {path.relative_to(project.root).as_posix(): WHY for path in sorted(found - listed)}
