"""`ops.access_log`: the grants and tags that lakemill made, so that it takes back no one else's."""

import json
from datetime import UTC, datetime

from lakemill.warehouse import Warehouse, WarehouseError, ops

FORMAT = 1
TABLE = "access_log"

Item = tuple[str, str, str, str, str]
"""`grant`, schema, table, principal and privilege; or `tag`, schema, table, column and tag."""


class Ledger:
    """Rows are only appended, so the jobs of two domains never conflict."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.domains: dict[str, tuple[int, set[Item]]] = {}
        if not warehouse.columns("ops", TABLE):
            return
        for row in warehouse.rows(
            "select * from (select *, max(entry) over (partition by domain) as latest"
            f" from ops.{TABLE}) as log where entry = latest"
        ):
            if row["format"] > FORMAT:
                raise WarehouseError(f"A newer lakemill wrote ops.{TABLE} (format {row['format']}). Upgrade.")
            made = self.made(row["domain"]) | {tuple(item) for item in json.loads(row["made"])}
            self.domains[row["domain"]] = (row["entry"], made)

    def made(self, domain: str) -> set[Item]:
        return self.domains.get(domain, (0, set()))[1]

    def save(self, domain: str, made: set[Item], *, even_if_empty: bool = False) -> None:
        if made == self.made(domain) and (domain in self.domains or not even_if_empty):
            return
        if not self.domains:
            ops.ensure(self.warehouse, TABLE)
        entry = self.domains.get(domain, (0, set()))[0] + 1
        row = {"domain": domain, "entry": entry, "at": datetime.now(UTC), "made": json.dumps(sorted(made))}
        self.warehouse.insert("ops", TABLE, [row | {"format": FORMAT}])
        self.domains[domain] = (entry, made)
