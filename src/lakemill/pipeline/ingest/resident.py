"""The kind `table`: rows that are in the warehouse already, and never leave the engine."""

import zlib
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyarrow import types

from lakemill.kinds import Request
from lakemill.kinds._managed import current_rows, is_bookkeeping, is_managed
from lakemill.kinds.table import name_parts
from lakemill.pipeline.ingest.canonical import type_of
from lakemill.pipeline.ingest.columns import Entry, fold
from lakemill.pipeline.ingest.listed import named
from lakemill.pipeline.ingest.shape import NUMBER, Shape
from lakemill.seeds.cells import duration
from lakemill.warehouse import Warehouse, WarehouseError, change_feed
from lakemill_sources.contract import MissingColumns, SourceError

LOOK_BACK_TIME = "2h"
LOOK_BACK_NUMBER = "1000"

Store = Callable[[str, str], str]


class Staged(NamedTuple):
    rows: str
    keys: str
    """A table of the keys, as `_key0` and so on, whose earlier rows these replace. Blank for none."""


def due_rows(warehouse: Warehouse, request: Request) -> tuple[str, pa.Schema]:
    """The `from` and `where` of the rows to read now, and their columns. Fills in the request's reading."""
    feed, reading = request.feed, request.reading
    table = _table(warehouse, request)
    # Databricks reads `from t where (name)` as a table aliased "where", with a list of columns.
    rows = f"from {table} where true and ({request.where or 'true'}\n)"
    schema = pa.Table.from_batches(warehouse.batches(f"select * {rows} limit 0")).schema
    rows += f" and {current_rows(feed, schema.names)}"
    schema = pa.schema(field for field in schema if not is_bookkeeping(feed, field.name))
    if feed.load == "full":
        reading.whole = True
        return rows, schema
    cursor = next((field for field in schema if fold(field.name) == fold(feed.cursor)), None)
    if cursor is None:
        message = f'{feed.object} has no column "{feed.cursor}". Correct cursor at {feed.place}.'
        raise MissingColumns(message, [feed.cursor], schema.names)
    column, type_, saved = warehouse.quote(cursor.name), type_of(cursor), reading.position
    if saved.get("since") is not None and saved["type"] == type_ and not _reconciles(request):
        since = f"cast({warehouse.literal(saved['since'])} as {warehouse.sql_type(type_)})"
        rows += f" and ({column} >= {since} or {column} is null)"
        reading.overlaps = True
    else:
        reading.whole = True
        saved.update(snapshot=datetime.now(UTC).isoformat(), type=type_, since=None)
    # Taken before the rows are, so that what comes in between is read again.
    mark = warehouse.rows(f"select max({column}) as mark {rows}")[0]["mark"]
    if mark is not None:
        saved["since"] = _look_back(mark, request)
    return rows, schema


def stage(
    warehouse: Warehouse, store: Store, request: Request, shape: Shape, known: Sequence[Entry]
) -> Staged:
    """Copy the due rows to a scratch table in the landing's form, so that they hold still."""
    rows, schema = due_rows(warehouse, request)
    slots = [shape.slot(field.name, type_of(field)) for field in schema]
    shape.together.add(frozenset(schema.names))
    keys = ""
    if is_managed(request.feed) and (changed := _changed_keys(warehouse, store, request, schema, known)):
        request.reading.whole = False
        keys, condition = changed
        if not keys:
            return Staged("", "")
        rows += f" and exists (select 1 from {keys} as changed where {condition})"
    values = [
        f"{_value(warehouse, field, slot.type)} as {slot.landing}"
        for field, slot in zip(schema, slots, strict=True)
    ]
    query = f"select {', '.join(values)} {rows}"
    staged = store("staged", warehouse.sql_numbered(query, NUMBER, [slot.landing for slot in slots]))
    counts = ", ".join(f"count({slot.landing}) as {slot.landing}" for slot in slots)
    counted = warehouse.rows(f"select count(*) as {NUMBER}, {counts} from {staged}")[0]
    for slot in slots:
        slot.has_values = counted[slot.landing] > 0
    shape.rows = counted[NUMBER]
    return Staged(staged, keys)


