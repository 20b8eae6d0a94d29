"""The source fields that a filter reads, and how to read them from rows that have since changed shape."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lakemill.seeds.json_paths import Path, steps_of
from lakemill.seeds.names import snake_case
from lakemill.warehouse import Warehouse

Place = tuple[str, str]
"""A field, and a path into it or nothing."""


@cache
def folded(name: str) -> str:
    return snake_case(name).replace("_", "") or name


def spelled(place: Place) -> str:
    """As the seeds would write it."""
    name, path = place
    return name + "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}" if step.isidentifier() else f'."{step}"'
        for step in steps_of(path)
    )


def canonical(typed: str) -> str:
    """Equal for two spellings of one place. A field's name is folded, but the keys inside JSON are exact."""
    name, path = readings(typed)[-1]
    return spelled((folded(name), path))


def readings(typed: str) -> list[Place]:
    """What a name in the seeds may mean. A field's name may itself hold dots."""
    bare = typed.removeprefix("$.")
    steps = [step.start() for step in re.finditer(r"[.\[]", bare)]
    return [(bare, ""), *((bare[:at], bare[at:].removeprefix(".")) for at in reversed(steps))]


@dataclass(frozen=True)
class Rows:
    """Rows in bronze's form."""

    relation: str
    """SQL that may follow `from`, and has `_row`."""
    entries: Sequence[Mapping[str, Any]]
    """Its columns, as `ops.loads` lists them."""
    sources: Mapping[str, str] | None = None
    """The sources to look at, each with the name that the filter knows it by. None for all, as they are."""
    moved: Mapping[Place, Sequence[str]] = field(default_factory=dict)
    """For places that the filter reads, where the value may be now, the likeliest first."""

    def entries_of(self, name: str) -> list[Mapping[str, Any]]:
        exact = [entry for entry in self.entries if name in (entry["field"], entry["name"])]
        return exact or [entry for entry in self.entries if folded(entry["field"]) == folded(name)]

    def find(self, typed: str) -> Place | None:
        return next((place for place in readings(typed) if self.entries_of(place[0])), None)

    def has(self, typed: str) -> bool:
        """Whether the source still sends that field."""
        place = self.find(typed)
        return place is not None and any(entry["present"] for entry in self.entries_of(place[0]))

    def text(self, warehouse: Warehouse, names: Iterable[str]) -> str:
        """SQL for the value of the first of these that a row has."""
        type_ = warehouse.sql_type("text")
        values = []
        for name, path in filter(None, map(self.find, names)):
            for column in sorted({entry["column"] for entry in self.entries_of(name) if entry.get("column")}):
                value = f"cast({warehouse.quote(column)} as {type_})"
                values.append(warehouse.sql_json_at(value, steps_of(path)) if path else value)
        return f"coalesce({', '.join([*values, f'cast(null as {type_})'])}, null)"

    def inputs(self, warehouse: Warehouse, inputs: Mapping[str, list[str]], places: set[Place]) -> list[str]:
        """A select list of the bronze columns that a filter was made for. It reads `places` of them."""
        stored: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.entries:
            if entry.get("column"):
                stored[entry["name"]][entry["type"]] = warehouse.quote(entry["column"])
        known: dict[str, list[str]] = defaultdict(list)
        for name, type_ in inputs.values():
            known[name].append(type_)
        for root in {root for root, _ in self.moved}:
            found = [entry["name"] for entry in self.entries_of(root) if entry["name"] in known]
            for name in found[:1] or [name for name in known if folded(name) == folded(root)]:
                stored[name] = {"moved": self._moved(warehouse, root, places)}
        listed = []
        for column, (name, type_) in inputs.items():
            takes_others = type_ == next((t for t in ("text", "json") if t in known[name]), min(known[name]))
            values = [
                sql if other == type_ else _converted(warehouse, sql, type_)
                for other, sql in stored[name].items()
                if other == type_ or (takes_others and other not in known[name])
            ]
            value = f"coalesce({', '.join(values)}, null)" if len(values) > 1 else "".join(values) or "null"
            listed.append(f"cast({value} as {warehouse.sql_type(type_)}) as {warehouse.quote(column)}")
        return listed

    def _moved(self, warehouse: Warehouse, root: str, places: set[Place]) -> str:
        """SQL for what the field would have held. JSON is put together again from the paths that are read."""
        values = {
            path: self.text(warehouse, [*self.moved.get((name, path), ()), spelled((name, path))])
            for name, path in sorted(places)
            if name == root
        }
        if (root, "") in self.moved:
            return values[""]
        values.pop("", None)
        document: Any = None
        for path in values:
            document = _with_value(document, steps_of(path), f"\0{path}\0")
        quote, backslash = warehouse.literal('"'), warehouse.literal("\\")
        parts = []
        for number, part in enumerate(re.split(r'"\\u0000(.*?)\\u0000"', json.dumps(document))):
            if number % 2:
                value = values[json.loads(f'"{part}"')]
                for special in (backslash, quote):
                    value = f"replace({value}, {special}, {backslash} || {special})"
                parts.append(f"coalesce({quote} || {value} || {quote}, 'null')")
            else:
                parts.append(warehouse.literal(part))
        return " || ".join(parts)


def _with_value(document: Any, steps: Path, value: str) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        fields = document if isinstance(document, dict) else {}
        return fields | {step: _with_value(fields.get(step), rest, value)}
    items = document if isinstance(document, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = _with_value(items[step], rest, value)
    return items


def _converted(warehouse: Warehouse, sql: str, type_: str) -> str:
    text = f"cast({sql} as {warehouse.sql_type('text')})"
    if type_ != "integer":
        return f"try_cast({text} as {warehouse.sql_type(type_)})"
    # A plain cast would round 7.5 into someone else's number.
    number = f"try_cast({text} as decimal(38,12))"
    return f"case when {number} % 1 = 0 then try_cast({number} as bigint) end"
