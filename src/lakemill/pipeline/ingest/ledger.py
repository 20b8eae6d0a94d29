"""What `ops.loads` says of each table, read once, and the rows that commit a load."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from lakemill.pipeline.ingest.columns import Entry
from lakemill.pipeline.ingest.outcome import Loaded
from lakemill.warehouse import Warehouse, WarehouseError

# A position longer than this, such as a list of files, is cleared once a later one replaces it.
LARGE_POSITION = 2000
ROWS_A_STATEMENT = 200
# Databricks takes statements of 16 MiB, and escapes can triple a text.
TEXT_A_STATEMENT = 4 * 2**20

_STATE = """
select domain, table_name, source,
    max(load) as last_load,
    max(loaded_at) as last_at,
    max(case when status in ('loaded', 'rewritten') then load end) as committed,
    max(case when status = 'loaded' then load end) as loaded,
    max(case when position is not null then load end) as position_load,
    max_by(position, case when position is not null then load else -1 end) as last_position,
    max(case when columns is not null then load end) as columns_load,
    max_by(columns, case when columns is not null then load else -1 end) as last_columns,
    sum(rows_added) as added
from ops.loads
where domain in ({domains})
group by domain, table_name, source
"""


@dataclass
class History:
    """One table's past loads."""

    last_load: int = 0
    last_at: datetime = datetime(1970, 1, 1, tzinfo=UTC)
    committed: int = 0
    """The last load that changed bronze; 0 when there is no bronze table yet."""
    may_exist: bool = False
    """False when the bronze table is known to be absent."""
    refusal: str = ""
    """Why the table must not be loaded, if it must not."""
    is_in_doubt: bool = False
    """A commit ended in an error on an engine with no transactions, so it may have happened all the same."""
    entries: tuple[Entry, ...] = ()
    positions: dict[str, str] = field(default_factory=dict)
    sources: set[str] = field(default_factory=set)
    """The sources that have been loaded."""
    filled: set[str] = field(default_factory=set)
    """The sources that have rows in bronze."""

    def next_attempt(self) -> "Attempt":
        self.last_load += 1
        self.last_at = max(datetime.now(UTC), self.last_at + timedelta(microseconds=1))
        return Attempt(self.last_load, self.last_at)


@dataclass(frozen=True, slots=True)
class Attempt:
    load: int
    at: datetime


@dataclass(frozen=True, slots=True)
class Record:
    """A row of `ops.loads`. `position` and `entries` are None when they did not change."""

    attempt: Attempt
    outcome: Loaded
    position: str | None = None
    entries: tuple[Entry, ...] | None = None
    accepted: bool = False
    """Whatever it loses was accepted, so the build does not hold it either."""


