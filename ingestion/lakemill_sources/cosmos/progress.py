"""How far a read of the change feed has come in each range of the container.

The SDK cannot say. It takes a page with no documents for the end of a range, which only a 304 is, and it
stops only when all ranges are idle at once, which a busy container never is.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

from lakemill_sources.contract import SourceError

MAX_STALLS = 100
_REMEMBERED = 100_000

Range = tuple[str, str]
"""A partition, and where in it the range starts when several have merged."""


class Progress:
    def __init__(self, count_partitions: Callable[[], int]) -> None:
        self._count_partitions = count_partitions
        self._ended: set[Range] = set()
        self._recent: set[Range] = set()
        self._answers: deque[Range] = deque(maxlen=_REMEMBERED)
        self._stalls = 0

    def observe(self, exchange: Any) -> None:
        """The SDK's `raw_response_hook`."""
        asked, answer = exchange.http_request.headers, exchange.http_response
        partition = asked.get("x-ms-documentdb-partitionkeyrangeid")
        if partition is None or answer.status_code not in (200, 304):
            return
        self._answers.append((partition, asked.get("x-ms-start-epk", "")))
        if answer.status_code == 304:
            self._ended.add(self._answers[-1])
        elif answer.headers.get("etag") == asked.get("If-None-Match"):
            self._stalls += 1

    def page(self, *, is_recent: bool) -> None:
        """The last answer had documents. A recent one reaches past the start of the read."""
        self._stalls = 0
        if is_recent:
            self._recent.add(self._answers[-1])

    def is_current(self, *, all_asked: bool = False) -> bool:
        """Whether every range has given all that it held when the read began."""
        if self._stalls > MAX_STALLS * self._count_partitions():
            raise SourceError("Cosmos DB keeps sending empty pages that lead no further. Run again later.")
        return self._covers(self._ended | self._recent, all_asked)

    def has_ended(self) -> bool:
        """Whether every range was seen to its end, so that no document can have been passed over."""
        return self._covers(self._ended, True)

    def _covers(self, done: set[Range], all_asked: bool) -> bool:
        # The SDK asks the ranges in turn, so one that comes again has gone round. The count is for a split,
        # whose children go to the back of the line.
        latest: set[Range] = set()
        for range_ in reversed(self._answers):
            if range_ not in done:
                break
            all_asked |= range_ in latest
            latest.add(range_)
        return all_asked and len({partition for partition, _ in latest}) >= self._count_partitions()
