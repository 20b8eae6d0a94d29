"""Delta's tables as deep clones, which copy only the files that are new since the last time."""

from lakemill.governance.backup.location import Location
from lakemill.warehouse import Warehouse, ops


def clone_of(warehouse: Warehouse, location: Location, schema: str, name: str) -> str:
    return f"delta.{warehouse.quote(f'{location.url}/delta/{schema}/{name}')}"


def other_tables(warehouse: Warehouse) -> list[tuple[str, str]]:
    found = [(schema, name) for schema in ("ops", ops.PRIVATE) for name in warehouse.tables(schema)]
    return [(schema, name) for schema, name in found if ops.is_lasting(name)]


def save_table(warehouse: Warehouse, location: Location, schema: str, name: str) -> None:
    clone = clone_of(warehouse, location, schema, name)
    warehouse.execute(f"create or replace table {clone} deep clone {warehouse.table(schema, name)}")


def restore_table(warehouse: Warehouse, location: Location, schema: str, name: str) -> None:
    warehouse.execute(f"create schema if not exists {warehouse.quote(schema)}")
    clone = clone_of(warehouse, location, schema, name)
    warehouse.execute(f"create or replace table {warehouse.table(schema, name)} deep clone {clone}")
