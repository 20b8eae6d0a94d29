"""The real driver, against a fake of the wire protocol and a model of the server's rules."""

from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest

from tests.sources.contract import Driver, check_contract
from tests.sources.sql import tds
from tests.sources.sql.sqlserver_model import PASSWORD, SqlServerModel


@pytest.fixture
def server(monkeypatch):
    model = SqlServerModel()
    monkeypatch.setenv("SOURCES__DB__PASSWORD", PASSWORD)
    with tds.serve(PASSWORD, model.session) as port:
        model.location = f"reader@127.0.0.1:{port}/erp?Encrypt=no"
        model.connection = f"sqlserver,{model.location},"
        yield model


class SqlServerDriver(Driver):
    kills = 3

    def __init__(self, server, cdc):
        self.server = server
        self.connection = {"kind": "sqlserver", "location": server.location}
        self.secrets = {"password": PASSWORD}
        self.table = {"object": "dbo.Items", "load": "cdc"}
        server.create("items", cdc=cdc, name="nvarchar(20)")

    def put(self, items):
        for id_, name in items.items():
            self.server.put("items", id=id_, name=name)

    def delete(self, id_):
        self.server.delete("items", id_)

    @contextmanager
    def disturbed(self):
        self.server.dropping = True
        yield
        self.server.dropping = False


@pytest.mark.parametrize("cdc", [False, True], ids=["change tracking", "cdc"])
def test_contract(lake, server, monkeypatch, cdc):
    check_contract(lake, SqlServerDriver(server, cdc), monkeypatch)


def test_types_and_ranges(bronze, server):
    cases = {
        "exact": ("decimal(38,10)", Decimal("1234567890123456789012345678.0123456789")),
        "cash": ("money", Decimal("-1.2345")),
        "ratio": ("real", 0.1),
        "stamp": ("datetime2", datetime(2026, 1, 1, 12, 0, 0, 123456)),
        "instant": ("datetimeoffset", datetime(2026, 1, 1, 10, tzinfo=UTC)),
        "born": ("date", date.min),
        "word": ("varchar(9)", "får😀"),
        "flag": ("bit", True),
        "raw": ("varbinary", b"\0\xff"),
    }
    server.create("t", guid="uniqueidentifier", **{name: case[0] for name, case in cases.items()})
    for id_ in range(1, 7):
        server.put("t", id=id_, guid="A0EEBC99", **{name: case[1] for name, case in cases.items()})
    bronze.seed(server.connection, "t,T,,,,,parallel=3")
    bronze.ingest()
    expected = [(id_, "a0eebc99", *(case[1] for case in cases.values())) for id_ in range(1, 7)]
    assert bronze.live("t", f"id, guid, {', '.join(cases)}") == expected
    assert sum(" as c1" in statement for statement in server.statements) == 3


def test_rowversion_waits_for_an_open_transaction(bronze, server):
    server.create("t", rv="timestamp", changed="datetime2")
    server.put("t", id=1, changed=datetime(2020, 1, 1))
    server.sql("update state set open_since = version + 1, version = version + 5000")
    server.put("t", id=3, changed=datetime(2026, 1, 1, 10, 5))
    bronze.seed(server.connection, "by_version,t,incremental,id,RV", "by_time,t,incremental,id,changed")
    bronze.ingest()
    server.put(
        "t", id=2, rv=server.sql("select open_since from state")[0][0], changed=datetime(2026, 1, 1, 10)
    )
    server.sql("update state set open_since = null")
    bronze.ingest()
    for table in ("by_version", "by_time"):
        assert bronze.live(table, "id") == [(1,), (2,), (3,)]
        assert bronze.last_load(table, "rows_read") == (2,)


def current(bronze):
    rows = sorted(bronze.live("t", "_sequence, id, name, _op"))
    latest = {id_: (name, op) for _, id_, name, op in rows}
    return {id_: name for id_, (name, op) in latest.items() if op == "insert"}


