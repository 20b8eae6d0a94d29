"""What the collector knows of one server: each tag's last stored reading, and the gaps still to fill.

A gap runs from a tag's last stored reading to its first one after a break, by the source's own clock, so it
holds whatever the other clocks say. The ledger is saved after the readings: a stale one only widens a gap.
"""

import json
import logging
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from lakemill_sources.edge.errors import require_format
from lakemill_sources.edge.records import Sample

FORMAT = 1
NO_QUEUE = "no queue"
BROKER = "broker"
MAX_GAPS = 10_000
"""While this many wait to be filled, a tag's further gaps join into one."""

log = logging.getLogger(__name__)


@dataclass
class Gap:
    tag: str
    start: int
    end: int
    reason: str
    attempts: int = 0

    def lacks(self, time: int) -> bool:
        """The readings at its ends are stored, unless it is they that the broker lost."""
        return self.start <= time <= self.end if self.reason == BROKER else self.start < time < self.end


class Ledger:
    def __init__(self, path: Path, tags: Iterable[str]) -> None:
        self.path = path
        self.last: dict[str, int] = {}
        self.gaps: deque[Gap] = deque()
        self.contact: int | None = None
        """When the server was last heard, by this machine's clock."""
        self._broken: dict[str, str] = {}
        self._growing: dict[str, Gap] = {}
        if path.exists():
            self._load(set(tags))
        self.interrupt("restart")

    def _load(self, tags: set[str]) -> None:
        try:
            saved = json.loads(self.path.read_bytes())
            require_format(saved["format"], FORMAT, self.path)
            self.last = {tag: time for tag, time in saved["last"].items() if tag in tags}
            self.gaps = deque(Gap(*fields) for fields in saved["gaps"])
            self.contact = saved["contact"]
        except (ValueError, KeyError, TypeError):
            # Collecting matters more than the lost bounds. The outage is still recorded, from the file's age.
            log.error("%s is damaged, so the gaps of this restart cannot be filled", self.path)
            self.contact = self.path.stat().st_mtime_ns // 1000

    def dump(self) -> bytes:
        gaps = [astuple(gap) for gap in (*self.gaps, *self._growing.values())]
        return json.dumps(
            {"format": FORMAT, "contact": self.contact, "last": self.last, "gaps": gaps}
        ).encode()

    def interrupt(self, reason: str) -> None:
        """Readings of any tag may have been missed."""
        self._broken = dict.fromkeys(self.last, reason) | self._broken

    def introduce(self, samples: Sequence[Sample]) -> bool:
        """Note tags never seen before. True when there were some, and the ledger must be saved at once."""
        known = len(self.last)
        for sample in samples:
            self.last.setdefault(sample.tag, sample.time)
        return len(self.last) > known

    def advance(self, samples: Sequence[Sample], unsure: Collection[str] = ()) -> None:
        """These are stored."""
        for sample in samples:
            before, self.last[sample.tag] = self.last[sample.tag], sample.time
            reason = self._broken.pop(sample.tag, None)
            # A tag that comes back with the time it had has not changed, so nothing was missed.
            if sample.overflow or (sample.time != before and (reason or sample.tag in unsure)):
                start, end = sorted((before, sample.time))
                self.add(Gap(sample.tag, start, end, reason or ("overflow" if sample.overflow else NO_QUEUE)))

    def add(self, gap: Gap) -> None:
        """With no queue, nearly every reading has a gap before it. One record can speak for a run of them."""
        if gap.reason != NO_QUEUE and len(self.gaps) < MAX_GAPS:
            self.gaps.append(gap)
        else:
            run = self._growing.setdefault(gap.tag, gap)
            run.start, run.end = min(run.start, gap.start), max(run.end, gap.end)

    def end_runs(self) -> None:
        """Hand the joined gaps over to be filled."""
        if len(self.gaps) < MAX_GAPS:
            self.gaps.extend(self._growing.values())
            self._growing.clear()
