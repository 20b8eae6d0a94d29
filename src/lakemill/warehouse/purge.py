"""Makes deleted rows unreadable. Both engines keep their bytes until they are told otherwise."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from lakemill.project import Project
from lakemill.warehouse import Warehouse, WarehouseError, connect, traits

RETENTION = ("delta.deletedFileRetentionDuration", "delta.logRetentionDuration")
NO_TIME = "interval 0 hours"


def copy_database(warehouse: Warehouse, file: Path, *, rows: bool) -> None:
    """Copy DuckDB's catalogue to a new file, which stays attached as `copied`."""
    own = warehouse.quote(warehouse.rows("select current_database() as name")[0]["name"])
    warehouse.execute(f"attach {warehouse.literal(str(file))} as copied (read_write)")
    warehouse.execute(f"copy from database {own} to copied{'' if rows else ' (schema)'}")


def rewrite_file(project: Project) -> None:
    """DuckDB only marks blocks as free, so the live rows move to a new file, which replaces the old."""
    if not traits(project).is_embedded:
        return
    folder = project.database.with_suffix(".rewriting")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    fresh = folder / project.database.name
    try:
        with connect(project) as warehouse:
            # Afterwards there is no write-ahead log, which would not fit the new file.
            warehouse.execute("checkpoint")
            copy_database(warehouse, fresh, rows=True)
            warehouse.execute("detach copied")
        shutil.copymode(project.database, fresh)
        with fresh.open("r+b") as file:
            os.fsync(file.fileno())
        fresh.replace(project.database.resolve())
    except OSError as error:
        raise WarehouseError(
            f"Cannot replace {project.database}: {error}. Close what has it open."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(f"{project.database}.tmp", ignore_errors=True)


def purge(warehouse: Warehouse, tables: Iterable[tuple[str, str]]) -> None:
    """Delete the older versions of those that are stored tables. For DuckDB, see `rewrite_file`."""
    if not warehouse.traits.is_embedded:
        stored = stored_tables(warehouse).intersection(tables)
        vacuum(warehouse, [warehouse.table(*name) for name in sorted(stored)])


def stored_tables(warehouse: Warehouse) -> set[tuple[str, str]]:
    rows = warehouse.rows(
        "select table_schema, table_name from information_schema.tables"
        " where table_type not in ('VIEW', 'FOREIGN', 'LOCAL TEMPORARY')"
        " and table_schema <> 'information_schema'"
    )
    return {(row["table_schema"], row["table_name"]) for row in rows}


def vacuum(warehouse: Warehouse, tables: Iterable[str]) -> None:
    """Rewrite the files that deletion vectors mask, and delete those of every older version."""
    for table in tables:
        shown = {row["key"]: row["value"] for row in warehouse.rows(f"show tblproperties {table}")}
        # What a killed vacuum left must not become the table's own setting.
        own = {name: shown[name] for name in RETENTION if shown.get(name, NO_TIME) != NO_TIME}
        _set(warehouse, table, dict.fromkeys(RETENTION, NO_TIME))
        try:
            warehouse.execute(f"reorg table {table} apply (purge)")
            warehouse.execute(f"vacuum {table}")
        finally:
            names = ", ".join(map(warehouse.literal, RETENTION))
            warehouse.execute(f"alter table {table} unset tblproperties if exists ({names})")
            _set(warehouse, table, own)


def _set(warehouse: Warehouse, table: str, properties: dict[str, str]) -> None:
    if pairs := [f"{warehouse.literal(name)} = {warehouse.literal(v)}" for name, v in properties.items()]:
        warehouse.execute(f"alter table {table} set tblproperties ({', '.join(pairs)})")
