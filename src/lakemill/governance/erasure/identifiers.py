"""Knows a person's rows by their values, in tables that no rule describes.

Identifiers are digests of what only the erased rows hold, kept until the erasure has left the project.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lakemill.governance.erasure.registry import ErasureFilter, Key, Probe
from lakemill.governance.erasure.registry.filters import QUOTE
from lakemill.seeds.names import snake_case
from lakemill.warehouse import Warehouse

FACT = Probe("fact")
COLUMNS_A_STATEMENT = 50
SEARCHED = ("text", "json", "integer", "decimal", "date")
# Six characters with a letter among them. Numbers, dates and short codes turn up by chance.
_TELLING = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=.*[^\W\d_]).{6}", re.DOTALL)

Identifiers = dict[Probe, set[str]]
Columns = tuple[str, ...]


def naming(key: Key, columns: Columns, values: Sequence[str]) -> Identifiers:
    """The identifier of a value that says who a row is about."""
    plain = [value.strip(" ").lower() for value in values]
    return {Probe("name" if any(map(_TELLING.match, plain)) else "key", columns): {key.digest(plain)}}


def naming_columns(filters: Iterable[ErasureFilter]) -> set[Columns]:
    """The columns by which the filters tell rows, as silver calls them and as each source does."""
    found = set()
    for erasure_filter in filters:
        for probe in erasure_filter.probes("clean"):
            names = [name for name in probe.columns if name != "_source"]
            found.add(tuple(name.partition(" in ")[0] for name in names))
            for source in (feed["source"] for feed in erasure_filter.feeds):
                places = [erasure_filter.columns[name]["fields"].get(source) for name in names]
                if all(place and not place[1] for place in places):
                    found.add(tuple(snake_case(place[0]) for place in places))
    return found - {()}


def telling_columns(filters: Sequence[ErasureFilter]) -> Callable[[str], bool]:
    """Of the named tables' columns, those that point at nothing else. With no such table, none."""
    pointing = set()
    for erasure_filter in filters:
        for name, column in erasure_filter.columns.items():
            if " in " in name:
                pointing |= {
                    name.partition(" in ")[0],
                    *(snake_case(f[0]) for f in column["fields"].values()),
                }
    return lambda name: bool(filters) and name not in pointing


@dataclass
class Matches:
    """Conditions on the rows of one table."""

    certain: str
    """It has their key and another value of theirs, or a key too long for chance."""
    likely: str
    """It has a text that only they had."""
    possible: str
    """It has their key, which may mean something else there."""

    @property
    def any(self) -> str:
        return _either([self.certain, self.likely, self.possible])


