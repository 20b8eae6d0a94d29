"""The id that ties together what one run writes to `ops`."""

import uuid
from datetime import UTC, datetime


def new_run_id() -> str:
    """Ids sort by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
