"""The source columns that the seeds name, and what to do when a read lacks one."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

from lakemill.pipeline.ingest.columns import Entry, fold
from lakemill.seeds.records import Column, Feed, Table
from lakemill_sources.contract import SourceError


def listed_columns(table: Table, feed: Feed, creating_rules: frozenset[str]) -> tuple[str, ...]:
    """Fields or JSON paths. A column that a rule derives is not the source's to give."""
    derived = {rule.column for rule in table.rules if rule.name in creating_rules}
    names = [
        column.source_column or column.name
        for column in _columns(table, feed)
        if column.source_column or column.name not in derived
    ]
    names += [*feed.keys, *feed.order_by, feed.cursor]
    return tuple(dict.fromkeys(name for name in names if name and name.lower() != "_origin"))


def renamed_columns(table: Table, feed: Feed) -> tuple[tuple[str, ...], ...]:
    """For each column with `formerly`, the source's name for it and then its earlier ones."""
    return tuple(
        (column.source_column or column.name, *column.formerly)
        for column in _columns(table, feed)
        if column.formerly
    )


def reads_origin(table: Table, feed: Feed) -> bool:
    names = (*feed.keys, *feed.order_by, *(column.source_column for column in _columns(table, feed)))
    return "_origin" in map(str.lower, names)


def named(names: Iterable[str], entries: Iterable[Entry]) -> list[Entry]:
    """The entries of these fields, or of the roots of these paths."""
    roots = {fold(root) for name in names for root in _roots(name)}
    return [entry for entry in entries if fold(entry.field) in roots or fold(entry.name) in roots]


def require(
    table: Table, feed: Feed, wanted: Sequence[Sequence[str]], before: Sequence[Entry], now: Sequence[Entry]
) -> None:
    """Fail unless the source has each wanted column under one of its names."""
    offered = {fold(name) for entry in now for name in (entry.field, entry.name)}
    missing = [
        names[0] for names in wanted if offered.isdisjoint(fold(root) for n in names for root in _roots(n))
    ]
    if not missing:
        return
    fields = list(dict.fromkeys(entry.field for entry in now))
    if not (advice := renaming_advice(table, feed, missing, before, fields)):
        nearest = [] if named(missing[:1], before) else difflib.get_close_matches(missing[0], fields, 1)
        advice = f'Did you mean "{nearest[0]}"? ' if nearest else ""
        advice += "Restore it at the source, or correct the seeds."
    names = ", ".join(f'"{name}"' for name in missing)
    shown = ", ".join(fields[:20]) + (", ..." if len(fields) > 20 else "")
    raise SourceError(
        f"The source has no column {names}, which the seeds name. {advice} The source has: {shown}."
    )


def renaming_advice(
    table: Table, feed: Feed, missing: Sequence[str], before: Sequence[Entry], fields: Sequence[str]
) -> str:
    """The cells to fill in if these columns now come as fields that have just appeared. Blank if none has."""
    had = [entry for entry in before if entry.present]
    known = {fold(name) for entry in had for name in (entry.field, entry.name)}
    known |= set(map(fold, listed_columns(table, feed, frozenset())))
    appeared = [field for field in fields if fold(field) not in known]
    # A file that has lost its header has values for names, and no message may quote those.
    if len(appeared) == len(fields):
        return ""
    every_name = {names[0]: names for names in renamed_columns(table, feed)}
    lost = (named(every_name.get(name, [name]), had) for name in missing)
    gone = {entries[-1].field: entries[-1] for entries in lost if entries}
    return _cells(table, feed, gone, _paired(list(gone), appeared, had, fields))


def unexplained_rename(
    table: Table, feed: Feed, wanted: Sequence[Sequence[str]], before: Sequence[Entry], now: Sequence[Entry]
) -> str:
    """Advice if a field went as another came, and earlier rows would lose their values were it a rename."""
    had = [entry for entry in before if entry.present]
    present, known = {entry.name for entry in now}, {entry.name for entry in before}
    explained = {
        entry.name for names in renamed_columns(table, feed) for entry in named(names, [*before, *now])
    }
    gone = {entry.field: entry for entry in had if entry.column and entry.name not in present | explained}
    appeared = [entry for entry in now if entry.name not in known | explained]
    if table.history != "scd2" or table.option("columns") == "listed":
        appeared = named((name for names in wanted for name in names), appeared)
    fields = list(dict.fromkeys(entry.field for entry in now))
    pairs = _paired(list(gone), list(dict.fromkeys(entry.field for entry in appeared)), had, fields)
    if not pairs:
        return ""
    changes = ", and ".join(f'"{old}" went as "{new}" came' for old, new in pairs.items())
    return (
        f"At the source, {changes}, so nothing was changed. {_cells(table, feed, gone, pairs)} If they are"
        f" different columns, run again with --accept-shrink --select {feed.domain}.{feed.table}."
    )


def _paired(
    gone: Sequence[str], appeared: Sequence[str], had: Sequence[Entry], fields: Sequence[str]
) -> dict[str, str]:
    """The likeliest new name of each field: one in the same place, else the one spelled most alike."""
    old_places = {name: place for place, name in enumerate(dict.fromkeys(entry.field for entry in had))}
    new_places = {name: place for place, name in enumerate(fields)}
    pairs: dict[str, str] = {}
    left = list(appeared[:200])
    for old in gone[: min(len(left), 20)] if len(gone) <= len(left) else _most_alike(gone, left):
        pairs[old] = max(left, key=lambda new: (old_places[old] == new_places[new], _likeness(old, new)))
        left.remove(pairs[old])
    return pairs


def _most_alike(gone: Sequence[str], appeared: Sequence[str]) -> list[str]:
    ranked = sorted(gone[:200], key=lambda old: -max((_likeness(old, new) for new in appeared), default=0))
    return ranked[: min(len(appeared), 20)]


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, fold(one), fold(other)).ratio()


def _cells(table: Table, feed: Feed, gone: Mapping[str, Entry], pairs: Mapping[str, str]) -> str:
    advice = []
    for old, new in pairs.items():
        spellings = {fold(old), fold(gone[old].name), fold(new)}
        rows = [
            column
            for column in _columns(table, feed)
            if spellings & set(map(fold, (column.source_column or column.name, *column.formerly)))
        ]
        if rows:
            formerly = "|".join(dict.fromkeys((*rows[0].formerly, old)))
            cells = f"set source_column to {new} and formerly to {formerly} at {rows[0].place}"
        else:
            cells = (
                f"add a row to seeds/{feed.domain}/{feed.domain}_columns.csv with table {feed.table}, column"
                f" {gone[old].name}, source_column {new} and formerly {old}"
            )
        uses = {"keys": feed.keys, "cursor": (feed.cursor,), "order_by": feed.order_by}
        if headers := [header for header, names in uses.items() if named(filter(None, names), [gone[old]])]:
            cells += f", and write {new} in {' and '.join(headers)} at {feed.place}"
        advice.append(f'If "{old}" is now "{new}", {cells}.')
    return " ".join(advice)


def _columns(table: Table, feed: Feed) -> Iterable[Column]:
    columns = {column.name: column for column in table.columns if not column.connection}
    columns |= {column.name: column for column in table.columns if column.connection == feed.source}
    return columns.values()


def _roots(path: str) -> list[str]:
    """A field's name may itself hold dots, so any start of the path may be the field."""
    bare = path.removeprefix("$.")
    return [path, bare, *(bare[: step.start()] for step in re.finditer(r"[.\[]", bare))]
