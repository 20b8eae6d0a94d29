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
    sought = [re.sub(r"([\\.^$*+?()[\]{}|])", r"\\\1", value.lower()) for value in values[:MOST_VALUES]]
    words = "|".join(
        pattern for pattern, value in zip(sought, values, strict=False) if len(value) >= SHORTEST
    )
    patterns = [Secret(f"(^|[^a-z0-9])({words})($|[^a-z0-9])"), Secret(f"^ *({'|'.join(sought)}) *$")]
    loaded, concerned = bronze_tables(warehouse), {(table.domain, table.name) for table in removal.tables}
    for name, bronze in loaded.items():
        stored = [entry for entry in bronze.entries if entry.get("column") and entry["type"] != "binary"]
        # A column that the source has dropped may be the same one under an earlier name.
        searched = {e["column"]: "_cell" for e in stored if not e["present"] and name in concerned and sought}
        if words and bronze.domain in domains:
            texts = [entry["column"] for entry in stored if entry["type"] in ("text", "json")]
            searched |= dict.fromkeys(["_origin", *texts], "_words")
        if not searched:
            continue
        erased = removal.erased_rows(bronze, loaded.keys())
        rows = f"{bronze.relation} where _row not in ({erased})" if erased else bronze.relation
        tests = []
        for column, pattern in searched.items():
            quoted = warehouse.quote(column)
            is_there = warehouse.sql_search(f"lower(cast({quoted} as {warehouse.sql_type('text')}))", pattern)
            tests.append(f"count(case when {is_there} then 1 end) as {quoted}")
        query = f"select {', '.join(tests)} from (select ? as _words, ? as _cell) as sought cross join {rows}"
        found = warehouse.rows(query, patterns)[0]
        counts |= {f"{bronze.schema}.{bronze.table}.{column}": n for column, n in found.items() if n}
    return dict(sorted(counts.items()))
