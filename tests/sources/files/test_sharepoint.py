"""The real MSAL and HTTP client, against a fake of Entra and Graph."""

import contextlib
from datetime import UTC, datetime

import pytest

from lakemill_sources.sharepoint import graph as client
from tests.sources.contract import Driver, check_contract
from tests.sources.files.fake_graph import FakeGraph
from tests.sources.files.reading import live

SITE = "https://contoso.example/sites/lab"
THROTTLED = (429, {}, {"Retry-After": "0.028"})


@pytest.fixture
def graph(tmp_path, monkeypatch):
    with contextlib.closing(FakeGraph(tmp_path)) as fake:
        monkeypatch.setenv("SSL_CERT_FILE", str(fake.authority_file))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(client, "FIRST_PAUSE", 0.01)
        for name, value in fake.secrets.items():
            monkeypatch.setenv(f"SOURCES__C__{name.upper()}", value)
        yield fake


class List(Driver):
    kills = 2

    def __init__(self, graph):
        self.graph, self.secrets = graph, graph.secrets
        self.connection = {"kind": "sharepoint", "location": SITE}
        self.table = {"object": "Lists/Samples"}

    def put(self, items):
        for id_, name in items.items():
            self.graph.put_item(id_, Title=name)

    def delete(self, id_):
        self.graph.list.delete(str(id_))

    @contextlib.contextmanager
    def disturbed(self):
        self.graph.troubles += [THROTTLED, None, (503, b"down")]
        yield
        assert not self.graph.troubles


class Library(List):
    def __init__(self, graph):
        super().__init__(graph)
        self.table = {"object": "Shared Documents/*.csv"}

    def put(self, items):
        for id_, name in items.items():
            self.graph.put_file(f"f{id_}", f"{id_}.csv", f"id,name\n{id_},{name}\n".encode())

    def delete(self, id_):
        self.graph.drive.delete(f"f{id_}")


@pytest.mark.parametrize("driver", [List, Library])
def test_contract(lake, graph, monkeypatch, driver):
    check_contract(lake, driver(graph), monkeypatch)


def seed(lake, *rows):
    lake.write("seeds/connections.csv", f"connection,kind,location\nc,sharepoint,{SITE}\n")
    lake.seed("d", tables="\n".join(["table,connection,object,load,options", *rows]))
    return lambda expect=0: " ".join(lake.cli("ingest", expect=expect).output.split())


def test_a_list_has_the_names_and_types_that_people_see(lake, graph):
    ingest = seed(lake, "t,c,lab samples,,")
    graph.columns += [
        {"name": "field_1", "displayName": "Weight", "number": {}},
        {"name": "field_2", "displayName": "Taken", "dateTime": {}},
        {"name": "field_3", "displayName": "Never filled", "text": {}},
        {"name": "Lot", "displayName": "Batch", "lookup": {}},
    ]
    graph.put_item(1, Title="a", field_1=2, field_2="2026-01-02T03:00:00Z", LotLookupId="7")
    graph.put_item(2, Title="b", field_1=2.5)
    ingest()
    assert live(lake, "t", "id, weight, taken, batch_id") == [
        (1, 2.0, datetime(2026, 1, 2, 3, tzinfo=UTC), "7"),
        (2, 2.5, None, None),
    ]
    assert graph.sign_ins == 1

    graph.delta_has_fields = False
    graph.put_item(3, Title="first")
    graph.put_item(3, Title="last")
    graph.put_item(4, Title="brief")
    graph.list.delete("4")
    ingest()
    assert live(lake, "t", "name") == [("a",), ("b",), ("last",)]

    graph.list.delete("1")
    graph.list.generation += 1
    assert "read again" in ingest()
    assert live(lake, "t", "name") == [("b",), ("last",)]


def test_a_lists_folders_are_no_rows_and_take_their_items_along(lake, graph, monkeypatch):
    ingest = seed(lake, "t,c,Samples,,")
    lake.write("application.pfx", graph.certificate("open sesame"))
    monkeypatch.delenv("SOURCES__C__CLIENT_SECRET")
    monkeypatch.setenv("SOURCES__C__CERTIFICATE", "application.pfx")
    monkeypatch.setenv("SOURCES__C__PASSPHRASE", "open sesame")
    graph.list.put(
        {"id": "9", "contentType": {"id": "0x012000AB", "name": "Ordner"}, "fields": {"Title": "2025"}}
    )
    graph.put_item(1, Title="outside")
    graph.put_item(2, Title="inside")
    ingest()
    assert live(lake, "t", "name") == [("inside",), ("outside",)]
    graph.list.delete("9")
    del graph.list.items["2"]
    ingest()
    assert live(lake, "t", "name") == [("outside",)]


