"""A Delta table's change data feed."""

from collections.abc import Sequence

from lakemill.warehouse.base import Warehouse


def versions(warehouse: Warehouse, table: str, since: int) -> dict[int, str]:
    """The time of the latest version, and of `since` if its log still has that one."""
    rows = warehouse.rows(
        f"select max(version) as latest, cast(max_by(timestamp, version) as string) as latest_at,"
        f" cast(max(case when version = {since} then timestamp end) as string) as since_at"
        f" from (describe history {table})"
    )
    found = {since: rows[0]["since_at"], rows[0]["latest"]: rows[0]["latest_at"]}
    return {version: at for version, at in found.items() if at}


def changed(warehouse: Warehouse, table: str, values: Sequence[str], first: int, last: int) -> str:
    """A query of these values in each row that those versions wrote or removed, before and after."""
    return (
        f"select distinct {', '.join(values)} from table_changes({warehouse.literal(table)}, {first}, {last})"
    )
