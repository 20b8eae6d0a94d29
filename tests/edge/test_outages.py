"""The whole path through a real RabbitMQ, while each part of it fails in turn."""

import json
import shutil
from contextlib import closing

import pytest

from lakemill_sources.edge import config
from lakemill_sources.edge.broker import BrokerBuffer, BrokerSink
from lakemill_sources.edge.errors import EdgeError, Unavailable
from lakemill_sources.edge.records import COLUMNS, SENT_AT
from lakemill_sources.edge.spool import SpoolReader, backlog
from lakemill_sources.edge.transit import Transit
from tests.edge.loopback import Link, eventually
from tests.edge.site import numbered


def unsent(spool):
    with closing(SpoolReader(spool)) as reader:
        return [json.loads(line) for batch in iter(reader.take, None) for line in batch.lines]


def to_silver(rows, lake):
    """Put what Zerobus took, repeats and all, in a table of the warehouse, and run one row of seeds on it."""
    lake.write("seeds/connections.csv", "connection,kind\nzerobus,table\n")
    row = "readings,zerobus,main.landed,incremental,id,sent_at"
    lake.seed("plant", tables=f"table,connection,object,load,keys,cursor\n{row}\n")
    types = {name: "bigint" if type_ == "timestamp" else type_ for name, type_ in COLUMNS.items()}
    times = ", ".join(f"make_timestamptz({name}) as {name}" for name in ("source_time", "end_time", SENT_AT))
    for part in (rows[: len(rows) // 2], rows):
        lake.write("taken.jsonl", "".join(f"{json.dumps(row)}\n" for row in part))
        taken = f"read_json('{lake.root / 'taken.jsonl'}', columns = {types | {SENT_AT: 'bigint'}})"
        lake.rows(f"create or replace table main.landed as select * replace ({times}) from {taken}")
        lake.cli("ingest")
    lake.cli("sync")
    assert lake.build()["plant.readings"].status == "built"


def test_no_failure_loses_or_doubles_a_reading(broker, plant, zerobus, site, lake):
    def arrived(kind="reading"):
        return {row["id"]: row for row in list(zerobus.rows) if row["kind"] == kind}

    def values(tag):
        return sorted(row["value"] for row in arrived().values() if row["tag"] == tag)

    def flowing(agent, metric, more=100):
        before = agent.metric(metric)
        eventually(lambda: agent.metric(metric) > before + more)

    names = ["historized", "plain"]
    plant.do("add", name="historized", history=100_000)
    plant.do("add", name="plain")
    broker.start()
    with closing(Link(zerobus.port)) as uplink:
        settings = {"broker": {"url": broker.url}, "sink": zerobus.sink(uplink.port)}
        site.configure(plant.port, {"tags": plant.tags(*names)}, **settings)
        collector, forwarder = site.start("collect"), site.start("forward")
        eventually(lambda: len(arrived()) == 2)
        plant.do("count", names=names, every=20)
        flowing(forwarder, "sent_records_total")

        # The forwarder dies after the sink has stored a batch, and before it hears so.
        zerobus.acknowledging.clear()
        flowing(collector, "readings_total")
        forwarder.kill()
        zerobus.acknowledging.set()
        flowing(collector, "sent_records_total")

        # The broker dies holding confirmed messages, and the file takes over.
        broker.kill()
        flowing(collector, "backlog_records")
        assert "RabbitMQ at" in eventually(lambda: collector.problem("to broker"))
        forwarder = site.start("forward")
        assert "RabbitMQ at" in eventually(lambda: forwarder.problem("from broker"))
        broker.start()
        eventually(lambda: collector.metric("healthy") and collector.metric("backlog_records") < 100)
        flowing(forwarder, "sent_records_total")

        uplink.cut()
        assert "Zerobus" in eventually(lambda: forwarder.problem("to sink"))
        eventually(lambda: forwarder.metric("oldest_unsent_seconds") > 2)
        uplink.mend()
        last = plant.do("halt")["plain"]
        eventually(lambda: values("plain") == values("historized") == list(range(last + 1)))
        assert collector.metric("readings_total") == len(arrived())
        assert not arrived("gap") and not arrived("outage")

        # The collector dies with readings that only its spool has.
        collector.stop()
        with closing(Link(broker.port)) as cable:
            cable.cut()
            settings["broker"]["url"] = broker.url.replace(str(broker.port), str(cable.port))
            site.configure(plant.port, {"tags": plant.tags(*names)}, **settings)
            collector = site.start("collect")
            eventually(lambda: collector.metric("readings_total") == 2)
            plant.do("count", names=names, every=20)
            flowing(collector, "readings_total")
            counted = collector.metric("readings_total")
            collector.kill()
            stored = {row["id"] for row in unsent(site.spool) if row["kind"] == "reading"}
            assert len(stored) >= counted
            plant.do("halt")
            final = plant.do("burst", names=names, count=25)["plain"]
            cable.mend()
            site.start("collect")
            eventually(lambda: len(arrived("gap")) == 2 and values("historized") == list(range(final + 1)))

    assert len(zerobus.rows) > len({row["id"] for row in zerobus.rows}), "nothing was delivered twice"
    to_silver(zerobus.rows, lake)
    silver = "from plant_silver.readings where"
    ids = [id_ for (id_,) in lake.rows(f"select id {silver} kind = 'reading'")]
    assert sorted(ids) == sorted(arrived()) and stored <= set(ids)
    assert lake.rows("select count(*) from plant_quarantine.readings") == [(0,)]
    assert lake.rows(f"select tag, status, filled {silver} kind = 'gap' order by 1") == [
        ("historized", "restart", True),
        ("plain", "restart", False),
    ]
    # The historized tag tells when each of the other's missing values came. All lie inside its gap.
    assert lake.rows(
        f"""
        select count(*) >= 24, bool_and(r.source_time between g.source_time and g.end_time)
        from (select * {silver} kind = 'reading' and tag = 'historized') as r,
            (select * {silver} kind = 'gap' and tag = 'plain') as g
        where r.value not in (select value {silver} kind = 'reading' and tag = 'plain')
        """
    ) == [(True, True)]


@pytest.mark.parametrize("loss", ["disk", "purge"])
def test_what_the_broker_holds_is_backlog_and_what_it_loses_is_a_gap(broker, plant, site, loss):
    kept, unkept = names = [f"{loss}_kept", f"{loss}_unkept"]
    plant.do("add", name=kept, history=1000)
    plant.do("add", name=unkept)
    broker.start()
    site.configure(plant.port, {"tags": plant.tags(*names)}, broker={"url": broker.url, "queue": loss})
    collector, forwarder = site.start("collect"), site.start("forward")
    eventually(lambda: len(site.landed()) == 2 and collector.metric("backlog_records") == 0)
    forwarder.stop()
    plant.do("burst", names=names, count=100)
    eventually(lambda: collector.metric("sent_records_total") >= 202 and not backlog(site.spool).records)
    assert collector.metric("backlog_records") >= 200
    assert collector.metric("oldest_unsent_seconds") > 0

    collector.kill()
    if loss == "disk":
        broker.kill()
        shutil.rmtree(broker.folder / "data")
        broker.start()
    else:
        with closing(BrokerSink(config.Broker(url=broker.url, queue=loss), "north")) as sink:
            sink.write([], 0)
            sink._channel.queue_purge(loss)
    collector, forwarder = site.start("collect"), site.start("forward")
    eventually(lambda: site.values(kept) == list(range(101)) and site.landed("gap", tag=unkept))
    gaps = eventually(lambda: len(found := site.landed("gap", status="broker")) == 2 and found)
    assert {gap["tag"]: (gap["filled"], gap["value"]) for gap in gaps} == {
        kept: (True, 100),
        unkept: (False, 0),
    }
    eventually(lambda: collector.metric("backlog_records") == 0)


def test_messages_that_a_dead_forwarder_holds_are_not_taken_for_lost(broker, site, tmp_path):
    def forward(buffer):
        eventually(buffer.take).confirm()

    def backlog_falls_to(records):
        eventually(lambda: sink.read_receipts() or transit.backlog().records == records)
        assert transit.loss() is None

    broker.start()
    settings = config.Broker(url=broker.url, queue="overtaken")
    with (
        closing(Transit(tmp_path / "transit.db")) as transit,
        closing(BrokerSink(settings, "north", transit)) as sink,
        closing(BrokerBuffer(settings, "north")) as dead,
        closing(BrokerBuffer(settings, "north")) as living,
    ):
        sink.write(numbered(0, 5), 0)
        eventually(dead.take)
        living.take()
        for start in (5, 6):
            sink.write(numbered(start, 1), 0)
        forward(living)
        backlog_falls_to(6)
        dead.close()
        for _ in range(2):
            forward(living)
        backlog_falls_to(0)
        living.rewind()


def test_a_dead_sink_is_logged_once(zerobus, site):
    site.store(numbered(0, 10))
    with closing(Link(zerobus.port)) as uplink:
        site.configure(sink=zerobus.sink(uplink.port))
        forwarder = site.start("forward")
        eventually(lambda: len(zerobus.rows) == 10)
        uplink.cut()
        site.store(numbered(10, 10))
        eventually(lambda: forwarder.metric("oldest_unsent_seconds") > 3)
        assert "Zerobus" in forwarder.problem("to sink")
        assert forwarder.log.count("ERROR") + forwarder.log.count("WARN") == 1, forwarder.log


def test_a_full_queue_is_loud_and_drops_nothing(broker, plant, site):
    broker.start()
    plant.do("add", name="idle")
    site.configure(
        plant.port, {"tags": plant.tags("idle")}, broker={"url": broker.url, "queue": "small", "max_mb": 0.2}
    )
    site.store(numbered(0, 12_000))
    collector = site.start("collect", capped=True)
    # A quorum queue notices its limit a little late, so the first batches may pass.
    eventually(
        lambda: plant.do("burst", names=["idle"], count=1) and "is full" in collector.problem("to broker")
    )
    assert collector.metric("backlog_records") > 0
    site.start("forward", capped=True)
    eventually(lambda: collector.metric("backlog_records") == 0)
    eventually(lambda: site.values("n") == list(range(12_000)))
    last = plant.do("halt")["idle"]
    eventually(lambda: site.values("idle")[-1:] == [last] and collector.metric("healthy"))


def test_a_deleted_queue_confirms_nothing_and_is_made_again(broker, site):
    broker.start()
    settings = config.Broker(url=broker.url, queue="deleted")
    with closing(BrokerSink(settings, "north")) as sink, closing(BrokerBuffer(settings, "north")) as buffer:
        sink.write([b"first"], 0)
        sink._channel.queue_delete("deleted")
        with pytest.raises(Unavailable, match=r"was deleted|is full"):
            sink.write([b"second"], 0)
        sink.write([b"second"], 0)
        batch = eventually(buffer.take)
        assert (batch.lines, buffer.depth()) == ([b"second"], 1)
        batch.confirm()
        assert buffer.depth() == 0


def test_a_newer_message_stops_the_forwarder_and_stays_queued(broker, site, monkeypatch):
    broker.start()
    settings = config.Broker(url=broker.url, queue="newer")
    with monkeypatch.context() as newer, closing(BrokerSink(settings, "north")) as sink:
        newer.setattr("lakemill_sources.edge.broker.FORMAT", 2)
        sink.write([b"later"], 0)
    for _ in range(2):
        with (
            closing(BrokerBuffer(settings, "north")) as buffer,
            pytest.raises(EdgeError, match="has format 2"),
        ):
            eventually(buffer.take)


def test_a_wrong_broker_password_is_named_and_not_shown(broker, monkeypatch):
    broker.start()
    monkeypatch.setenv("LAKEMILL_EDGE_BROKER_PASSWORD", "mistyped")
    with pytest.raises(Unavailable, match="ACCESS_REFUSED") as caught:
        BrokerSink(config.Broker(url=broker.url), "north").write([b"x"], 0)
    assert "mistyped" not in str(caught.value)
