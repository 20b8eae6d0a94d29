"""`ops.backups`: where this warehouse has backups, so that an erasure can reach them all."""

import secrets
from datetime import UTC, datetime
from typing import Any

from lakemill.warehouse import Warehouse, ops

KEPT, FORGOTTEN, RESTORED = "kept", "forgotten", "restored"
"""A `restored` one belongs to the warehouse that this one is a copy of, until this one takes it over."""


def locations(warehouse: Warehouse, status: str = KEPT) -> list[str]:
    latest = {row["location"]: row["status"] for row in _rows(warehouse)}
    return sorted(location for location, its_status in latest.items() if its_status == status)


def own_id(warehouse: Warehouse) -> str:
    """What this warehouse signs its backups with. Blank before its first."""
    return next((row["owner"] for row in _rows(warehouse) if row.get("owner")), "")


def record(warehouse: Warehouse, location: str, status: str = KEPT) -> None:
    owner = own_id(warehouse)
    if location not in locations(warehouse, status) or not owner:
        ops.ensure(warehouse, "backups")
        _log(warehouse, [location], status, owner or secrets.token_hex(8))


def disown(warehouse: Warehouse, location: str) -> None:
    """For a warehouse just restored from there. The one that made the backups may still be in use."""
    inherited = {location, *locations(warehouse), *locations(warehouse, RESTORED)}
    ops.ensure(warehouse, "backups")
    warehouse.execute("delete from ops.backups")
    _log(warehouse, sorted(inherited), RESTORED, "")


def _rows(warehouse: Warehouse) -> list[dict[str, Any]]:
    return warehouse.rows_if_there("ops", "backups", "select * from ops.backups order by logged_at")


def _log(warehouse: Warehouse, urls: list[str], status: str, owner: str) -> None:
    about = {"status": status, "logged_at": datetime.now(UTC), "owner": owner}
    warehouse.insert("ops", "backups", [{"location": url, **about} for url in urls])
