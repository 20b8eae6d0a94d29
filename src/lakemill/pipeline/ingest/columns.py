"""Gives a read's fields their names and bronze columns, and finds drift."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from lakemill.pipeline.ingest.canonical import MAX_PRECISION, decimal_digits
from lakemill.pipeline.ingest.outcome import Drift
from lakemill.pipeline.ingest.shape import Shape, Slot
from lakemill.seeds.names import snake_case
from lakemill_sources.contract import SourceError

SYSTEM = {
    "_row": "integer",
    "_op": "text",
    "_load": "integer",
    "_loaded_at": "timestamptz",
    "_source": "text",
    "_origin": "text",
    "_sequence": "text",
    "_message": "text",
    "_fault": "text",
}
# Unity Catalog takes 255 characters, and suffixes need room.
MOST_FIELDS = 20_000
LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Entry:
    source: str
    field: str
    name: str
    column: str | None
    type: str
    present: bool = True


@dataclass(frozen=True)
class Layout:
    """A table's columns once a read is in it."""

    entries: tuple[Entry, ...]
    types: Mapping[str, str]
    """The type of each bronze column that this source fills, or once did."""
    fills: Mapping[str, Sequence[Slot]]
    """The landing columns that hold each bronze column's new values."""
    drift: tuple[Drift, ...]


