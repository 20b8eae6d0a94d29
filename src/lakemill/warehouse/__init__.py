"""The warehouse of a target: DuckDB for `local`, else Databricks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from lakemill.project import Project
from lakemill.warehouse.base import Warehouse, WarehouseError
from lakemill.warehouse.ops import known_format
from lakemill.warehouse.traits import DUCKDB, traits, warehouse_exists

__all__ = ["Warehouse", "WarehouseError", "connect", "traits", "warehouse_exists"]


@contextmanager
def connect(project: Project, *, read_only: bool = False) -> Iterator[Warehouse]:
    """Open the warehouse. Keep it short: while DuckDB's file is open, no other process can build."""
    warehouse: Warehouse
    if traits(project) is DUCKDB:
        from lakemill.warehouse.duck import DuckWarehouse

        warehouse = DuckWarehouse(project.database, read_only=read_only)
    else:
        from lakemill.warehouse.databricks import DatabricksWarehouse

        warehouse = DatabricksWarehouse(project)
    with closing(warehouse):
        # On Databricks each question is a round trip, and writers ask it once, in `ops.prepare`.
        if warehouse.traits.is_embedded or read_only:
            known_format(warehouse)
        yield warehouse
