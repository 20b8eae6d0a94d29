"""The dlt source over a Kafka topic.

Offsets are saved with the rows, and partitions are assigned directly. So no rebalance can move a reader, and
tables that read one topic never share its messages out between them.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import dlt
import pyarrow as pa
from dlt.extract import DltResource

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.kafka.cluster import Cluster
from lakemill_sources.kafka.compaction import risk_of_lost_deletes
from lakemill_sources.kafka.records import record_rows
from lakemill_sources.messages.closing import held_open
from lakemill_sources.messages.rows import microseconds, tables
from lakemill_sources.standalone import import_extra

READ_LIMIT = 500_000
_IDLE_SAVE_SECONDS = 3600

# librdkafka would write each retry to stderr. What matters comes back through its error callback.
_CLIENT_LOG = logging.getLogger(__name__)
_CLIENT_LOG.addHandler(logging.NullHandler())
_CLIENT_LOG.propagate = False


@dataclass(frozen=True)
class Plan:
    start: Literal["beginning", "now"] | datetime = "beginning"
    group: str = "lakemill"
    """The consumer group that is told of progress, for monitoring. Its offsets are never read."""
    key_field: str | None = None
    """The field that a message's key holds, so that a tombstone can delete its row."""
    metadata: bool = False
    timeout: float = 30
    """Seconds without progress after which the read fails."""
    is_keyed: bool = False
    """The table has one row a key, so a tombstone that compaction removed must be made good."""


def kafka_messages(
    cluster: Cluster, topic: str, plan: Plan | None = None, reading: Reading | None = None
) -> DltResource:
    """The topic's messages from the saved offsets to its end as of the start of the read."""

    def read() -> Iterator[pa.Table]:
        sdk = import_extra("confluent_kafka", "kafka")
        with held_open(reading) as (current, stack):
            poll = _Poll(sdk, topic, plan or Plan(), current)
            try:
                stack.enter_context(closing(poll.connect(cluster)))
                yield from tables(poll.rows(READ_LIMIT if reading else None))
            except sdk.KafkaException as error:
                raise poll.failure(error.args[0].str()) from None

    return dlt.resource(read, name="kafka")


@dataclass
class _Partition:
    next: int
    """The offset to read next."""
    end: int
    clock: int = 0
    """The latest time seen so far."""
    last: list[int] | None = None
    """The offset and time of the last record read, by which to know the same log again."""


