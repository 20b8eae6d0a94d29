"""Any Arrow column as lakemill's canonical types, with no value lost."""

import base64
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from lakemill_sources.contract import IS_JSON
from lakemill_sources.records import to_json

MAX_PRECISION = 38


def canonical(field: pa.Field, values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each type that the column needs, with its values. A value's type never depends on its batch."""
    type_ = values.type
    if types.is_dictionary(type_):
        yield from canonical(field, values.cast(type_.value_type))
    elif types.is_run_end_encoded(type_):
        yield from canonical(field, pc.run_end_decode(values))
    elif isinstance(type_, pa.BaseExtensionType):
        yield from _extension(field, values)
    elif types.is_timestamp(type_):
        yield from _timestamp(values)
    elif types.is_string(type_) or types.is_large_string(type_) or types.is_string_view(type_):
        yield "json" if IS_JSON in (field.metadata or ()) else "text", values.cast(pa.string())
    else:
        yield _single(values)


def type_of(field: pa.Field) -> str:
    """The canonical type that holds all of a column's values."""
    if types.is_timestamp(field.type) and field.type.unit == "ns":
        return "text"
    return next(canonical(field, pa.chunked_array([], field.type)))[0]


def decimal_digits(type_: str) -> tuple[int, int] | None:
    """The digits before and after the point of a canonical decimal type; None for other types."""
    if not type_.startswith("decimal("):
        return None
    precision, scale = map(int, type_.removeprefix("decimal(").removesuffix(")").split(","))
    return precision - scale, scale


def _single(values: pa.ChunkedArray) -> tuple[str, pa.ChunkedArray]:
    type_ = values.type
    if types.is_null(type_):
        return "null", values
    if types.is_boolean(type_):
        return "boolean", values
    if types.is_uint64(type_):
        return "decimal(20,0)", values.cast(pa.decimal128(20, 0))
    if types.is_integer(type_):
        return "integer", values.cast(pa.int64())
    if types.is_float32(type_):
        # By way of its shortest text, 0.1 stays 0.1 and does not become 0.10000000149.
        return "double", values.cast(pa.string()).cast(pa.float64())
    if types.is_floating(type_):
        return "double", values.cast(pa.float64())
    if types.is_decimal(type_):
        scale = max(type_.scale, 0)
        precision = max(type_.precision - type_.scale, 0) + scale
        if precision > MAX_PRECISION:
            return "text", _each(values, lambda number: f"{number:f}")
        return f"decimal({precision},{scale})", values.cast(pa.decimal128(precision, scale))
    if types.is_date(type_):
        return "date", values.cast(pa.date32())
    if types.is_time(type_):
        return "text", _without_empty_fraction(values.cast(pa.string()))
    if types.is_duration(type_):
        digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[type_.unit]
        return "text", _each(values.cast(pa.int64()), lambda ticks: f"PT{_seconds(ticks, digits)}S")
    if types.is_interval(type_):
        return "text", _each(values, lambda span: f"P{span[0]}M{span[1]}DT{_seconds(span[2], 9)}S")
    if types.is_nested(type_):
        return "json", _each(values.cast(_jsonable(type_)), lambda value: to_json(_plain(value)))
    return "binary", values.cast(pa.binary())


def _extension(field: pa.Field, values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    name, storage = values.type.extension_name, values.type.storage_type
    stored = pa.chunked_array([chunk.storage for chunk in values.chunks], storage)
    if name == "arrow.uuid":
        yield "text", _each(values, str)
    elif name == "arrow.json":
        yield "json", stored.cast(pa.string())
    elif name == "arrow.bool8":
        yield "boolean", stored.cast(pa.bool_())
    else:
        yield from canonical(field, stored)


def _timestamp(values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    zone = "UTC" if values.type.tz else None
    name = "timestamptz" if zone else "timestamp"
    if values.type.unit != "ns":
        yield name, values.cast(pa.timestamp("us", zone))
        return
    # Both engines stop at microseconds, so a finer time is kept as text.
    values = values.cast(pa.timestamp("ns", zone))
    coarse = values.cast(pa.timestamp("us", zone), safe=False)
    exact = pc.equal(coarse.cast(values.type), values)
    yield name, pc.if_else(exact, coarse, None)
    if not pc.all(exact, min_count=0).as_py():
        yield "text", pc.if_else(exact, None, values).cast(pa.string())


def _without_empty_fraction(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(times, r"\.0+$", "")


def _seconds(ticks: int, digits: int) -> str:
    whole, fraction = divmod(abs(ticks), 10**digits)
    return f"{'-' * (ticks < 0)}{whole}" + f".{fraction:0{digits}}".rstrip("0").rstrip(".")


def _each(values: pa.ChunkedArray, text: Any) -> pa.ChunkedArray:
    return pa.chunked_array(
        [[None if value is None else text(value) for value in values.to_pylist()]], pa.string()
    )


def _jsonable(type_: pa.DataType) -> pa.DataType:
    """The nested type with its times as text, since Python's own times stop at microseconds."""
    if types.is_struct(type_):
        return pa.struct([field.with_type(_jsonable(field.type)) for field in type_])
    if types.is_map(type_):
        return pa.map_(_jsonable(type_.key_type), _jsonable(type_.item_type))
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return pa.large_list(_jsonable(type_.value_type))
    return pa.string() if types.is_timestamp(type_) or types.is_time(type_) else type_


def _plain(value: Any) -> Any:
    """A nested value with a JSON form for what has none: maps, bytes, NaN and infinity."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        is_map = value and all(type(item) is tuple and isinstance(item[0], str | int) for item in value)
        if is_map and len(pairs := {str(key): item for key, item in value}) == len(value):
            return _plain(pairs)
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
