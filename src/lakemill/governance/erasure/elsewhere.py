"""Finds a value in the rows that an erasure leaves, such as in another person's free text."""

import re
from collections.abc import Collection, Sequence

from lakemill.governance.erasure.removal import Counts, Removal
from lakemill.warehouse.base import Secret
from lakemill.warehouse.bronze import bronze_tables

# A shorter value is in too many rows by chance.
SHORTEST = 6
MOST_VALUES = 50


def occurrences(removal: Removal, values: Sequence[str], domains: Collection[str]) -> Counts:
    """The remaining bronze rows of these domains that have one of the values as a word, by column."""
    warehouse = removal.warehouse
    counts: Counts = {}
    sought = [re.sub(r"([\\.^$*+?()[\]{}|])", r"\\\1", v.lower()) for v in values if len(v) >= SHORTEST]
    if not sought:
        return {}
    pattern = Secret(f"(^|[^a-z0-9])({'|'.join(sought[:MOST_VALUES])})($|[^a-z0-9])")
    listed = {(table.domain, table.name): table for table in removal.tables}
    for name, bronze in bronze_tables(warehouse).items():
        if bronze.domain not in domains:
            continue
        texts = ["_origin", *sorted({e["column"] for e in bronze.entries if e["type"] in ("text", "json")})]
        erased = removal.erased_rows(bronze, listed.get(name))
        rows = f"{bronze.relation} where _row not in ({erased})" if erased else bronze.relation
        tests = [
            f"count(case when {warehouse.sql_search(f'lower({column})', '_pattern')} then 1 end) as {column}"
            for column in map(warehouse.quote, texts)
        ]
        query = f"select {', '.join(tests)} from (select ? as _pattern) as sought cross join {rows}"
        found = warehouse.rows(query, [pattern])[0]
        counts |= {f"{bronze.schema}.{bronze.table}.{column}": n for column, n in found.items() if n}
    return dict(sorted(counts.items()))