class _Poll:
    def __init__(self, sdk: Any, topic: str, plan: Plan, reading: Reading) -> None:
        self.sdk, self.topic, self.plan, self.reading = sdk, topic, plan, reading
        self.trouble = ""
        self.has_holes = False

    def connect(self, cluster: Cluster) -> Any:
        settings = {
            "group.id": self.plan.group,
            "client.id": "lakemill",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "allow.auto.create.topics": False,
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 20,
            # Bounds the wait for the group's coordinator when progress is reported.
            "session.timeout.ms": 10_000,
            "error_cb": self._remember,
        }
        self.settings = cluster.settings()
        self.consumer = self.sdk.Consumer(self.settings | settings, logger=_CLIENT_LOG)
        return self.consumer

    def failure(self, reason: str) -> SourceError:
        if hasattr(self, "consumer"):
            # Callbacks run only in a poll, and they hold the real cause, such as a refused password.
            self.consumer.poll(0)
        cause = f" ({self.trouble})" if self.trouble else ""
        return SourceError(
            f'Kafka cannot read the topic "{self.topic}": {reason}{cause}. Check the brokers, the credentials'
            " and the topic's name. The next run goes on from the same place."
        )

    def rows(self, limit: int | None) -> Iterator[tuple[list[dict[str, Any]], int]]:
        position, began = self.reading.position, int(time.time())
        self.reading.overlaps = not position
        if position.pop("read_whole", False):
            self.reading.whole, self.reading.forgotten, limit = True, dict(position), None
            del position["partitions"]
            position["current_at"] = began
        before = position.get("partitions")
        partitions = {number: self._locate(number, before) for number in self._numbers()}
        if not position and self.plan.start == "now":
            position["now"] = {self.topic: {str(number): part.next for number, part in partitions.items()}}
        for count, (record, partition) in enumerate(self._records(partitions), 1):
            sent = record.timestamp()[1]
            self.has_holes |= record.offset() > partition.next
            partition.clock = max(partition.clock, sent)
            partition.next, partition.last = record.offset() + 1, [record.offset(), sent]
            yield record_rows(record, partition.clock, self.plan.key_field, self.plan.metadata), len(record)
            if count == limit:
                self.reading.more = True
                break
        self.consumer.unassign()
        saved = {str(number): [part.next, part.clock, part.last] for number, part in partitions.items()}
        # A position from before times were saved has only the time of its newest record.
        newest = max(clock for _, clock, _ in before.values()) // 1000 if before else began
        current_at = position.setdefault("current_at", newest)
        if not self.reading.more and (saved != before or began - current_at > _IDLE_SAVE_SECONDS):
            position["current_at"] = began
        if before and self.has_holes and self.plan.is_keyed:
            self._check_compaction(time.time() - current_at)
        if saved != before:
            position["partitions"] = saved
            self.reading.after_commit.append(lambda: self._report(partitions))

    def _check_compaction(self, pause: float) -> None:
        if risk := risk_of_lost_deletes(self.settings, self.topic, pause, self.plan.timeout, _CLIENT_LOG):
            self.reading.notes.append(risk.note)
            if risk.is_mendable:
                self.reading.position["read_whole"] = self.reading.more = True

    def _numbers(self) -> list[int]:
        found = self.consumer.list_topics(self.topic, timeout=self.plan.timeout).topics[self.topic]
        if found.error:
            raise self.sdk.KafkaException(found.error)
        return sorted(found.partitions)

    def _locate(self, number: int, saved: dict[str, Any] | None) -> _Partition:
        low, high = self._bounds(number)
        if saved is None:
            return _Partition(self._first_offset(number, low, high), high)
        if str(number) not in saved:
            return _Partition(low, high)
        offset, clock, last = saved[str(number)]
        partition = _Partition(offset, high, clock, last)
        if offset > high:
            self._start_again(number, partition, low)
        elif offset < low:
            self.reading.notes.append(
                f"Partition {number} no longer holds offsets {offset} to {low - 1}: retention removed"
                " them before they were read."
            )
            partition.next = low
        if partition.last and partition.last[0] < low:
            partition.last = None
        return partition

    def _first_offset(self, number: int, low: int, high: int) -> int:
        if self.plan.start == "now":
            if not self.reading.forgotten:
                return high
            # "Now" is when the table first read the topic. Today's end would skip what is not yet read.
            first: int = self.reading.forgotten.get("now", {}).get(self.topic, {}).get(str(number), low)
            return first if low <= first <= high else low
        if isinstance(self.plan.start, str):
            return low
        wanted = self._at(number, microseconds(self.plan.start) // 1000)
        (found,) = self.consumer.offsets_for_times([wanted], timeout=self.plan.timeout)
        if found.error:
            raise self.sdk.KafkaException(found.error)
        return high if found.offset < 0 else int(found.offset)

    def _records(self, partitions: dict[int, _Partition]) -> Iterator[tuple[Any, _Partition]]:
        behind = {number: part for number, part in partitions.items() if part.next < part.end}
        # Each starts at the last record that was read, to see that it is still the same record.
        starts = [
            self._at(number, part.last[0] if part.last else part.next) for number, part in behind.items()
        ]
        self.consumer.assign(starts)
        deadline = time.monotonic() + self.plan.timeout
        while behind:
            record = self.consumer.poll(0.2)
            if record is None or record.error():
                self._attend(record, behind)
                if behind and time.monotonic() > deadline:
                    raise self.failure(f"nothing arrived for {self.plan.timeout:g} seconds")
                continue
            number, offset = record.partition(), record.offset()
            if (partition := behind.get(number)) is None:
                continue
            if offset >= partition.next:
                yield record, partition
                if partition.next >= partition.end:
                    self._finish(number, behind)
            elif partition.last != [offset, record.timestamp()[1]]:
                self._start_again(number, partition, self._bounds(number)[0])
                self.consumer.seek(self._at(number, partition.next))
            deadline = time.monotonic() + self.plan.timeout

    def _attend(self, event: Any, behind: dict[int, _Partition]) -> None:
        if event is None:
            return
        error = event.error()
        if error.code() == self.sdk.KafkaError._PARTITION_EOF:
            # Markers of transactions take offsets, so a partition can end without a last record.
            if partition := behind.get(event.partition()):
                self.has_holes |= event.offset() > partition.next
                partition.next = max(partition.next, event.offset())
                self._finish(event.partition(), behind)
        elif error.retriable():
            self._remember(error)
        else:
            raise self.sdk.KafkaException(error)

    def _finish(self, number: int, behind: dict[int, _Partition]) -> None:
        del behind[number]
        self.consumer.pause([self.sdk.TopicPartition(self.topic, number)])

    def _start_again(self, number: int, partition: _Partition, low: int) -> None:
        self.reading.notes.append(
            f"Partition {number} was made anew or cut back, so it was read from its start."
        )
        self.reading.overlaps = True
        partition.next, partition.last = low, None

    def _report(self, partitions: dict[int, _Partition]) -> None:
        offsets = [self._at(number, partition.next) for number, partition in partitions.items()]
        try:
            self.consumer.commit(offsets=offsets, asynchronous=False)
        except self.sdk.KafkaException as error:
            self.reading.notes.append(
                f'The rows are stored, but the group "{self.plan.group}" was not told: {error.args[0].str()}.'
            )

    def _bounds(self, number: int) -> tuple[int, int]:
        bounds = self.consumer.get_watermark_offsets(self._at(number, 0), timeout=self.plan.timeout)
        if bounds is None:
            raise self.failure(f"partition {number} did not answer")
        return bounds[0], bounds[1]

    def _at(self, number: int, offset: int) -> Any:
        return self.sdk.TopicPartition(self.topic, number, offset)

    def _remember(self, error: Any) -> None:
        # "All brokers are down" follows the error that says why.
        if error.code() != self.sdk.KafkaError._ALL_BROKERS_DOWN or not self.trouble:
            self.trouble = error.str()
