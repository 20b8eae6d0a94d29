"""DuckDB's tables as Parquet files, bronze in ranges of loads so that only new ones are copied."""

import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from lakemill.governance.backup.location import Location, Manifest
from lakemill.project import Project
from lakemill.warehouse import Warehouse
from lakemill.warehouse.bronze import Bronze
from lakemill.warehouse.duck import DuckWarehouse
from lakemill.warehouse.purge import copy_database

# Whole loads are gathered up to this, so that an erasure rewrites little.
PART_ROWS = 2_000_000
BUILT = ("_silver", "_quarantine", "_gold")

Part = dict[str, Any]


class Parquet:
    """Each method gives what the manifest must say of its work."""

    def __init__(self, warehouse: Warehouse, location: Location, scratch: Path) -> None:
        self.warehouse, self.location, self.scratch = warehouse, location, scratch

    def other_tables(self) -> list[tuple[str, str]]:
        """All that no run builds, those of migrations too. Older ones first, for their foreign keys."""
        found = self._tables("current_database()")
        return [(schema, name) for schema, name in found if not schema.endswith(BUILT)]

    def save_table(self, schema: str, name: str) -> Manifest:
        columns = self.warehouse.columns(schema, name)
        # Parquet has no integer of 128 bits, and DuckDB would write a double.
        wide = [self.warehouse.quote(column) for column, type_ in columns.items() if type_ == "decimal(38,0)"]
        replaced = f" replace ({', '.join(f'cast({c} as varchar) as {c}' for c in wide)})" if wide else ""
        file = self._export(f"select *{replaced} from {self.warehouse.table(schema, name)}")
        return {"parts": [{"file": file}]}

    def save_bronze(self, bronze: Bronze, loads: dict[int, list[int]], saved: Manifest) -> Manifest:
        """`loads` counts the rows and retractions of each load, by which a changed range is known."""
        earlier = saved.get("parts", [])
        ranges = [(part["after"], part["upto"]) for part in earlier]
        after, rows = ranges[-1][1] if ranges else 0, 0
        for load in sorted(load for load in loads if load > after):
            rows += loads[load][0]
            if rows >= PART_ROWS or load == max(loads):
                ranges.append((after, load))
                after, rows = load, 0
        known = {part["upto"]: part for part in earlier if part["file"] in self.location.files}
        parts = []
        for after, upto in ranges:
            counts = [sum(c[n] for load, c in loads.items() if after < load <= upto) for n in (0, 1)]
            part = known.get(upto)
            if not part or part["counts"] != counts:
                file = self._export(
                    f"select * from {bronze.relation} where _load > {after} and _load <= {upto}"
                )
                part = {"after": after, "upto": upto, "counts": counts, "file": file}
            parts.append(part)
        return {"parts": parts}

    def finish(self, tables: list[dict[str, Any]], earlier: Manifest, *, purge: bool) -> Manifest:
        """Saves an empty database with the schemas, tables, views and the like that no run builds."""
        file = self.scratch / "catalogue.duckdb"
        copy_database(self.warehouse, file, rows=False)
        for schema, name in self._tables("'copied'"):
            if schema.endswith(BUILT):
                self.warehouse.execute(f"drop table copied.{self.warehouse.table(schema, name)}")
        self.warehouse.execute("detach copied")
        return {"catalogue": self.location.put(file)}

    def _tables(self, database: str) -> list[tuple[str, str]]:
        query = f"select schema_name, table_name from duckdb_tables() where database_name = {database}"
        return [
            (row["schema_name"], row["table_name"])
            for row in self.warehouse.rows(f"{query} order by table_oid")
        ]

    def _export(self, query: str) -> str:
        file = self.scratch / "part.parquet"
        self.warehouse.execute(f"copy ({query}) to {self.warehouse.literal(str(file))} (compression zstd)")
        name = self.location.put(file)
        file.unlink()
        return name


def restore_file(project: Project, location: Location, manifest: Manifest) -> Path:
    """Fill a new database beside the warehouse's place. The caller moves it there."""
    folder = project.database.with_suffix(".restoring")
    shutil.rmtree(folder, ignore_errors=True)
    file = location.get(manifest["catalogue"], folder / project.database.name)
    with closing(DuckWarehouse(file)) as warehouse:
        for table in manifest["tables"]:
            fill(warehouse, location, warehouse.table(table["schema"], table["name"]), table["parts"], folder)
        warehouse.execute("checkpoint")
    return file


def fill(warehouse: Warehouse, location: Location, table: str, parts: Iterable[Part], folder: Path) -> None:
    for part in parts:
        file = location.get(part["file"], folder / "part.parquet")
        # DuckDB takes a path as a pattern.
        path = warehouse.literal("".join(f"[{c}]" if c in "[*?" else c for c in str(file)))
        warehouse.execute("set enable_external_file_cache = false")
        warehouse.execute(f"insert into {table} by name from read_parquet({path}, hive_partitioning = false)")
        file.unlink()
