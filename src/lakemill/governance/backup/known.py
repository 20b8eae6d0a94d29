"""`ops.backups`: where this warehouse has backups, so that an erasure can reach them all."""

from datetime import UTC, datetime

from lakemill.warehouse import Warehouse

COLUMNS = {"location": "text", "status": "text", "logged_at": "timestamptz"}


def locations(warehouse: Warehouse) -> list[str]:
    if not warehouse.columns("ops", "backups"):
        return []
    query = "select location, max_by(status, logged_at) as status from ops.backups group by location"
    return sorted(row["location"] for row in warehouse.rows(query) if row["status"] == "kept")


def record(warehouse: Warehouse, location: str, status: str = "kept") -> None:
    """`status` is `kept` or `forgotten`."""
    if (location in locations(warehouse)) != (status == "kept"):
        warehouse.create("ops", "backups", COLUMNS)
        warehouse.insert(
            "ops", "backups", [dict(zip(COLUMNS, (location, status, datetime.now(UTC)), strict=True))]
        )
