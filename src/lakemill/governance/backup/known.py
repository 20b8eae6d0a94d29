"""`ops.backups`: where this warehouse has backups, so that an erasure can reach them all."""

from datetime import UTC, datetime

from lakemill.warehouse import Warehouse, ops


def locations(warehouse: Warehouse) -> list[str]:
    if not warehouse.columns("ops", "backups"):
        return []
    query = "select location, max_by(status, logged_at) as status from ops.backups group by location"
    return sorted(row["location"] for row in warehouse.rows(query) if row["status"] == "kept")


def record(warehouse: Warehouse, location: str, status: str = "kept") -> None:
    """`status` is `kept` or `forgotten`."""
    if (location in locations(warehouse)) != (status == "kept"):
        ops.ensure(warehouse, "backups")
        warehouse.insert(
            "ops", "backups", [{"location": location, "status": status, "logged_at": datetime.now(UTC)}]
        )
