"""Kafka: the real client against the mock broker that librdkafka embeds."""

import contextlib
import itertools
import json
import socket
import time
from concurrent.futures import Future
from datetime import timedelta
from types import SimpleNamespace

import pytest
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from lakemill_sources.contract import Reading
from lakemill_sources.kafka import source
from lakemill_sources.kafka.cluster import Cluster
from tests.sources.contract import check_contract
from tests.sources.feeds import FeedLake, MessageDriver


class Broker:
    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 0})
        (broker,) = self.producer.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        self.topic = "orders"
        self.producer.list_topics(self.topic, timeout=10)

    def send(self, *bodies, partition=0, **envelope):
        for body in bodies:
            raw = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            self.producer.produce(self.topic, raw, partition=partition, **envelope)
        assert self.producer.flush(10) == 0

    def committed(self, group):
        with contextlib.closing(Consumer({"bootstrap.servers": self.address, "group.id": group})) as consumer:
            return consumer.committed([TopicPartition(self.topic, 0)], timeout=10)[0].offset


@pytest.fixture
def broker():
    return Broker()


@pytest.fixture
def shop(lake, monkeypatch, broker):
    return FeedLake(lake, monkeypatch, "kafka", broker.address).tables("orders,orders")


class KafkaDriver(MessageDriver):
    shows_deletes = True

    def __init__(self, broker, monkeypatch):
        self.broker, self.monkeypatch = broker, monkeypatch
        self.connection = {"kind": "kafka", "location": broker.address}
        self.table = {"object": "orders", "options": "key_field=id"}

    def send(self, item):
        self.broker.send(item, key=str(item["id"]), partition=item["id"] % 4)

    def delete(self, id_):
        self.broker.send(None, key=str(id_), partition=id_ % 4)

    @contextlib.contextmanager
    def disturbed(self):
        """The mock broker takes no faults from Python, so the client goes silent after one record."""

        class Cut(Consumer):
            def poll(self, timeout):
                record = super().poll(timeout)
                if record is not None and not record.error():
                    self.pause(self.assignment())
                return record

        with self.monkeypatch.context() as patch:
            patch.setattr("confluent_kafka.Consumer", Cut)
            patch.setattr("lakemill.kinds.kafka.duration", lambda _: timedelta(seconds=1))
            yield


def test_contract(lake, monkeypatch, broker):
    check_contract(lake, KafkaDriver(broker, monkeypatch), monkeypatch)


def test_bodies_that_are_not_json_are_kept_and_block_nothing(shop, broker):
    framed = b"\0\0\0\0\7" + b'{"id": 4}\r\n{"id": 5}\n'
    broker.send({"id": 1}, b"<order/>", b"\xff\xfe", b"", [{"id": 2}, {"id": 3}], framed, b"[" * 5000, None)
    shop.ingest()
    rows = shop.live("id, unreadable_body, _fault")
    assert [id_ for id_, _, fault in rows if not fault] == [1, 2, 3, 4, 5]
    assert [body for _, body, fault in rows if fault] == ["<order/>", "\\xff\\xfe", "", "[" * 5000, None]


def test_equal_bodies_are_different_rows_and_a_reload_doubles_none(shop, broker):
    broker.send({"id": 1}, {"id": 1})
    shop.ingest()
    broker.send({"id": 1})
    shop.ingest("--reload")
    assert shop.live("id") == [(1,)] * 3


def test_offsets_order_a_partition_whatever_the_producers_clocks_say(shop, broker):
    broker.send({"step": 1}, timestamp=9_000)
    shop.ingest()
    broker.send({"step": 2}, timestamp=5_000)
    broker.send({"step": 3}, timestamp=10_000, partition=1)
    shop.ingest()
    assert shop.live("step") == [(1,), (2,), (3,)]


