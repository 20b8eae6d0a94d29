"""The dlt source over a webhook spool."""

from collections.abc import Iterator
from pathlib import Path

import dlt
import pyarrow as pa
from dlt.extract import DltResource

from lakemill_sources.contract import Reading
from lakemill_sources.messages.closing import held_open
from lakemill_sources.messages.reader import read_spool
from lakemill_sources.messages.spool import Spool
from lakemill_sources.webhook.github import Hook, recover

READ_LIMIT = 500_000


def webhook_messages(
    spool: Path,
    reader: str = "webhook",
    *,
    metadata: bool = False,
    hook: Hook | None = None,
    reading: Reading | None = None,
) -> DltResource:
    """The messages that the receiver has stored in `spool`. `reader` names the table that takes them.

    With `hook`, the events that GitHub logged and the receiver missed are fetched first.
    """

    def read() -> Iterator[pa.Table]:
        with held_open(reading) as (current, stack):
            if not (spool.exists() or hook):
                current.notes.append("Nothing has been received yet. `lakemill receive` accepts webhooks.")
                return
            opened = stack.enter_context(Spool(spool))
            if hook:
                recover(hook, opened, current)
            yield from read_spool(opened, current, reader, metadata, READ_LIMIT if reading else None)

    return dlt.resource(read, name="webhook")