def fold(name: str) -> str:
    """What is left of a name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name)).casefold() or name


def lay_out(
    known: Sequence[Entry], source: str, shape: Shape, *, complete: bool, physical: Mapping[str, str]
) -> Layout:
    """`complete` says that a field which the read lacks was dropped. `physical` is what the table has now."""
    own = [entry for entry in known if entry.source == source]
    if len({entry.field for entry in own}.union(shape.fields)) > MOST_FIELDS:
        raise SourceError(
            f"This load would bring the table to over {MOST_FIELDS:,} columns. If its records use data as"
            " field names, have the source nest those under one field."
        )
    names = _names(own, shape)
    slots: dict[str, list[Slot]] = defaultdict(list)
    for slot in shape.slots.values():
        slots[names[slot.field]].append(slot)
    before: dict[str, dict[str, str]] = defaultdict(dict)
    spellings: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in own:
        if entry.column:
            before[entry.name][entry.type] = entry.column
    for field, name in names.items():
        spellings[name][field] = None

    store = _Store(known, names.values(), physical)
    was_present = {entry.name: entry.present for entry in own}
    entries, fills, drift = [], defaultdict(list), []
    for name, fields in spellings.items():
        columns = dict(before[name])
        for slot, type_ in _placed(slots[name], list(columns)):
            columns[type_] = store.column(name, type_)
            if slot.has_values:
                fills[columns[type_]].append(slot)
        present = bool(slots[name]) or (was_present[name] and not complete)
        stored: dict[str, str | None] = {**columns} or {"null": None}
        entries += [
            Entry(source, field, name, column, type_, present)
            for field in fields
            for type_, column in stored.items()
        ]
        if own:
            drift += _drift(name, was_present.get(name, False), present, list(before[name]), list(columns))

    order: dict[tuple[str, str], int] = {}
    for entry in (*known, *entries):
        order.setdefault((entry.source, entry.field), len(order))
    entries += [entry for entry in known if entry.source != source]
    entries.sort(key=lambda entry: order[entry.source, entry.field])
    types = {entry.column: entry.type for entry in entries if entry.column and entry.source == source}
    return Layout(tuple(entries), types, dict(fills), tuple(drift))


def retired(entries: Iterable[Entry], sources: Iterable[str]) -> tuple[Entry, ...]:
    """The entries, with the columns of these sources marked as dropped."""
    gone = set(sources)
    return tuple(replace(entry, present=False) if entry.source in gone else entry for entry in entries)


def _names(own: Sequence[Entry], shape: Shape) -> dict[str, str]:
    """The name of every field that the source has or had. None depends on the order of the fields."""
    names = {entry.field: entry.name for entry in own}
    alike: dict[str, list[str]] = defaultdict(list)
    for field in dict.fromkeys([*names, *sorted(shape.fields)]):
        alike[fold(field)].append(field)

    positions = {field: position for position, field in enumerate(shape.fields, 1)}
    wanting: dict[str, list[list[str]]] = defaultdict(list)
    for fields in alike.values():
        for group in _same_columns(fields, names, shape):
            if group[0] in names:
                names.update(dict.fromkeys(group, names[group[0]]))
            else:
                wanted = max((snake_case(field) for field in group), key=lambda name: name.count("_"))
                wanting[wanted.lstrip("_")[:LONGEST_NAME] or f"column_{positions[group[0]]}"].append(group)

    given = set(names.values())
    taken = given | set(wanting)
    for wanted, groups in sorted(wanting.items()):
        for group in groups:
            name = wanted
            if wanted in given or (len(groups) > 1 and wanted not in group):
                digest = hashlib.sha256(group[0].encode()).hexdigest()
                name = next(n for size in range(4, 65) if (n := f"{wanted}_{digest[:size]}") not in taken)
                taken.add(name)
            names.update(dict.fromkeys(group, name))
    return {field: names[field] for field in (*(entry.field for entry in own), *shape.fields)}


def _same_columns(fields: Sequence[str], names: dict[str, str], shape: Shape) -> list[list[str]]:
    """Groups spellings of one name into columns. Two that came in one batch are different columns.

    A field that has to leave the column that it shared is taken out of `names`.
    """
    groups: list[list[str]] = []
    for field in fields:
        beside = {other for batch in shape.together if field in batch for other in fields if other in batch}
        fitting = [group for group in groups if beside.isdisjoint(group)]
        if field in names:
            fitting = [group for group in fitting if names.get(group[0]) == names[field]]
            if not fitting and any(names.get(group[0]) == names[field] for group in groups):
                del names[field]
        if fitting:
            fitting[0].append(field)
        else:
            groups.append([field])
    return groups


def _placed(slots: Sequence[Slot], existing: list[str]) -> list[tuple[Slot, str]]:
    """The type in which each slot is stored. A type that came with no value adds no sibling."""
    typed = [slot for slot in slots if slot.has_values]
    if not typed and not existing:
        typed = [slot for slot in slots if slot.type != "null"][:1]
    decimals = [digits for slot in typed if (digits := decimal_digits(slot.type))]
    wider = list(existing)
    if decimals:
        whole, scale = map(max, zip(*decimals, strict=True))
        if whole + scale <= MAX_PRECISION:
            wider.append(f"decimal({whole + scale},{scale})")
    return [(slot, next((type_ for type_ in wider if _holds(type_, slot.type)), slot.type)) for slot in typed]


def _holds(wide: str, narrow: str) -> bool:
    room, needed = decimal_digits(wide), decimal_digits(narrow)
    return room[0] >= needed[0] and room[1] >= needed[1] if room and needed else wide == narrow


def _drift(name: str, was_present: bool, present: bool, old: list[str], new: list[str]) -> list[Drift]:
    if was_present != present:
        type_ = new[-1] if new else None
        return [Drift(name, "added", new_type=type_) if present else Drift(name, "dropped", old_type=type_)]
    return [Drift(name, "retyped", old[-1], type_) for type_ in new[len(old) :]] if old else []


class _Store:
    """Hands out bronze columns. Sources share one when its name and type agree."""

    def __init__(self, known: Sequence[Entry], names: Iterable[str], physical: Mapping[str, str]) -> None:
        self.columns = {(entry.name, entry.type): entry.column for entry in known if entry.column}
        self.used = set(self.columns.values())
        self.names = set(names)
        self.physical = physical

    def column(self, name: str, type_: str) -> str:
        if (name, type_) not in self.columns:
            column = name
            if not self._free(column, type_):
                column = f"{name}__{re.sub(r'[(,]', '_', type_).rstrip(')')}"
                while column in self.names or not self._free(column, type_):
                    column += "_"
            self.columns[name, type_] = column
            self.used.add(column)
        return self.columns[name, type_]

    def _free(self, column: str, type_: str) -> bool:
        # A load that died on Databricks may have left a column that no entry names.
        stored = "text" if type_ == "json" else type_
        return column not in self.used and self.physical.get(column, stored) == stored