def test_a_partition_that_ends_in_a_transaction_marker_is_read_to_its_end(shop, broker):
    producer = Producer({"bootstrap.servers": broker.address, "transactional.id": "t", "log_level": 0})
    producer.init_transactions(10)
    for id_ in (1, 2):
        producer.begin_transaction()
        producer.produce("orders", json.dumps({"id": id_}), partition=0)
        producer.commit_transaction(10)
        assert "anew" not in shop.ingest()
    assert shop.live("id") == [(1,), (2,)]


def test_tombstones(shop, broker):
    broker.send({"id": 1, "site": "a"})
    broker.send(None, key=b'{"id": 1, "site": "a"}')
    broker.send(None, key=b"2")
    shop.ingest()
    _, named, bare = shop.live("_op, id, site, _fault")
    assert named == ("delete", 1, "a", None)
    assert "key_field" in bare[3]


def test_two_tables_get_every_message_even_in_one_group(shop, broker, monkeypatch):
    monkeypatch.setattr(source, "READ_LIMIT", 3)
    shop.tables("orders,orders,,id,group=g", "lines,orders,,id|items_sku,group=g; explode=items")
    broker.send(*({"id": id_, "items": [{"sku": "a"}, {"sku": "b"}]} for id_ in range(7)))
    shop.ingest()
    assert shop.live("id") == [(id_,) for id_ in range(7)]
    assert sorted(shop.live("id, items_sku", "lines")) == list(itertools.product(range(7), "ab"))


def test_the_group_hears_of_progress_only_after_the_commit(broker):
    broker.send({"id": 1}, {"id": 2})
    reading = Reading()
    tables = list(source.kafka_messages(Cluster(broker.address), "orders", source.Plan(group="g"), reading))
    assert (sum(map(len, tables)), broker.committed("g")) == (2, OFFSET_INVALID)
    for hook in reading.after_commit + reading.on_close:
        hook()
    assert broker.committed("g") == 2


def test_start_now_and_the_envelope(shop, broker):
    broker.send({"id": 1})
    shop.tables("orders,orders,,,start=now; metadata=true").ingest()
    broker.send({"id": 2, "envelope_id": "mine"}, key="k", headers={"type": "paid"}, timestamp=86_400_000)
    shop.ingest()
    ((id_, mine, sent, headers),) = shop.live("id, body_envelope_id, epoch(envelope_time), envelope_headers")
    assert (id_, mine, sent) == (2, "mine", 86_400)
    assert json.loads(headers) == {"type": "paid", "kafka_key": "k", "kafka_partition": 0, "kafka_offset": 1}


def test_a_reload_goes_back_to_the_first_now(shop, broker):
    broker.send({"id": 1})
    shop.tables("orders,orders,,,start=now").ingest()
    for id_ in (2, 3):
        broker.send({"id": id_})
        shop.ingest("--reload")
    assert shop.live("id") == [(2,), (3,)]


@pytest.mark.parametrize("count", [1, 5])
def test_a_topic_that_was_made_anew_is_read_from_its_start(broker, count):
    def read(cluster):
        reading = Reading(position=position)
        tables = list(source.kafka_messages(Cluster(cluster.address), "orders", reading=reading))
        reading.on_close[0]()
        return [id_ for table in tables for id_ in table["id"].to_pylist()], reading.notes

    position, anew = {}, Broker()
    broker.send({"id": -1}, {"id": -2}, timestamp=1_000)
    read(broker)
    anew.send(*({"id": id_} for id_ in range(count)))
    ids, (note,) = read(anew)
    assert ids == list(range(count))
    assert "made anew" in note


def test_messages_that_retention_took_are_reported(shop, broker):
    broker.send({"id": 0})
    shop.ingest()
    # The mock broker keeps 5 MB of a partition.
    for id_ in range(1, 9):
        broker.send({"id": id_, "text": "x" * 900_000})
    assert "no longer holds offsets 1 to" in shop.ingest()
    assert shop.live("id")[-1] == (8,)


