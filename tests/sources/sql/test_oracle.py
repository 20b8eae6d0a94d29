"""Against a stand-in for the driver's connection. No statement here has met a real Oracle server."""

from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from lakemill_sources.sql.sessions import close_idle
from tests.sources.contract import Driver, check_contract
from tests.sources.sql.oracle_model import PASSWORD, OracleModel

LOCATION = "erp@127.0.0.1/orcl"
ID = ("NUMBER", 9, 0)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCES__DB__PASSWORD", PASSWORD)
    return OracleModel(tmp_path, monkeypatch)


class OracleDriver(Driver):
    prepare = "tests.sources.sql.oracle_model:install"
    shows_deletes = False

    def __init__(self, server):
        self.server = server
        self.connection = {"kind": "oracle", "location": LOCATION}
        self.secrets = {"password": PASSWORD}
        self.table = {"object": "items", "load": "incremental", "cursor": "ora_rowscn"}
        server.create("ITEMS", ID=ID, NAME=("VARCHAR2",))

    def put(self, items):
        for item in items.items():
            self.server.put("ITEMS", *item)

    @contextmanager
    def disturbed(self):
        self.server.sql("update dual set dropping = 1")
        yield
        self.server.sql("update dual set dropping = 0")


def test_contract(lake, server, monkeypatch):
    check_contract(lake, OracleDriver(server), monkeypatch)


def test_numbers_are_exact_and_zones_are_kept(bronze, server):
    zoned = ("TIMESTAMP(9) WITH TIME ZONE",)
    server.create("T", ID=ID, AMOUNT=("NUMBER",), WIDE=("NUMBER", None, 0), SEEN=zoned, MADE=("DATE",))
    server.put("T", 1, "9007199254740993", "9" * 38, "2026-01-01 12:00:00+02:00", "2020-01-01 12:30:00")
    server.put("T", 2, "-0.5", None, None, "2026-01-01 10:05:00")
    server.put("T", 3, "0." + "3" * 40, None, None, None)
    bronze.seed(f"oracle,{LOCATION},", "t,erp.t,incremental,id,made")
    bronze.ingest()
    assert bronze.values("t", "AMOUNT") == [Decimal(9007199254740993), Decimal("-0.5"), "." + "3" * 40]
    assert bronze.values("t", "WIDE")[0] == Decimal("9" * 38)
    assert bronze.values("t", "SEEN")[0] == datetime(2026, 1, 1, 10, tzinfo=UTC)
    assert bronze.values("t", "MADE")[0] == datetime(2020, 1, 1, 12, 30)
    server.put("T", 4, None, None, None, "2026-01-01 10:03:00")
    bronze.ingest()
    assert bronze.last_load("t", "rows_read, rows_added") == (3, 1)


def test_the_end_of_time_in_nanoseconds(bronze, server):
    zoned = ("TIMESTAMP(6) WITH TIME ZONE",)
    server.create("T", ID=ID, UNTIL=("TIMESTAMP(9)",), SEEN=zoned)
    server.put("T", 1, "9999-12-31 23:59:59.999999999", "2026-01-01 12:00:00+02:00")
    server.put("T", 2, None, None)
    bronze.seed(f"oracle,{LOCATION},", "t,t,incremental,id,until")
    bronze.ingest()
    assert bronze.values("t", "UNTIL") == [datetime.max, None]
    assert bronze.values("t", "SEEN") == [datetime(2026, 1, 1, 10, tzinfo=UTC), None]


def test_synonyms_are_followed(bronze, server):
    for id_, table in enumerate(("LOTS_ALL", "OTHER")):
        server.create(table, ID=ID)
        server.put(table, id_)
    server.sql("""insert into all_synonyms values
        ('APPS', 'LOTS', 'ERP', 'LOTS_ALL', null), ('PUBLIC', 'LOTS', 'ERP', 'OTHER', null),
        ('PUBLIC', 'OPEN', 'APPS', 'LOTS', null), ('APPS', 'CHAINED', 'APPS', 'OPEN', null),
        ('APPS', 'LOOP', 'APPS', 'LOOP', null), ('APPS', 'FAR', 'ERP', 'OTHER', 'HQ')
    """)
    found = {"own": "lots", "named": "apps.lots", "everyones": "open", "chained": "chained"}
    refused = {"looped": "loop", "far": "far", "not_public": "erp.open"}
    bronze.seed("oracle,apps@127.0.0.1/orcl,", *map(",".join, (found | refused).items()))
    output = bronze.ingest(expect=1)
    assert [bronze.live(table, "id") for table in found] == [[(0,)]] * len(found)
    for words in ('no table "loop"', "behind the link HQ", 'no table "erp.open"'):
        assert words in output


@pytest.mark.parametrize(("flashback", "queries"), [(1, 3), (0, 1)])
def test_ranges_are_read_as_of_one_moment_or_not_at_all(bronze, server, flashback, queries):
    server.create("T", ID=ID, NAME=("VARCHAR2",))
    for id_ in range(9):
        server.put("T", id_, "a")
    server.sql("update dual set flashback = ?", flashback)
    bronze.seed(f"oracle,{LOCATION},parallel=3", "t,t")
    bronze.ingest()
    assert bronze.live("t", "id") == [(id_,) for id_ in range(9)]
    reads = server.sql("select sql like '%as of scn 9%' from statements where sql like '% as c1%'")
    assert reads == [(flashback,)] * queries


def test_writes_between_ranges_are_not_seen_and_a_snapshot_too_old_publishes_nothing(bronze, server):
    def move_every_row():
        for (id_,) in server.sql("select ID from T"):
            server.delete("T", id_)
            server.put("T", -id_, "moved")

    server.create("T", ID=ID, NAME=("VARCHAR2",))
    rows = [(id_, "first") for id_ in range(1, 10)]
    for row in rows:
        server.put("T", *row)
    bronze.seed(f"oracle,{LOCATION},parallel=3", "t,t")
    server.process.before_read = [lambda: None, move_every_row]
    bronze.ingest()
    assert not server.process.before_read
    assert bronze.live("t", "id, name") == rows

    server.process.before_read = [lambda: None, lambda: server.sql("update dual set undo_from = scn + 1")]
    assert "ORA-01555" in bronze.ingest(expect=1)
    assert bronze.live("t", "id, name") == rows


def test_a_server_that_requires_encryption_gets_thick_mode(bronze, server, monkeypatch):
    def ingest(expect=0):
        close_idle()
        return " ".join(bronze.ingest(expect=expect).split())

    server.create("T", ID=ID)
    server.put("T", 1)
    server.sql("update dual set encrypting = 1")
    bronze.seed(f"oracle,{LOCATION},", "t,t")
    assert "Install Oracle Instant Client" in ingest(expect=1)
    server.process.has_client = True
    ingest()
    assert bronze.live("t", "id") == [(1,)]

    server.process.mode = "thin"
    assert "Set LAKEMILL_ORACLE_CLIENT" in ingest(expect=1)
    server.process.mode = None
    server.sql("update dual set encrypting = 0")
    monkeypatch.setenv("LAKEMILL_ORACLE_CLIENT", "instantclient")
    ingest()
    assert (server.process.mode, server.process.client_folder) == ("thick", "instantclient")


def test_the_real_driver_without_a_client_says_what_to_install(bronze, monkeypatch, tmp_path):
    monkeypatch.setenv("LAKEMILL_ORACLE_CLIENT", str(tmp_path))
    bronze.seed(f"oracle,{LOCATION},", "t,t")
    output = " ".join(bronze.ingest(expect=1).split())
    assert "DPI-1047" in output and "Install Oracle Instant Client" in output
