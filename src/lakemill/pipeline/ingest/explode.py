"""The option `explode`: each item of an array becomes a row, beside the other fields of its parent."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import pyarrow as pa

from lakemill.pipeline.ingest.canonical import canonical
from lakemill.pipeline.ingest.columns import fold
from lakemill.pipeline.ingest.shape import ITEM, PARENT, VERSION, named_columns
from lakemill.seeds.json_paths import STEP, Path, steps_of, value_at
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Feed
from lakemill_sources import contract
from lakemill_sources.contract import SourceError
from lakemill_sources.records import BadJson, parse_json, to_arrow, to_json

DIGEST = 16
"""A version ends with this many characters that stand for its whole array."""
ROWS = 50_000


class Exploder:
    """For `explode=order.lines`, an item's `sku` is the field `lines_sku`, and its place is `lines_index`."""

    def __init__(self, feed: Feed, load: int) -> None:
        self.feed, self.load = feed, load
        self.spelled = feed.options["explode"].removeprefix("$.").removesuffix("[*]").removesuffix("[]")
        self.path = steps_of(self.spelled)
        self.prefix = next((step for step in reversed(self.path) if isinstance(step, str)), "")
        self.index = f"{self.prefix}_index"
        self.parents = 0
        self.rooted = False
        """Some batch had the field that the path starts with."""
        self.found = False
        """Some parent had the array."""

    def is_item(self, name: str) -> bool:
        return f"{snake_case(name)}_".startswith(f"{snake_case(self.prefix)}_") and fold(name) != fold(
            self.prefix
        )

    def check(self) -> None:
        if not self.prefix or STEP.sub("", self.spelled):
            raise SourceError(f'explode="{self.spelled}" is not a path. Write it like order.lines.')
        if self.feed.keys and not self.item_keys:
            raise SourceError(
                f"With explode, the keys must tell one item from another. Add {self.index}, or a field of the"
                f" item such as {self.prefix}_id, to keys at {self.feed.place}."
            )

    @cached_property
    def item_keys(self) -> list[str]:
        return [key for key in self.feed.keys if self.is_item(key)]

    @cached_property
    def parent_keys(self) -> list[str]:
        """Empty unless versions of a parent pile up in bronze, and so must delete one another's items."""
        return [key for key in self.feed.keys if self.feed.load != "full" and not self.is_item(key)]

    def rows(self, batch: pa.Table) -> Iterator[pa.Table]:
        """A parent with no items gives a delete with no item, which stands for that version."""
        parents = _Fields(batch)
        root, steps = parents.locate(self.spelled)
        kept = batch.select([n for n, (name, _, _) in enumerate(named_columns(batch)) if name != root])
        replaced = [contract.MESSAGE, contract.OPERATION, contract.FAULT]
        kept = kept.drop_columns([name for name in replaced if name in kept.column_names])
        taken = {fold(name) for name in parents.names} | {fold(self.index)}
        owners: list[int] = []
        children: list[dict[str, Any]] = []
        self.rooted |= bool(root)
        for row in range(batch.num_rows):
            self.parents += 1
            for child in self._children(parents, row, root, steps, taken):
                owners.append(row)
                children.append(child)
            if len(children) >= ROWS:
                yield _beside(kept, owners, children)
                owners, children = [], []
        yield _beside(kept, owners, children)

    def _children(
        self, parents: "_Fields", row: int, root: str, steps: Path, taken: set[str]
    ) -> list[dict[str, Any]]:
        raw, message = parents.cell(root, row), parents.cell(contract.MESSAGE, row)
        fault, operation = parents.cell(contract.FAULT, row), parents.cell(contract.OPERATION, row)
        try:
            document = parse_json(raw) if isinstance(raw, str) and raw.strip() else raw or None
            items = value_at(document, steps)
            if not isinstance(items, list | None):
                raise BadJson("it is not an array")
        except BadJson as error:
            fault = fault or f"{self.spelled} cannot become rows: {error}"
        if fault:
            self.found = True
            return [{**({root: raw} if root else {}), contract.FAULT: fault, contract.MESSAGE: message}]
        self.found |= items is not None
        shared: dict[str, Any] = {}
        if self.parent_keys:
            shared[PARENT] = to_json([parents.value(key, row) for key in self.parent_keys])
            shared[VERSION] = self._version(parents, row, items)
        if steps and document is not None:
            if items is not None:
                value_at(document, steps[:-1])[steps[-1]] = None
            shared[root] = document
        if self.parent_keys and (operation == contract.DELETE or not items):
            operation, items = contract.DELETE, [{}]
        children = []
        for index, item in enumerate(items or ()):
            child = {self.index: index}
            for key, value in (item if isinstance(item, dict) else {"value": item}).items():
                name = f"{self.prefix}_{key}"
                child[f"{self.prefix}.{key}" if fold(name) in taken else name] = value
            identity = [_item_value(child, key) for key in self.item_keys] if self.parent_keys else [None]
            children.append(
                shared
                | child
                | {
                    ITEM: None if None in identity else to_json(identity),
                    contract.OPERATION: operation,
                    contract.MESSAGE: message and f"{message}#{index}",
                }
            )
        return children

    def _version(self, parents: "_Fields", row: int, items: Any) -> str:
        """Text that sorts as silver orders changes: by `order_by`, then the feed's order, then arrival."""
        ordering = self.feed.order_by or ((self.feed.cursor,) if self.feed.cursor else ())
        order = [
            str(parents.cell(contract.ORIGIN, row))
            if name == "_origin"
            else _sortable(parents.value(name, row))
            for name in ordering
        ]
        digest = hashlib.sha256(to_json(items).encode()).hexdigest()[:DIGEST]
        arrival = f"{self.load:010}{self.parents:012}"
        return " ".join([*order, parents.cell(contract.SEQUENCE, row) or "", arrival, digest])


