"""Which column of bronze each column of a silver table is read from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lakemill import kinds
from lakemill.seeds.cells import CellError
from lakemill.seeds.columns import find_column
from lakemill.seeds.json_paths import read_path
from lakemill.seeds.names import suggest
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.shapes import without_blanks
from lakemill.seeds.plans.sources import SourceField
from lakemill.seeds.records import Column, Feed, Table
from lakemill.seeds.usage import is_pattern

ORIGIN = "_origin"
Spot = tuple[str, tuple[str | int, ...]]
"""A field's name in bronze, and a path into it."""


@dataclass
class Source:
    """What one feed has brought."""

    feed: Feed
    fields: dict[str, list[SourceField]]
    """By name, with an entry for each spelling and type."""
    published_as: dict[Spot, str]

    def find(self, typed: str, *, with_path: bool = True) -> Spot | None:
        """What a person means by a source column: a field, or failing that a path into one."""
        if typed.lower() == ORIGIN:
            return ORIGIN, ()
        entries = [entry for variants in self.fields.values() for entry in variants]
        for is_meant in (lambda e: e.field == typed, lambda e: typed.lower() in (e.field.lower(), e.name)):
            if name := next((entry.name for entry in entries if is_meant(entry)), None):
                return name, ()
        path = re.fullmatch(r"(?:\$\.)?([^.\[]+)(?:\.(.+)|(\[.+))?", typed) if with_path else None
        if path and path[1] != typed and (root := self.find(path[1], with_path=False)):
            return root[0], tuple(read_path(path[2] or path[3] or ""))
        return (name, ()) if (name := find_column(typed, self.fields)) else None

    def require(self, typed: str) -> None:
        """Refuses a field that was not found, unless this source may yet bring it."""
        if self.fields and not kinds.kind(self.feed.connection.kind).sparse:
            known = [variants[0].field for variants in self.fields.values()]
            raise CellError(
                f'{self.feed.source} brought no column "{typed}" to {self.feed.table}. '
                f"{suggest(typed, known)} If the source has only just gained it, run `lakemill ingest` first."
            )


