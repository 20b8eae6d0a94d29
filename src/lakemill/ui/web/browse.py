"""Pages of a table's published or quarantined rows, as one viewer may see them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lakemill.pipeline.publish.csv_text import csv_chunks
from lakemill.pipeline.publish.layout import BOOKKEEPING
from lakemill.ui.protection import View
from lakemill.warehouse import Warehouse
from lakemill.warehouse.health.rows import without_record
from lakemill.warehouse.sql_cell import portable

WIDEST_CELL = 2000
MOST_CHARACTERS = 20_000_000
EMPTY: dict[str, Any] = {"columns": [], "rows": [], "total": 0, "reasons": [], "is_filtered": False}


@dataclass
class Browse:
    warehouse: Warehouse
    schema: str
    table: str
    view: View
    reason: str = ""
    search: str = ""

    def __post_init__(self) -> None:
        self.types = self.warehouse.columns(self.schema, self.table)
        self.names = sorted(
            (name for name in self.types if name not in BOOKKEEPING), key=lambda n: n[0] == "_"
        )
        self.labels = next((name for name in ("_errors", "_warnings") if name in self.types), "")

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
            "columns": [
                {"name": name, "type": self.types[name], "is_hidden": name.lower() in self.view.hidden}
                for name in self.names
            ],
            "rows": [list(row.values()) for row in found],
            "total": self.warehouse.rows(f"select count(*) as n {rows}", given)[0]["n"],
            "reasons": self._reasons(),
            "is_filtered": bool(self.view.condition),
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
    def _relation(self) -> str:
        """Every query reads this, so that a search or a count tells no more than a page does."""
        table = self.warehouse.table(self.schema, self.table)
        if self.view.is_whole:
            return table
        cells = ", ".join(f"{self._visible(name)} as {self.warehouse.quote(name)}" for name in self.types)
        where = portable(self.view.condition or "true", self.warehouse)
        return f"(select {cells} from (select * from {table} where {where}) as allowed) as shown"

    def _visible(self, name: str) -> str:
        quoted = self.warehouse.quote(name)
        if (stand_in := self.view.hidden.get(name.lower())) is not None:
            is_text = stand_in and self.types[name] == "text"
            return self.warehouse.literal(stand_in) if is_text else "cast(null as string)"
        if self.labels != "_errors":
            return quoted
        # In a record that could not be read, a hidden value may be in any column, or in the reason.
        is_unreadable = self._has_label("unreadable:")
        if name == "_errors":
            return f"case when {is_unreadable} then split('unreadable', ',') else _errors end"
        return quoted if name[0] == "_" else f"case when not {is_unreadable} then {quoted} end"

    def _has_label(self, start: str) -> str:
        labels = self.warehouse.sql_join(self.labels, "'|'")
        return f"contains(concat('|', {labels}), {self.warehouse.literal(f'|{start}')})"

    @property
    def _order(self) -> str:
        if "_row" in self.types:
            return " order by _row desc"
        # An embedded engine gives a table's rows as they are stored. Elsewhere, pages would overlap.
        sortable = [self.warehouse.quote(name) for name in self.names if "map<" not in self.types[name]]
        is_needed = sortable and not self.warehouse.traits.is_embedded
        return f" order by {', '.join(sortable)}" if is_needed else ""

    def _text(self, name: str) -> str:
        return f"cast({self.warehouse.quote(name)} as string)"

    def _rows(self) -> tuple[str, list[str]]:
        sql, given = f"from {self._relation} where true", []
        if self.reason == "unreadable" and self.labels:
            sql += f" and {self._has_label(self.reason)}"
        elif self.reason and self.labels:
            sql += f" and array_contains({self.labels}, ?)"
            given.append(self.reason)
        if self.search:
            sql += f" and contains(lower(concat_ws(' ', {', '.join(map(self._text, self.names))})), ?)"
            given.append(self.search.lower())
        return sql, given

    def _reasons(self) -> list[dict[str, Any]]:
        counts: Counter[str] = Counter()
        sql = f"select {self.labels} as labels, count(*) as n from {self._relation} group by {self.labels}"
        for row in self.warehouse.rows(sql) if self.labels else ():
            counts.update(dict.fromkeys(map(without_record, row["labels"] or ()), row["n"]))
        ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        return [{"reason": reason, "count": count} for reason, count in ranked[:100]]
