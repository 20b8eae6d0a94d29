"""The dlt source over a Service Bus queue or subscription.

A queue gives each message to one receiver, but several tables may want it. So messages pass through a spool
that each table reads from its own place, and they stay locked at the broker until a load holds them.
"""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import dlt
import pyarrow as pa
from dlt.extract import DltResource
from filelock import FileLock

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.entra import Entra
from lakemill_sources.messages.closing import held_open
from lakemill_sources.messages.reader import position_in, read_spool
from lakemill_sources.messages.rows import message_tables
from lakemill_sources.messages.spool import Spool
from lakemill_sources.servicebus.envelope import to_message
from lakemill_sources.servicebus.locks import RECEIVE_SIZE, LockedMessages
from lakemill_sources.standalone import import_extra

# Renewing a lock takes a round trip, and all must be renewed within the usual lock of one minute.
LOCK_LIMIT = 1_000
BYTE_LIMIT = 256 * 2**20
READ_LIMIT = 500_000
GATHER_SECONDS = 20
_PASSING = ("ServiceBusConnectionError", "ServiceBusServerBusyError", "OperationTimeoutError")


@dataclass(frozen=True)
class Namespace:
    credential: str | Entra = field(repr=False)
    """A connection string, or an identity."""
    host: str = ""
    """`<name>.servicebus.windows.net`. A connection string holds its own."""


@dataclass(frozen=True)
class Plan:
    spool: Path
    reader: str = "servicebus"
    """Names the table, among those that share the spool."""
    metadata: bool = False
    wait: float = 3
    """Seconds of silence that mean the queue is empty. A short batch does not."""
    keep: timedelta = timedelta(days=7)
    """How long the spool keeps a message that every table has loaded."""


def servicebus_messages(
    namespace: Namespace, entity: str, plan: Plan, reading: Reading | None = None
) -> DltResource:
    """The messages of `entity`: a queue's name, or `<topic>/subscriptions/<name>`."""

    def read() -> Iterator[pa.Table]:
        with held_open(reading) as (current, stack):
            spool = stack.enter_context(Spool(plan.spool))
            if reading is None:
                _drain(namespace, entity, plan, spool)
            else:
                with FileLock(plan.spool.with_suffix(".lock")):
                    # While loads fail, taking the same messages again and again would dead-letter them.
                    current.more = spool.has_after(position_in(spool, current))
                    if not current.more:
                        with _explained(entity):
                            held = _connect(namespace, entity, stack)
                            current.more = _receive(held, spool, plan.wait)
                        current.after_commit.append(lambda: _complete(held, current))
            yield from read_spool(spool, current, plan.reader, plan.metadata, READ_LIMIT if reading else None)
            _expire(spool, plan.keep)

    return dlt.resource(read, name="servicebus")


def peek(namespace: Namespace, entity: str, metadata: bool = False) -> Iterator[pa.Table]:
    """The waiting messages. None is locked, and no delivery is counted."""
    with _explained(entity), ExitStack() as stack:
        receiver = _receiver(namespace, entity, stack)
        # Each call goes on after the last message of the call before.
        while peeked := receiver.peek_messages(RECEIVE_SIZE):
            yield from message_tables(map(to_message, peeked), metadata)


def _drain(namespace: Namespace, entity: str, plan: Plan, spool: Spool) -> None:
    """A plain dlt pipeline never says that its load is durable. The spool is, and a retry reads it again."""
    with _explained(entity), ExitStack() as stack:
        held, more = _connect(namespace, entity, stack), True
        while more:
            more = _receive(held, spool, plan.wait)
            held.complete()


def _connect(namespace: Namespace, entity: str, stack: ExitStack) -> LockedMessages:
    failure = import_extra("azure.servicebus.exceptions", "servicebus").ServiceBusError
    return stack.enter_context(closing(LockedMessages(_receiver(namespace, entity, stack), failure)))


def _receiver(namespace: Namespace, entity: str, stack: ExitStack) -> Any:
    sdk = import_extra("azure.servicebus", "servicebus")
    credential = namespace.credential
    topic, subscription = split_entity(entity)
    try:
        if isinstance(credential, Entra):
            client = sdk.ServiceBusClient(namespace.host, credential.credential("servicebus"))
        else:
            client = sdk.ServiceBusClient.from_connection_string(credential)
        stack.enter_context(client)
        # The defaults are the safe ones: locked receipt, and no prefetching.
        if subscription:
            receiver = client.get_subscription_receiver(topic, subscription)
        else:
            receiver = client.get_queue_receiver(entity)
    except ValueError:
        # The SDK's own message may quote the connection string.
        raise SourceError(
            f'The connection string is malformed, or its EntityPath is not "{topic}". Copy it again'
            " from the shared access policy."
        ) from None
    return stack.enter_context(receiver)


def split_entity(entity: str) -> tuple[str, str | None]:
    """The topic and its subscription, or the queue and None. A queue's own name may hold slashes."""
    found = re.fullmatch(r"(.+)/subscriptions/(.+)", entity, re.IGNORECASE)
    return (found[1], found[2]) if found else (entity, None)


def _receive(held: LockedMessages, spool: Spool, wait: float) -> bool:
    """Spool messages until the queue is silent or a limit is reached. Says whether more may be waiting."""
    count = size = 0
    # A steady trickle would otherwise hold back the load until the batch is full.
    deadline = time.monotonic() + max(GATHER_SECONDS, wait)
    while received := held.receive(LOCK_LIMIT - count, wait):
        messages = [to_message(message) for message in received]
        spool.append(messages)
        count += len(messages)
        size += sum(len(message.body) for message in messages)
        if count >= LOCK_LIMIT or size >= BYTE_LIMIT:
            return True
        if time.monotonic() > deadline:
            return len(received) >= RECEIVE_SIZE
    return False


def _complete(held: LockedMessages, reading: Reading) -> None:
    if failed := held.complete():
        reading.notes.append(
            f"{failed} stored messages could not be completed. They will come again, and be known as repeats."
        )


def _expire(spool: Spool, keep: timedelta) -> None:
    # Tidying can wait for the next read. It must not fail this one.
    with suppress(SourceError):
        spool.expire(datetime.now(UTC) - keep)


@contextmanager
def _explained(entity: str) -> Iterator[None]:
    azure = import_extra("azure.core.exceptions", "servicebus")
    try:
        yield
    except azure.AzureError as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:300].rstrip(".")
        advice = "Check its name, and that the policy has Listen or the identity is a Data Receiver."
        if type(error).__name__ in _PASSING:
            advice = "The next run takes the same messages."
        elif "sessionful" in reason.lower() or "requires sessions" in reason.lower():
            advice = "Entities with sessions cannot be read. Forward it to a queue without them."
        raise SourceError(f'Service Bus cannot read "{entity}": {reason}. {advice}') from None
