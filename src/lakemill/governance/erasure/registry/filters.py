"""A table's cleansing as it was at an erasure. It turns raw rows into the values that the digests are of."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from lakemill.governance.erasure.registry.key import Key
from lakemill.seeds.records import Feed
from lakemill.warehouse import Warehouse
from lakemill.warehouse.salt import SCHEMA

TOMBSTONES = "tombstones"
MESSAGE = "_message"
IDENTIFIERS = ("key", "name", "fact")


class Probe(NamedTuple):
    """What a digest is of."""

    kind: Literal["clean", "raw", "mention", "key", "name", "fact"]
    """Cleansed values find rows, raw ones find spooled and archived records, and mentions search text.

    The rest are `IDENTIFIERS`, which find rows in tables that no rule describes.
    """
    columns: tuple[str, ...] = ()


MENTION = Probe("mention")


@dataclass(frozen=True)
class Rows:
    """Rows in bronze's form."""

    relation: str
    """SQL that may follow `from`, and has `_row`."""
    entries: Sequence[Mapping[str, Any]]
    """Its columns, as `ops.loads` lists them."""
    sources: Mapping[str, str] | None = None
    """The sources to look at, each with the name that the filter knows it by. None for all, as they are."""


def object_of(feed: Feed) -> list[str]:
    return [feed.connection.name, feed.object, feed.options.get("sheet", "")]


@dataclass
class ErasureFilter:
    domain: str
    table: str
    feeds: list[dict[str, Any]]
    """Each source, with the `object` that it reads and its `where`."""
    inputs: dict[str, list[str]]
    """The name and type of each bronze column that `arrivals` reads."""
    arrivals: str
    cleansing: str
    columns: dict[str, dict[str, Any]]
    """Each column's SQL as text, `clean` and `raw`, and the `fields` that it comes from."""
    digests: dict[Probe, set[str]] = field(default_factory=lambda: defaultdict(set))
    stored_as: str = ""
    """Its id in the registry, once it is there."""

    @cached_property
    def body(self) -> str:
        names = ("domain", "table", "feeds", "inputs", "arrivals", "cleansing", "columns")
        return json.dumps({name: getattr(self, name) for name in names}, sort_keys=True)

    @property
    def id(self) -> str:
        return self.stored_as or hashlib.sha256(self.body.encode()).hexdigest()[:16]

    def source_for(self, feed: Feed) -> str | None:
        """What it calls this feed's rows; None if they are not its concern.

        Another table that reads the same object holds the same people. Under another filter it may not.
        """
        if (feed.domain, feed.table) == (self.domain, self.table):
            return feed.source
        same = (f for f in self.feeds if f["object"] == object_of(feed) and f["where"] in ("", feed.where))
        return next((str(f["source"]) for f in same), None)

    def probes(self, kind: str) -> list[Probe]:
        return [probe for probe, digests in self.digests.items() if probe.kind == kind and digests]


