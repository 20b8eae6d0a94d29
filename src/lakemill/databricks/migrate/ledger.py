"""`ops.migrations`: a log of what ran. Rows are only appended, and the latest one of a script counts."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lakemill.databricks.migrate.scripts import Script, checksum
from lakemill.databricks.migrate.statements import Statement
from lakemill.warehouse import Warehouse, WarehouseError, ops

FORMAT = 1
TABLE = "migrations"
WHOLE = 0
"""The `statement` of a row about a whole script."""
SETTLED = ("applied", "baseline", "accepted", "forgotten")
KEPT_SQL = 2000

Row = dict[str, Any]


@dataclass(frozen=True)
class History:
    settled: dict[str, Row]
    """The latest row that closed each script."""
    progress: dict[str, list[Row]]
    """For a script begun since then, the latest row of each statement, in order."""
    last_entry: int


def read_history(warehouse: Warehouse) -> History:
    """One query, however long the ledger. Statements of finished scripts stay in the warehouse."""
    if not warehouse.columns("ops", TABLE):
        return History({}, {}, 0)
    closing = ", ".join(f"'{status}'" for status in SETTLED)
    rows = warehouse.rows(
        "select * from (select *,"
        f" max(case when statement = {WHOLE} and status in ({closing}) then entry end)"
        f" over (partition by script) as closed from ops.{TABLE}) as log"
        " where entry >= coalesce(closed, 0) order by entry"
    )
    settled: dict[str, Row] = {}
    progress: dict[str, list[Row]] = {}
    for row in rows:
        if row["format"] > FORMAT:
            raise WarehouseError(f"A newer lakemill wrote ops.{TABLE} (format {row['format']}). Upgrade.")
        if row["statement"] != WHOLE:
            progress.setdefault(row["script"], [])[row["statement"] - 1 :] = [row]
        elif row["status"] != "forgotten":
            settled[row["script"]] = row
    return History(settled, progress, rows[-1]["entry"] if rows else 0)


def read_log(warehouse: Warehouse, key: str) -> list[Row]:
    if not warehouse.columns("ops", TABLE):
        return []
    return warehouse.rows(f"select * from ops.{TABLE} where script = ? order by entry", [key])


class Ledger:
    """Appends rows. Only the holder of the lock may have one, since it numbers the entries."""

    def __init__(self, warehouse: Warehouse, who: str) -> None:
        self.warehouse, self.who = warehouse, who
        ops.ensure(warehouse, TABLE)
        self.history = read_history(warehouse)
        self.entry = self.history.last_entry

    def row(self, key: str, file: str, status: str, **more: Any) -> Row:
        self.entry += 1
        row: Row = dict.fromkeys(ops.TABLES[TABLE].columns, "")
        row.update(entry=self.entry, script=key, file=file, statement=WHOLE, status=status, duration_ms=0)
        return row | {"run_by": self.who, "run_at": datetime.now(UTC), "format": FORMAT, **more}

    def statement_row(self, script: Script, statement: Statement, status: str, **more: Any) -> Row:
        """The statement is kept as written, so no placeholder's value reaches the ledger."""
        written = {"checksum": checksum(statement.text), "sql": statement.text[:KEPT_SQL]}
        return self.row(script.key, script.file, status, statement=statement.number, **written, **more)

    def append(self, row: Row, session: Warehouse | None = None) -> None:
        (session or self.warehouse).insert("ops", TABLE, [row])
