"""`ops.asset_log`: what was put in this target, by whom, with the content to roll back to."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, fields
from datetime import datetime

from lakemill.databricks.assets.definition import Definition
from lakemill.warehouse import Warehouse, WarehouseError, ops

FORMAT = 1
TABLE = "asset_log"


@dataclass(frozen=True)
class Entry:
    entry: int
    asset: str
    kind: str
    action: str
    """`promote`, `rollback`, `permissions`, or `overwritten` for an edit that --force replaced."""
    status: str
    """`started` before the workspace is touched, `written` once it has the content, then `done`."""
    remote_id: str
    sent: str
    seen: str
    """Checksums of what was sent and of what the workspace made of it. Anything else is someone's edit."""
    changes: str
    run_by: str
    run_at: datetime
    format: int = FORMAT

    @property
    def is_version(self) -> bool:
        return self.status == "done" and self.action != "permissions"


class Log:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self._exists = bool(warehouse.columns("ops", TABLE))
        self._entries: dict[tuple[str, str], list[Entry]] = {}
        listed = ", ".join(warehouse.quote(each.name) for each in fields(Entry))
        for row in warehouse.rows(f"select {listed} from ops.{TABLE} order by entry") if self._exists else ():
            if row["format"] > FORMAT:
                raise WarehouseError(f"A newer lakemill wrote ops.{TABLE} (format {row['format']}). Upgrade.")
            self.of(row["asset"], row["kind"]).append(Entry(**row))

    def of(self, asset: str, kind: str) -> list[Entry]:
        return self._entries.setdefault((asset, kind), [])

    def append(self, entry: Entry, definition: Definition | None) -> None:
        if not self._exists:
            ops.ensure(self.warehouse, TABLE)
            self._exists = True
        # Packed, since a dashboard runs to megabytes and a statement's length is limited.
        packed = base64.b64encode(zlib.compress(definition.text.encode())).decode() if definition else ""
        self.warehouse.insert("ops", TABLE, [asdict(entry) | {"definition": packed}])
        self.of(entry.asset, entry.kind).append(entry)

    def definition(self, entry: Entry) -> Definition:
        rows = self.warehouse.rows(
            f"select definition from ops.{TABLE} where asset = ? and kind = ? and entry = ?",
            [entry.asset, entry.kind, entry.entry],
        )
        return Definition(**json.loads(zlib.decompress(base64.b64decode(rows[0]["definition"]))))
