"""Deletes the older versions of a Delta table."""

from lakemill.warehouse.base import Warehouse

RETENTION = ("delta.deletedFileRetentionDuration", "delta.logRetentionDuration")
NO_TIME = "interval 0 hours"


def vacuum(warehouse: Warehouse, table: str, *, is_in_use: bool) -> None:
    """Rewrite the files that deletion vectors mask, and delete those of every older version.

    A full vacuum would also delete the files of a write that is not committed. A lite one goes by the log.
    """
    names = RETENTION[:1] if is_in_use else RETENTION
    shown = {row["key"]: row["value"] for row in warehouse.rows(f"show tblproperties {table}")}
    # What a killed vacuum left must not become the table's own setting.
    own = {name: shown[name] for name in names if shown.get(name, NO_TIME) != NO_TIME}
    _set(warehouse, table, dict.fromkeys(names, NO_TIME))
    try:
        warehouse.execute(f"reorg table {table} apply (purge)")
        warehouse.execute(f"vacuum {table}{' lite' * is_in_use}")
    finally:
        listed = ", ".join(map(warehouse.literal, names))
        warehouse.execute(f"alter table {table} unset tblproperties if exists ({listed})")
        _set(warehouse, table, own)


def _set(warehouse: Warehouse, table: str, properties: dict[str, str]) -> None:
    if pairs := [f"{warehouse.literal(name)} = {warehouse.literal(v)}" for name, v in properties.items()]:
        warehouse.execute(f"alter table {table} set tblproperties ({', '.join(pairs)})")
