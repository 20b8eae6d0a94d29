"""Service Bus: the real SDK against a fake broker that speaks AMQP."""

import contextlib
import hashlib
import json
import time
import uuid
from datetime import UTC, datetime

import dlt
import pytest

from lakemill_sources.contract import SEQUENCE, Reading
from lakemill_sources.messages.rows import Message
from lakemill_sources.messages.spool import Spool, spools
from lakemill_sources.servicebus import source
from tests.sources.contract import check_contract
from tests.sources.fake_servicebus import FakeServiceBus
from tests.sources.feeds import FeedLake, MessageDriver


@pytest.fixture(scope="module")
def bus():
    with contextlib.closing(FakeServiceBus()) as fake:
        yield fake


@pytest.fixture
def queue(bus):
    return bus.create()


@pytest.fixture
def shop(lake, monkeypatch, bus, queue):
    feeds = FeedLake(lake, monkeypatch, "servicebus", "", "wait=1s", connection_string=bus.connection_string)
    return feeds.tables(f"orders,{queue}")


class BusDriver(MessageDriver):
    kills = 3
    prepare = "tests.sources.fake_servicebus:hasten"

    def __init__(self, bus, queue):
        self.bus, self.queue = bus, queue
        self.connection = {"kind": "servicebus", "options": "wait=1s"}
        self.table = {"object": queue}
        self.secrets = {"connection_string": bus.connection_string}

    def send(self, item):
        self.bus.send(self.queue, item, id=uuid.uuid4().hex)

    @contextlib.contextmanager
    def disturbed(self):
        self.bus.ask("drop", after=1)
        yield
        self.after_kill()

    def after_kill(self):
        self.bus.ask("unlock", entity=self.queue)


def test_contract(lake, monkeypatch, bus, queue):
    check_contract(lake, BusDriver(bus, queue), monkeypatch)
    assert bus.state(queue)["waiting"] == bus.state(queue)["dead"] == 0


@contextlib.contextmanager
def read(bus, queue, folder, position):
    reading = Reading(position=position)
    plan = source.Plan(folder / "queue.spool", wait=1)
    try:
        tables = source.servicebus_messages(source.Namespace(bus.connection_string), queue, plan, reading)
        yield reading, sum(map(len, tables))
    finally:
        for hook in reading.on_close:
            hook()


def test_messages_stay_locked_through_a_slow_load_and_leave_only_after_it(bus, tmp_path):
    queue = bus.create(lock=3)
    bus.send(queue, {"id": 1})
    with read(bus, queue, tmp_path, {}) as (reading, rows):
        time.sleep(3)
        assert (rows, bus.state(queue)["locked"]) == (1, 1)
        for hook in reading.after_commit:
            hook()
    assert (bus.state(queue)["waiting"], reading.notes) == (0, [])


def test_loads_that_keep_failing_neither_remove_nor_dead_letter(bus, queue, tmp_path):
    bus.send(queue, {"id": 1})
    for _ in range(12):
        with read(bus, queue, tmp_path, {}) as (_, rows):
            assert rows == 1
    assert bus.state(queue) == {"waiting": 1, "locked": 0, "dead": 0, "renewals": 0}


def test_a_lost_lock_is_reported_and_its_message_is_a_repeat(bus, queue, tmp_path):
    bus.send(queue, {"id": 1})
    position = {}
    with read(bus, queue, tmp_path, position) as (reading, _):
        bus.ask("unlock", entity=queue)
        for hook in reading.after_commit:
            hook()
    assert "could not be completed" in reading.notes[0]
    with read(bus, queue, tmp_path, position) as (reading, rows):
        assert (rows, bus.state(queue)["locked"]) == (0, 1)


def test_parent_and_child_both_get_every_message_even_when_loaded_apart(shop, bus, monkeypatch):
    monkeypatch.setattr(source, "LOCK_LIMIT", 2)
    entity = bus.create("sales{}/subscriptions/lake")
    shop.tables(f"orders,{entity},,id", f"lines,{entity},,id|items_sku,explode=items")
    for ids, arguments in (([1, 2, 3], []), ([4], ["--select", "shop.orders"])):
        for id_ in ids:
            bus.send(entity, {"id": id_, "items": [{"sku": "a"}]})
        shop.ingest(*arguments)
        assert shop.live("id")[-1] == (ids[-1],)
    assert bus.state(entity)["waiting"] == 0
    assert len(shop.live("id", "lines")) == 3
    shop.ingest("--select", "shop.lines")
    assert shop.live("id") == shop.live("id", "lines") == [(1,), (2,), (3,), (4,)]


