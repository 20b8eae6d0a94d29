"""Stops a load in which the erased rows cannot be told from the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lakemill.governance.erasure.registry import ErasureFilter, Matcher, Probe, Registry, Rows
from lakemill.governance.erasure.registry.fields import folded, spelled
from lakemill.governance.erasure.registry.filters import MENTION, OWN_COLUMNS
from lakemill.governance.erasure.registry.routes import Route
from lakemill.seeds.records import Feed
from lakemill.warehouse import Warehouse

_GUESS = "_guess"


@dataclass(frozen=True)
class Doubt:
    erasures: Sequence[str]
    place: str
    """What `erase --finish --leave` takes, to go on all the same."""
    why: str


@dataclass(frozen=True)
class Applied:
    """A filter on the rows of one read."""

    route: Route
    matchers: list[Matcher]

    @property
    def matcher(self) -> Matcher:
        return self.matchers[-1]

    def concerns(self, probe: Probe) -> bool:
        """False if this feed never had the probe's fields, as one of several sources may not."""
        route, columns = self.route, self.route.erasure_filter.columns
        fields = [name for name in probe.columns if columns[name]["fields"]]
        if probe not in self.matcher.chosen or not route.places.keys() >= set(fields):
            return False
        has_had = all(any(map(self.matcher.rows.find, route.names(name))) for name in fields)
        return has_had or (route.is_own and not route.is_new_source)

    def lacking(self, probe: Probe) -> list[str]:
        """The columns that it needs and the source no longer sends. A derived one may rest on any."""
        needed = [name for name in probe.columns if name != "_source"]
        if not self.route.places.keys() >= set(needed):
            needed = list(self.route.places)
        return [name for name in needed if not any(map(self.matcher.rows.has, self.route.names(name)))]

    def rows(self, condition: str) -> str:
        return f"select _row from {self.matcher.values} where true and {condition}"

    def has_value(self, column: str) -> str:
        return f"{self.matcher.text('raw' if column in self.route.places else 'clean', column)} is not null"