class Ledger:
    def __init__(self, warehouse: Warehouse, domains: Iterable[str], run_id: str) -> None:
        self.run_id = run_id
        self.tables: dict[tuple[str, str], History] = defaultdict(History)
        rows = warehouse.rows(_STATE.format(domains=", ".join(map(warehouse.literal, domains))))
        for row in sorted(rows, key=lambda row: row["columns_load"] or 0):
            history = self.tables[row["domain"], row["table_name"]]
            history.last_load = max(history.last_load, row["last_load"])
            history.last_at = max(
                history.last_at, row["last_at"].replace(tzinfo=row["last_at"].tzinfo or UTC)
            )
            history.committed = max(history.committed, row["committed"] or 0)
            if row["columns_load"]:
                history.entries = tuple(_entry(entry) for entry in json.loads(row["last_columns"]))
            if row["position_load"]:
                history.positions[row["source"]] = row["last_position"]
            if row["loaded"]:
                history.sources.add(row["source"])
            if row["added"]:
                history.filled.add(row["source"])

    def write(
        self, warehouse: Warehouse, records: Sequence[Record], store: Callable[[str, str], str] | None = None
    ) -> None:
        """Commit these loads. Call `remember` once that is durable. A huge position needs `store`."""
        rows = []
        for row in map(self._load_row, records):
            if store and not warehouse.traits.is_embedded and len(row["position"] or "") > TEXT_A_STATEMENT:
                _insert_in_pieces(warehouse, store, row)
            else:
                rows.append(row)
        _insert(warehouse, "loads", rows)
        _insert(warehouse, "drift", [row for record in records for row in self._drift_rows(record)])
        for record in records:
            load = record.outcome
            earlier = self.tables[load.domain, load.table].positions.get(load.source, "")
            if record.position is not None and len(earlier) > LARGE_POSITION:
                # The load is committed by now, and a later one clears these too.
                with nullcontext() if warehouse.traits.has_transactions else suppress(WarehouseError):
                    warehouse.execute(
                        "update ops.loads set position = null where domain = ? and table_name = ?"
                        " and source = ? and load < ? and position is not null",
                        [load.domain, load.table, load.source, record.attempt.load],
                    )

    def remember(self, record: Record) -> None:
        load = record.outcome
        history = self.tables[load.domain, load.table]
        if record.position is not None:
            history.positions[load.source] = record.position
        if record.entries is not None:
            history.entries = record.entries
        if load.status == "loaded":
            history.committed = record.attempt.load
            history.sources.add(load.source)
        if load.rows_added:
            history.filled.add(load.source)

    def _key(self, record: Record) -> dict[str, Any]:
        load = record.outcome
        return {
            "domain": load.domain,
            "table_name": load.table,
            "source": load.source,
            "load": record.attempt.load,
            "run_id": self.run_id,
        }

    def _load_row(self, record: Record) -> dict[str, Any]:
        load = record.outcome
        return self._key(record) | {
            "loaded_at": record.attempt.at,
            "status": load.status,
            "rows_read": load.rows_read,
            "rows_added": load.rows_added,
            "rows_retracted": load.rows_retracted,
            "position": record.position,
            "columns": None if record.entries is None else json.dumps(list(map(_stored, record.entries))),
            "message": "accepted" if record.accepted else load.message or None,
        }

    def _drift_rows(self, record: Record) -> list[dict[str, Any]]:
        return [
            self._key(record)
            | {
                "seen_at": record.attempt.at,
                "column_name": drift.column,
                "change": drift.change,
                "old_type": drift.old_type,
                "new_type": drift.new_type,
            }
            for drift in record.outcome.drift
        ]


def _insert(warehouse: Warehouse, table: str, rows: Sequence[dict[str, Any]]) -> None:
    some: list[dict[str, Any]] = []
    size = 0
    for row in rows:
        own = sum(len(value) for value in row.values() if isinstance(value, str))
        if len(some) == ROWS_A_STATEMENT or size + own > TEXT_A_STATEMENT:
            warehouse.insert("ops", table, some)
            some, size = [], 0
        some.append(row)
        size += own
    warehouse.insert("ops", table, some)


def _insert_in_pieces(warehouse: Warehouse, store: Callable[[str, str], str], row: dict[str, Any]) -> None:
    """The position goes ahead in scratch tables, so that the load still commits with one row."""
    position = row.pop("position")
    pieces = [
        store("piece", f"select {warehouse.literal(position[start : start + TEXT_A_STATEMENT])} as piece")
        for start in range(0, len(position), TEXT_A_STATEMENT)
    ]
    names = list(map(warehouse.quote, row))
    warehouse.execute(
        f"insert into ops.loads ({', '.join(names)}, position)"
        f" select {', '.join(f'? as {name}' for name in names)},"
        f" concat({', '.join(f'{piece}.piece' for piece in pieces)}) from {' cross join '.join(pieces)}",
        list(row.values()),
    )


def _stored(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in asdict(entry).items() if value is not None}


def _entry(stored: dict[str, Any]) -> Entry:
    return Entry(**{"column": None, **stored})
