"""RabbitMQ, as the sink of the collector's spool and as the forwarder's buffer.

A message is a run of records as JSON Lines, since the broker's cost is per message. Once the sink has it, the
forwarder sends the collector a receipt, through a queue of its own.
"""

import contextlib
import json
import queue
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import pika
from pika.exceptions import AMQPError

from lakemill_sources.edge.config import MEGABYTE, Broker, secret
from lakemill_sources.edge.errors import Unavailable, describe, require_format
from lakemill_sources.edge.flow import Batch, chunks
from lakemill_sources.edge.transit import Transit

FORMAT = 1
MESSAGE_BYTES = 64 * 1024
PREFETCH = 256
TIMEOUT_SECONDS = 15
POLL_SECONDS = 0.1
RECEIPT_SECONDS = 2
RECEIPT_PAUSE_SECONDS = 10


class _Link:
    """A connection to the site's queue, opened when first needed and again after any failure."""

    def __init__(self, broker: Broker, site: str) -> None:
        self.queue = broker.queue or f"lakemill.{site}"
        self._parameters = pika.URLParameters(broker.url.replace("@", ":@", 1))
        if user := urlsplit(broker.url).username:
            password = secret("LAKEMILL_EDGE_BROKER_PASSWORD")
            self._parameters.credentials = pika.PlainCredentials(unquote(user), password)
        self._parameters.blocked_connection_timeout = TIMEOUT_SECONDS
        self._arguments: dict[str, Any] = {
            # A quorum queue syncs to disk before it confirms. Its defaults drop the oldest message when it
            # is full and, from RabbitMQ 4, any message after 20 deliveries.
            "x-queue-type": "quorum",
            "x-overflow": "reject-publish",
            "x-delivery-limit": 2**31 - 1,
        }
        if broker.max_mb:
            self._arguments["x-max-length-bytes"] = int(broker.max_mb * MEGABYTE)
        self._connection: Any = None
        self._channel: Any = None
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def _start(self, channel: Any, events: "queue.SimpleQueue[Any]") -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            if self._channel is None:
                self._events = queue.SimpleQueue()
                self._connection = pika.Connection(self._parameters, timeout=TIMEOUT_SECONDS)
                channel = self._connection.channel()
                channel.queue_declare(self.queue, durable=True, arguments=self._arguments)
                self._start(channel, self._events)
                self._channel = channel
            if not self._channel.is_open:
                raise ConnectionError("the connection was closed")
            yield self._channel
        except (AMQPError, OSError) as error:
            self.close()
            where = f"{self._parameters.host}:{self._parameters.port}"
            raise Unavailable(f"RabbitMQ at {where}: {describe(error)}") from error

    def _event(self, seconds: float = POLL_SECONDS) -> Any:
        try:
            return self._events.get(timeout=seconds)
        except queue.Empty:
            return None

    def close(self) -> None:
        connection, self._connection, self._channel = self._connection, None, None
        if connection is not None:
            connection.abort(timeout=2)


class BrokerSink(_Link):
    def __init__(self, broker: Broker, site: str, transit: Transit | None = None) -> None:
        """Without `transit`, no receipts are asked for."""
        super().__init__(broker, site)
        self._transit, self._reply_to = transit, f"{self.queue}.receipts.{site}" if transit else None
        self._taken: set[bytes] = set()
        """The confirmed part of an unfinished batch. Sent again, it could fill a small queue for ever."""

    def _start(self, channel: Any, events: "queue.SimpleQueue[Any]") -> None:
        self._published = 0
        channel.add_on_return_callback(lambda _channel, method, *_: events.put(method))
        channel.confirm_delivery(lambda frame: events.put(frame.method))
        receipts: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._receipts = receipts
        if self._reply_to:
            channel.queue_declare(self._reply_to, durable=True, arguments={"x-queue-type": "quorum"})
            channel.basic_qos(prefetch_count=PREFETCH)
            channel.add_on_cancel_callback(lambda _frame: receipts.put(()))
            channel.basic_consume(self._reply_to, lambda _channel, *delivery: receipts.put(delivery))

    def read_receipts(self) -> None:
        with self._open() as channel:
            while self._transit and not self._receipts.empty():
                if not (delivery := self._receipts.get()):
                    raise ConnectionError(f"the queue {self._reply_to} was deleted")
                method, _, body = delivery
                receipt = json.loads(body)
                require_format(receipt["format"], FORMAT, f"The queue {self._reply_to}")
                self._transit.delivered(receipt["numbers"], in_order=receipt["in_order"])
                channel.basic_ack(method.delivery_tag)

    def write(self, lines: Sequence[bytes], stored_at: float) -> None:
        self.read_receipts()
        with self._open() as channel:
            waiting, confirmed = {}, dict[int, bytes]()
            for body in map(b"\n".join, chunks(lines, MESSAGE_BYTES)):
                if body not in self._taken:
                    number = self._transit.next_number() if self._transit else self._published
                    properties = pika.BasicProperties(
                        content_type="application/jsonl",
                        delivery_mode=pika.DeliveryMode.Persistent,
                        timestamp=int(stored_at),
                        headers={"format": FORMAT},
                        message_id=str(number),
                        reply_to=self._reply_to,
                    )
                    channel.basic_publish("", self.queue, body, properties, mandatory=True)
                    self._published += 1
                    waiting[self._published] = number, body
            try:
                self._await_confirms(channel, waiting, confirmed)
            finally:
                self._taken.update(confirmed.values())
                if self._transit:
                    self._transit.sent(confirmed, stored_at)
        self._taken.clear()

    def _await_confirms(
        self, channel: Any, waiting: dict[int, tuple[int, bytes]], confirmed: dict[int, bytes]
    ) -> None:
        deadline, full = time.monotonic() + TIMEOUT_SECONDS, False
        while waiting:
            answer = self._event()
            if isinstance(answer, pika.spec.Basic.Return):
                # The broker goes on to confirm a message that it had nowhere to put.
                raise ConnectionError(f"the queue {self.queue} was deleted")
            if answer is not None:
                last = answer.delivery_tag
                tags = [tag for tag in waiting if tag == last or (answer.multiple and tag < last)]
                answered = [waiting.pop(tag) for tag in tags]
                if isinstance(answer, pika.spec.Basic.Ack):
                    confirmed.update(answered)
                else:
                    full = True
            elif not channel.is_open or time.monotonic() > deadline:
                raise ConnectionError("no confirmation came. The broker is down, or short of disk or memory")
        if full:
            raise ConnectionError(f"the queue {self.queue} is full, and refuses messages")


