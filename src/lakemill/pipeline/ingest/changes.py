"""The SQL that compares landed rows with bronze and appends the difference. Both engines run the same."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from lakemill.pipeline.ingest.columns import SYSTEM, Entry, Layout, fold
from lakemill.pipeline.ingest.explode import DIGEST
from lakemill.pipeline.ingest.ledger import Attempt
from lakemill.pipeline.ingest.listed import reads_origin
from lakemill.pipeline.ingest.read import Read
from lakemill.pipeline.ingest.shape import CONTROLS, EXPLODED, NUMBER
from lakemill.warehouse import Warehouse
from lakemill.warehouse.row_hashes import row_hashes
from lakemill_sources import contract

ROWS_A_LOAD = 2**36
_RETRACT = "'retract'"
# As `contract.first_delivery`.
_DELIVERY = "coalesce(_delivery, substr(md5(_origin), 1, 16))"


def extra_columns(read: Read) -> list[str]:
    """Text columns of bronze's own that only some tables have."""
    return [*(EXPLODED if read.exploder else ()), *["_delivery"] * read.has_deliveries]


class Changes:
    """A *difference* is a table of `id` and `side`: 1 for the landed row `id`, -1 for the bronze row."""

    def __init__(self, warehouse: Warehouse, read: Read, layout: Layout) -> None:
        self.warehouse, self.read, self.layout = warehouse, read, layout
        self.bronze = warehouse.table(f"{read.feed.domain}_bronze", read.feed.table)
        self.source = warehouse.literal(read.feed.source)
        self.columns = [*layout.types, *extra_columns(read)]
        self.left_out = ""
        """A table with the place, as `_row`, of each landed row that must not reach bronze."""

    def as_bronze(self, source: str) -> str:
        """The landed rows with bronze's own columns too, as if `source` had brought them."""
        own = f"_n as _row, 0 as _load, current_timestamp as _loaded_at, {self.warehouse.literal(source)}"
        return f"(select {own} as _source, * from {self._landed()}) as as_bronze"

    def difference(self, narrow: Callable[[str], str]) -> str | None:
        """The query for the difference; None when every landed row is new and nothing is gone.

        `narrow` is given the query of both sides' hashes, and may give one without rows that cancel out.
        """
        read, reading = self.read, self.read.reading
        has_rows = read.feed.source in read.history.filled
        messages = read.shape.controls[contract.MESSAGE] if reading.overlaps else 0
        if has_rows and (reading.whole or read.origins):
            return self._by_content("true", narrow)
        if not reading.overlaps or not read.shape.rows or not (has_rows or messages):
            return None
        parts = [self._by_message()] if messages else []
        if messages < read.shape.rows:
            parts.append(self._by_content("_message is null", narrow))
        return " union all ".join(f"select id, side from ({part}) as part" for part in parts)

    def append(self, attempt: Attempt, added: str | None, retracted: str | None) -> str:
        """Each is SQL for a list of ids, or None for no row. A blank `added` means every landed row."""
        parts = []
        if added is not None:
            chosen = f" where _n in ({added})" if added else ""
            row = {"_row": f"{attempt.load * ROWS_A_LOAD} + _n", "_source": self.source}
            parts.append(f"{self._select(attempt, self.columns, row)} from {self._landed()}{chosen}")
        if retracted:
            parts.append(
                f"{self._select(attempt, self.columns, {'_op': _RETRACT})} from {self.bronze}"
                f" where {self._written(self.source)} and _row in ({retracted})"
            )
        return self._insert(self.columns, " union all ".join(parts))

    def retire(self, attempt: Attempt, sources: Sequence[str]) -> str:
        """Retracts every live row of other sources."""
        columns = list(dict.fromkeys(entry.column for entry in self.layout.entries if entry.column))
        select = self._select(attempt, columns, {"_op": _RETRACT})
        return self._insert(columns, f"{select} from {self._live(sources)}")

    def delete_lost_items(self, attempt: Attempt, is_item: Callable[[str], bool]) -> str:
        """For each version of an exploded parent, a delete of every item that the version before it had more.

        The delete takes its order from the later version, so silver puts it right however late either came.
        """
        of_item = {entry.column for entry in self.layout.entries if is_item(entry.field)} | {"_item"}
        copied = [name for name in (*SYSTEM, *self.columns) if name not in ("_load", "_loaded_at")]
        values = {n: f"{'lost' if n in of_item else 'later'}.{self.warehouse.quote(n)}" for n in copied}
        first = attempt.load * ROWS_A_LOAD + self.read.shape.rows
        values |= {"_op": "'delete'", "_row": f"{first} + row_number() over (order by lost._row)"}
        query = f"""
            with family as (
                select * from {self._live([self.read.feed.source], attempt.load)}
                where _parent in (select _parent from {self.bronze} where _load = {attempt.load})
            ),
            versions as (
                select _parent, _version, example,
                    lag(_version) over (partition by _parent order by _version) as previous
                from (select _parent, _version, min(_row) as example from family group by 1, 2) as each_once
            )
            {self._select(attempt, self.columns, values)}
            from versions
            join family as later on later._row = versions.example
            join family as lost on lost._parent = versions._parent and lost._version = versions.previous
            where lost._op = 'insert' and lost._item is not null and not exists (
                select 1 from family as kept
                where kept._parent = versions._parent and kept._version = versions._version
                    and kept._item = lost._item
            )"""
        return self._insert(self.columns, query)

    def count_live(self, sources: Sequence[str]) -> str:
        return f"select count(*) as live from {self._live(sources)}"

    def count_keys(self, retracted: str) -> str | None:
        """Counts the undeleted keys `earlier` and `later` than this load, and those `lost` in it.

        None when the keys are not all columns of their own.
        """
        values = self._values(self.read.feed.keys)
        if not values:
            return None
        keys = ", ".join(f"k{number}" for number in range(len(values)))
        named = ", ".join(f"{value} as k{number}" for number, value in enumerate(values))
        # A delete outweighs any number of versions.
        state = "case when _op = 'delete' then 2 else 1 end"
        live = self._live([self.read.feed.source])
        return f"""
            select count(case when was = 1 then 1 end) as earlier,
                count(case when stays = 1 then 1 end) as later,
                count(case when was = 1 and stays = 0 then 1 end) as lost
            from (
                select max(was) as was, max(stays) as stays from (
                    select {named}, {state} as was, 0 as stays from {live}
                    union all select {named}, 0, {state} from {live} where _row not in ({retracted})
                    union all select {named}, 0, {state} from {self._landed()}
                ) as each_row group by {keys}
            ) as each_key"""

    def shrunk_deliveries(self) -> str:
        """Each file that would lose over half of its rows: `origin`, and its rows `earlier` and `later`."""
        return f"""
            select max(_origin) as origin, count(was) as earlier, count(stays) as later from (
                select {_DELIVERY} as delivery, _origin, 1 as was, cast(null as int) as stays
                from {self._live([self.read.feed.source])}
                where {self._is_replaced() if self.read.origins else "false"}
                union all select _delivery, _origin, cast(null as int), 1 from {self._landed()}
            ) as each_row group by delivery having count(stays) * 2 < count(was)"""

    def _is_replaced(self) -> str:
        if self.read.in_engine:
            same = (f"_key{n} <=> {value}" for n, value in enumerate(self._values(self.read.feed.keys)))
            return f"exists (select 1 from {self.read.origins} as changed where {' and '.join(same)})"
        own = _DELIVERY if self.read.reading.deliveries else "_origin"
        return f"{own} in (select origin from {self.read.origins})"

    def _is_superseded(self) -> str:
        """Whether the read shows a row of the same key: under a cursor, one that nothing orders after it."""
        feed = self.read.feed
        if not feed.keys:
            return "false"
        if not self._values(feed.keys) and self.read.keeps_missing:
            if feed.load == "full":
                raise contract.SourceError("With the load full, missing=keep needs keys that are columns.")
            return "false"
        by_cursor = feed.cursor and feed.load != "full" and not self.read.origins
        names = (*feed.keys, feed.cursor, *feed.order_by) if by_cursor else feed.keys
        names += feed.order_by if self.read.reading.supersedes else ()
        types = {value: type_ for name in names for value, type_ in self._values([name]).items()}
        if not types:
            return "false"
        digest = " || ':' || ".join(
            f"cast({part} as {self.warehouse.sql_type('text')})" for part in row_hashes(self.warehouse, types)
        )
        return f"{digest} in (select {digest} from {self._landed()})"

    def _values(self, names: Iterable[str]) -> dict[str, str]:
        """SQL for the values of these fields, with their types. Empty unless each is a column of its own."""
        entries = [entry for entry in self.layout.entries if entry.source == self.read.feed.source]
        found: dict[str, str] = {}
        for name in names:
            spellings = next((each for each in self.read.renamed if fold(name) in map(fold, each)), (name,))
            own = {entry.column for spelling in spellings for entry in _exactly(spelling, entries)}
            if not own - {None}:
                return {}
            found |= {sql: type_ for sql, (type_, columns) in self._compared.items() if own & columns}
        return found

    @cached_property
    def _compared(self) -> dict[str, tuple[str, set[str]]]:
        """SQL for each value that rows are compared by, with its type and its bronze columns.

        A row whose value only comes under the column's new name has not changed.
        """
        layout, quote = self.layout, self.warehouse.quote
        entries = [entry for entry in layout.entries if entry.source == self.read.feed.source]
        compared = {quote(column): (type_, {column}) for column, type_ in layout.types.items()}
        for names in self.read.renamed:
            # A former name that the seeds also list by itself is another column now.
            own = [names[0], *(name for name in names[1:] if not self._is_listed_beside(name, names[0]))]
            columns = dict.fromkeys(e.column for name in own for e in _exactly(name, entries) if e.column)
            for type_ in dict.fromkeys(layout.types[column] for column in columns):
                alike = [c for c in columns if layout.types[c] == type_ and quote(c) in compared]
                if len(alike) < 2:
                    continue
                values = list(map(quote, alike))
                compared = {sql: about for sql, about in compared.items() if sql not in values}
                compared[f"coalesce({', '.join(values)})"] = type_, set(alike)
                # While a row has values under two names, a change of either counts.
                for count, column in enumerate(alike[1:], 1):
                    if column in layout.fills:
                        others = " or ".join(f"{value} is not null" for value in values[:count])
                        compared[f"case when {others} then {quote(column)} end"] = type_, set()
        return compared

    def _is_listed_beside(self, former: str, name: str) -> bool:
        columns = self.read.table.columns
        return fold(former) != fold(name) and any(
            fold(c.source_column or c.name) == fold(former) for c in columns
        )

    def _by_message(self) -> str:
        """Retractions count too: one is all that retention leaves of an expired message."""
        return f"""
            select min(_n) as id, 1 as side
            from {self._landed()}
            where _message is not null and not exists (
                select 1 from {self.bronze} as stored
                where _source = {self.source} and _load <= {self.read.history.committed}
                    and stored._message = landed._message
            )
            group by _message"""

    def _by_content(self, among: str, narrow: Callable[[str], str]) -> str:
        """Compares multisets: of equal rows, the side that has more gives its last ones."""
        read, reading = self.read, self.read.reading
        scope, gone = among, "true"
        if not reading.whole:
            gone = self._is_replaced() if read.origins else "false"
            if not reading.overlaps:
                scope, gone = gone, "true"
            elif not read.origins:
                scope += self._from_cursor()
                # Were the earlier of two rows that the cursor cannot order to stay, a change back to it would
                # pass for a repeat.
                gone = self._is_superseded() if read.feed.cursor or reading.supersedes else gone
        if read.keeps_missing and (reading.whole or read.origins):
            superseded = self._is_superseded()
            gone = superseded if gone == "true" else f"{gone} and {superseded}"
        hashes = self._hashes()
        keys = ", ".join(hashes)
        hashed = ", ".join(f"{sql} as {name}" for name, sql in hashes.items())
        sides = [
            f"select {hashed}, _row as id, -1 as side from {self._live([read.feed.source])} where {scope}"
        ]
        if read.shape.rows:
            sides.append(f"select {hashed}, _n, 1 from {self._landed()} where {among}")
        kept = {"true": "", "false": " and side = 1"}.get(
            gone, f" and (side = 1 or id in (select _row from {self.bronze} where {scope} and {gone}))"
        )
        return f"""
            with hashed as ({narrow(" union all ".join(sides))}),
            unequal as (
                select {keys}, sum(side) as surplus from hashed group by {keys} having sum(side) <> 0
            ),
            ranked as (
                select id, side, surplus, row_number() over (partition by {keys} order by id desc) as place
                from hashed join unequal using ({keys})
                where side * surplus > 0
            )
            select id, side from ranked where place <= abs(surplus){kept}"""

    def _from_cursor(self) -> str:
        """A look-back can only repeat rows from its own earliest cursor on, so older ones need no hash."""
        cursor = fold(self.read.feed.cursor)
        for column, slots in self.layout.fills.items():
            if cursor and fold(slots[0].field) == cursor:
                name = self.warehouse.quote(column)
                return f" and ({name} is null or {name} >= (select min({name}) from {self._landed()}))"
        return ""

    def _hashes(self) -> dict[str, str]:
        """Computed on both sides for each comparison and never stored, so an engine may change its hash."""
        read = self.read
        compared = {sql: type_ for sql, (type_, _) in self._compared.items()}
        compared |= dict.fromkeys(("_op", "_sequence", "_message", "_fault"), "text")
        # In a full load, a row that moves to another file has not changed, unless silver reads its file.
        by_origin = read.feed.load != "full" or not read.reading.whole or reads_origin(read.table, read.feed)
        if read.has_deliveries:
            compared[_DELIVERY] = "text"
        elif by_origin and read.shape.controls[contract.ORIGIN]:
            compared["_origin"] = "text"
        if read.exploder:
            # A version of a parent is stored with all its items, those that did not change too.
            compared[f"right(_version, {DIGEST})"] = "text"
        return {f"h{n}": sql for n, sql in enumerate(row_hashes(self.warehouse, compared), 1)}

    def _landed(self) -> str:
        """The landed rows, under bronze's names and types."""
        warehouse, read = self.warehouse, self.read
        text = warehouse.sql_type("text")

        def control(name: str) -> str:
            return CONTROLS[name] if read.shape.controls[name] else f"cast(null as {text})"

        deleted = f"{control(contract.OPERATION)} = '{contract.DELETE}'"
        columns = {
            "_n": NUMBER,
            "_op": f"case when {deleted} then 'delete' else 'insert' end",
            "_origin": f"coalesce({control(contract.ORIGIN)}, {warehouse.literal(read.feed.object)})",
            "_sequence": control(contract.SEQUENCE),
            "_message": control(contract.MESSAGE),
            "_fault": control(contract.FAULT),
            **{column: control(f"_lm{column}") for column in extra_columns(read)},
        }
        for column, type_ in self.layout.types.items():
            values = [slot.landing for slot in self.layout.fills.get(column, ())] or ["null"]
            cast = [f"cast({value} as {warehouse.sql_type(type_)})" for value in values]
            columns[warehouse.quote(column)] = cast[0] if len(cast) == 1 else f"coalesce({', '.join(cast)})"
        listed = ", ".join(f"{sql} as {name}" for name, sql in columns.items())
        kept = f" where {NUMBER} not in (select _row from {self.left_out})" if self.left_out else ""
        rows = (
            f"from {read.relation}{kept}"
            if read.shape.rows
            else f"from (select 0 as {NUMBER}) as no where false"
        )
        return f"(select {listed} {rows}) as landed"

    def _live(self, sources: Sequence[str], load: int = 0) -> str:
        load = load or self.read.history.committed
        return f"""(
            select * from {self.bronze} as stored
            where {self._written(", ".join(map(self.warehouse.literal, sources)), load)} and not exists (
                select 1 from {self.bronze} as gone
                where gone._op = {_RETRACT} and gone._load <= {load} and gone._row = stored._row
            )
        ) as live"""

    def _written(self, sources: str, load: int = 0) -> str:
        return (
            f"_source in ({sources}) and _op <> {_RETRACT} and _load <= {load or self.read.history.committed}"
        )

    def _select(self, attempt: Attempt, columns: Sequence[str], values: Mapping[str, str]) -> str:
        moment = f"cast('{attempt.at.isoformat(' ')}' as {self.warehouse.sql_type('timestamptz')})"
        values = {"_load": f"cast({attempt.load} as bigint)", "_loaded_at": moment, **values}
        quote = self.warehouse.quote
        return "select " + ", ".join(
            f"{values[name]} as {quote(name)}" if name in values else quote(name)
            for name in (*SYSTEM, *columns)
        )

    def _insert(self, columns: Sequence[str], query: str) -> str:
        return (
            f"insert into {self.bronze} ({', '.join(map(self.warehouse.quote, (*SYSTEM, *columns)))}) {query}"
        )


def _exactly(name: str, entries: Iterable[Entry]) -> list[Entry]:
    """The entries of a field, and not of a path's root."""
    return [entry for entry in entries if fold(name) in (fold(entry.field), fold(entry.name))]
