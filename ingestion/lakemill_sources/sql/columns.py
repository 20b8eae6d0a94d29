"""A table's columns, and how what a driver returns for them becomes Arrow with no value lost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lakemill_sources.contract import IS_JSON, SOURCE_NAME
from lakemill_sources.records import data_name, from_columns

TIMESTAMP = pa.timestamp("us")
INSTANT = pa.timestamp("us", "UTC")
ANY_NUMBER = pa.decimal128(38, 10)
"""For a number with no declared precision. It is fixed, so that no row's type depends on other rows."""

Part = tuple[pa.Array, bool]
"""Those of a column's values that have one type, and whether they are JSON."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    """What the declared type maps to. Values that it cannot hold go to a sibling column."""
    declared: str = ""
    sql: str = "{0}"
    """What to select, where `{0}` is the column."""
    spill: str = ""
    """What to select for the values that `sql` must leave null, such as an infinite date."""
    is_json: bool = False
    enforced: bool = False
    """The database holds every finite value to the declared precision."""
    control: bool = False
    """One of the contract's control columns, rather than data."""

    def expressions(self, reference: str) -> list[str]:
        return [template.format(reference) for template in (self.sql, self.spill) if template]


def decimal_type(precision: int | None, scale: int | None) -> pa.DataType:
    if precision is None:
        return pa.decimal128(38, 0) if scale == 0 else ANY_NUMBER
    scale = scale or 0
    # A negative scale, or one above the precision, stands for zeros that the precision does not count.
    precision, scale = max(precision, scale, precision - scale), max(scale, 0)
    return pa.decimal128(precision, scale) if precision <= 38 else decimal_type(None, scale)


def from_arrow(columns: Sequence[Column], batch: pa.RecordBatch | pa.Table) -> pa.Table:
    """A driver's Arrow result for the columns' `expressions`."""
    arrays = iter(batch.columns)
    return _assemble(
        (column, _conform(column, next(arrays)) + ([(next(arrays), False)] if column.spill else []))
        for column in columns
    )


def from_values(columns: Sequence[Column], values: Iterable[Sequence[Any]]) -> pa.Table:
    """A driver's Python values, one sequence a column."""
    return _assemble((column, _sort(column, cells)) for column, cells in zip(columns, values, strict=True))


def empty(columns: Sequence[Column]) -> pa.Table:
    return _assemble((column, [(pa.nulls(0, column.type), column.is_json)]) for column in columns)


def _conform(column: Column, array: pa.Array) -> list[Part]:
    if pa.types.is_float32(array.type):
        # Widening 0.1 directly would give 0.10000000149.
        array = array.cast(pa.string())
    if pa.types.is_decimal(column.type) and array.type in (pa.string(), pa.large_string()):
        return _decimals(column, array.cast(pa.string()))
    # The warehouse counts in microseconds, so a finer time has to lose its last digits.
    return [(array.cast(column.type, safe=not pa.types.is_timestamp(column.type)), column.is_json)]


def _sort(column: Column, values: Sequence[Any]) -> list[Part]:
    if pa.types.is_decimal(column.type) and not any(isinstance(value, bytes) for value in values):
        return _decimals(column, pa.array([None if v is None else str(v) for v in values], pa.string()))
    if pa.types.is_decimal(column.type):
        return [
            *_sort(column, [None if isinstance(value, bytes) else value for value in values]),
            (pa.array([value if isinstance(value, bytes) else None for value in values], pa.binary()), False),
        ]
    table = from_columns([("values", values)], len(values))
    return [
        (array, IS_JSON in (field.metadata or {}) or (column.is_json and field.type == pa.string()))
        for field, array in zip(table.schema, table.columns, strict=True)
    ]


def _decimals(column: Column, texts: pa.Array) -> list[Part]:
    """Numbers written as text. Those that the type would round or overflow stay text."""
    whole, scale = column.type.precision - column.type.scale, column.type.scale
    plain = rf"^-?(0|\d{{0,{whole}}})(\.\d{{0,{scale}}})?$"
    try:
        if column.enforced or pc.all(pc.match_substring_regex(texts, plain), min_count=0).as_py():
            return [(texts.cast(column.type), False)]
    except pa.ArrowInvalid:
        pass
    exact = Context(prec=column.type.precision, traps=[Inexact, InvalidOperation])
    step = Decimal(1).scaleb(-scale)

    def fitted(text: str | None) -> Decimal | None:
        try:
            number = Decimal(text).quantize(step, context=exact) if text and "_" not in text else None
        except DecimalException:
            return None
        return number if number is not None and number.is_finite() else None

    numbers = pa.array(map(fitted, texts.to_pylist()), column.type)
    return [(numbers, False), (pc.if_else(numbers.is_null(), texts, None), False)]


def _assemble(columns: Iterable[tuple[Column, list[Part]]]) -> pa.Table:
    listed = list(columns)
    taken = {column.name for column, _ in listed}
    fields, arrays = [], []
    for column, parts in listed:
        name = column.name if column.control else data_name(column.name)
        filled = [part for part in parts if part[0].null_count < len(part[0])]
        blank = (pa.nulls(len(parts[0][0]), column.type), column.is_json)
        for number, (array, is_json) in enumerate(filled or [blank]):
            label, metadata = name, {IS_JSON: b"true"} if is_json else {}
            if len(filled) > 1:
                metadata[SOURCE_NAME] = name.encode()
            while number and label in taken:
                label += "_"
            taken.add(label)
            fields.append(pa.field(label, array.type, metadata=metadata or None))
            arrays.append(array)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))