@dataclass
class Matcher:
    """One filter over some rows. `values` is their relation, in which the other methods' SQL holds."""

    warehouse: Warehouse
    key: Key
    erasure_filter: ErasureFilter
    rows: Rows

    @property
    def values(self) -> str:
        sides = {
            kind: ", ".join(
                f"{column[kind]} as {self.text(kind, name)}"
                for name, column in self.erasure_filter.columns.items()
            )
            for kind in ("clean", "raw")
        }
        return f"""(
            with changes as ({self.erasure_filter.arrivals}, {MESSAGE} from {self._adapted()}),
            {self.erasure_filter.cleansing}
            select * from (select _row, _has_key, {sides["clean"]} from ready) as cleansed
            join (select _row as _raw_row, {sides["raw"]} from changes) as arrived on _row = _raw_row
        ) as filtered"""

    def text(self, kind: str, column: str) -> str:
        return f"{kind}_{sorted(self.erasure_filter.columns).index(column)}"

    def digest(self, probe: Probe) -> str:
        texts = [self.text(probe.kind, column) for column in probe.columns]
        if probe.kind == "clean":
            # A value that did not convert is in quarantine as it arrived.
            raws = [self.text("raw", column) for column in probe.columns]
            texts = [f"coalesce({clean}, trim({raw}))" for clean, raw in zip(texts, raws, strict=True)]
        return self.key.digest_sql(self.warehouse, texts)

    def matches(self, probes: Iterable[Probe] | None = None) -> str:
        chosen = self.erasure_filter.probes("clean") if probes is None else probes
        tests = [f"coalesce({self.digest(probe)}, '') in ({self._digests(probe)})" for probe in chosen]
        return f"({' or '.join(tests) or 'false'})"

    def distinct(self, value: str, condition: str) -> set[str]:
        query = f"select distinct {value} as found from {self.values} where true and {condition}"
        return {row["found"] for row in self.warehouse.rows(query)} - {None}

    def erased_rows(self) -> str:
        """A query for the `_row` of each row that the filter catches."""
        query = f"select _row from {self.values} where true and {self.matches()}"
        if unreadable := ", ".join(map(str, self._unreadable())):
            query += f" union all select _row from {self._adapted()} where _row in ({unreadable})"
        return query

    def spellings(self) -> dict[Probe, set[str]]:
        """Digests of the raw values of the rows that it catches."""
        found = {}
        for probe in self.erasure_filter.probes("clean"):
            raw = Probe("raw", probe.columns)
            found[raw] = self.distinct(self.digest(raw), self.matches([probe]))
        if MESSAGE in self.erasure_filter.columns:
            raw = Probe("raw", (MESSAGE,))
            found[raw] = self.distinct(self.digest(raw), self.matches())
        return found

    def _unreadable(self) -> Iterable[int]:
        """In a record that could not be read, the value may be anywhere."""
        if not (mentions := self.erasure_filter.digests.get(MENTION)):
            return
        texts = {e["column"] for e in self.rows.entries if e.get("column") and e["type"] in ("text", "json")}
        listed = ", ".join(["_row", "_fault", *map(self.warehouse.quote, sorted(texts))])
        for batch in self.warehouse.batches(f"select {listed} {self._chosen()} and _fault is not null"):
            for row in batch.to_pylist():
                number = row.pop("_row")
                if any(self.key.is_mentioned(mentions, text) for text in row.values() if text):
                    yield number

    def _digests(self, probe: Probe) -> str:
        if not self.erasure_filter.stored_as:
            return ", ".join(f"'{digest}'" for digest in sorted(self.erasure_filter.digests[probe])) or "'-'"
        which = f"sieve = '{self.erasure_filter.id}' and probe = {self.warehouse.literal(json.dumps(probe))}"
        return f"select digest from {SCHEMA}.{TOMBSTONES} where {which}"

    def _chosen(self) -> str:
        sources = ", ".join(map(self.warehouse.literal, self.rows.sources or ()))
        only = f" and _source in ({sources})" if sources else ""
        return f"from {self.rows.relation} where _op <> 'retract'{only}"

    def _adapted(self) -> str:
        """The rows under the columns that the filter was made for, though they were retyped since."""
        literal, quote = self.warehouse.literal, self.warehouse.quote
        renamed = " ".join(
            f"when {literal(a)} then {literal(b)}" for a, b in (self.rows.sources or {}).items()
        )
        source = f"case _source {renamed} end" if renamed else "_source"
        listed = [f"_row, _op, _load, _loaded_at, {source} as _source, _origin, _sequence, _fault, {MESSAGE}"]
        stored: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.rows.entries:
            if entry.get("column"):
                stored[entry["name"]][entry["type"]] = quote(entry["column"])
        known: dict[str, list[str]] = defaultdict(list)
        for name, type_ in self.erasure_filter.inputs.values():
            known[name].append(type_)
        for column, (name, type_) in self.erasure_filter.inputs.items():
            takes_strangers = type_ == ("text" if "text" in known[name] else min(known[name]))
            values = [
                sql if other == type_ else self._converted(sql, type_)
                for other, sql in stored[name].items()
                if other == type_ or (takes_strangers and other not in known[name])
            ]
            value = f"coalesce({', '.join(values)}, null)" if len(values) > 1 else "".join(values) or "null"
            listed.append(f"cast({value} as {self.warehouse.sql_type(type_)}) as {quote(column)}")
        return f"(select {', '.join(listed)} {self._chosen()}) as adapted"

    def _converted(self, sql: str, type_: str) -> str:
        text = f"cast({sql} as {self.warehouse.sql_type('text')})"
        if type_ != "integer":
            return f"try_cast({text} as {self.warehouse.sql_type(type_)})"
        # A plain cast would round 7.5 into someone else's number.
        number = f"try_cast({text} as decimal(38,12))"
        return f"case when {number} % 1 = 0 then try_cast({number} as bigint) end"
