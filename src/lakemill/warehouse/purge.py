"""Makes deleted rows unreadable. Both engines keep their bytes until they are told otherwise."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from lakemill.project import Project
from lakemill.warehouse import Warehouse, WarehouseError, connect, traits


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
    """Delete the older versions of those that are stored tables."""
    for name in sorted(stored_tables(warehouse).intersection(tables)):
        warehouse.delete_versions(warehouse.table(*name))


def stored_tables(warehouse: Warehouse) -> set[tuple[str, str]]:
    rows = warehouse.rows(
        "select table_schema, table_name from information_schema.tables"
        " where table_type not in ('VIEW', 'FOREIGN', 'LOCAL TEMPORARY')"
        " and table_schema <> 'information_schema'"
    )
    return {(row["table_schema"], row["table_name"]) for row in rows}