class Arrivals:
    """Fills a draft's columns: those that the seeds list, those that pass through, and derived ones."""

    def __init__(self, draft: Draft, table: Table, fields: Sequence[SourceField]) -> None:
        self.draft, self.table = draft, table
        self.sources = [Source(feed, {}, {}) for feed in table.feeds]
        for source in self.sources:
            for entry in (entry for entry in fields if entry.source == source.feed.source.lower()):
                source.fields.setdefault(entry.name, []).append(entry)
        self.is_listed = table.option("columns") == "listed"
        self.is_loaded = any(source.fields for source in self.sources)
        self.listed: dict[str, list[Column]] = {}
        for row in table.columns:
            self.listed.setdefault(row.name, []).append(row)
        creating = (rule for rule in draft.rules if draft.catalogue[rule.name].column == "creates")
        self.derived = list(dict.fromkeys(rule.column for rule in creating if not is_pattern(rule.column)))
        self.spots: dict[str, list[tuple[Source, Spot]]] = {}
        self.maybe_absent: list[str] = []
        """The columns that no row may have a value for, if their `source_column` is wrong."""

    def fill(self) -> None:
        draft = self.draft
        draft.is_sketch = not self.is_loaded and not self.is_listed
        for source in self.sources:
            self._find_listed(source)
            self._pass_through(source)
        # Columns keep the source's order, unless the seeds list them all.
        in_order = [
            s.published_as.get((name, ())) for s in self.sources for name in s.fields if not self.is_listed
        ]
        for name in dict.fromkeys([*filter(None, in_order), *self.listed, *self.spots]):
            is_derived = name in self.derived and name not in self.spots
            column = derived_column(name) if is_derived else self._arriving(name, self.spots.get(name, ()))
            column.is_published = name in self.listed or name in self.derived or not self.is_listed
            draft.columns[name] = column.describe(self.listed.get(name, []))
        for name in self.derived:
            if not find_column(name, draft.columns):
                draft.columns[name] = derived_column(name).describe([])

    def named_columns(self, header: str) -> list[str]:
        """The columns behind each feed's `keys` or `order_by`. Feeds that name any must agree."""
        chosen: list[str] = []
        for source in self.sources:
            feed = source.feed
            with self.draft.findings.at(feed.place, header):
                cursor = [feed.cursor] if feed.cursor and source.find(feed.cursor) else []
                typed = feed.keys if header == "keys" else feed.order_by or cursor
                names = [self._column_of(source, each) for each in typed]
                chosen = chosen or names
                if names != chosen and (names or header == "keys") and source.fields:
                    raise CellError(
                        f"the rows that feed {feed.table} disagree: {'|'.join(names)} here, and "
                        f"{'|'.join(chosen)} above. Map them to the same columns."
                    )
        return chosen

    def _find_listed(self, source: Source) -> None:
        for name, rows in self.listed.items():
            by_source = {row.connection: row for row in rows}
            row = by_source.get(source.feed.source.lower()) or by_source.get("")
            with self.draft.findings.at((row or rows[0]).place):
                spellings = [row.source_column or name, *row.formerly] if row else [name]
                spots = list(dict.fromkeys(filter(None, map(source.find, spellings))))
                for spot in spots:
                    self.spots.setdefault(name, []).append((source, spot))
                    source.published_as.setdefault(spot, name)
                if any(path for _, path in spots) or (row and not spots and name not in self.derived):
                    self.maybe_absent.append(name)
                if row and not spots and name not in self.derived:
                    source.require(spellings[0])

    def _pass_through(self, source: Source) -> None:
        for name, variants in source.fields.items():
            if (name, ()) in source.published_as:
                continue
            if name not in self.listed:
                self.spots.setdefault(name, []).append((source, (name, ())))
                source.published_as[name, ()] = name
            elif not self.is_listed and not any(
                s is source and at[0] == name for s, at in self.spots.get(name, ())
            ):
                with self.draft.findings.at(self.listed[name][0].place):
                    raise CellError(
                        f'the source has its own column "{variants[0].field}", which this name would hide. '
                        "Give that one another name, put it in formerly, or set columns=listed."
                    )

    def _column_of(self, source: Source, typed: str) -> str:
        columns, spot = self.draft.columns, source.find(typed)
        listed = (row.name for row in self.table.columns if row.source_column.lower() == typed.lower())
        name = (spot and source.published_as.get(spot)) or next(listed, None)
        if name := name or (None if typed.lower() == ORIGIN else find_column(typed, columns)):
            return name
        if not spot:
            source.require(typed)
        name = "_file" if typed.lower() == ORIGIN else re.sub(r"\W+", "_", typed.lower()).strip("_")
        if name not in columns:
            columns[name] = self._arriving(name, [(source, spot)] if spot else []).describe([])
            columns[name].is_published = False
        return name

    def _arriving(self, name: str, spots: Iterable[tuple[Source, Spot]]) -> Working:
        """Values of different types travel as text, and are converted once, to a type that holds them all."""
        column = Working(name, "text", is_sure=self.is_loaded, roots={name})
        for source, (found, path) in spots:
            feed, kind = source.feed, kinds.kind(source.feed.connection.kind)
            entries = source.fields.get(found) or [
                SourceField(feed.source.lower(), found, found, found, "text")
            ]
            steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
            column.origins.add((f"{feed.connection.name}:{feed.object}", entries[0].field + steps))
            column.fields.append((entries[0].source, found, path))
            column.is_loose |= found != ORIGIN and bool(path or not kind.is_database)
            for entry in {entry.column: entry for entry in reversed(entries)}.values():
                if not path or entry.type in ("text", "json", "null"):
                    pick = {
                        "source": entry.source,
                        "field": entry.field,
                        "column": entry.column,
                        "type": entry.type,
                    }
                    # Where records omit empty fields, an absent one is a null, and not a column to come.
                    column.picks.append(
                        pick | without_blanks(path=list(path), name=not kind.sparse and found)
                    )
        types = {"text" if "path" in pick else pick["type"] for pick in column.picks if pick["column"]}
        column.type = column.arrives_as = next(iter(types)) if len(types) == 1 else "text"
        column.wanted = _widest(types) if len(types) > 1 else column.type
        return column


def derived_column(name: str) -> Working:
    return Working(name, "text", has_value=False)


def _widest(types: set[str]) -> str:
    exact = [type_ for type_ in types if type_ == "integer" or type_.startswith("decimal")]
    if len(exact) == len(types):
        sizes = [[int(digits) for digits in re.findall(r"\d+", type_)] or [19, 0] for type_ in exact]
        whole, scale = max(precision - scale for precision, scale in sizes), max(scale for _, scale in sizes)
        if whole + scale <= 38:
            return f"decimal({whole + scale},{scale})"
    return {"double integer": "double", "date timestamp": "timestamp"}.get(" ".join(sorted(types)), "text")