def test_files_follow_their_folders(lake, graph):
    ingest = seed(lake, "t,c,Documents/Prices/**/*.csv,,", "kept,c,Documents/Prices/**/*.csv,incremental,")
    graph.put_folder("p", "Prices")
    graph.put_folder("o", "Old")
    graph.put_file("a", "a.csv", b"v\na\n", "p")
    graph.put_file("b", "b.csv", b"v\nb\n", "o")
    graph.put_file("c", "c.CSV", b"v\nc\n", "p")
    graph.put_file("lock", "~$a.csv", b"v\nlock\n", "p")
    ingest()
    assert live(lake, "t", "v") == [("a",), ("c",)]

    graph.downloads[:] = ["first"]
    graph.put_folder("o", "2025", "p")
    graph.put_file("a", "a.csv", b"v\na\n", "p")
    ingest()
    assert live(lake, "t", "v, _origin")[1] == ("b", "Prices/2025/b.csv")
    assert graph.downloads == ["first", "b", "b"]

    graph.put_file("a", "renamed.csv", b"v\na\n", "p")
    graph.drive.delete("c")
    graph.drive.generation += 1
    ingest()
    assert live(lake, "t", "v") == [("a",), ("b",)]
    assert live(lake, "kept", "v") == [("a",), ("b",), ("c",)]

    graph.put_folder("p", "Tariffs")
    assert 'no folder "Prices"' in ingest(expect=1)
    assert live(lake, "t", "v") == [("a",), ("b",)]


def test_other_documents_are_rows_with_their_content_stored(lake, graph):
    ingest = seed(lake, "t,c,Documents,,")
    graph.put_file("a", "..=<b>{{x}}'.PDF".lstrip("."), b"%PDF one")
    graph.put_file("b", "b.docx", b"two")
    ingest()
    graph.drive.delete("b")
    ingest()
    ((name, size, by, content),) = live(lake, "t", "name, size, modified_by, content")
    assert (name, size, by) == ("=<b>{{x}}'.PDF", 8, "Ana")
    assert (lake.project.store / "documents/d/t" / content).read_bytes() == b"%PDF one"


@pytest.mark.parametrize(
    "refusal", [(403, "malwareDetected"), (404, "itemNotFound"), (503, "serviceNotAvailable")]
)
def test_a_file_that_cannot_be_had_keeps_its_rows_and_holds_up_no_other(lake, graph, refusal):
    def put(version, *names):
        for name in names:
            graph.put_file(name, f"{name}.csv", f"v\n{name}{version}\n".encode())

    def values():
        return " ".join(value for (value,) in live(lake, "t", "v"))

    ingest = seed(lake, "t,c,Documents/*.csv,,", "documents,c,Documents,,")
    put(1, "a", "b", "c")
    graph.refusals = dict.fromkeys("abc", refusal)
    assert "a.csv" in ingest(expect=1)
    graph.refusals = {"b": refusal}
    output = ingest()
    assert "b.csv" in output and str(refusal[0]) in output and "Sites.Read.All" not in output
    assert (values(), live(lake, "documents", "name")) == ("a1 c1", [("a.csv",), ("c.csv",)])

    put(2, "a", "c")
    graph.refusals = {"a": refusal}
    ingest()
    assert values() == "a1 b1 c2"
    graph.drive.delete("c")
    assert "a.csv" in lake.cli("ingest", "--reload").output
    assert values() == "a1 b1"

    # Another file takes the name under which the unread one has its rows.
    graph.put_file("a", "moved.csv", b"v\na3\n")
    graph.put_file("d", "a.csv", b"v\nd1\n")
    ingest()
    graph.refusals = {}
    assert "could not" not in ingest()
    assert values() == "a3 b1 d1"
    assert live(lake, "documents", "name") == [("a.csv",), ("b.csv",), ("moved.csv",)]


def test_an_incremental_load_keeps_a_removed_files_rows_when_its_name_is_used_again(lake, graph):
    graph.put_file("a", "export.csv", b"v\na1\n")
    seed(lake, "t,c,Documents/*.csv,,")()
    ingest = seed(lake, "t,c,Documents/*.csv,incremental,")
    graph.put_file("a", "export.csv", b"v\na2\n")
    ingest()
    graph.drive.delete("a")
    graph.put_file("b", "export.csv", b"v\nb1\n")
    ingest()
    assert live(lake, "t", "v") == [("a2",), ("b1",)]
    graph.put_file("b", "archived.csv", b"v\nb2\n")
    graph.put_file("c", "export.csv", b"v\nc1\n")
    ingest()
    lake.cli("ingest", "--reload")
    assert live(lake, "t", "v") == [("a2",), ("b2",), ("c1",)]


def test_failures_name_their_cause(lake, graph, monkeypatch):
    assert "It has: Documents, Lab samples" in seed(lake, "t,c,Sample,,")(expect=1)
    assert "No file in the library matches" in seed(lake, "t,c,Documents/*.xlsx,,")(expect=1)
    ingest = seed(lake, "t,c,Samples,,")
    elsewhere = {"value": [], "@odata.nextLink": graph.url.replace("https", "http") + "/next"}
    for troubles, message in [
        ([THROTTLED] * client.ATTEMPTS, "throttling"),
        ([(429, {}, {"Retry-After": "9999"})], "throttling"),
        ([(403, {"error": {"code": "accessDenied", "message": "No."}})], "Sites.Read.All"),
        ([(200, elsewhere)], "was not followed"),
    ]:
        graph.troubles = troubles
        assert message in ingest(expect=1)
    monkeypatch.setenv("SOURCES__C__CLIENT_SECRET", "an-expired-secret")
    assert "AADSTS7000215" in ingest(expect=1)
    monkeypatch.delenv("SOURCES__C__CLIENT_SECRET")
    assert "SOURCES__C__CLIENT_SECRET" in ingest(expect=1)