def test_repeats_reused_ids_and_every_kind_of_body(shop, bus, queue):
    shop.tables(f"orders,{queue},,,metadata=true")
    bus.send(queue, {"step": 1}, id="order-1", properties={"type": "paid"})
    bus.send(queue, {"step": 1}, id="order-1")
    bus.send(queue, {"step": 2}, id="order-1")
    bus.send(queue, b"not json")
    for value in ('{"step": 3}', {"step": 4}, {"step": 4}):
        bus.ask("send", entity=queue, message={"value": value})
    shop.ingest()
    rows = shop.live("step, unreadable_body, envelope_headers")
    assert [step or body for step, body, _ in rows] == [1, 2, "not json", 3, 4, 4]
    assert json.loads(rows[0][2]).items() >= {"type": "paid", "message_id": "order-1"}.items()
    assert bus.state(queue)["waiting"] == 0


def statuses(shop):
    return " ".join(status for (status,) in shop.live("status"))


def test_a_reused_id_may_bring_an_earlier_body_back(shop, bus, queue):
    def send(*bodies):
        for status in bodies:
            bus.send(queue, {"status": status}, id="order")
            bus.send(queue, {"status": "other"}, id="order/1")

    send("open", "held", "open", "open")
    shop.ingest()
    assert statuses(shop) == "open other held open"
    send("open", "held")
    shop.ingest()
    assert statuses(shop) == "open other held open held"

    # Bronze remembers a message for longer than the spool does.
    with Spool(spools(shop.lake.project.store)[0]) as spool:
        assert spool.expire(datetime.now(UTC)) == 5
    bus.send(queue, {"status": "open"}, id="order")
    shop.ingest()
    assert statuses(shop) == "open other held open held open"


def test_a_message_that_was_locked_elsewhere_takes_its_place_between_two_equal_ones(shop, bus, queue):
    for status in ("open", "held", "open"):
        bus.send(queue, {"status": status}, id="order")
    bus.ask("lock", entity=queue, place=1)
    shop.ingest()
    bus.ask("unlock", entity=queue)
    shop.ingest()
    assert statuses(shop) == "open held open"


def test_a_message_that_the_first_release_spooled_and_left_queued_is_loaded_once(shop, bus, queue):
    body = b'{"status": "open"}'
    bus.send(queue, body, id="order")
    (peeked,) = source.peek(source.Namespace(bus.connection_string), queue)
    old_id = f"order/{hashlib.sha256(body).hexdigest()[:16]}"
    with Spool(shop.lake.project.store / f"spool/feed/{queue}.spool") as spool:
        spool.append([Message(old_id, 1, body, sequence=peeked[SEQUENCE][0].as_py())])
    shop.ingest()
    assert (statuses(shop), bus.state(queue)["waiting"]) == ("open", 0)


def test_a_plain_dlt_pipeline_completes_what_the_spool_holds(bus, queue, tmp_path):
    bus.send(queue, {"id": 1})
    plan = source.Plan(tmp_path / "queue.spool", wait=1)
    pipeline = dlt.pipeline(
        "plain_bus", str(tmp_path), destination=dlt.destinations.duckdb(str(tmp_path / "plain.duckdb"))
    )
    pipeline.run(source.servicebus_messages(source.Namespace(bus.connection_string), queue, plan))
    with pipeline.sql_client() as client:
        assert client.execute_sql("select id from servicebus") == [(1,)]
    assert bus.state(queue)["waiting"] == 0


def test_failures_name_their_cause(shop, monkeypatch):
    assert "could not be found" in shop.tables("orders,nowhere").ingest(expect=1)
    monkeypatch.setenv("SOURCES__FEED__CONNECTION_STRING", "a-key-pasted-alone")
    output = shop.ingest(expect=1)
    assert "malformed" in output
    assert "a-key-pasted-alone" not in output