class Doubts:
    def __init__(self, warehouse: Warehouse, registry: Registry, feed: Feed, erased: str) -> None:
        """`erased` is a query for the rows that are left out in any case."""
        self.warehouse, self.registry, self.feed, self.erased = warehouse, registry, feed, erased
        self.table = f"{feed.domain}.{feed.table}"
        self.columns_seed = f"seeds/{feed.domain}/{feed.domain}_columns.csv"

    def about(self, applied: Sequence[Applied]) -> Iterator[Doubt]:
        # Most erasures go by the same columns, and are looked at once.
        alike: dict[tuple[tuple[int, Probe], ...], list[str]] = defaultdict(list)
        for erasure, owned in self.registry.digests.items():
            probes = tuple(
                (number, probe)
                for number, each in enumerate(applied)
                for probe in sorted(owned.get(each.route.erasure_filter.id, ()))
                if each.concerns(probe)
            )
            if probes and erasure:
                alike[probes].append(erasure)
        for probes, erasures in alike.items():
            ways = [(applied[number], probe) for number, probe in probes]
            usable = [(each, probe) for each, probe in ways if not each.lacking(probe)]
            if not usable:
                yield self._field_is_gone(erasures, *ways[-1])
            elif doubt := self._only_a_new_key(erasures, usable):
                yield doubt
            for each, probe in ways:
                yield from self._in_new_fields(erasures, each, probe)

    def about_former_table(self, applied: Applied) -> Iterator[Doubt]:
        """The filter's table has left the seeds, and this one came later and looks like it."""
        erasure_filter = applied.route.erasure_filter
        if self._any(" union all ".join(matcher.erased_rows() for matcher in applied.matchers)):
            former = ".".join(erasure_filter.name)
            yield Doubt(
                self.registry.erasures_of(erasure_filter),
                self.table,
                f"It has a person who was erased from {former}, which has left the seeds."
                f" If this is that table, set formerly to {former} at {self.feed.place}.",
            )

    def _field_is_gone(self, erasures: list[str], applied: Applied, probe: Probe) -> Doubt:
        column = applied.lacking(probe)[0]
        old = applied.route.names(column)[0]
        new = [name for name in _new_fields(applied) if applied.matcher.rows.has(name)]
        keys = [name for name in self.feed.keys if folded(name) in map(folded, new)]
        return Doubt(
            erasures,
            f"{self.table}.{column}",
            f'An erasure knows its rows by "{old}", which the source no longer sends. '
            + self._renaming(old, (keys or new)[0] if len(keys or new) == 1 else ""),
        )

    def _only_a_new_key(self, erasures: list[str], ways: list[tuple[Applied, Probe]]) -> Doubt | None:
        """A row with none of the values that the erasure knows would still be published under its key."""
        keys, (first, probe) = set(map(folded, self.feed.keys)), ways[0]
        known = [[set(map(folded, a.route.names(c))) for c in p.columns if c != "_source"] for a, p in ways]
        if not (keys and first.route.is_own) or any(all(keys & names for names in each) for each in known):
            return None
        rows = first.matcher.rows
        has_key = " and ".join(f"{rows.text(self.warehouse, [key])} is not null" for key in self.feed.keys)
        keyless = " union all ".join(dict.fromkeys(applied.rows("not _has_key") for applied, _ in ways))
        told = " union all ".join(a.rows(" and ".join(map(a.has_value, p.columns))) for a, p in ways)
        if not self._any(
            f"select _row from {rows.relation} where _fault is null and {has_key}"
            f" and _row in ({keyless}) and _row not in ({told})"
        ):
            return None
        column = probe.columns[-1]
        old = next(iter(first.route.names(column)), column)
        return Doubt(
            erasures,
            f"{self.table}.{column}",
            f'An erasure knows its rows by "{old}", and some rows have only {"|".join(self.feed.keys)}. '
            + self._renaming(old, self.feed.keys[0] if len(self.feed.keys) == 1 else ""),
        )

    def _in_new_fields(self, erasures: list[str], applied: Applied, probe: Probe) -> Iterator[Doubt]:
        """Among the rows that lack one of its values, looks for it in the fields that have come since."""
        new = _new_fields(applied)
        for column in (name for name in probe.columns if name in applied.route.places):
            place, rows = applied.route.places[column], applied.matcher.rows
            documents = [name for name in new if rows.entries_of(name)[0]["type"] == "json"]
            documents += [
                found[0] for found in map(rows.find, applied.route.names(column)) if found and found[1]
            ]
            blank = applied.rows(f"not {applied.has_value(column)}")
            lacking = f"{rows.relation} where _row in ({blank}) and _row not in ({self.erased})"
            if not (new or documents) or not self._any(f"select _row from {lacking}"):
                continue
            whole = self._guessed(applied, probe, column, new, lacking) if new else []
            for name in [*whole, *(n for n in dict.fromkeys(documents) if self._mentions(rows, n, lacking))]:
                yield Doubt(
                    erasures,
                    f"{self.table}.{name}",
                    f'Rows with no "{spelled(place)}" have an erased person\'s in "{name}". '
                    + self._renaming(spelled(place), name if name in whole else ""),
                )

    def _guessed(
        self, applied: Applied, probe: Probe, column: str, new: list[str], lacking: str
    ) -> list[str]:
        """The fields that, read as the column, make one of the rows an erased one."""
        warehouse, rows = self.warehouse, applied.matcher.rows
        numbers = " union all ".join(f"select {number} as _field" for number in range(len(new)))
        guess = " ".join(f"when {n} then {rows.text(warehouse, [name])}" for n, name in enumerate(new))
        stored = sorted({warehouse.quote(entry["column"]) for entry in rows.entries if entry.get("column")})
        guessing = Rows(
            f"(select _row * {len(new)} + _field as _row, case _field {guess} end as {_GUESS},"
            f" {', '.join([*OWN_COLUMNS, '_source', *stored])}"
            f" from (select * from {lacking}) as lacking cross join ({numbers}) as fields) as guessing",
            [*rows.entries, dict.fromkeys(("field", "name", "column"), _GUESS) | {"type": "text"}],
            rows.sources,
            {**rows.moved, applied.route.places[column]: [_GUESS]},
        )
        matcher = replace(applied.matcher, rows=guessing)
        found = matcher.distinct(f"_row % {len(new)}", matcher.matches([probe]))
        return [new[number] for number in sorted(map(int, found))]

    def _mentions(self, rows: Rows, name: str, lacking: str) -> bool:
        key, mentions = self.registry.key, self.registry.of_kind(MENTION)
        query = f"select distinct {rows.text(self.warehouse, [name])} as document from {lacking}"
        batches = self.warehouse.batches(query) if mentions else ()
        texts = [batch.column(0) for batch in batches]
        return any(key and text and key.is_mentioned(mentions, text) for t in texts for text in t.to_pylist())

    def _renaming(self, old: str, new: str) -> str:
        return (
            f"If it was renamed, give its row in {self.columns_seed} the source_column"
            f" {new or 'that it has now'} and formerly {old}."
        )

    def _any(self, query: str) -> bool:
        return bool(self.warehouse.rows(f"select 1 as one from ({query}) as found limit 1"))


def resembles(erasure_filter: ErasureFilter, names: set[str]) -> bool:
    """Whether these folded names are most of the fields that the filter's table had."""
    then = {folded(name) for name, _ in erasure_filter.inputs.values()}
    return 2 * len(then & names) > len(then)


def _new_fields(applied: Applied) -> list[str]:
    known = {folded(name) for name, _ in applied.route.erasure_filter.inputs.values()}
    known |= {folded(name) for names in applied.route.moved.values() for name in names}
    return list(
        dict.fromkeys(
            entry["field"]
            for entry in applied.matcher.rows.entries
            if entry.get("column") and entry["type"] != "binary" and folded(entry["name"]) not in known
        )
    )
