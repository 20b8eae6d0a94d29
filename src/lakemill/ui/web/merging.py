"""Merges two people's edits of the same rows. What cannot be kept from both is asked, and never guessed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Cells = dict[str, str]
Side = Literal["mine", "theirs"]
IDENTITIES = {
    "tables": ("table", "connection", "object"),
    "columns": ("table", "column", "connection"),
    "rules": ("table", "column", "rule"),
    "marts": ("mart", "kind", "name"),
    "blueprints": ("blueprint", "rule"),
    "connections": ("connection",),
    "assets": ("asset",),
}
"""The cells that say what a row is about."""
REPEATABLE = ("rules", "blueprints", "marts")
"""Seeds in which several rows may be about the same thing."""
MOST_COMPARED = 250_000


@dataclass(frozen=True)
class Conflict:
    id: str
    mine: list[Cells]
    """The row as that side has it: none if it was deleted, or several for a conflict of order."""
    theirs: list[Cells]
    headers: list[str] = field(default_factory=list)
    """The cells in question."""


@dataclass
class Merged:
    rows: list[Cells] = field(default_factory=list)
    origins: list[int | None] = field(default_factory=list)
    """For each row, its index among theirs."""
    conflicts: list[Conflict] = field(default_factory=list)
    """Those that `choices` does not settle. Until it does, `rows` has my side of them."""


def merge(
    seed: str,
    base: Sequence[Cells],
    mine: Sequence[Cells],
    theirs: Sequence[Cells],
    choices: Mapping[str, Side],
) -> Merged:
    merged, identity = Merged(), IDENTITIES[seed]
    my_ids = _ids(mine, "mine", _pair(base, mine, identity))
    their_ids = _ids(theirs, "theirs", _pair(base, theirs, identity))
    _join_additions(mine, my_ids, theirs, their_ids, () if seed in REPEATABLE else identity)
    old = {f"base {index}": row for index, row in enumerate(base)}
    ours, others = dict(zip(my_ids, mine, strict=True)), dict(zip(their_ids, theirs, strict=True))

    def is_mine(conflict: Conflict) -> bool:
        if conflict.id not in choices:
            merged.conflicts.append(conflict)
        return choices.get(conflict.id, "mine") == "mine"

    rows = {id_: _row(id_, old.get(id_), ours.get(id_), others.get(id_), is_mine) for id_ in ours | others}
    kept = {id_: row for id_, row in rows.items() if row}
    shared = [id_ for id_ in old if id_ in ours and id_ in others]
    my_order, their_order = (
        [id_ for id_ in ids if id_ in old and id_ in ours and id_ in others] for ids in (my_ids, their_ids)
    )
    leads = my_order != shared
    if leads and their_order not in (shared, my_order):
        moved = [(a, b) for a, b in zip(my_order, their_order, strict=True) if a != b]
        leads = is_mine(
            Conflict("order", [rows[a] or {} for a, _ in moved], [rows[b] or {} for _, b in moved])
        )
    positions = {id_: index for index, id_ in enumerate(their_ids)}
    for id_ in _woven(*((my_ids, their_ids) if leads else (their_ids, my_ids))):
        if id_ in kept:
            merged.rows.append(kept[id_])
            merged.origins.append(positions.get(id_))
    return merged


def replacements(
    seed: str, before: Sequence[Cells], after: Sequence[Cells]
) -> list[tuple[Cells, Cells | None]]:
    """Each row that changed or went, with what it became."""
    old, new = (
        [{header: cell for header, cell in row.items() if cell} for row in rows] for rows in (before, after)
    )
    became = {origin: new[index] for index, origin in _pair(old, new, IDENTITIES[seed]).items()}
    return [(row, became.get(index)) for index, row in enumerate(old) if became.get(index) != row]


def _ids(rows: Sequence[Cells], side: Side, pairs: Mapping[int, int]) -> list[str]:
    return [f"base {pairs[index]}" if index in pairs else f"{side} {index}" for index in range(len(rows))]


def _pair(base: Sequence[Cells], rows: Sequence[Cells], identity: Sequence[str]) -> dict[int, int]:
    """For each row, the base row that it was: an equal one, else the likest that is the same or near it."""
    pairs = _equal(dict(enumerate(base)), dict(enumerate(rows)), lambda row: frozenset(row.items()))
    taken = set(pairs.values())
    left = {index: row for index, row in enumerate(base) if index not in taken}
    right = {index: row for index, row in enumerate(rows) if index not in pairs}
    if len(left) * len(right) > MOST_COMPARED:
        return pairs | _equal(left, right, lambda row: _about(row, identity))
    candidates = []
    for index, row in right.items():
        for origin, before in left.items():
            differing = sum(row.get(header) != before.get(header) for header in row.keys() | before.keys())
            is_same = _about(row, identity) == _about(before, identity)
            if is_same or (differing == 1 and len(row) > 1):
                candidates.append((not is_same, differing, abs(index - origin), index, origin))
    for *_, index, origin in sorted(candidates):
        if index not in pairs and origin not in taken:
            pairs[index] = origin
            taken.add(origin)
    return pairs


def _about(row: Cells, identity: Sequence[str]) -> tuple[str, ...]:
    return tuple(row.get(header, "").lower() for header in identity)


def _equal(
    left: Mapping[int, Cells], right: Mapping[int, Cells], key: Callable[[Cells], Hashable]
) -> dict[int, int]:
    waiting = defaultdict(list)
    for index, row in reversed(list(left.items())):
        waiting[key(row)].append(index)
    return {index: waiting[key(row)].pop() for index, row in right.items() if waiting[key(row)]}


def _join_additions(
    mine: Sequence[Cells],
    my_ids: list[str],
    theirs: Sequence[Cells],
    their_ids: list[str],
    identity: Sequence[str],
) -> None:
    """A row that both added is one row."""
    left = {index: row for index, row in enumerate(theirs) if their_ids[index].startswith("theirs")}
    right = {index: row for index, row in enumerate(mine) if my_ids[index].startswith("mine")}
    same = _equal(left, right, lambda row: _about(row, identity) if identity else frozenset(row.items()))
    for index, other in same.items():
        my_ids[index] = their_ids[other]


def _row(
    id_: str, old: Cells | None, mine: Cells | None, theirs: Cells | None, is_mine: Callable[[Conflict], bool]
) -> Cells | None:
    if theirs in (old, mine):
        return mine
    if mine == old:
        return theirs
    if mine is None or theirs is None:
        return mine if is_mine(Conflict(id_, [mine] if mine else [], [theirs] if theirs else [])) else theirs
    before, headers = old or {}, list(theirs | mine)
    ours, others = ([h for h in (*headers, *before) if row.get(h) != before.get(h)] for row in (mine, theirs))
    clashing = [h for h in headers if h in ours and h in others and mine.get(h) != theirs.get(h)]
    if clashing and not is_mine(Conflict(id_, [mine], [theirs], clashing)):
        ours = [header for header in ours if header not in clashing]
    return {h: cell for h in headers if (cell := (mine if h in ours else theirs).get(h))}


def _woven(leading: Sequence[str], other: Sequence[str]) -> list[str]:
    """The leading order. Each row that only the other has goes after the one that it follows there."""
    known, after, anchor = set(leading), defaultdict(list), ""
    for id_ in other:
        if id_ in known:
            anchor = id_
        else:
            after[anchor].append(id_)
    return [*after[""], *(each for id_ in leading for each in (id_, *after[id_]))]
