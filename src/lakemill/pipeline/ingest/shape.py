"""The fields of one read, and its batches under neutral names, so that no source's name reaches dlt."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lakemill.pipeline.ingest.canonical import canonical
from lakemill_sources import contract

NUMBER = "ordinal"
"""The landing column that counts a read's rows from 0."""
# What `explode` adds: the parent's key, which version of the parent it is, and the item's own key.
PARENT, VERSION, ITEM = "_lm_parent", "_lm_version", "_lm_item"
EXPLODED = {"_parent": PARENT, "_version": VERSION, "_item": ITEM}
CONTROLS = {
    contract.ORIGIN: "origin",
    contract.OPERATION: "operation",
    contract.SEQUENCE: "sequence",
    contract.MESSAGE: "message",
    contract.FAULT: "fault",
    contract.DELIVERY: "delivery",
    PARENT: "parent",
    VERSION: "version",
    ITEM: "item",
}


@dataclass
class Slot:
    """The landing column for one field's values of one type."""

    field: str
    type: str
    landing: str
    has_values: bool = False


@dataclass
class Shape:
    slots: dict[tuple[str, str], Slot] = field(default_factory=dict)
    together: set[frozenset[str]] = field(default_factory=set)
    """The fields of each batch."""
    controls: Counter[str] = field(default_factory=Counter)
    """How many rows have a value in each control column."""
    rows: int = 0
    bytes: int = 0

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.slots))

    def slot(self, name: str, type_: str) -> Slot:
        if (name, type_) not in self.slots:
            self.slots[name, type_] = Slot(name, type_, f"c{len(self.slots)}")
        return self.slots[name, type_]

    def conform(self, batch: pa.Table) -> pa.Table:
        """Take note of a batch, and return it as it lands. Columns with no value do not land."""
        columns = {NUMBER: pa.arange(self.rows, self.rows + batch.num_rows)}
        names = set()
        for name, described, values in named_columns(batch):
            if name in CONTROLS:
                if filled := len(values) - values.null_count:
                    self.controls[name] += filled
                    columns[CONTROLS[name]] = values.cast(pa.string())
                continue
            names.add(name)
            for type_, typed in canonical(described, values):
                slot = self.slot(name, type_)
                if typed.null_count < len(typed):
                    slot.has_values = True
                    earlier = columns.get(slot.landing)
                    columns[slot.landing] = typed if earlier is None else pc.coalesce(earlier, typed)
        self.together.add(frozenset(names))
        self.rows += batch.num_rows
        landing = pa.table(columns)
        self.bytes += landing.nbytes
        return landing


def named_columns(batch: pa.Table) -> Iterator[tuple[str, pa.Field, pa.ChunkedArray]]:
    """Each column with its field's name. A blank or repeated name gets one of its own."""
    taken, seen = set(batch.column_names), set()
    for position, (described, values) in enumerate(zip(batch.schema, batch.columns, strict=True), 1):
        name = described.name
        if real := (described.metadata or {}).get(contract.SOURCE_NAME):
            name = real.decode()
        elif name in seen or not name.strip():
            stem, copy = name.strip() or f"column_{position}", 1
            name = stem
            while name in taken:
                copy += 1
                name = f"{stem}_{copy}"
            taken.add(name)
        seen.add(name)
        yield name, described, values
