"""Telling a resend from a new message, among the spooled messages to which the sender gave one id.

Senders reuse ids, an order's number for instance, and an order may go from open to held to open. So a message
is a resend only when it has the same body as the one before it in its series.
"""

import hashlib
import json
import sqlite3
from dataclasses import replace

from lakemill_sources.messages.rows import Message

_BODY_DIGITS = 16


def id_in_series(series: str, sequence: str, body: bytes) -> str:
    """The ids of one series sort in the feed's order."""
    return f"{series}/{sequence}/{hashlib.sha256(body).hexdigest()[:_BODY_DIGITS]}"


def digest(name: str) -> bytes:
    """What a spool keeps of an id, even of an erased message."""
    return hashlib.sha256(name.encode("utf-8")).digest()[:16]


def without_resend(db: sqlite3.Connection, message: Message, number: int) -> list[Message]:
    """What to store for a message. `number` is free for a note of a resend, which has no body."""
    db.execute("create index if not exists messages_by_id on messages (id)")
    content = message.id[-_BODY_DIGITS:]
    # A spool that lakemill 0.1 wrote has no sequence in its ids, and may hold messages that are still queued.
    if _noted(db, f"{message.series}/{content}")[1] == message.sequence:
        return []
    found = db.execute(
        "select id, body, headers from messages where id > ? and id < ?"
        " and substr(id, 1, length(id) - ?) = ? || sequence order by id desc limit 1",
        (f"{message.series}/", message.id, _BODY_DIGITS + 1, f"{message.series}/"),
    ).fetchone()
    if found is None:
        return [message]
    before, body, headers = found
    if before.endswith(content):
        db.execute(
            "insert into messages (number, digest, time, sequence) values (?, ?, ?, ?) on conflict (digest)"
            " do update set time = excluded.time, sequence = excluded.sequence"
            " where excluded.sequence > sequence",
            (number, digest(f"{before} again"), message.time, message.sequence),
        )
        return []
    time, sequence = _noted(db, f"{before} again")
    if sequence < message.sequence:
        return [message]
    # This one was locked elsewhere while a later one passed for a resend, which it now proves not to be.
    later = Message(f"{message.series}/{sequence}/{before[-_BODY_DIGITS:]}", time, body, sequence=sequence)
    return [message, replace(later, headers=json.loads(headers or "{}"))]


def _noted(db: sqlite3.Connection, name: str) -> tuple[int, str]:
    found = db.execute("select time, coalesce(sequence, '') from messages where digest = ?", [digest(name)])
    return found.fetchone() or (0, "")
