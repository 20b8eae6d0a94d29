"""Pages of a table's published or quarantined rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lakemill.pipeline.publish.csv_text import csv_chunks
from lakemill.pipeline.publish.layout import BOOKKEEPING
from lakemill.warehouse import Warehouse

WIDEST_CELL = 2000
MOST_CHARACTERS = 20_000_000


@dataclass
class Browse:
    warehouse: Warehouse
    schema: str
    table: str
    reason: str = ""
    search: str = ""

    def __post_init__(self) -> None:
        self.types = self.warehouse.columns(self.schema, self.table)
        self.names = sorted(
            (name for name in self.types if name not in BOOKKEEPING), key=lambda n: n[0] == "_"
        )
        self.relation = self.warehouse.table(self.schema, self.table)

    def page(self, offset: int, limit: int) -> dict[str, Any]:
        """Cells are text, so that a browser rounds no long number."""
        if not self.types:
            return EMPTY
        rows, given = self._rows()
        widest = max(20, min(WIDEST_CELL, MOST_CHARACTERS // (limit * len(self.types))))
        cells = [
            self.warehouse.quote(name)
            if self.types[name] == "list"
            else f"left({self._text(name)}, {widest})"
            for name in self.names
        ]
        named = ", ".join(f"{cell} as _c{number}" for number, cell in enumerate(cells))
        found = self.warehouse.rows(
            f"select {named} {rows}{self._order} limit {limit} offset {offset}", given
        )
        return {
            "columns": [{"name": name, "type": self.types[name]} for name in self.names],
            "rows": [list(row.values()) for row in found],
            "total": self.warehouse.rows(f"select count(*) as n {rows}", given)[0]["n"],
            "reasons": self._reasons(),
        }

    def csv(self) -> Iterator[bytes]:
        rows, given = self._rows()
        names = ", ".join(map(self.warehouse.quote, self.names))
        # Without the mark, Excel reads UTF-8 as the local code page.
        yield b"\xef\xbb\xbf"
        yield from csv_chunks(
            self.names, self.warehouse.batches(f"select {names} {rows}{self._order}", given)
        )

    @property
    def _order(self) -> str:
        if "_row" in self.types:
            return " order by _row desc"
        # DuckDB gives a table's rows as they are stored. Elsewhere, pages would overlap.
        sortable = [self.warehouse.quote(name) for name in self.names if "map<" not in self.types[name]]
        return (
            f" order by {', '.join(sortable)}" if sortable and not self.warehouse.traits.is_embedded else ""
        )

    def _text(self, name: str) -> str:
        return f"cast({self.warehouse.quote(name)} as string)"

    def _rows(self) -> tuple[str, list[str]]:
        sql, given = f"from {self.relation} where true", []
        if self.reason and "_errors" in self.types:
            sql += " and array_contains(_errors, ?)"
            given.append(self.reason)
        if self.search:
            sql += f" and contains(lower(concat_ws(' ', {', '.join(map(self._text, self.names))})), ?)"
            given.append(self.search.lower())
        return sql, given

    def _reasons(self) -> list[dict[str, Any]]:
        counts: Counter[str] = Counter()
        if "_errors" in self.types:
            for row in self.warehouse.rows(
                f"select _errors, count(*) as n from {self.relation} group by _errors"
            ):
                counts.update(dict.fromkeys(row["_errors"] or (), row["n"]))
        ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        return [{"reason": reason, "count": count} for reason, count in ranked[:100]]


EMPTY: dict[str, Any] = {"columns": [], "rows": [], "total": 0, "reasons": []}
