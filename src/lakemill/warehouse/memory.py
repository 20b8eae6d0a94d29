"""Keeps DuckDB's memory from growing with the table. By default it fills the machine before it spills."""

from collections.abc import Callable
from typing import TypeVar

import duckdb

from lakemill.warehouse.base import Warehouse, WarehouseError
from lakemill.warehouse.duck import memory_limit

LEAST_MIB = 2048
MIB_A_THREAD = 256
_MIB = {"KiB": 2**-10, "MiB": 1, "GiB": 2**10, "TiB": 2**20, "PiB": 2**30}

T = TypeVar("T")


def limit_memory(warehouse: Warehouse, least_mib: int = LEAST_MIB, mib_a_thread: int = MIB_A_THREAD) -> None:
    """It only ever lowers the limit."""
    if not warehouse.traits.is_embedded:
        return
    row = warehouse.rows(
        "select current_setting('memory_limit') as most, current_setting('threads') as threads"
    )[0]
    amount, _, unit = row["most"].partition(" ")
    wanted = max(least_mib, mib_a_thread * row["threads"])
    if wanted < float(amount) * _MIB.get(unit, 0):
        warehouse.execute(f"set memory_limit = '{wanted}MiB'")


def with_room(warehouse: Warehouse, work: Callable[[], T]) -> T:
    """Do a transaction's work, and again under the usual limit if its rows need more room."""
    try:
        return work()
    except WarehouseError as error:
        if not warehouse.traits.is_embedded or not _is_out_of_memory(error):
            raise
    lowered = warehouse.rows("select current_setting('memory_limit') as most")[0]["most"]
    warehouse.execute(f"set memory_limit = {warehouse.literal(memory_limit())}")
    try:
        return work()
    finally:
        warehouse.execute(f"set memory_limit = {warehouse.literal(lowered)}")


def _is_out_of_memory(error: WarehouseError) -> bool:
    # A commit reports it as a failure of the transaction.
    return isinstance(error.__cause__, duckdb.OutOfMemoryException) or "failed to pin block" in str(error)
