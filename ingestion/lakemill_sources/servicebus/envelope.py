"""A received Service Bus message as one to spool."""

from typing import Any

from lakemill_sources.messages.rows import Message, microseconds
from lakemill_sources.messages.series import id_in_series
from lakemill_sources.records import to_json

_PROPERTIES = ("message_id", "subject", "correlation_id", "content_type", "partition_key", "sequence_number")


def to_message(received: Any) -> Message:
    body = _body(received)
    sent = microseconds(received.enqueued_time_utc)
    sequence = f"{sent:018d}-{received.sequence_number:020d}"
    series = str(received.message_id or "")
    name = id_in_series(series, sequence, body) if series else sequence
    headers = _plain(received.application_properties or {})
    headers |= {key: _plain(value) for key in _PROPERTIES if (value := getattr(received, key)) is not None}
    return Message(name, sent, body, headers, sequence, series)


def _body(received: Any) -> bytes:
    """AMQP has three kinds of body: bytes, one value, or lists of values."""
    kind, body = received.body_type.value, received.body
    if kind == "data":
        return b"".join(body or ())
    if kind == "sequence":
        body = [item for section in body for item in section]
    if isinstance(body, str):
        body = body.encode("utf-8")
    return body if isinstance(body, bytes) else b"" if body is None else to_json(_plain(body)).encode("utf-8")


def _plain(value: Any) -> Any:
    """The SDK gives AMQP's strings as bytes."""
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value