class _Fields:
    """A batch's values by field, whatever their types."""

    def __init__(self, batch: pa.Table) -> None:
        self.columns = list(named_columns(batch))
        self.names = list(dict.fromkeys(name for name, _, _ in self.columns))
        self._values: dict[str, list[list[Any]]] = {}
        self._located: dict[str, tuple[str, Path]] = {}

    def locate(self, spelled: str) -> tuple[str, Path]:
        if spelled not in self._located:
            self._located[spelled] = _locate(spelled, self.names)
        return self._located[spelled]

    def cell(self, name: str, row: int) -> Any:
        if name not in self._values:
            self._values[name] = [
                typed.to_pylist()
                for other, described, values in self.columns
                if other == name
                for _, typed in canonical(described, values)
            ]
        return next((values[row] for values in self._values[name] if values[row] is not None), None)

    def value(self, spelled: str, row: int) -> Any:
        root, steps = self.locate(spelled)
        value = self.cell(root, row)
        try:
            return value_at(parse_json(value), steps) if steps and isinstance(value, str) else value
        except BadJson:
            return None


def _locate(spelled: str, names: Sequence[str]) -> tuple[str, Path]:
    """The field that a name or path starts with, blank when there is none, and the rest of the path."""
    for first, *rest in ([spelled], steps_of(spelled) or [""]):
        for name in sorted(names, key=lambda name: name != first):
            if fold(name) == fold(str(first)):
                return name, list(rest)
    return "", []


def _item_value(child: dict[str, Any], key: str) -> Any:
    if key in child:
        return child[key]
    root, steps = _locate(key, list(child))
    return value_at(child.get(root), steps)


def _sortable(value: Any) -> str:
    """Numbers and ISO times. Anything else counts as a tie."""
    with suppress(ArithmeticError):
        return f"{Decimal(str(value)) + 10**20:031.9f}"
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat(timespec="microseconds")[:26]
    return ""


def _beside(parents: pa.Table, owners: list[int], children: list[dict[str, Any]]) -> pa.Table:
    left, right = parents.take(pa.array(owners, pa.int64())), to_arrow(children)
    return pa.Table.from_arrays(
        [*left.columns, *right.columns], schema=pa.schema([*left.schema, *right.schema])
    )
