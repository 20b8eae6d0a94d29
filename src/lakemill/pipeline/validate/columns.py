"""The columns of the tables to validate."""

from collections.abc import Sequence

from lakemill.pipeline.validate.plans import Plan
from lakemill.warehouse import Warehouse
from lakemill.warehouse.databricks import CANONICAL


def columns_of(warehouse: Warehouse, plans: Sequence[Plan]) -> list[dict[str, str]]:
    """Each plan's, and none for a table that does not exist. Databricks is asked once for all."""
    if warehouse.engine == "duckdb" or len(plans) == 1:
        return [warehouse.columns(plan.schema, plan.name) for plan in plans]
    found: dict[tuple[str, str], dict[str, str]] = {(plan.schema, plan.name): {} for plan in plans}
    schemas, names = (
        ", ".join(map(warehouse.literal, sorted(set(part)))) for part in zip(*found, strict=True)
    )
    for row in warehouse.rows(
        "select table_schema, table_name, column_name, full_data_type from information_schema.columns"
        f" where table_schema in ({schemas}) and table_name in ({names}) order by ordinal_position"
    ):
        types = found.get((row["table_schema"], row["table_name"]), {})
        types[row["column_name"]] = CANONICAL.get(row["full_data_type"], row["full_data_type"])
    return [found[plan.schema, plan.name] for plan in plans]