def test_failures_name_their_cause(lake, shop, monkeypatch):
    assert "Unknown topic" in shop.tables("orders,odrers").ingest(expect=1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address, password = f"127.0.0.1:{closed.getsockname()[1]}", "a-password-to-hide"
        down = FeedLake(lake, monkeypatch, "kafka", address, "timeout=1s", user="me", password=password)
        output = down.ingest(expect=1)
    assert "Connection refused" in output
    assert "sasl_ssl" in output
    assert password not in output


def test_an_event_hubs_connection_string_stands_for_the_address_and_the_login():
    text = "Endpoint=sb://hubs.example/;SharedAccessKeyName=listen;SharedAccessKey=dummy"
    settings = Cluster(connection_string=text).settings()
    names = ("bootstrap.servers", "security.protocol", "sasl.username", "sasl.password")
    assert [settings[name] for name in names] == ["hubs.example:9093", "sasl_ssl", "$ConnectionString", text]


@pytest.mark.parametrize(
    ("options", "words"),
    [("protocol=SASL_SSL", "needs the secrets user and password"), ("ca_file=no.pem", "does not exist")],
)
def test_what_a_sign_in_lacks_is_named(lake, monkeypatch, broker, options, words):
    shop = FeedLake(lake, monkeypatch, "kafka", broker.address, options).tables("orders,orders")
    assert words in shop.ingest(expect=1)


class Compacted:
    """What the mock broker lacks: a topic's settings, and a cleaner that leaves holes among its offsets."""

    def __init__(self, monkeypatch, policy):
        self.removed, self.monkeypatch = set(), monkeypatch
        settings = {"cleanup.policy": policy, "delete.retention.ms": "3600000"}
        removed = self.removed

        class Cleaned(Consumer):
            def poll(self, timeout):
                record = super().poll(timeout)
                return (
                    None
                    if record is not None and not record.error() and record.offset() in removed
                    else record
                )

        class Admin(contextlib.AbstractContextManager):
            def __init__(self, *_, **__):
                pass

            def __exit__(self, *_):
                pass

            def describe_configs(self, resources, request_timeout):
                answer = Future()
                if policy:
                    answer.set_result(
                        {name: SimpleNamespace(value=value) for name, value in settings.items()}
                    )
                else:
                    answer.set_exception(KafkaException(KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED)))
                return dict.fromkeys(resources, answer)

        monkeypatch.setattr("confluent_kafka.Consumer", Cleaned)
        monkeypatch.setattr("confluent_kafka.admin.AdminClient", Admin)

    def pause(self, hours):
        clock = SimpleNamespace(time=lambda: time.time() + hours * 3600, monotonic=time.monotonic)
        self.monkeypatch.setattr(source, "time", clock)


@pytest.mark.parametrize(
    ("policy", "hours", "left", "said"),
    [
        ("compact", 2, [2, 3, 4], "read again"),
        ("compact", 0, [1, 2, 3, 4], ""),
        ("compact,delete", 2, [1, 2, 3, 4], "may have been missed"),
        ("delete", 25, [1, 2, 3, 4], ""),
        (None, 25, [1, 2, 3, 4], "DescribeConfigs"),
    ],
)
def test_a_delete_that_compaction_removed_during_a_pause(
    shop, broker, monkeypatch, policy, hours, left, said
):
    topic = Compacted(monkeypatch, policy)
    for id_ in (1, 2, 3):
        broker.send({"id": id_}, key=str(id_))
    shop.tables("orders,orders,,id,key_field=id").ingest()
    broker.send(None, key="1")
    broker.send({"id": 4}, key="4")
    topic.removed.update({0, 3})
    topic.pause(hours)
    output = shop.ingest()
    assert [id_ for (id_,) in shop.live("id")] == left
    assert said in output and ("ompact" in output) == bool(said)
    broker.send({"id": 5}, key="5")
    assert "ompact" not in shop.ingest()
    assert [id_ for (id_,) in shop.live("id")] == [*left, 5]
