"""Where a site's records land, as something to query. Neither kind opens the local warehouse's file."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from lakemill.warehouse import Warehouse
from lakemill_sources.edge.records import COLUMNS, SECOND
from lakemill_sources.edge.sinks.folder import WIRE

LOOK_BACK = 2 * 86_400 * SECOND
"""How far before a site's last record its latest values and gaps are looked for."""
LONGEST_WINDOW = 3600 * SECOND
FILES_AT_ONCE = 500


@dataclass(frozen=True)
class Landing:
    records: str
    """A query of one site's records, with times in microseconds."""
    rows: Callable[[str], list[dict[str, Any]]]


def _columns(microseconds: Callable[[str], str]) -> str:
    return ", ".join(f"{microseconds(c)} as {c}" if t == "timestamp" else c for c, t in COLUMNS.items())


def table_landing(warehouse: Warehouse, table: str, site: str) -> Landing:
    name = ".".join(map(warehouse.quote, table.split(".")))
    ours = f"from {name} where site = {warehouse.literal(site)}"
    newest = f"select max(source_time) {ours} and kind = 'heartbeat'"
    since = f"({newest}) - interval {LOOK_BACK // SECOND} second"
    recent = f"source_time >= {since} or end_time >= {since}"
    return Landing(f"select {_columns(warehouse.sql_micros)} {ours} and ({recent})", warehouse.rows)


class _Tail:
    """What matters of a sink folder's last two days, so that each file is read once."""

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self.records = WIRE.empty_table()


_tails: dict[Path, _Tail] = {}
_turn = threading.Lock()


@contextmanager
def folder_landing(folder: Path, now: int) -> Iterator[Landing]:
    with duckdb.connect() as engine:
        with _turn:
            tail = _tails.setdefault(folder, _Tail())
            files = {file for day in sorted(folder.glob("????-??-??"))[-2:] for file in day.glob("*.parquet")}
            if not files & tail.files:
                tail = _tails[folder] = _Tail()
            fresh = sorted(files - tail.files)
            for start in range(0, len(fresh), FILES_AT_ONCE):
                engine.register("kept", tail.records)
                tail.records = _merged(engine, fresh[start : start + FILES_AT_ONCE], now)
            tail.files = files
            engine.register("kept", tail.records)
        yield Landing("select * from kept", lambda sql: engine.sql(sql).to_arrow_table().to_pylist())


def _merged(engine: duckdb.DuckDBPyConnection, files: list[Path], now: int) -> pa.Table:
    # DuckDB reads a path as a pattern.
    paths = ["".join(f"[{c}]" if c in "[*?" else c for c in str(file)) for file in files]
    columns = _columns("epoch_us({})".format)
    return engine.sql(
        f"""
        select * from (select * from kept union all select {columns} from read_parquet(?))
        qualify source_time >= {now - LONGEST_WINDOW}
            or end_time >= {now - LOOK_BACK}
            or row_number() over (partition by kind, tag, server order by source_time desc) = 1
        """,
        params=[paths],
    ).to_arrow_table()
