"""What was found of one object of a source: its first rows, and what its catalogue declares."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from lakemill_sources.contract import DELETE, FAULT, IS_JSON, OPERATION, SOURCE_NAME
from lakemill_sources.files.delimited import SEPARATOR
from lakemill_sources.sql.catalogue import Declared

MAX_ROWS = 10_000
MAX_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Look:
    """How to read a column."""

    type: str
    format: str = ""
    null_marks: tuple[str, ...] = ()
    """Texts that stand for no value, and have to become null before the rest can convert."""
    doubt: str = ""
    """What a person has to decide. It quotes no value."""
    rule: tuple[str, str, str] | None = None
    """The rule that makes numbers of its texts, with that rule's argument and value."""
    symbol: str = ""
    """The currency that each of its amounts has."""


@dataclass
class Field:
    name: str
    declared: str = ""
    """The canonical type that the source gives it, if any."""
    values: dict[str, Counter[Any]] = field(default_factory=dict)
    """How often each value came, by canonical type. Values of a type with no such name are not kept."""
    filled: int = 0
    everywhere: bool = True
    """Every file has it."""
    separator: str = ""
    """That of the delimited text that it came from."""
    has_nanoseconds: bool = False

    @property
    def texts(self) -> Counter[str]:
        return self.values.get("text", Counter())

    @property
    def distinct(self) -> set[Any]:
        return {value for counts in self.values.values() for value in counts}


@dataclass
class Sample:
    object: str
    name: str
    """What to call its table, before that is made an identifier."""
    options: dict[str, str] = field(default_factory=dict)
    fields: dict[str, Field] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """Those of its files to read, if it has several."""
    schema: str = ""
    rows: int = 0
    is_complete: bool = True
    """The source has no other rows."""
    is_sparse: bool = False
    """Its records omit what is empty, so a field that one file lacks is no error."""
    declared: Declared | None = None
    """None for a source that is no database."""
    keys: list[str] = field(default_factory=list)
    """Those that the source itself names its rows by."""
    items: "Items | None" = None
    long_name: str = ""
    """What to call its table if another wants the same name: with its folder or workbook, say."""
    names_matter: bool = False
    """Its files' names hold something that their rows may not, such as a year."""
    is_nullable: bool = False
    """The source says which columns may be null, so a sample need not guess."""
    faults: Counter[str] = field(default_factory=Counter)
    """Why sampled rows will be quarantined, without their lines."""
    notes: list[str] = field(default_factory=list)

    def take(self, batches: Iterable[pa.Table | pa.RecordBatch], limit: int = MAX_ROWS) -> None:
        """Count the first rows of the object, or of one of its files."""
        size, end, names = 0, self.rows + limit, set()
        earlier = set(self.fields)
        for batch in batches:
            rows = _data_rows(batch)
            if FAULT in batch.column_names:
                self.faults.update(
                    re.sub(r"^(line|row) \d+ ", "", why) for why in batch[FAULT].drop_null().to_pylist()
                )
            is_full = size >= MAX_BYTES or self.rows + len(rows) > end
            rows = rows.slice(0, end - self.rows)
            names |= self._count(rows)
            if self.items:
                self.items.sample.take(self.items.exploder.rows(pa.table(rows)))
            self.rows += len(rows)
            size += rows.nbytes
            if is_full:
                self.is_complete = False
                break
        for name in names ^ earlier if names and earlier else ():
            self.fields[name].everywhere = False

    def find(self, name: str) -> Field | None:
        alike = (found for found in self.fields.values() if found.name.casefold() == name.casefold())
        return self.fields.get(name) or next(alike, None)

    def _count(self, rows: pa.Table | pa.RecordBatch) -> set[str]:
        names = set()
        for described, values in zip(rows.schema, rows.columns, strict=True):
            metadata = described.metadata or {}
            name = metadata.get(SOURCE_NAME, b"").decode() or described.name
            if name.startswith("_lm_") or not name.strip():
                continue
            names.add(name)
            found = self.fields.setdefault(name, Field(name))
            found.filled += len(values) - values.null_count
            found.separator = (rows.schema.metadata or {}).get(SEPARATOR, b"").decode()
            type_ = type_name(described.type, IS_JSON in metadata)
            if values.null_count < len(values):
                counts = found.values.setdefault(type_, Counter())
                counts.update(_counted(values.drop_null()) if type_ else {})
                if types.is_timestamp(values.type) and values.type.unit == "ns":
                    found.has_nanoseconds |= bool(
                        (values.drop_null().cast(pa.int64()).to_numpy() % 1000).any()
                    )
        return names


class Exploder(Protocol):
    """What makes rows of an array's items in a load."""

    prefix: str
    index: str

    def check(self) -> None: ...

    def rows(self, batch: pa.Table) -> Iterable[pa.Table]: ...


@dataclass
class Items:
    """The rows that the option `explode` makes of a sample's."""

    exploder: Exploder
    sample: Sample


def type_name(type_: pa.DataType, is_json: bool = False) -> str:
    """Blank for a type that is best left as the source gives it."""
    if types.is_timestamp(type_):
        return "timestamptz" if type_.tz else "timestamp"
    if types.is_decimal(type_):
        return (
            f"decimal({type_.precision},{type_.scale})" if 0 <= type_.scale <= type_.precision <= 38 else ""
        )
    if types.is_string(type_) or types.is_large_string(type_):
        return "json" if is_json else "text"
    if types.is_integer(type_) and not types.is_uint64(type_):
        return "integer"
    tests = {"double": types.is_floating, "boolean": types.is_boolean, "date": types.is_date}
    return next((name for name, test in tests.items() if test(type_)), "")


def _counted(values: pa.Array | pa.ChunkedArray) -> dict[Any, int]:
    if types.is_temporal(values.type):
        # Python's times stop at microseconds and at the year 9999.
        values = values.cast(pa.int32() if types.is_date32(values.type) else pa.int64())
    counts = pc.value_counts(values)
    return dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True))


def _data_rows(batch: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    """Deletes and unreadable records say nothing of what a row holds."""
    if FAULT in batch.column_names:
        batch = batch.filter(batch[FAULT].is_null())
    if OPERATION in batch.column_names:
        batch = batch.filter(pc.not_equal(batch[OPERATION].cast(pa.string()).fill_null(""), DELETE))
    return batch
