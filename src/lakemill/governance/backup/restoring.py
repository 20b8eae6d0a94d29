"""Fills an empty warehouse from a backup."""

import shutil
from dataclasses import dataclass

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.backup import delta, duck, known
from lakemill.governance.backup.files import restore_definitions, restore_stores
from lakemill.governance.backup.location import Location, Manifest
from lakemill.governance.erasure.registry import Registry
from lakemill.governance.erasure.registry.stored import TABLES
from lakemill.project import Project
from lakemill.warehouse import Warehouse, connect, ops, traits, warehouse_exists


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    has_definitions: bool
    """The seeds and models came from the backup too."""
    kept_files: int


def restore(project: Project, location: Location, newer: Location | None = None) -> Restored:
    """`newer` is a later backup, whose list of erasures takes the place of this one's.

    Nothing counts until the last step, so one that is cut short can be run again.
    """
    manifest = _manifest(project, location)
    erasures = _erasures(project, manifest, newer) if newer else []
    _require_empty(project)
    has_definitions = restore_definitions(project, location, manifest["definitions"])
    kept = restore_stores(project, location, manifest["stores"])
    if traits(project).is_embedded:
        file = duck.restore_file(project, location, manifest)
        warehouse = duck.DuckWarehouse(file)
        try:
            _take_erasures(warehouse, project, newer, erasures)
            known.disown(warehouse, location.url)
        finally:
            warehouse.close()
        for suffix in (".wal", ""):
            project.database.with_name(project.database.name + suffix).unlink(missing_ok=True)
        file.replace(project.database)
        shutil.rmtree(file.parent)
        return Restored(manifest, has_definitions, kept)
    with connect(project) as remote:
        ops.prepare(remote, {table["domain"] for table in manifest["tables"] if "domain" in table})
        names = [(table["schema"], table["name"]) for table in manifest["tables"]]
        for name in (name for name in names if name != ("ops", "loads")):
            delta.restore_table(remote, location, *name)
        _take_erasures(remote, project, newer, erasures)
        known.disown(remote, location.url)
        delta.restore_table(remote, location, "ops", "loads")
    return Restored(manifest, has_definitions, kept)


def _manifest(project: Project, location: Location) -> Manifest:
    manifest = location.manifest()
    if not manifest:
        raise LakemillError(f"There is no backup at {location.url}. Check the location.")
    if manifest["engine"] != traits(project).dialect:
        raise UsageError(f"The backup at {location.url} is of {manifest['engine']}. Choose such a --target.")
    return manifest


def _require_empty(project: Project) -> None:
    if not warehouse_exists(project):
        return
    with connect(project) as warehouse:
        is_used = bool(
            warehouse.columns("ops", "loads") and warehouse.rows("select 1 from ops.loads limit 1")
        )
        if warehouse.traits.is_embedded:
            # The whole file is replaced, so no table of the user's may be in it either.
            is_used |= bool(
                warehouse.rows("from duckdb_tables() where schema_name not in ('ops', 'ops_private')")
            )
    if is_used:
        remedy = (
            f"Move {project.database} away" if traits(project).is_embedded else "Point it at a new catalog"
        )
        raise LakemillError(
            f"The target {project.target} is not empty, so nothing was restored. {remedy} first."
        )


def _erasures(project: Project, manifest: Manifest, newer: Location) -> list[Manifest]:
    later = _manifest(project, newer)
    if later["erasures"] < manifest["erasures"] or later["saved_at"] < manifest["saved_at"]:
        raise UsageError(
            f"The backup at {newer.url} is the older of the two, so its list of erasures is too."
        )
    wanted = {(ops.TABLES[name].schema, name) for name in TABLES}
    return [table for table in later["tables"] if (table["schema"], table["name"]) in wanted]


def _take_erasures(
    warehouse: Warehouse, project: Project, newer: Location | None, tables: list[Manifest]
) -> None:
    """Those that the restored rows have not been through are open again."""
    if not (newer and tables):
        return
    done = {name for name, row in Registry(warehouse).erasures.items() if row["status"] != "started"}
    for table in tables:
        name = (table["schema"], table["name"])
        if warehouse.traits.is_embedded:
            warehouse.execute(f"drop table if exists {warehouse.table(*name)}")
            ops.ensure(warehouse, table["name"])
            duck.fill(warehouse, newer, warehouse.table(*name), table["parts"], project.work / "backup")
        else:
            delta.restore_table(warehouse, newer, *name)
    registry = Registry(warehouse)
    for erasure, row in list(registry.erasures.items()):
        if row["status"] != "lifted" and erasure not in done:
            registry.log(warehouse, erasure, "started")
