"""A real MariaDB, as a source and as the place of a copy."""

from contextlib import closing, contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.edge.loopback import Link
from tests.sources.contract import Driver, check_contract
from tests.support.mariadb import DATABASE, mariadb


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with mariadb(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture
def server(started, monkeypatch):
    started.execute(f"drop database {DATABASE}; create database {DATABASE}")
    monkeypatch.setenv("SOURCES__DB__PASSWORD", started.password)
    return started


class MariaDriver(Driver):
    shows_deletes, kills = False, 1

    def __init__(self, server, link):
        self.server, self.link = server, link
        self.connection = {"kind": "sql", "location": server.location(port=link.port)}
        self.secrets = {"password": server.password}
        self.table = {"object": "items", "load": "incremental", "cursor": "changed"}
        server.execute(
            "create table items (id int primary key, name text charset utf8mb4,"
            " changed timestamp(6) default now(6) on update now(6))"
        )

    def put(self, items):
        rows = ", ".join(f"({id_}, _utf8mb4 x'{name.encode().hex()}')" for id_, name in items.items())
        self.server.execute(f"replace into items (id, name) values {rows}")

    @contextmanager
    def disturbed(self):
        self.link.cut()
        yield
        self.link.mend()


def test_contract(lake, server, monkeypatch):
    with closing(Link(server.port)) as link:
        check_contract(lake, MariaDriver(server, link), monkeypatch)


TYPES = {
    "tinyint(1)": ("2", 2),
    "bigint unsigned": (str(2**64 - 1), Decimal(2**64 - 1)),
    "int(5) zerofill": ("7", 7),
    "decimal(38,10)": (
        "1234567890123456789012345678.0123456789",
        Decimal("1234567890123456789012345678.0123456789"),
    ),
    "decimal(65,0)": ("9" * 65, "9" * 65),
    "double": ("0.1234567890123456", 0.1234567890123456),
    "float": ("1234567", 1234567.0),
    "float null": ("0.1", 0.1),
    "bit(9)": ("b'100000001'", 257),
    "year": ("2026", 2026),
    "date": ("'0001-01-01'", date.min),
    "date not null": ("'0000-00-00'", "0000-00-00"),
    "datetime(6)": ("'9999-12-31 23:59:59.999999'", datetime.max),
    "datetime": ("'2026-00-00 00:00:00'", "2026-00-00 00:00:00"),
    "timestamp(6) null": ("'2026-01-01 10:00:00.5'", datetime(2026, 1, 1, 10, 0, 0, 500_000, UTC)),
    "time": ("'08:30:00'", "08:30:00"),
    "time(1)": ("'-838:59:59.5'", "-838:59:59.5"),
    "varchar(9)": ("'Köln €'", "Köln €"),
    "text charset utf8mb4": ("'数😀'", "数😀"),
    "varchar(9) collate latin1_bin": ("'ä'", "ä"),
    "enum('a','b')": ("'b'", "b"),
    "set('x','a','m')": ("'m,x,a'", "x,a,m"),
    "json": ("'{\"n\": 1.10}'", '{"n": 1.10}'),
    "varbinary(4)": ("x'00ff'", b"\0\xff"),
    "uuid": ("'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
    "inet6": ("'::1'", "::1"),
}


@pytest.mark.parametrize("scheme", ["mariadb", "mysql"])
def test_every_value_arrives_as_the_server_has_it(bronze, server, scheme):
    listed = ", ".join(f"c{place} {type_}" for place, type_ in enumerate(TYPES))
    server.execute(f"create table t (id int, {listed})")
    server.execute(f"insert into t values (1, {', '.join(sql for sql, _ in TYPES.values())})")
    bronze.seed(f"sql,{server.location(scheme)},", "t,t")
    bronze.ingest()
    found = {type_: bronze.values("t", f"c{place}")[0] for place, type_ in enumerate(TYPES)}
    assert found == {type_: value for type_, (_, value) in TYPES.items()}


def test_odd_names_a_filter_and_a_cursor_with_no_date(bronze, server):
    server.execute(
        "create table `Order %s` (id int, `a``b:c` text, at datetime);"
        "insert into `Order %s` values (1, '5%', '0000-00-00'), (2, 'x', '2026-01-01')"
    )
    bronze.seed(f"sql,{server.location()},", "t,order %s,incremental,id,at,`a``b:c` like '5%'")
    bronze.ingest()
    server.execute("insert into `Order %s` values (3, '55', '2026-01-02'), (4, '56', '2026-01-03')")
    bronze.ingest()
    server.execute("insert into `Order %s` values (5, '57', '2026-01-03')")
    bronze.ingest()
    assert bronze.live("t", "id") == [(1,), (3,), (4,), (5,)]


def test_a_wrong_password_is_named_and_not_shown(bronze, server, monkeypatch):
    monkeypatch.setenv("SOURCES__DB__PASSWORD", "a-mistyped-password")
    bronze.seed(f"sql,{server.location()},", "t,t")
    output = bronze.ingest(expect=1)
    assert "Access denied" in output and "mistyped" not in output


def test_onboarding_finds_keys_and_a_copy_holds_any_text(lake, server):
    server.execute(
        "create table notes (id int primary key, body longtext charset utf8mb4, at timestamp null);"
        "insert into notes values (1, repeat('数😀', 20000), '2026-01-01 10:00:00')"
    )
    lake.write("seeds/connections.csv", f"connection,kind,location\ndb,sql,{server.location()}\n")
    lake.cli("onboard", "db", "--domain", "d")
    assert ",id" in (lake.root / "seeds/d/d_tables.csv").read_text(encoding="utf-8-sig")
    lake.seed("d", marts="mart,kind,name,expression,options\ncopied,from,,notes,publish=sql:db\n")
    lake.cli("run")
    (name,) = server.execute("select table_name from lakemill_copies")[0]
    assert server.execute(f"select id, body, at from {name}") == [
        (1, "数😀" * 20000, datetime(2026, 1, 1, 10))
    ]
