"""Sets aside most rows that two large sides share, in fixed memory and sooner than DuckDB would group them.

Each row adds its hash to one of a fixed number of sums, or subtracts it. A sum that ends at zero had the
same rows from both sides. Only the rows of the other sums need comparing.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lakemill.warehouse import Warehouse

# 64 MiB of sums. After 100,000 changed rows, about one row in 40 is left to compare.
BITS = 23


def write_suspects(warehouse: Warehouse, hashed: str, file: Path) -> None:
    """Write those rows of the query `hashed` (h1, h2, id, side) that the other side may lack, as Parquet."""
    sums, spool = np.zeros(2**BITS, np.uint64), file.with_suffix(".arrow")
    query = f"select h1, h2, id, cast(side as tinyint) as side from ({hashed})"
    schema = pa.schema({"h1": pa.uint64(), "h2": pa.uint64(), "id": pa.int64(), "side": pa.int8()})
    with pa.OSFile(str(spool), "wb") as sink, pa.ipc.new_stream(sink, schema) as stream:
        for batch in warehouse.batches(query):
            # An odd number stays above zero however many copies there are. Sums wrap round.
            odd = batch["h2"].to_numpy() | np.uint64(1)
            np.add.at(sums, _places(batch), odd * batch["side"].to_numpy().astype(np.uint64))
            stream.write(batch)
    is_unequal = sums != 0
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pa.OSFile(str(spool)) as source, pq.ParquetWriter(file, schema, **plain) as suspects:
        for batch in pa.ipc.open_stream(source):
            suspects.write(batch.filter(is_unequal[_places(batch)]))
    spool.unlink()


def _places(batch: pa.RecordBatch) -> np.ndarray:
    places: np.ndarray = (batch["h1"].to_numpy() >> np.uint64(64 - BITS)).view(np.int64)
    return places
