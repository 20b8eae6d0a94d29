"""When a continuous run reads each feed: by its `schedule`, and less often while it fails."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from croniter import croniter  # type: ignore[import-untyped, unused-ignore]

from lakemill.seeds.records import Feed

LONGEST_PAUSE = 600.0


@dataclass
class Attempts:
    failures: int = 0
    not_before: float = 0.0
    """By the monotonic clock."""
    succeeded_at: datetime | None = None

    def fail(self, interval: float) -> None:
        self.not_before = time.monotonic() + min(interval * (2 ** min(self.failures, 30) - 1), LONGEST_PAUSE)
        self.failures += 1

    def succeed(self, *, more: bool = False) -> None:
        self.failures, self.not_before = 0, 0.0
        if not more:
            self.succeeded_at = datetime.now(UTC)


class Schedule:
    def __init__(self) -> None:
        self._attempts: dict[tuple[str, str, str], Attempts] = defaultdict(Attempts)

    def of(self, domain: str, table: str, source: str) -> Attempts:
        return self._attempts[domain, table, source]

    def is_due(self, feed: Feed) -> bool:
        attempts = self.of(feed.domain, feed.table, feed.source)
        if not feed.active or time.monotonic() < attempts.not_before:
            return False
        if "schedule" not in feed.options or attempts.succeeded_at is None:
            return True
        since = attempts.succeeded_at.astimezone(ZoneInfo(feed.connection.options.get("timezone", "UTC")))
        return bool(croniter(feed.options["schedule"], since).get_next(datetime) <= datetime.now(UTC))

    def end_pauses(self) -> None:
        for attempts in self._attempts.values():
            attempts.not_before = 0.0
