"""How a table differs from its preview. Rows are matched by digest, and only samples are read whole."""

from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from lakemill.authoring.preview.effect import Effect, Sample
from lakemill.warehouse import Warehouse

HIDDEN = "****"
BOOKKEEPING = ("_row", "_joined", "_loaded_at", "_origin", "_start_unknown")


class Difference:
    def __init__(
        self, warehouse: Warehouse, old: str | None, new: str, hold: Callable[[str, str], None], samples: int
    ) -> None:
        """`old` is None for a table that was never built. `hold` keeps a query's result under a name."""
        self.warehouse, self.old, self.new, self.hold, self.samples = warehouse, old, new, hold, samples
        self.before, self.after = self._types(old) if old else {}, self._types(new)
        self.shared = [name for name in self.after if name in self.before]
        self.moves = f"{new}_moves"
        self.hidden: set[str] = set()

    def hide(self, columns: Iterable[str], *, and_renamed: bool) -> None:
        """A column may have changed its name together with its mask."""
        self.hidden = set(columns) | (self.before.keys() ^ self.after.keys() if and_renamed else set())

    def measure(self, effect: Effect) -> None:
        """The table's size and columns."""
        # A view works a column out only when it is read, and SQL that fails must fail here too.
        unread = self._digest([name for name in self.after if name not in self.before])
        [found] = self.warehouse.rows(f"select count(*) as n, max({unread}) as digest from {self.new}")
        effect.rows_after = found["n"]
        if self.old:
            effect.rows_before = self._count(self.old)
            effect.column_changes = [
                f"{name} {'added' if was is None else 'removed' if will is None else 'retyped'}"
                for name in self.before | self.after
                if (was := self.before.get(name)) != (will := self.after.get(name))
            ]

    def by_row(self, effect: Effect, held: str, was_held: str, key: Sequence[str]) -> None:
        """For silver, where a row keeps its `_row`. `held` and `was_held` are the two quarantines."""
        published = [name for name in self.after if not name.startswith("_")]
        self.hold(held_rows := f"{held}_rows", f"select _row from {held}")
        newly = f"{held_rows} anti join {was_held} using (_row)" if self.old else held_rows
        effect.quarantined = self._sample(newly, held, ["_errors", *published])
        if not self.old:
            return
        digests = f"select _row, {self._digest(self.shared)} as digest from"
        self.hold(
            self.moves,
            f"""select coalesce(was._row, will._row) as _row,
                case when was._row is null then 1 when will._row is null then -1 else 0 end as _move
            from ({digests} {self.old}) as was
            full join ({digests} {self.new}) as will on was._row = will._row
            where was.digest is distinct from will.digest""",
        )
        freed = f"{was_held} anti join {held_rows} using (_row) semi join {self.new} using (_row)"
        effect.released = self._sample(freed, self.new, published)
        came = f"{self.moves} anti join {was_held} using (_row) where _move = 1"
        effect.added = self._sample(came, self.new, published)
        went = f"{self.moves} anti join {held_rows} using (_row) where _move = -1"
        effect.removed = self._sample(went, self.old, [name for name in published if name in self.before])
        effect.changed = self._changes(f"{self.moves} where _move = 0", self.old, key)

    def by_values(self, effect: Effect) -> None:
        """For a mart, whose rows have no identity: equal rows cancel, one for one."""
        if not (self.old and self.shared):
            return
        digest = self._digest(self.shared)
        self.hold(
            self.moves,
            f"""select _digest, sum(side) as _move from (
                select {digest} as _digest, 1 as side from {self.new}
                union all select {digest}, -1 from {self.old}
            ) as sides group by _digest having sum(side) <> 0""",
        )
        effect.added = self._surplus(self.new, digest, "_move > 0")
        effect.removed = self._surplus(self.old, digest, "_move < 0")

    def _surplus(self, relation: str, digest: str, side: str) -> Sample:
        moved = f"from {self.moves} where {side}"
        count = int(self.warehouse.rows(f"select sum(abs(_move)) as n {moved}")[0]["n"] or 0)
        if not (count and self.samples):
            return Sample(count)
        order = ", ".join(map(self.warehouse.quote, self.shared))
        first = f"select * from {relation} where {digest} in (select _digest {moved}) order by {order}"
        rows = self._texts(f"({first} limit {self.samples}) as sampled order by {order}", self.shared)
        # Of several equal rows, only some may have moved.
        return self._table(count, self.shared, dict.fromkeys(rows))

    def _sample(self, chosen: str, relation: str, columns: Sequence[str]) -> Sample:
        count, ids = self._first(chosen)
        if not (ids and columns):
            return Sample(count)
        return self._table(count, columns, self._fetch(relation, ids, columns))

    def _changes(self, chosen: str, old: str, key: Sequence[str]) -> Sample:
        count, ids = self._first(chosen)
        if not ids:
            return Sample(count)
        lines = []
        for rows in zip(*(self._fetch(side, ids, self.shared) for side in (old, self.new)), strict=True):
            was, will = (dict(zip(self.shared, row, strict=True)) for row in rows)
            label = ", ".join(f"{name} = {self._shown(name, will[name])}" for name in key if name in will)
            lines += [
                (label, name, self._shown(name, was[name]), self._shown(name, will[name]))
                for name in self.shared
                if was[name] != will[name]
            ]
        return Sample(count, ("key", "column", "before", "after"), tuple(lines))

    def _first(self, chosen: str) -> tuple[int, list[int]]:
        """How many rows there are, and the ids of the first few."""
        count = self._count(chosen)
        query = f"select _row from {chosen} order by _row limit {self.samples}"
        return count, [row["_row"] for row in self.warehouse.rows(query)] if count and self.samples else []

    def _fetch(self, relation: str, ids: list[int], columns: Sequence[str]) -> list[tuple[str | None, ...]]:
        return self._texts(f"{relation} where _row in ({', '.join(map(str, ids))}) order by _row", columns)

    def _texts(self, rows: str, columns: Sequence[str]) -> list[tuple[str | None, ...]]:
        cells = (
            self.warehouse.sql_join("_errors", "'; '") if name == "_errors" else self._text(name)
            for name in columns
        )
        picked = ", ".join(f"{cell} as _cell_{n}" for n, cell in enumerate(cells))
        return [tuple(row.values()) for row in self.warehouse.rows(f"select {picked} from {rows}")]

    def _table(self, count: int, columns: Sequence[str], rows: Iterable[tuple[str | None, ...]]) -> Sample:
        header = tuple("why" if name == "_errors" else name for name in columns)
        return Sample(count, header, tuple(tuple(map(self._shown, columns, row)) for row in rows))

    def _digest(self, columns: Sequence[str]) -> str:
        values = [
            self._text(name) if self._needs_text(name) else self.warehouse.quote(name) for name in columns
        ]
        return self.warehouse.sql_hash(values)

    def _needs_text(self, name: str) -> bool:
        """Only text compares across types. DuckDB's hash folds wide decimals, and Spark's takes no map."""
        type_ = self.after[name]
        is_wide = pa.types.is_decimal(type_) and type_.precision > 18
        return is_wide or pa.types.is_map(type_) or self.before.get(name, type_) != type_

    def _types(self, relation: str) -> dict[str, pa.DataType]:
        schema = next(self.warehouse.batches(f"select * from {relation} limit 0")).schema
        return {field.name: field.type for field in schema if field.name not in BOOKKEEPING}

    def _count(self, rows: str) -> int:
        return int(self.warehouse.rows(f"select count(*) as n from {rows}")[0]["n"])

    def _text(self, name: str) -> str:
        return f"cast({self.warehouse.quote(name)} as {self.warehouse.sql_type('text')})"

    def _shown(self, column: str, value: str | None) -> str | None:
        return HIDDEN if column in self.hidden and value is not None else value