def _changed_keys(
    warehouse: Warehouse, store: Store, request: Request, schema: pa.Schema, known: Sequence[Entry]
) -> tuple[str, str] | None:
    """A table of the keys that Lakeflow has written since the last read, and the condition of their rows.

    The table is blank when nothing was written. None when all the rows must be read.
    """
    feed, reading, table = request.feed, request.reading, _table(warehouse, request)
    saved, shape = dict(reading.position), zlib.crc32(str(schema.types + schema.names).encode())
    keys = [field for key in feed.keys for field in schema if fold(field.name) == fold(key)]
    is_one_column_each = len(keys) == len(feed.keys) == len({e.column for e in named(feed.keys, known)})
    version, at = saved.get("version", (-1, ""))
    try:
        # Taken before the rows are, so that what comes in between is read again.
        times = change_feed.versions(warehouse, table, version)
        reading.position.update(version=[max(times), times[max(times)]], shape=shape)
        # A table that was made anew counts its versions from the start.
        is_resumed = times.get(version) == at and saved["shape"] == shape and is_one_column_each
        if is_resumed and not _reconciles(request):
            if max(times) == version:
                return "", ""
            names = {f"_key{n}": _value(warehouse, key, type_of(key)) for n, key in enumerate(keys)}
            values = [f"{value} as {name}" for name, value in names.items()]
            changed = store("changed", change_feed.changed(warehouse, table, values, version + 1, max(times)))
            return changed, " and ".join(f"{name} <=> {value}" for name, value in names.items())
    except WarehouseError as error:
        why = str(error).strip().partition("\n")[0][:200]
        reading.notes.append(f"Its changes could not be read, so all of {feed.object} was: {why}")
    reading.position["snapshot"] = datetime.now(UTC).isoformat()
    return None


def _table(warehouse: Warehouse, request: Request) -> str:
    return ".".join(map(warehouse.quote, name_parts(request.location, request.feed)))


def _value(warehouse: Warehouse, field: pa.Field, type_: str) -> str:
    value = warehouse.quote(field.name)
    if types.is_nested(field.type):
        value = f"to_json({value})"
    elif types.is_float32(field.type):
        value = f"cast({value} as {warehouse.sql_type('text')})"
    return f"cast({value} as {warehouse.sql_type('text' if type_ == 'null' else type_)})"


def _reconciles(request: Request) -> bool:
    every = request.feed.options.get("reconcile", "1d")
    age = datetime.now(UTC) - datetime.fromisoformat(request.reading.position["snapshot"])
    return every.lower() != "never" and not timedelta() <= age < duration(every)


def _look_back(mark: Any, request: Request) -> str:
    """Where the next read starts. A time in the future must not carry it past rows that are yet to come."""
    options = {**request.feed.connection.options, **request.feed.options}
    if isinstance(mark, date):
        now = datetime.now(ZoneInfo(options.get("timezone", "UTC")))
        back = duration(options.get("lookback", LOOK_BACK_TIME))
        if not isinstance(mark, datetime):
            return str(min(mark, now.date()) - timedelta(days=-(-back // timedelta(days=1))))
        return str(min(mark, now if mark.tzinfo else now.replace(tzinfo=None)) - back)
    if isinstance(mark, int | float | Decimal):
        count = options.get("lookback", LOOK_BACK_NUMBER)
        if not count.isdecimal():
            raise SourceError(f'The cursor is a number, so lookback must be one too, and not "{count}".')
        return str(mark - int(count))
    if isinstance(mark, str):
        try:
            day = date.fromisoformat(_look_back(datetime.fromisoformat(mark), request)[:10])
        except ValueError:
            return mark
        # A whole day, since times as text may differ in their separator and their offset.
        return min(mark, str(day - timedelta(days=1)))
    raise SourceError(f"The cursor {request.feed.cursor} must be a time, a number or text.")
