"""What a sample suggests for its table, in the source's own names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lakemill.kinds import Kind
from lakemill.onboard.looks import look_of
from lakemill.onboard.naming import ends_in, has_word
from lakemill.onboard.personal import is_personal
from lakemill.onboard.sample import Items, Look, Sample
from lakemill.onboard.suggestions import Suggestion, from_constraints, from_profile
from lakemill.seeds import cells
from lakemill.seeds.names import snake_case
from lakemill_sources.contract import SourceError
from lakemill_sources.sql.catalogue import ForeignKey

FILE_NAME = "_origin"
_CHANGED = "updated modified changed last_update last_updated last_modified last_change modstamp"


@dataclass
class Draft:
    object: str
    name: str
    options: dict[str, str]
    looks: dict[str, Look]
    keys: list[str]
    schema: str = ""
    long_name: str = ""
    is_declared: bool = False
    """A database's catalogue describes it."""
    load: str = ""
    cursor: str = ""
    personal: set[str] = field(default_factory=set)
    comments: dict[str, str] = field(default_factory=dict)
    suggestions: list[Suggestion] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    identifiers: dict[str, set[int]] = field(default_factory=dict)
    """Hashes of the values of columns that may link tables, where no catalogue says which do."""
    notes: list[str] = field(default_factory=list)


def draft(sample: Sample, kind: Kind, keys: Sequence[str] = ()) -> Draft:
    """`keys` are those that the user gave. Raises SourceError when the sample makes no table."""
    if sample.items:
        return _of_items(sample, sample.items, kind, keys)
    declared = sample.declared
    # A seed that named one of these would fail every load.
    uncaptured = declared.uncaptured if declared else []
    sample = replace(sample, fields={k: f for k, f in sample.fields.items() if f.name not in uncaptured})
    fields = [found for found in sample.fields.values() if found.everywhere or sample.is_sparse]
    # A column with no heading that only totals fill is not there once they are gone.
    fields = [f for f in fields if f.filled or not sample.faults or not re.fullmatch(r"column_\d+", f.name)]
    looks = {found.name: look_of(found, declared is not None) for found in fields}
    if sample.fields and (absent := [key for key in keys if not _spelled(sample, key)]):
        raise SourceError(f'it has no column "{absent[0]}". Check --keys.')
    certain_keys = [_spelled(sample, key) or key for key in keys] or _declared_keys(sample)
    made = Draft(
        sample.object, sample.name, sample.options, looks, certain_keys or _guessed_key(sample, kind, looks)
    )
    made.long_name, made.notes = sample.long_name or f"{sample.schema} {sample.name}", list(sample.notes)
    for why, count in sample.faults.most_common(3):
        made.notes.append(f"{count:,} of the sampled rows will be quarantined. Each {why}")
    if sample.names_matter:
        made.looks = {**looks, FILE_NAME: Look("text")}
    if rare := [name for name, found in sample.fields.items() if name not in looks and found.filled]:
        made.notes.append(f"left out, since only some files have them: {', '.join(rare)}")
    if uncaptured:
        made.notes.append(f"left out, since CDC does not capture them: {', '.join(uncaptured)}")
    if not sample.fields:
        made.notes.append(
            "nothing has arrived yet. Run `lakemill receive`, then onboard it again for its columns"
        )
    elif not made.keys and kind.replays_files:
        raise SourceError("its updates and deletes need keys. Name them with --keys.")
    elif not made.keys:
        made.notes.append("no key was found. Fill in keys if a row can change")
    elif not (keys or sample.keys or (declared and declared.primary_key)):
        made.notes.append(f"the key {'|'.join(made.keys)} is a guess. Check it")
    made.personal = {f.name for f in fields if is_personal(sample.name, f, looks[f.name].type)}
    made.suggestions = list(from_constraints(sample, looks, made.keys))
    certain = {(suggestion.field, suggestion.rule) for suggestion in made.suggestions}
    for found in fields:
        guesses = from_profile(
            sample, found, looks[found.name], found.name in made.personal, found.name in made.keys
        )
        made.suggestions += [guess for guess in guesses if (guess.field, guess.rule) not in certain]
        if not declared and ends_in(found.name, "id key code"):
            made.identifiers[found.name] = {hash(str(value).strip()) for value in found.distinct} - {hash("")}
    if declared:
        made.schema, made.foreign_keys, made.is_declared = sample.schema, declared.foreign_keys, True
        made.comments = {
            (f.name if (f := sample.find(name)) else ""): text
            for name, text in declared.comments.items()
            if text and name not in uncaptured
        }
        made.load, made.cursor = _load(sample, made)
    return made


def _of_items(sample: Sample, items: Items, kind: Kind, keys: Sequence[str]) -> Draft:
    """An item is known by its parent's keys and, unless a key of its own was given, by its index."""
    if not items.sample.find(items.exploder.index):
        raise SourceError(f"no sampled row has items in {items.exploder.prefix}. Check explode.")
    own = [key for key in keys if not _spelled(sample, key)]
    parent = draft(replace(sample, items=None), kind, [key for key in keys if key not in own])
    made = draft(
        items.sample,
        replace(kind, replays_files=False),
        [*parent.keys, *(own or [items.exploder.index] * bool(parent.keys))],
    )
    made.looks |= {name: look for name, look in parent.looks.items() if name in made.looks}
    made.load, made.cursor, made.notes = parent.load, parent.cursor, [] if own else parent.notes
    return made


def _spelled(sample: Sample, key: str) -> str:
    """A key as the source spells it, or blank if it has no such column. A path needs only its start."""
    if found := sample.find(key):
        return found.name
    return key if sample.find(key.partition(".")[0]) else ""


def _declared_keys(sample: Sample) -> list[str]:
    names = sample.keys
    if declared := sample.declared:
        whole = [names for names in declared.unique if set(names) <= set(declared.required)]
        names = declared.primary_key or min(whole, key=len, default=[])
    return [key for name in names if (key := _spelled(sample, name))]


def _guessed_key(sample: Sample, kind: Kind, looks: dict[str, Look]) -> list[str]:
    table = snake_case(sample.name)
    own = {"id"} | {
        f"{stem}_{end}" for stem in (table, table.removesuffix("s")) for end in ("id", "key", "code")
    }
    # A wrong key would merge rows or quarantine them, so one is taken only when every row was seen.
    # Changes repeat their keys, so they can prove none.
    for name in looks if sample.is_complete and sample.rows and not kind.replays_files else ():
        values = {str(value).strip() for value in sample.fields[name].distinct} - {""}
        if snake_case(name) in own and len(values) == sample.rows and not looks[name].null_marks:
            return [name]
    return []


def _load(sample: Sample, made: Draft) -> tuple[str, str]:
    assert sample.declared
    if sample.declared.has_change_feed:
        return "cdc", ""
    times = [
        found.name
        for found in sample.fields.values()
        if has_word(found.name, _CHANGED)
        and cells.type_family(made.looks[found.name].type) == "time"
        and not made.looks[found.name].format
        and found.filled >= sample.rows / 2
    ]
    cursor = (sample.declared.rowversion or next(iter(times), "")) if made.keys else ""
    # A full load shows deletes at once, and costs little while the table is small.
    return "incremental" if cursor and not sample.is_complete else "full", cursor
