"""Every kind of feed, onboarded into one project from its fake, and then run to silver."""

import json
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer

from lakemill.seeds import editing
from lakemill_sources.messages.rows import Message
from lakemill_sources.messages.spool import Spool
from tests.sources.fake_cosmos import KEY, FakeCosmos
from tests.sources.fake_servicebus import FakeServiceBus
from tests.sources.files.fake_graph import FakeGraph
from tests.support.lake import Lake

ORDER = {"id": "1", "site": {"city": "Bonn"}, "items": [{"sku": "a"}, {"sku": "b"}]}


@pytest.fixture(scope="module")
def onboarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feeds")
    lake = Lake.create(folder / "project")

    def onboard(connection, tables, *more, expect=0):
        return lake.cli("onboard", connection, "-d", "d", "--tables", tables, *more, expect=expect).output

    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        bus, cosmos, graph = (
            stack.enter_context(closing(fake))
            for fake in (FakeServiceBus(), FakeCosmos(key_paths=("/site/city",)), FakeGraph(folder))
        )
        producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = producer.list_topics(timeout=10).brokers.values()
        lake.write(
            "seeds/connections.csv",
            f"""
            connection,kind,location,options
            bus,servicebus,,wait=1s
            docs,cosmos,{cosmos.url},
            hook,webhook,,signature=github
            hub,kafka,{broker.host}:{broker.port},
            lab,sharepoint,https://contoso.example/sites/lab,
            sap,cdc_files,in,codes=hvr; settle=0s
            """,
        )
        secrets = {f"LAB__{name.upper()}": value for name, value in graph.secrets.items()}
        for name, value in (
            secrets | {"BUS__CONNECTION_STRING": bus.connection_string, "DOCS__KEY": KEY}
        ).items():
            patch.setenv(f"SOURCES__{name}", value)
        patch.setenv("SSL_CERT_FILE", str(graph.authority_file))
        patch.setenv("NO_PROXY", "127.0.0.1")

        subscription = bus.create("billing{}/subscriptions/lake")
        for number in range(3):
            bus.send(subscription, {"number": number, f"only_{number}": True})
            producer.produce("scans", json.dumps({"lot": number, "at": "2026-01-01T10:00:00Z"}))
        producer.flush(10)
        cosmos.put(**ORDER)
        cosmos.put(**ORDER | {"site": {"city": "Köln"}})
        graph.put_item(1, Title="a")
        graph.put_folder("p", "Prices")
        graph.put_file("a", "2026.csv", b"sku,price\na,1.50\n", "p")
        graph.put_file("b", "terms.pdf", b"%PDF")
        lake.write("in/mara/1.dat", b"op\x01MATNR\x01KG\x021\x01007\x011\x021\x01008\x012\x02")
        lake.write("in/mara/2.dat", b"op\x01MATNR\x01KG\x022\x01007\x013\x020\x01008\x01\x02")

        said = {
            "no keys": onboard("sap", "mara/*.dat", expect=1),
            "no container": onboard("docs", "orders", expect=1),
            "no messages": onboard("hook", "pushes"),
        }
        with Spool(lake.project.store / "spool/hook/pushes.spool") as spool:
            spool.append([Message("m", 1, b'{"ref": "main"}')])
        onboard("hook", "pushes")
        onboard("sap", "mara/*.dat", "--keys", "matnr")
        onboard("bus", subscription)
        onboard("hub", "scans")
        onboard("docs", "shop/orders")
        onboard("docs", "shop/orders", "--options", "explode=items")
        onboard("lab", "Lists/Samples|Documents/Prices/*.csv|Documents/*.pdf")
        with Spool(lake.project.store / "spool/hook/pushes.spool") as spool:
            readers = spool._db.execute("select name from readers").fetchall()
        traces = SimpleNamespace(
            deliveries=bus.ask("deliveries", entity=subscription),
            downloads=set(graph.downloads),
            stored=[path.name for path in lake.project.store.iterdir()],
            readers=readers,
        )
        lake.cli("run")
    return SimpleNamespace(lake=lake, said=said, traces=traces)


def test_sampling_takes_and_stores_nothing(onboarded):
    assert vars(onboarded.traces) == {
        "deliveries": [0, 0, 0],
        "downloads": {"a"},
        "stored": ["spool"],
        "readers": [],
    }


def test_what_is_missing_is_asked_for(onboarded):
    assert "--keys" in onboarded.said["no keys"]
    assert "like shop/orders" in onboarded.said["no container"]
    assert "lakemill receive" in onboarded.said["no messages"]


@pytest.mark.parametrize(
    ("table", "keys", "columns", "rows"),
    [
        ("pushes", "", "ref", [("main",)]),
        ("mara", "MATNR", "matnr, kg", [("007", 3)]),
        ("billing0", "", "number, only_2", [(0, None), (1, None), (2, True)]),
        ("scans", "", 'lot, typeof("at")', [(lot, "TIMESTAMP WITH TIME ZONE") for lot in range(3)]),
        ("orders", "id|site.city", "site ->> 'city'", [("Bonn",), ("Köln",)]),
        ("orders_items", "id|site.city|items_index", "items_sku", [("a",), ("a",), ("b",), ("b",)]),
        ("samples", "id", "name", [("a",)]),
        ("prices", "", "sku, price::double", [("a", 1.5)]),
        ("documents", "id", "name, size, length(sha256)", [("terms.pdf", 4, 64)]),
    ],
)
def test_every_row_reaches_silver_with_no_hand_edits(onboarded, table, keys, columns, rows):
    lake = onboarded.lake
    assert [
        row["keys"] for row in editing.read_rows(lake.project, "tables", "d") if row["table"] == table
    ] == [keys]
    assert lake.rows(f"select {columns} from d_silver.{table} order by all") == rows
