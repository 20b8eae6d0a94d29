"""A message's body as rows. No body is ever dropped, and none stops the messages behind it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa

from lakemill_sources.contract import FAULT, MESSAGE, SEQUENCE
from lakemill_sources.records import MAX_FIELDS, BadJson, as_record, parse_json, to_arrow, to_json

UNREADABLE = "unreadable_body"
"""The column that keeps a body that is not JSON, or is past a limit."""
MAX_ITEMS = 1_000_000
MAX_CELLS = 50_000_000
"""Of one message: its items times their different fields."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MICROSECOND = 253_402_300_799_999_999
# It holds the place of an erased item, so that the others keep their ids.
_ERASED = {"_lm_erased": True}
_LINE = re.compile(rb"\S[^\r\n]*")
_TABLE_ROWS = 20_000
_TABLE_BYTES = 32 * 2**20


@dataclass(slots=True)
class Message:
    id: str
    time: int
    """When it was sent or received, in microseconds since 1970."""
    body: bytes
    headers: dict[str, Any] = field(default_factory=dict)
    sequence: str = ""
    """Its place in the feed, as text that sorts."""
    series: str = ""
    """The sender's own id, where that may recur. `id` then comes from `id_in_series`."""


class _TooLarge(BadJson):
    """A message whose rows would exhaust memory or columns, and so stop every load after it."""


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def rows_of(message: Message, metadata: bool = False) -> list[dict[str, Any]]:
    """One row for an object, one for each item of an array, and one with a fault for what is not JSON."""
    try:
        document = _parse(message.body)
    except BadJson as error:
        kept = message.body.decode("utf-8", "backslashreplace")
        fault = (
            f"message {message.id} is {'too large' if isinstance(error, _TooLarge) else 'not JSON'}: {error}"
        )
        return [labelled({UNREADABLE: kept, FAULT: fault}, message, metadata)]
    if not isinstance(document, list):
        return [labelled(as_record(document), message, metadata)]
    rows = []
    for place, item in enumerate(document):
        if item != _ERASED:
            rows.append(row := labelled(as_record(item), message, metadata))
            row[MESSAGE] += f"#{place}"
            row[SEQUENCE] += f"-{place:09d}"
    return rows


def without_rows(message: Message, erased: Iterable[bool]) -> bytes | None:
    """The body without some of its rows, given in the order of `rows_of`. None when no row is left."""
    fates = list(erased)
    if all(fates):
        return None
    fate = iter(fates)
    items = [_ERASED if item == _ERASED or next(fate) else item for item in _parse(message.body)]
    return to_json(items).encode()


def _parse(body: bytes) -> Any:
    """Batching senders, Stream Analytics among them, put one object on each line of a message."""
    try:
        document = parse_json(body)
    except BadJson:
        lines = [line[0] for line in islice(_LINE.finditer(body), MAX_ITEMS + 1)]
        if len(lines) < 2 or not all(line.rstrip().endswith(b"}") for line in lines):
            raise
        _check_count(lines)
        document = [parse_json(line) for line in lines]
    if isinstance(document, list):
        _check_count(document)
        fields = {name for item in document if isinstance(item, dict) for name in item}
        if len(fields) > MAX_FIELDS or len(fields) * len(document) > MAX_CELLS:
            raise _TooLarge(f"its {len(document):,} items have {len(fields):,} different fields")
    return document


def _check_count(items: list[Any]) -> None:
    if len(items) > MAX_ITEMS:
        raise _TooLarge(f"it has over {MAX_ITEMS:,} items")


def labelled(row: dict[str, Any], message: Message, metadata: bool) -> dict[str, Any]:
    """Add the message's id and place to a row and, with `metadata`, its envelope as data."""
    row[MESSAGE], row[SEQUENCE] = message.id, message.sequence
    if metadata:
        # A producer can put any number in a Kafka timestamp.
        known = 0 < message.time <= _LAST_MICROSECOND
        envelope = {
            "envelope_id": message.id,
            "envelope_time": EPOCH + timedelta(microseconds=message.time) if known else None,
            "envelope_headers": message.headers,
        }
        for name, value in envelope.items():
            moved = name
            while moved in row:
                moved = f"body_{moved}"
            if moved != name:
                row[moved] = row[name]
            row[name] = value
    return row


def tables(batches: Iterable[tuple[list[dict[str, Any]], int]]) -> Iterator[pa.Table]:
    """Gather rows, each batch with its size in bytes, into Arrow tables of bounded size."""
    rows: list[dict[str, Any]] = []
    size = 0
    for batch, weight in batches:
        rows += batch
        size += weight
        if len(rows) >= _TABLE_ROWS or size >= _TABLE_BYTES:
            for start in range(0, len(rows), _TABLE_ROWS):
                yield to_arrow(rows[start : start + _TABLE_ROWS])
            rows, size = [], 0
    if rows:
        yield to_arrow(rows)


def message_tables(messages: Iterable[Message], metadata: bool) -> Iterator[pa.Table]:
    return tables((rows_of(message, metadata), len(message.body)) for message in messages)
