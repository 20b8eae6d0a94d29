"""The later events that could make a superseded row count again."""

import json
import re

from lakemill.seeds.names import matches
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse
from lakemill.warehouse.bronze import Bronze


def revocable_rows(warehouse: Warehouse, table: Table, bronze: Bronze) -> str:
    """The condition of the bronze rows whose file is still in sight, and may drop them. Blank for none."""
    positions = warehouse.rows(
        "select source, max_by(position, load) as position from ops.loads"
        " where domain = ? and table_name = ? and position is not null group by source",
        [table.domain, table.name],
    )
    incremental = {feed.source for feed in table.feeds if feed.load != "full"}
    conditions = []
    for row in (row for row in positions if row["source"] in incremental):
        at, own = json.loads(row["position"]).get("at") or {}, f"_source = {warehouse.literal(row['source'])}"
        if at.get("present") and "_delivery" in warehouse.columns(bronze.schema, bronze.table):
            ids = ", ".join(warehouse.literal(delivery[0]) for delivery in at["present"])
            conditions.append(f"({own} and coalesce(_delivery, substr(md5(_origin), 1, 16)) in ({ids}))")
        elif at.get("present") or isinstance(at.get("files"), dict):
            conditions.append(own)
    return " or ".join(conditions)


def compared_columns(table: Table, names: list[str]) -> list[str]:
    """Those by which a change to other rows can fail a row that passes now."""
    tags = {column.name: {f"tag:{tag}" for tag in column.tags} for column in table.columns}
    found = set()
    for rule in table.rules:
        if rule.name in ("unique", "references", "lookup") and rule.action != "warn":
            cells = (rule.when, rule.argument * (rule.name == "unique"), rule.value * (rule.name == "lookup"))
            found |= set(re.findall(r"\w+", " ".join(cells).lower()))
            targets = [
                name for name in names if matches(rule.column, name) or rule.column in tags.get(name, ())
            ]
            found |= set(targets) if rule.name != "lookup" else set()
    return [name for name in names if name in found]
