"""Brings a backup up to date. It never copies damage over a sound backup."""

import shutil
from datetime import UTC, datetime
from typing import Any

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.backup import known
from lakemill.governance.backup.delta import Clones
from lakemill.governance.backup.duck import Parquet
from lakemill.governance.backup.files import save_definitions, save_stores
from lakemill.governance.backup.location import Location, Manifest
from lakemill.project import Project
from lakemill.warehouse import Warehouse, connect, ops, traits
from lakemill.warehouse.bronze import ERASED, EXPIRED, Bronze, bronze_tables

_LEFT = "so it was left as it is. Restore from it, or back up to a new location."


def back_up(
    project: Project, location: Location, *, after_erasure: bool = False, take_over: bool = False
) -> Manifest:
    """The caller keeps loads out. `take_over` makes the backup of another warehouse this one's."""
    if not traits(project).is_embedded and "://" not in location.url:
        raise UsageError("Databricks writes the backup itself, so give a URL of an external location.")
    found = location.manifest()
    if after_erasure and not (found or location.files):
        # A disk that is not mounted would otherwise get a new backup, and the real one keep its rows.
        raise LakemillError(f"There is no backup at {location.url} now. Make it reachable again.")
    scratch = project.work / "backup"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        earlier = found or {"tables": [], "stores": {}, "erasures": 0}
        with connect(project) as warehouse:
            ops.known_format(warehouse)
            if not take_over:
                _check_owner(warehouse, location, earlier)
            copier = Parquet if warehouse.traits.is_embedded else Clones
            manifest = _save_warehouse(copier(warehouse, location, scratch), earlier, after_erasure)
        manifest["stores"] = save_stores(project, location, earlier["stores"], scratch)
        manifest["definitions"] = save_definitions(project, location)
        location.commit(manifest)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return manifest


def _check_owner(warehouse: Warehouse, location: Location, earlier: Manifest) -> None:
    is_inherited = location.url in known.locations(warehouse, known.RESTORED)
    if is_inherited or earlier.get("owner", "") not in ("", known.own_id(warehouse)):
        whose = "the warehouse that this one was restored from" if is_inherited else "another warehouse"
        raise LakemillError(
            f"The backup at {location.url} belongs to {whose}, so it was left as it is. Back up to a new"
            f" location. If this warehouse replaces that one, add --take-over."
        )


def _save_warehouse(copier: Parquet | Clones, earlier: Manifest, after_erasure: bool) -> Manifest:
    warehouse, location = copier.warehouse, copier.location
    bronze = {(table.schema, table.table): table for table in bronze_tables(warehouse).values()}
    if not bronze:
        raise LakemillError("Nothing has been loaded, so the backup was left as it is.")
    before = {_name_now(warehouse, location, table): table for table in earlier["tables"] if "load" in table}
    loads = {name: _counts(warehouse, table) for name, table in bronze.items()}
    for name, saved in before.items():
        _check_rows(warehouse, location, saved, bronze.get(name), loads.get(name, {}))
    started = "select count(*) as steps from ops.erasures where status = 'started'"
    erasures = sum(row["steps"] for row in warehouse.rows_if_there("ops", "erasures", started))
    if erasures < earlier["erasures"]:
        raise LakemillError(f"The backup at {location.url} has erasures that this warehouse lacks, {_LEFT}")
    # Before any row is there, so that an erasure looks for what a killed backup left.
    known.record(warehouse, location.url)

    # Bronze comes first: rows beyond the last load of a clone of ops.loads are not read.
    tables: list[dict[str, Any]] = []
    for name, stored in bronze.items():
        table: dict[str, Any] = {
            "schema": name[0],
            "name": name[1],
            "domain": stored.domain,
            "load": stored.committed,
        }
        table["loaded_at"] = _loaded_at(warehouse, table)
        table["rows"] = sum(rows for rows, _ in loads[name].values())
        tables.append(table | copier.save_bronze(stored, loads[name], before.get(name, {})))
    for name in (name for name in copier.other_tables() if name not in bronze):
        tables.append({"schema": name[0], "name": name[1]} | copier.save_table(*name))
    return {
        "engine": warehouse.traits.dialect,
        "owner": known.own_id(warehouse),
        "saved_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "erasures": erasures,
        "tables": tables,
        **copier.finish(tables, earlier, purge=after_erasure or erasures != earlier["erasures"]),
    }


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


def _name_now(warehouse: Warehouse, location: Location, saved: dict[str, Any]) -> tuple[str, str]:
    """The bronze table that has the saved one's last load: the same, unless it was renamed."""
    if _loaded_at(warehouse, saved) == saved["loaded_at"]:
        return saved["schema"], saved["name"]
    query = "select domain, table_name from ops.loads where load = ? and cast(loaded_at as string) = ?"
    for row in warehouse.rows(query, [saved["load"], saved["loaded_at"]]):
        return f"{row['domain']}_bronze", row["table_name"]
    name = f"{saved['schema']}.{saved['name']}"
    raise LakemillError(
        f"The backup at {location.url} has loads of {name} that this warehouse lacks, {_LEFT}"
    )


def _check_rows(
    warehouse: Warehouse,
    location: Location,
    saved: dict[str, Any],
    bronze: Bronze | None,
    loads: dict[int, list[int]],
) -> None:
    """The table must have shrunk only by `erase` or `expire`."""
    if sum(rows for load, (rows, _) in loads.items() if load <= saved["load"]) >= saved["rows"]:
        return
    # A table that was found missing and made anew is `rewritten` too.
    query = "select message from ops.loads where status = 'rewritten' and domain = ? and table_name = ?"
    query += " and load > ?"
    rewrites = warehouse.rows(query, [bronze.domain, bronze.table, saved["load"]]) if bronze else []
    if not rewrites or any(row["message"] not in (ERASED, EXPIRED) for row in rewrites):
        name = f"{saved['schema']}.{saved['name']}"
        raise LakemillError(f"{name} has lost rows that the backup at {location.url} still has, {_LEFT}")