class Cells:
    """One table's values, without their letter case and surrounding spaces."""

    def __init__(self, warehouse: Warehouse, key: Key, relation: str, types: Mapping[str, str]) -> None:
        self.warehouse, self.key, self.relation = warehouse, key, relation
        self.types = {name: type_ for name, type_ in types.items() if type_.startswith(SEARCHED)}
        # A retyped column's sibling has its name, and a suffix.
        self.called = {name: snake_case(name.partition("__")[0] or name) for name in self.types}

    def identifiers(self, ids: str, names: Iterable[Columns], tells: Callable[[str], bool]) -> Identifiers:
        """Of the values that no rows hold but those whose `_row` is in the table `ids`.

        `tells` says, by a column's name, whether its texts are about the person.
        """
        named = dict(pair for name in sorted(names) for pair in self._named(name))
        texts = [(c,) for c, type_ in self.types.items() if type_ in ("text", "json") and c[0] != "_"]
        texts = [(column,) for (column,) in texts if tells(self.called[column])]
        groups, queries = list(dict.fromkeys([*named, *texts])), []
        theirs = f"(select distinct _row as _theirs from {ids}) as erased on _row = _theirs"
        for number, columns in enumerate(groups):
            value = self._joined(columns)
            queries.append(
                f"select {number} as number, {value} as found from {self.relation}"
                f" left join {theirs}"
                f" where {value} in (select {value} from {self.relation} join {theirs})"
                " group by 2 having count(_theirs) = count(*)"
            )
        identifiers: Identifiers = defaultdict(set)
        for row in self._gathered(queries):
            columns = groups[row["number"]]
            if columns in named:
                for probe, digests in naming(self.key, named[columns], row["found"].split("\x1f")).items():
                    identifiers[probe] |= digests
            elif _TELLING.match(row["found"]):
                identifiers[FACT].add(self.key.digest([row["found"]]))
            if _TELLING.match(row["found"]) and (mention := self.key.mention(row["found"])):
                identifiers[QUOTE].add(mention)
        return identifiers

    def matches(self, identifiers: Identifiers) -> Matches | None:
        """None if no cell has any of the identifiers."""
        names = [probe for probe in sorted(identifiers) if probe not in (FACT, QUOTE)]
        alike = {probe: [columns for columns, _ in self._named(probe.columns)] for probe in names}
        singles = [(column,) for column in self.types]
        found = self._found(
            {*singles, *(columns for same in alike.values() for columns in same)}, identifiers
        )
        if not found:
            return None

        def holding(probe: Probe, groups: Iterable[Columns]) -> list[str]:
            listed = ((g, found.get(g, set()) & identifiers.get(probe, set())) for g in groups)
            return [f"coalesce({self._digest(g)} in ({_listed(d)}), false)" for g, d in listed if d]

        fact, certain, possible = _either(holding(FACT, singles)), [], []
        for probe in names:
            in_place, anywhere = holding(probe, alike[probe]), holding(probe, singles)
            possible += in_place + (anywhere if probe.kind == "name" else [])
            # Once one row shows that the column means them, so do their versions that have nothing else.
            certain += [test for test in in_place if probe.kind == "name" or self.count(f"{test} and {fact}")]
            if probe.kind == "name" or not alike[probe]:
                certain += [f"({test} and {fact})" for test in anywhere]
        return Matches(_either(certain), fact, _either(possible))

    def count(self, condition: str) -> int:
        # Databricks reads `from t where (name)` as a table aliased "where", with a list of columns.
        query = f"select count(*) as counted from {self.relation} where true and {condition}"
        return int(self.warehouse.rows(query)[0]["counted"])

    def delete(self, condition: str) -> None:
        # Delta restricts subqueries in a delete, so the key is joined in.
        self.warehouse.execute(
            f"merge into {self.relation} as old using (select {self.key.sql} as _secret) as kept"
            f" on {condition.replace(self.key.sql, '_secret')} when matched then delete"
        )

    def _named(self, name: Columns) -> list[tuple[Columns, Columns]]:
        """Its columns that are called so, each with that name."""
        each = [[column for column, called in self.called.items() if called == part] for part in name]
        if len(name) == 1:
            return [((column,), name) for column in each[0]]
        return [(tuple(columns[0] for columns in each), name)] if all(each) else []

    def _found(self, groups: set[Columns], identifiers: Identifiers) -> dict[Columns, set[str]]:
        ordered, found = sorted(groups), defaultdict(set)
        queries = []
        for number, columns in enumerate(ordered):
            # A value is hashed once, however many rows have it.
            distinct = f"select distinct {', '.join(map(self.warehouse.quote, columns))} from {self.relation}"
            queries.append(
                f"select {number} as number, {self._digest(columns)} as found from ({distinct}) as d"
            )
        if sought := _listed({digest for digests in identifiers.values() for digest in digests}):
            for row in self._gathered(queries, f" where found in ({sought})"):
                found[ordered[row["number"]]].add(row["found"])
        return found

    def _gathered(self, queries: Sequence[str], where: str = "") -> Iterable[dict[str, Any]]:
        for start in range(0, len(queries), COLUMNS_A_STATEMENT):
            union = " union all ".join(queries[start : start + COLUMNS_A_STATEMENT])
            yield from self.warehouse.rows(f"select * from ({union}) as cells{where}")

    def _plain(self, column: str) -> str:
        return f"lower(trim(cast({self.warehouse.quote(column)} as {self.warehouse.sql_type('text')})))"

    def _joined(self, columns: Columns) -> str:
        return " || chr(31) || ".join(map(self._plain, columns))

    def _digest(self, columns: Columns) -> str:
        return self.key.digest_sql(self.warehouse, [self._plain(column) for column in columns])


def _either(tests: Iterable[str]) -> str:
    return f"({' or '.join(dict.fromkeys(tests)) or 'false'})"


def _listed(digests: set[str]) -> str:
    return ", ".join(f"'{digest}'" for digest in sorted(digests))
