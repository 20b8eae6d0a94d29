"""Cosmos DB: the real SDK against a fake gateway."""

import contextlib
import itertools
import json
import random
import threading
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from lakemill_sources.cosmos import source
from tests.sources.contract import Driver, check_contract
from tests.sources.fake_cosmos import KEY, FakeCosmos
from tests.sources.feeds import FeedLake

LOADS = ("incremental", "cdc")


@pytest.fixture
def cosmos():
    with contextlib.closing(FakeCosmos()) as fake:
        # Older than any read, as most documents are.
        fake.now -= 1000
        yield fake


@pytest.fixture
def shop(lake, monkeypatch, cosmos):
    return FeedLake(lake, monkeypatch, "cosmos", cosmos.url, key=KEY)


def orders(load="", options="", table="orders"):
    return f"{table},shop/orders,{load},id|region,{options}"


def put(cosmos, *ids, **fields):
    for id_ in ids:
        cosmos.put(id=str(id_), region=f"r{id_}", **fields)


def a_day_passes(monkeypatch):
    monkeypatch.setattr(source, "time", SimpleNamespace(time=lambda: time.time() + 86_401))


def current(shop, table="orders"):
    latest = {id_: (op, step) for id_, op, step in shop.live("id, _op, step", table)}
    return {int(id_): step for id_, (op, step) in latest.items() if op == "insert"}


class CosmosDriver(Driver):
    def __init__(self, cosmos, load):
        self.cosmos, self.shows_deletes, self.kills = cosmos, load == "cdc", 3
        self.connection = {"kind": "cosmos", "location": cosmos.url}
        self.table = {"object": "shop/orders", "load": load, "keys": "id|region"}
        self.secrets = {"key": KEY}

    def put(self, items):
        for id_, name in items.items():
            put(self.cosmos, id_, name=name)

    def delete(self, id_):
        self.cosmos.delete(id=str(id_), region=f"r{id_}")

    @contextlib.contextmanager
    def disturbed(self):
        self.cosmos.faults = [429, None, "drop", self.cosmos.split, 429]
        yield
        self.cosmos.faults = []


@pytest.mark.parametrize("load", LOADS)
def test_contract(lake, monkeypatch, cosmos, load):
    check_contract(lake, CosmosDriver(cosmos, load), monkeypatch)


def test_two_ranges_a_throttled_request_and_an_idle_poll_lose_nothing(shop, cosmos):
    shop.tables(orders())
    put(cosmos, *range(9), step=1)
    cosmos.faults = [None, 429]
    shop.ingest()
    shop.ingest()
    put(cosmos, 4, step=2)
    shop.ingest()
    assert not cosmos.faults
    assert current(shop) == dict.fromkeys(range(9), 1) | {4: 2}
    assert len(shop.live("id")) == 10


def test_intermediate_versions_come_with_cdc_alone(shop, cosmos):
    shop.tables(*(orders(load, table=load) for load in LOADS))
    put(cosmos, 1, step=1)
    shop.ingest()
    put(cosmos, 1, step=2)
    put(cosmos, 1, step=3)
    shop.ingest()
    assert [shop.live("step", load) for load in LOADS] == [[(1,), (3,)], [(1,), (2,), (3,)]]


def test_start(shop, cosmos):
    put(cosmos, 1, step=1)
    cosmos.now += 100
    put(cosmos, 2, step=1)
    moment = datetime.fromtimestamp(cosmos.now - 50, UTC).isoformat()
    starts = {"beginning": {1, 2, 3}, moment: {2, 3}, "now": {3}}
    cases = {f"t{number}": case for number, case in enumerate(itertools.product(LOADS, starts))}
    shop.tables(*(orders(load, f"start={start}", table) for table, (load, start) in cases.items())).ingest()
    put(cosmos, 3, step=1)
    shop.ingest()
    for table, (load, start) in cases.items():
        assert current(shop, table).keys() == starts[start], (load, start)


def test_a_reload_of_start_now_skips_nothing(shop, cosmos):
    shop.tables(orders(options="start=now")).ingest()
    put(cosmos, 1, step=1)
    shop.ingest("--reload")
    assert current(shop).keys() == {1}


def test_a_write_during_the_first_read_is_stored_once(shop, cosmos):
    put(cosmos, 1, step=1)
    # The first two requests take the token of the feed of all versions.
    cosmos.faults = [None, None, lambda: put(cosmos, 1, 2, step=2)]
    shop.tables(orders("cdc")).ingest()
    shop.ingest()
    assert shop.live("id, step") == [("1", 2), ("2", 2)]


