"""MySQL and MariaDB: the portable reader, but for the types that the server or its drivers would alter."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from lakemill_sources.sql.columns import INSTANT, Column
from lakemill_sources.sql.portable import Portable

_TYPES = {
    # The server prints six digits of a FLOAT, so 1234567 would come as 1234570.
    "FLOAT": (pa.float64(), "{0} + 0e0"),
    "BIT": (pa.int64(), "{0} + 0"),
    # A TIME may be a duration, of up to 838 hours either way.
    "TIME": (pa.string(), "cast({0} as char)"),
    "TIMESTAMP": (INSTANT, "{0}"),
}


class MySQL(Portable):
    def columns(self, schema: str, table: str) -> list[Column]:
        return [_exact(column) for column in super().columns(schema, table)]

    def values(self, column: Column, cells: Sequence[Any]) -> Sequence[Any]:
        if column.declared == "TIMESTAMP":
            # The zero date comes as text.
            return [cell.replace(tzinfo=UTC) if isinstance(cell, datetime) else cell for cell in cells]
        if column.declared == "FLOAT":
            # By way of text, or 0.1 would stay 0.10000000149.
            narrow: list[Any] = pa.array(cells, pa.float32()).cast(pa.string()).cast(pa.float64()).to_pylist()
            return narrow
        return super().values(column, cells)

    def literal(self, value: Any, column: Column | None = None) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        return super().literal(value, column)

    def begin(self) -> None:
        super().begin()
        # A TIMESTAMP is an instant, which the server shows in the session's zone without naming that.
        self.connection.exec_driver_sql("set time_zone = '+00:00'")


def _exact(column: Column) -> Column:
    type_, sql = _TYPES.get(column.declared, (column.type, column.sql))
    # SQLAlchemy leaves a backtick in a name doubled.
    return replace(column, name=column.name.replace("``", "`"), type=type_, sql=sql)
