"""Delta's tables as deep clones, which copy only the files that are new since the last time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lakemill.governance.backup.location import Location, Manifest
from lakemill.warehouse import Warehouse, ops
from lakemill.warehouse.bronze import Bronze


class Clones:
    """Each method gives what the manifest must say of its work."""

    def __init__(self, warehouse: Warehouse, location: Location, scratch: Path) -> None:
        self.warehouse, self.location = warehouse, location

    def other_tables(self) -> list[tuple[str, str]]:
        found = [(schema, name) for schema in ("ops", ops.PRIVATE) for name in self.warehouse.tables(schema)]
        return [(schema, name) for schema, name in found if ops.is_lasting(name)]

    def save_table(self, schema: str, name: str) -> Manifest:
        clone = clone_of(self.warehouse, self.location, schema, name)
        self.warehouse.execute(
            f"create or replace table {clone} deep clone {self.warehouse.table(schema, name)}"
        )
        return {}

    def save_bronze(self, bronze: Bronze, loads: Mapping[int, list[int]], earlier: Manifest) -> Manifest:
        return self.save_table(bronze.schema, bronze.table)

    def finish(self, tables: list[dict[str, Any]], earlier: Manifest, *, purge: bool) -> Manifest:
        for table in tables if purge else ():
            self.warehouse.delete_versions(
                clone_of(self.warehouse, self.location, table["schema"], table["name"])
            )
        # The clone under a table's former name would keep the rows that are erased later.
        then, now = ({_folder(t["schema"], t["name"]) for t in some} for some in (earlier["tables"], tables))
        return {"retired": sorted(then.union(earlier.get("retired", ())) - now)}


def clone_of(warehouse: Warehouse, location: Location, schema: str, name: str) -> str:
    return f"delta.{warehouse.quote(f'{location.url}/{_folder(schema, name)}')}"


def _folder(schema: str, name: str) -> str:
    return f"delta/{schema}/{name}"


def restore_table(warehouse: Warehouse, location: Location, schema: str, name: str) -> None:
    warehouse.execute(f"create schema if not exists {warehouse.quote(schema)}")
    clone = clone_of(warehouse, location, schema, name)
    warehouse.execute(f"create or replace table {warehouse.table(schema, name)} deep clone {clone}")