@pytest.mark.parametrize("cdc", [False, True], ids=["change tracking", "cdc"])
def test_a_position_that_cannot_be_used_reloads(bronze, server, cdc):
    server.create("t", cdc=cdc, name="nvarchar(9)")
    for id_ in (1, 2, 3):
        server.put("t", id=id_, name="a")
    bronze.seed(server.connection, "t,t,cdc,id,,name not in ('hidden') and name not like '%(x)s?'")
    bronze.ingest()
    server.delete("t", 1)
    server.clean_up()
    assert "position has expired" in bronze.ingest()
    assert current(bronze) == {2: "a", 3: "a"}

    server.sql("update state set version = 1, minimum = 0; delete from log_t")
    assert "as after a restore" in bronze.ingest()
    server.put("t", id=2, name="b")
    server.put("t", id=2, name="c")
    server.put("t", id=3, name="hidden")
    bronze.ingest()
    assert current(bronze) == {2: "c"}
    assert bronze.last_load("t", "rows_read") == (3 if cdc else 2,)


def test_a_truncate_is_seen_though_it_takes_no_version(bronze, server):
    server.create("t", name="nvarchar(9)")
    server.put("t", id=1, name="a")
    bronze.seed(server.connection, "t,t,cdc,id")
    bronze.ingest()
    server.truncate("t")
    assert "was truncated" in bronze.ingest(expect=1)
    bronze.lake.cli("ingest", "--accept-shrink")
    assert current(bronze) == {}


def test_cdc_follows_keys_that_change(bronze, server):
    for table in ("t", "heap"):
        server.create(table, cdc=True, name="nvarchar(9)")
        server.put(table, id=1, name="a")
        server.put(table, id=2, name="b")
    bronze.seed(server.connection, "t,t,cdc,id", "heap,heap,cdc,name")
    bronze.ingest()
    server.shift_keys("t")
    server.put("heap", id=1, name="c")
    server.put("heap", id=2, name="b")
    bronze.ingest()
    assert current(bronze) == {2: "a", 3: "b"}
    changes = [change[1:] for change in bronze.live("heap", "_sequence, _op, name")[2:]]
    assert changes == [("delete", "a"), ("insert", "c"), ("insert", "b")]


def test_what_a_change_feed_cannot_do_is_said(bronze, server):
    server.create("captured", cdc=True, name="nvarchar(9)")
    server.add_column("captured", "later", "int")
    server.create("plain", name="nvarchar(9)")
    server.sql("update state set tracked = false")
    bronze.seed(
        server.connection,
        "a,captured,cdc,id",
        "b,captured,cdc,name",
        "c,plain,cdc,id",
        "e,plain,cdc,id,,,feed=cdc",
    )
    output = bronze.ingest(expect=1)
    for words in ("left out: later", "Set keys to id", "has no change feed", "no CDC capture instance"):
        assert words in output


def test_a_wrong_password_is_refused_and_not_shown(bronze, server, monkeypatch):
    monkeypatch.setenv("SOURCES__DB__PASSWORD", "wrong-horse")
    bronze.seed(server.connection, "t,t")
    output = bronze.ingest(expect=1)
    assert "Login failed" in output
    assert "horse" not in output


def test_a_paused_database_is_given_a_minute_to_wake(bronze, server, monkeypatch):
    server.create("t")
    bronze.seed(server.connection, "t,t")
    waited, answer = [], tds._answer

    def waking(kind, *rest):
        if kind == tds._LOGIN and sum(waited) < 60:
            return tds._error(50000, "Database 'erp' on server 'x' is not currently available.")
        return answer(kind, *rest)

    monkeypatch.setattr(tds, "_answer", waking)
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waited.append))
    bronze.ingest()
    assert sum(waited) >= 60


def test_a_change_feed_reaches_silver(bronze, server):
    server.create("t", name="nvarchar(9)")
    for id_ in (1, 2, 3):
        server.put("t", id=id_, name="a")
    bronze.seed(server.connection, "t,t,cdc,id")
    bronze.ingest()
    server.delete("t", 1)
    server.put("t", id=2, name="b")
    server.put("t", id=3, name="b")
    bronze.ingest()
    server.put("t", id=2, name="a")
    server.clean_up()
    bronze.lake.cli("run")
    assert bronze.lake.rows("select id, name from d_silver.t order by id") == [(2, "a"), (3, "b")]
