"""What every source promises to whoever loads it.

A source is a dlt resource that yields Arrow tables under the source's own column names, and describes
what it read in a `Reading`. It yields at least one table, even an empty one, when it knows its columns.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

# Optional text columns that a source may add to a table. They say how to read a row; they are not data.
ORIGIN = "_lm_origin"
"""The file or document that brought the row. Without it, the origin is the object's name."""
OPERATION = "_lm_operation"
"""`DELETE` when the feed says that the row's key is gone. Anything else adds the row."""
SEQUENCE = "_lm_sequence"
"""The feed's own order, as text that sorts (pad numbers with zeros)."""
MESSAGE = "_lm_message"
"""The id of a message: equal bodies with different ids are different rows, and a repeated id is a repeat."""
FAULT = "_lm_fault"
"""Why the record could not be read, with its line. Silver quarantines such a row."""
DELIVERY = "_lm_delivery"
"""An id of the file that brought the row, where files move and names recur. See `Reading.deliveries`."""
CONTROL_COLUMNS = (ORIGIN, OPERATION, SEQUENCE, MESSAGE, FAULT, DELIVERY)

DELETE = "delete"

# Arrow field metadata.
SOURCE_NAME = b"source_name"
"""The field's real name, when one field's values have several types and so fill several columns."""
IS_JSON = b"is_json"
"""Marks a text column that holds nested values as JSON."""


class SourceError(Exception):
    """A source cannot be read. The message names the cause and the remedy, and holds no secret."""


class MissingColumns(SourceError):
    """Columns that must be there are not. The caller can tell from `found` whether they were renamed."""

    def __init__(self, message: str, missing: Sequence[str], found: Sequence[str]) -> None:
        super().__init__(message)
        self.missing, self.found = tuple(missing), tuple(found)


def first_delivery(origin: str) -> str:
    """The delivery that a row belongs to when it was stored without one."""
    return hashlib.md5(origin.encode(), usedforsecurity=False).hexdigest()[:16]


@dataclass
class Reading:
    """One read of a source. The caller sets `position`; the source fills in the rest as it goes."""

    position: dict[str, Any] = field(default_factory=dict)
    """Where to go on from: small, JSON, empty at first. The source updates it in place, and the caller
    saves it together with the rows or not at all."""

    forgotten: dict[str, Any] = field(default_factory=dict)
    """The position that the caller gave up, as for a reload. A source that began at "now" must not again."""

    whole: bool = False
    """What was read is the whole truth, so an earlier row that is missing from it is gone."""

    replaced: set[str] = field(default_factory=set)
    """Origins whose earlier rows this read replaces: changed files, and removed ones."""

    deliveries: set[str] = field(default_factory=set)
    """In place of `replaced`, for rows that name their delivery: those whose earlier rows it replaces."""

    overlaps: bool = False
    """Rows may repeat earlier reads (a look-back, a redelivery). Only those not yet stored are new."""

    supersedes: bool = False
    """With `overlaps` and no cursor: a row is its key's present state, even if it equals an earlier one."""

    truncated: bool = False
    """The source itself said that it was emptied, so a `whole` read may shrink the table without a hold."""

    more: bool = False
    """The read stopped early. Once it is saved, read again at once."""

    notes: list[str] = field(default_factory=list)
    """Things that the operator should hear of, such as a reload after an expired position."""

    after_commit: list[Callable[[], None]] = field(default_factory=list)
    """Acknowledgements, to call only once the rows are durable."""

    on_close: list[Callable[[], None]] = field(default_factory=list)
    """Clean-up, to call last whether or not the read was saved."""
