"""A table's cleansing as it was at an erasure. It turns raw rows into the values that the digests are of."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from lakemill.governance.erasure.registry.fields import Place, Rows
from lakemill.governance.erasure.registry.key import Key
from lakemill.seeds.records import Feed
from lakemill.warehouse import Warehouse
from lakemill.warehouse.salt import SCHEMA

TOMBSTONES = "tombstones"
MESSAGE = "_message"
IDENTIFIERS = ("key", "name", "fact", "quote")
OWN_COLUMNS = ("_op", "_load", "_loaded_at", "_origin", "_sequence", "_fault", MESSAGE)


class Probe(NamedTuple):
    """What a digest is of."""

    kind: Literal["clean", "raw", "mention", "seeds", "key", "name", "fact", "quote"]
    """Cleansed values find rows, raw ones find spooled and archived records, and mentions search text.

    `seeds` is the fingerprint of the seeds that the filter was made from. The rest are `IDENTIFIERS`, which
    find the person in tables that no rule describes, and in messages.
    """
    columns: tuple[str, ...] = ()


MENTION, SEEDS, QUOTE = Probe("mention"), Probe("seeds"), Probe("quote")


def object_of(feed: Feed) -> list[str]:
    return [feed.connection.name, feed.object, feed.options.get("sheet", "")]


@dataclass(eq=False)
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

    @property
    def name(self) -> tuple[str, str]:
        return self.domain, self.table

    def places(self, source: str) -> dict[str, Place]:
        """Where each column came from in this source."""
        return {
            name: (place[0], place[1])
            for name, column in self.columns.items()
            for its_source, place in column["fields"].items()
            if source == its_source
        }

    def probes(self, kind: str) -> list[Probe]:
        return [probe for probe, digests in self.digests.items() if probe.kind == kind and digests]


@dataclass
class Matcher:
    """One filter over some rows. `values` is their relation, in which the other methods' SQL holds."""

    warehouse: Warehouse
    key: Key
    erasure_filter: ErasureFilter
    rows: Rows
    probes: Sequence[Probe] | None = None
    """Those that apply to these rows. By default, all of cleansed values."""

    @property
    def chosen(self) -> Sequence[Probe]:
        return self.erasure_filter.probes("clean") if self.probes is None else self.probes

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
        chosen = self.chosen if probes is None else probes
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
        for probe in self.chosen:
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
        for batch in self.warehouse.batches(f"select {listed} {self._from()} and _fault is not null"):
            for row in batch.to_pylist():
                number = row.pop("_row")
                if any(self.key.is_mentioned(mentions, text) for text in row.values() if text):
                    yield number

    def _digests(self, probe: Probe) -> str:
        if not self.erasure_filter.stored_as:
            return ", ".join(f"'{digest}'" for digest in sorted(self.erasure_filter.digests[probe])) or "'-'"
        which = f"sieve = '{self.erasure_filter.id}' and probe = {self.warehouse.literal(json.dumps(probe))}"
        return f"select digest from {SCHEMA}.{TOMBSTONES} where {which}"

    def _from(self) -> str:
        sources = ", ".join(map(self.warehouse.literal, self.rows.sources or ()))
        only = f" and _source in ({sources})" if sources else ""
        return f"from {self.rows.relation} where _op <> 'retract'{only}"

    def _adapted(self) -> str:
        """The rows under the columns that the filter was made for, though retyped or renamed since."""
        literal, sources = self.warehouse.literal, self.rows.sources or {}
        renamed = " ".join(f"when {literal(now)} then {literal(then)}" for now, then in sources.items())
        source = f"case _source {renamed} end" if renamed else "_source"
        places = {place for then in sources.values() for place in self.erasure_filter.places(then).values()}
        inputs = self.rows.inputs(self.warehouse, self.erasure_filter.inputs, places)
        listed = ["_row", f"{source} as _source", *OWN_COLUMNS, *inputs]
        return f"(select {', '.join(listed)} {self._from()}) as adapted"
