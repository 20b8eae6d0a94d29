"""Works out which rows a read adds and retracts, before anything is written."""

from collections.abc import Callable
from dataclasses import dataclass

from lakemill.pipeline.ingest.changes import Changes
from lakemill.warehouse.duck import parquet_files

Store = Callable[[str, str], str]
"""Keeps a query's result under a name, and returns the table."""

# On Databricks, this many ids are fetched and sent back, which spares a scratch table its two statements.
MOST_LISTED = 20_000
# A larger read would often pass that, and be compared twice.
MOST_ROWS_TO_LIST = 1_000_000
FEWEST_ROWS_TO_SKETCH = 500_000


@dataclass(frozen=True, slots=True)
class Difference:
    added: int
    retracted: int = 0
    added_ids: str = ""
    """SQL for inside `in (...)`; blank when every landed row is added."""
    retracted_ids: str = ""
    may_have_dead_rows: bool = True
    """Bronze may hold rows of a load that never committed."""


def compare(changes: Changes, store: Store, landed: int) -> Difference:
    warehouse = changes.warehouse

    def narrow(hashed: str) -> str:
        if not warehouse.traits.is_embedded or landed < FEWEST_ROWS_TO_SKETCH:
            return hashed
        from lakemill.pipeline.ingest.sketch import write_suspects

        file = changes.read.secrets.project.work / "landing" / "suspects.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_suspects(warehouse, hashed, file)
        return f"select * from {parquet_files([str(file)])}"

    query = changes.difference(narrow)
    if not query:
        return Difference(landed)
    may_list = not warehouse.traits.is_embedded and landed <= MOST_ROWS_TO_LIST
    if may_list and (listed := _listed(changes, query)):
        return listed
    table = store("difference", query)
    counts = warehouse.rows(f"select side, count(*) as counted from {table} group by side")
    sides = {row["side"]: row["counted"] for row in counts}
    ids = f"select id from {table} where side ="
    return Difference(sides.get(1, 0), sides.get(-1, 0), f"{ids} 1", f"{ids} -1")


def _listed(changes: Changes, query: str) -> Difference | None:
    """None when the ids are too many. The same statement counts the dead rows, as side 0."""
    committed = changes.read.history.committed
    dead = f"select count(*) as id, 0 as side from {changes.bronze} where _load > {committed}"
    rows = changes.warehouse.rows(
        f"select id, side from (select id, side from ({query}) as found union all {dead}) as listed"
        f" limit {MOST_LISTED + 1}"
    )
    if len(rows) > MOST_LISTED:
        return None
    added, retracted, dead_rows = (sorted(r["id"] for r in rows if r["side"] == side) for side in (1, -1, 0))
    added_ids, retracted_ids = (", ".join(map(str, ids)) for ids in (added, retracted))
    return Difference(len(added), len(retracted), added_ids, retracted_ids, any(dead_rows))