def test_expiry_is_kept_or_applied(shop, cosmos):
    cosmos.ttl = 60
    put(cosmos, 1, 2, 3, step=1)
    shop.tables(orders("cdc"), orders("cdc", "ttl=apply", "applied")).ingest()
    cosmos.delete(id="1", region="r1", expired=True)
    cosmos.delete(id="2", region="r2")
    shop.ingest()
    assert (current(shop).keys(), current(shop, "applied").keys()) == ({1, 3}, {3})


@pytest.mark.parametrize(
    ("ttl", "options", "left"), [(None, "", {2}), (60, "", {1, 2}), (60, "ttl=apply", {2})]
)
def test_reconciliation_finds_deletes_unless_they_may_be_expiries(
    shop, cosmos, monkeypatch, ttl, options, left
):
    cosmos.ttl = ttl
    put(cosmos, 1, 2, step=1)
    output = shop.tables(orders("incremental", options)).ingest()
    cosmos.delete(id="1", region="r1")
    a_day_passes(monkeypatch)
    shop.ingest()
    assert current(shop).keys() == left
    assert ("Deleted documents will stay" in output) == (1 in left)


def test_silver_follows_deletes_and_keeps_history_through_a_reconciliation(shop, cosmos, monkeypatch):
    shop.lake.seed(
        "shop",
        tables="""
        table,connection,object,load,keys,order_by,history,options
        versions,feed,shop/orders,cdc,id|region,,,
        lines,feed,shop/orders,cdc,id|region|items_sku,,,explode=items
        latest,feed,shop/orders,incremental,id|region,_ts,scd2,
        """,
    )
    cosmos.page = 1000
    for step in (1, 2, 3):
        cosmos.now += 10
        put(cosmos, *range(120), step=step, items=[{"sku": f"s{step}"}])
        shop.ingest()
    cosmos.delete(id="0", region="r0")
    a_day_passes(monkeypatch)
    shop.lake.cli("sync")
    shop.ingest()
    shop.lake.build()
    rows = shop.lake.rows
    assert rows("select step, count(*) from shop_silver.versions group by all") == [(3, 119)]
    assert rows("select items_sku, count(*) from shop_silver.lines group by all") == [("s3", 119)]
    assert rows("select step, count(*) from shop_silver.latest where _is_current group by all") == [(3, 119)]
    assert rows("select step from shop_silver.latest where id = '1' order by _valid_from") == [
        (1,),
        (2,),
        (3,),
    ]


def test_a_delete_holds_a_nested_key_under_the_documents_own_names(shop, cosmos):
    cosmos.key_paths = ("/tenant", "/address/city")
    document = {"id": "1", "tenant": 7, "address": {"city": "Köln", "zip": "50667"}}
    cosmos.put(**document)
    shop.tables("orders,shop/orders,cdc,id|tenant").ingest()
    cosmos.delete(**document)
    shop.ingest()
    operation, id_, tenant, address = shop.live("_op, id, tenant, address")[-1]
    assert (operation, id_, tenant, json.loads(address)) == ("delete", "1", 7, {"city": "Köln"})


@pytest.mark.parametrize("event", ["retention", "made anew"])
def test_a_position_that_no_longer_works_reloads(shop, cosmos, event):
    put(cosmos, 1, 2, step=1)
    shop.tables(orders("cdc")).ingest()
    cosmos.delete(id="1", region="r1")
    if event == "retention":
        cosmos.outlive_retention()
    else:
        cosmos.recreate()
    put(cosmos, 2, 3, step=2)
    assert event in shop.ingest()
    assert current(shop) == {2: 2, 3: 2}


def test_a_child_table_follows_its_documents_array(shop, cosmos):
    shop.tables(*(f"{load},shop/orders,{load},id|items_sku,explode=items" for load in LOADS))
    put(cosmos, 1, 2, items=[{"sku": "a"}, {"sku": "b"}])
    shop.ingest()
    put(cosmos, 1, items=[{"sku": "x"}])
    put(cosmos, 1, items=[{"sku": "b"}, {"sku": "c"}])
    put(cosmos, 2, items=[])
    shop.ingest()
    for load in LOADS:
        latest = {(id_, sku): op for id_, sku, op in shop.live("id, items_sku, _op", load)}
        assert sorted(key for key, op in latest.items() if op == "insert") == [("1", "b"), ("1", "c")]


def test_a_container_that_is_never_idle_is_still_read_to_an_end(shop, cosmos):
    put(cosmos, *range(20), step=1)
    cosmos.now += 2000
    cosmos.faults = [lambda: put(cosmos, 100, 101, 104, 105, step=2)] * 500
    shop.tables(orders()).ingest()
    assert cosmos.faults
    assert current(shop).keys() >= set(range(20))


