"""Brings a backup up to date. It never copies damage over a sound backup."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.backup import delta, known
from lakemill.governance.backup.duck import Parquet
from lakemill.governance.backup.files import save_definitions, save_stores
from lakemill.governance.backup.location import Location, Manifest
from lakemill.project import Project
from lakemill.warehouse import Warehouse, connect, ops, traits
from lakemill.warehouse.bronze import ERASED, EXPIRED, Bronze, bronze_tables
from lakemill.warehouse.purge import vacuum


def back_up(project: Project, location: Location, *, must_exist: bool = False) -> Manifest:
    """The caller keeps loads out."""
    if not traits(project).is_embedded and "://" not in location.url:
        raise UsageError("Databricks writes the backup itself, so give a URL of an external location.")
    found = location.manifest()
    if must_exist and not (found or location.files):
        # A disk that is not mounted would otherwise get a new backup, and the real one keep its rows.
        raise LakemillError(f"There is no backup at {location.url} now. Make it reachable again.")
    scratch = project.work / "backup"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        earlier = found or {"engine": "", "tables": [], "stores": {}, "erasures": 0}
        with connect(project) as warehouse:
            ops.known_format(warehouse)
            manifest = _save_warehouse(warehouse, location, earlier, scratch)
        manifest["stores"] = save_stores(project, location, earlier["stores"], scratch)
        manifest["definitions"] = save_definitions(project, location)
        location.commit(manifest)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return manifest


def _save_warehouse(warehouse: Warehouse, location: Location, earlier: Manifest, scratch: Path) -> Manifest:
    bronze = {(table.schema, table.table): table for table in bronze_tables(warehouse).values()}
    if not bronze:
        raise LakemillError("Nothing has been loaded, so the backup was left as it is.")
    before = {(table["schema"], table["name"]): table for table in earlier["tables"] if "load" in table}
    loads = {name: _counts(warehouse, table) for name, table in bronze.items()}
    for name, saved in before.items():
        _check_descent(warehouse, location, saved, bronze.get(name), loads.get(name, {}))
    # Before any row is there, so that an erasure looks for what a killed backup left.
    known.record(warehouse, location.url)

    manifest: Manifest = {
        "engine": warehouse.traits.dialect,
        "saved_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    logged = "select count(*) as steps from ops.erasures where status = 'started'"
    manifest["erasures"] = warehouse.rows(logged)[0]["steps"] if warehouse.columns("ops", "erasures") else 0
    parquet = Parquet(warehouse, location, scratch)
    others = parquet.other_tables() if warehouse.traits.is_embedded else delta.other_tables(warehouse)
    # Bronze comes first: rows beyond the last load of a clone of ops.loads are not read.
    tables: list[dict[str, Any]] = []
    for name in (*bronze, *(name for name in others if name not in bronze)):
        table: dict[str, Any] = {"schema": name[0], "name": name[1]}
        if name in bronze:
            table |= {"domain": bronze[name].domain, "load": bronze[name].committed}
            table["loaded_at"] = _loaded_at(warehouse, table)
            table["rows"] = sum(rows for rows, _ in loads[name].values())
        if not warehouse.traits.is_embedded:
            delta.save_table(warehouse, location, *name)
        elif name in bronze:
            table["parts"] = parquet.save_bronze(
                bronze[name], loads[name], before.get(name, {}).get("parts", [])
            )
        else:
            table["parts"] = parquet.save_table(*name)
        tables.append(table)
    if warehouse.traits.is_embedded:
        manifest["catalogue"] = parquet.save_catalogue()
    elif manifest["erasures"] != earlier["erasures"]:
        vacuum(warehouse, [delta.clone_of(warehouse, location, t["schema"], t["name"]) for t in tables])
    return manifest | {"tables": tables}


def _counts(warehouse: Warehouse, bronze: Bronze) -> dict[int, list[int]]:
    rows = warehouse.rows(
        "select _load, count(*) as counted, count(case when _op = 'retract' then 1 end) as retractions"
        f" from {bronze.relation} where _load <= {bronze.committed} group by _load"
    )
    return {row["_load"]: [row["counted"], row["retractions"]] for row in rows}


def _loaded_at(warehouse: Warehouse, table: dict[str, Any]) -> str | None:
    found: str | None = warehouse.rows(
        "select cast(max(loaded_at) as string) as loaded_at from ops.loads"
        " where domain = ? and table_name = ? and load = ?",
        [table["domain"], table["name"], table["load"]],
    )[0]["loaded_at"]
    return found


def _check_descent(
    warehouse: Warehouse,
    location: Location,
    saved: dict[str, Any],
    bronze: Bronze | None,
    loads: dict[int, list[int]],
) -> None:
    """The table must be the one that was saved, grown since, and shrunk only by `erase` or `expire`."""
    name = f"{saved['schema']}.{saved['name']}"
    advice = "so it was left as it is. Restore from it, or back up to a new location."
    if _loaded_at(warehouse, saved) != saved["loaded_at"]:
        raise LakemillError(
            f"The backup at {location.url} has loads of {name} that this warehouse lacks, {advice}"
        )
    # A table that was found missing and made anew is `rewritten` too.
    rewrites = warehouse.rows(
        "select message from ops.loads"
        " where domain = ? and table_name = ? and load > ? and status = 'rewritten'",
        [saved["domain"], saved["name"], saved["load"]],
    )
    is_meant = bronze and rewrites and all(row["message"] in (ERASED, EXPIRED) for row in rewrites)
    if (
        not is_meant
        and sum(rows for load, (rows, _) in loads.items() if load <= saved["load"]) < saved["rows"]
    ):
        raise LakemillError(f"{name} has lost rows that the backup at {location.url} still has, {advice}")