class _Receipts(_Link):
    """On their own connection: a broker that is short of disk stops reading from any that publishes."""

    def __init__(self, broker: Broker, site: str) -> None:
        super().__init__(broker, site)
        self.owed: defaultdict[str, list[int]] = defaultdict(list)
        """The delivered messages' numbers, by the queue that is to hear of them."""
        self._try_at = 0.0

    def _start(self, channel: Any, events: "queue.SimpleQueue[Any]") -> None:
        channel.confirm_delivery(lambda frame: events.put(frame.method))

    def send(self, *, in_order: bool) -> None:
        """What cannot be sent now goes with the next. Forwarding never waits for long."""
        if not self.owed or time.monotonic() < self._try_at:
            return
        if self._channel is not None and not self._channel.is_open:
            self.close()
        properties = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
        try:
            with self._open() as channel:
                for address, numbers in list(self.owed.items()):
                    receipt = {"format": FORMAT, "numbers": numbers, "in_order": in_order}
                    channel.basic_publish("", address, json.dumps(receipt).encode(), properties)
                    if not isinstance(self._event(RECEIPT_SECONDS), pika.spec.Basic.Ack):
                        raise ConnectionError("the receipt was not confirmed")
                    del self.owed[address]
        except Unavailable:
            self._try_at = time.monotonic() + RECEIPT_PAUSE_SECONDS


class BrokerBuffer(_Link):
    def __init__(self, broker: Broker, site: str) -> None:
        super().__init__(broker, site)
        self._receipts = _Receipts(broker, site)
        self._in_hand: deque[tuple[int, Any]] = deque()

    def _start(self, channel: Any, events: "queue.SimpleQueue[Any]") -> None:
        self._confirmed = 0
        self._in_hand.clear()
        self._was_alone = self._consumers(channel) == 0
        channel.basic_qos(prefetch_count=PREFETCH)
        channel.add_on_cancel_callback(lambda _frame: events.put(()))
        channel.basic_consume(self.queue, lambda _channel, *delivery: events.put(delivery))

    def take(self) -> Batch | None:
        with self._open():
            if (delivery := self._event()) is None:
                return None
            if not delivery:
                raise ConnectionError(f"the queue {self.queue} was deleted")
            method, properties, body = delivery
            require_format(
                (properties.headers or {}).get("format", FORMAT), FORMAT, f"The queue {self.queue}"
            )
            self._in_hand.append((method.delivery_tag, properties))
            return Batch(
                [line for line in body.split(b"\n") if line],
                properties.timestamp or time.time(),
                partial(self._confirm, method.delivery_tag),
                last=method.delivery_tag - self._confirmed >= PREFETCH,
            )

    def _confirm(self, tag: int) -> None:
        with self._open() as channel:
            while self._in_hand and self._in_hand[0][0] <= tag:
                _, properties = self._in_hand.popleft()
                if properties.reply_to and (properties.message_id or "").isdecimal():
                    self._receipts.owed[properties.reply_to].append(int(properties.message_id))
            # A killed forwarder holds its messages until the broker notices, and later ones overtake them.
            is_alone = self._consumers(channel) <= 1
            self._was_alone &= is_alone
            self._receipts.send(in_order=self._was_alone)
            channel.basic_ack(tag, multiple=True)
            self._confirmed = tag
            if is_alone and not self._was_alone:
                # Starting afresh brings what the other held first. The answer shows that the ack arrived.
                self._consumers(channel)
                self.close()

    def _consumers(self, channel: Any) -> int:
        return int(channel.queue_declare(self.queue, passive=True).method.consumer_count)

    def rewind(self) -> None:
        self.close()
        self._receipts.close()

    def depth(self) -> int | None:
        """Messages not yet confirmed, or None when the broker cannot say. Any thread may ask."""
        if (channel := self._channel) is not None:
            with contextlib.suppress(AMQPError, OSError):
                ready = channel.queue_declare(self.queue, passive=True, timeout=2).method.message_count
                return int(ready) + len(self._in_hand) + self._events.qsize()
        return None