@pytest.mark.parametrize("load", LOADS)
def test_only_not_modified_ends_the_feed(shop, cosmos, load):
    cosmos.empty_pages = 3
    put(cosmos, *range(9), step=1)
    shop.tables(orders(load)).ingest()
    assert current(shop) == dict.fromkeys(range(9), 1)
    put(cosmos, *range(5, 12), step=2)
    shop.ingest()
    assert current(shop) == dict.fromkeys(range(5), 1) | dict.fromkeys(range(5, 12), 2)

    cosmos.empty_pages = 10**6
    put(cosmos, 1, step=3)
    assert "empty pages" in shop.ingest(expect=1)


def test_a_split_between_idle_ranges_hides_nothing(shop, cosmos):
    shop.tables(orders()).ingest()
    for id_ in range(4):
        put(cosmos, id_, step=1)
        cosmos.faults = [None, lambda: [cosmos.split(place) for place in reversed(range(len(cosmos.ranges)))]]
        shop.ingest()
        assert id_ in current(shop)


def test_reconciling_a_busy_container_removes_the_deleted_and_no_others(shop, cosmos, monkeypatch):
    put(cosmos, *range(40), step=0)
    shop.tables(orders()).ingest()
    cosmos.delete(id="0", region="r0")
    cosmos.now += 2000
    a_day_passes(monkeypatch)
    # Each write moves a document to the end of the feed, ahead of the reader.
    cosmos.faults = [lambda step=step: put(cosmos, *range(25, 40), step=step) for step in range(1, 500)]
    shop.ingest()
    assert cosmos.faults
    assert current(shop).keys() == set(range(1, 40))
    cosmos.faults = []
    shop.ingest()
    assert current(shop) == {int(d["id"]): d["step"] for d in cosmos.documents.values()}
    versions = shop.live("id, step")
    assert len(versions) == len(set(versions))


def test_any_history_of_writes_splits_and_short_reads_mirrors_the_container(shop, cosmos, monkeypatch):
    monkeypatch.setattr(source, "READ_LIMIT", 7)
    chance, model = random.Random(4), {0: 0}
    put(cosmos, 0, step=0)
    shop.tables(orders("cdc")).ingest()
    for step in range(1, 81):
        id_ = chance.randrange(12)
        if id_ in model and chance.random() < 0.3:
            cosmos.delete(id=str(id_), region=f"r{id_}")
            del model[id_]
        else:
            put(cosmos, id_, step=step)
            model[id_] = step
        if step % 20 == 0:
            cosmos.faults = [429, lambda: cosmos.split(chance.randrange(len(cosmos.ranges)))]
            shop.ingest()
            assert current(shop) == model
    assert len(shop.live("id")) == 81


def test_failures_name_their_cause(shop, cosmos, monkeypatch):
    assert "Check the names of the database" in shop.tables("orders,shop/Orders,,id").ingest(expect=1)
    assert "Set keys to id|region" in shop.tables("orders,shop/orders,cdc,number").ingest(expect=1)
    cosmos.full_fidelity = False
    assert "continuous backup" in shop.tables(orders("cdc")).ingest(expect=1)
    monkeypatch.setenv("SOURCES__FEED__KEY", "d3Jvbmcga2V5")
    assert "Check the connection's key" in shop.ingest(expect=1)
    monkeypatch.delenv("SOURCES__FEED__KEY")
    assert "SOURCES__FEED__KEY" in shop.ingest(expect=1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("orders,orders,,id", "like shop/orders"),
        ("orders,shop/orders", "needs keys"),
        (orders("full"), "full"),
        (orders("", "start=03/04/2026"), "start cannot be"),
        (orders("", "ttl=yes"), "keep or apply"),
    ],
)
def test_check(shop, row, message):
    assert message in shop.tables(row).lake.cli("check", expect=2).output


def test_a_probe_that_outlasts_the_read_logs_nothing(shop, cosmos, monkeypatch, caplog):
    from azure.cosmos._cosmos_client_connection import CosmosClientConnection

    probe, read = CosmosClientConnection.health_check, threading.Event()

    def late(*arguments, **options):
        read.wait(60)
        probe(*arguments, **options)

    monkeypatch.setattr(CosmosClientConnection, "health_check", late)
    put(cosmos, 1)
    shop.tables(orders()).ingest()
    probing = [thread for thread in threading.enumerate() if thread.name == "cosmos-endpoint-refresh"]
    read.set()
    for thread in probing:
        thread.join()
    assert probing
    assert "Health check" not in caplog.text
