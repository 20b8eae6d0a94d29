"""Ingest on a Databricks target, with Sail behind it."""

import json
import os
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from lakemill.pipeline.ingest.ledger import Ledger
from lakemill.project import Project
from lakemill.warehouse import WarehouseError, connect
from lakemill.warehouse.lease import lease
from lakemill_sources.contract import MESSAGE, ORIGIN
from tests.ingest import delta_feed
from tests.ingest.scripted import scripted
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail

NOON = datetime(2026, 1, 1, 12, 0, 0, 5)
TYPED = {
    "id": 1,
    "Unit Price (€)": Decimal("1.50"),
    "text": "it's \\ ${x}",
    "day": date(2026, 1, 1),
    "zoneless": NOON,
    "instant": NOON.replace(tzinfo=UTC),
    "raw": b"\xff",
    "ratio": 0.1,
    "flag": True,
}
NAMES = "id, unit_price, text, day, zoneless, instant, raw, ratio, flag"


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    with databricks_on_sail(tmp_path_factory.mktemp("sail")) as server:
        yield server


def aim(source, monkeypatch, target):
    monkeypatch.setenv("LAKEMILL_TARGET", target)
    source.lake.project = Project(source.lake.root, target)


def test_every_way_of_loading(source, sail, monkeypatch):
    aim(source, monkeypatch, "dev")
    source.tables(
        *("t,db,t,full,,", "f,db,f,incremental,,", "m,feed,m,,id|xs_index,explode=xs"),
        header="table,connection,object,load,keys,options",
    )
    source.shows([{"id": 1, ORIGIN: "p"}, {"id": 2, ORIGIN: "q"}], object="f", replaced={"p", "q"})
    first = {"id": 1, "xs": [7, 8], MESSAGE: "a"}
    source.shows([first, first], object="m", overlaps=True)
    source.load(pa.Table.from_pylist([TYPED, {"id": 2}, {"id": 2}]))

    source.shows([{"id": "three", "at": NOON, ORIGIN: "q"}], object="f", replaced={"q"})
    source.shows([first, {"id": 1, "xs": [7], MESSAGE: "b"}], object="m", overlaps=True)
    changed = pa.Table.from_pylist([TYPED, {"id": 2}])
    source.load(changed)
    assert source.live(NAMES) == Counter([tuple(TYPED.values()), (2, *[None] * 8)])
    assert source.log("id") == Counter([("retract", 2)])
    assert source.live("id, id__text", "f") == Counter([(1, None), (None, "three")])
    assert source.log("xs_index", "m") == Counter([("insert", 0), ("delete", 1)])

    assert sum(sql.endswith(("partitioned by (`domain`)", "by (`model`)")) for sql in sail.statements) == 2

    sail.statements.clear()
    assert "unchanged" in source.load(changed, flags=["--select", "d.t"])
    assert not any("`d_bronze`.`t`" in sql or "landing" in sql for sql in sail.statements)
    assert "unchanged" in source.load(changed.take([1, 0]), flags=["--select", "d.t"])
    assert sum("`d_bronze`.`t`" in statement for statement in sail.statements) == 1
    assert [row for row in source.lake.rows("show schemas") if "landing" in row[0]] == []


def test_small_tables_share_their_statements_and_large_ones_go_alone(tmp_path, sail, monkeypatch):
    source = scripted(Lake.create(tmp_path / "O'Brien's"), monkeypatch)
    aim(source, monkeypatch, "dev")
    monkeypatch.setattr("lakemill.pipeline.ingest.pool.POOL_CELLS", 100)
    monkeypatch.setattr("lakemill.pipeline.ingest.difference.MOST_LISTED", 20)
    monkeypatch.setattr("lakemill.pipeline.ingest.ledger.TEXT_A_STATEMENT", 3000)
    monkeypatch.setattr("tests.support.sail_connector.LONGEST_STATEMENT", 6000)
    files = {f"it's\\file {number}.csv": "0" * 16 for number in range(200)}
    source.tables("a,db,a", "large,db,large", "b,db,b")
    for step in (0, 1):
        source.shows([{"id": 1, "x": "same"}, {"id": 2, "x": f"v{step}"}], object="a")
        source.shows([{"x": 0.5}], [{"id": "text", "n": step}], object="b")
        source.shows([{"id": n + 15 * step} for n in range(60)], object="large", position={"files": files})
        sail.statements.clear()
        source.lake.cli("ingest")
    assert [sum(f"`d_bronze`.`{table}`" in sql for sql in sail.statements) for table in "ab"] == [2, 2]
    assert sum(sql.startswith("put") for sql in sail.statements) == 2
    assert sum(sql.startswith("insert into `ops`.`loads`") for sql in sail.statements) == 1
    assert not any("_dlt" in sql for sql in sail.statements)
    assert sum("lock_load_d" in sql for sql in sail.statements) == 2
    assert source.live("id, x", "a") == Counter([(1, "same"), (2, "v1")])
    assert source.live("x, id, n", "b") == Counter([(0.5, None, None), (None, "text", 1)])
    assert source.live("id", "large") == Counter((n,) for n in range(15, 75))
    [(position,)] = source.lake.rows("select position from ops.loads where table_name = 'large' and load = 2")
    assert json.loads(position)["at"] == {"files": files}


def test_a_deployed_job_lands_a_large_table_in_small_files_with_its_old_dates(source, sail, monkeypatch):
    aim(source, monkeypatch, "test")
    for name in ("HOST", "TOKEN"):
        if value := os.environ.get(f"DATABRICKS_{name}"):
            monkeypatch.setenv(f"LAKEMILL_TEST_{name}", value)
            monkeypatch.delenv(f"DATABRICKS_{name}")
    # Nothing may go looking for other credentials.
    monkeypatch.setattr("databricks.sdk.config.Config.init_auth", lambda _: 1 / 0)
    monkeypatch.setattr("tests.support.volumes.LARGEST_FILE", 200_000)
    monkeypatch.setattr("lakemill.pipeline.ingest.pool.POOL_CELLS", 10)
    monkeypatch.setattr("lakemill.warehouse.staging.VolumeStaging.file_bytes", 100_000)
    monkeypatch.setattr("lakemill.pipeline.ingest.transport.WAITING_BYTES", 200_000)
    source.tables("big,db,t")
    old = {"id": -1, "day": date(1, 1, 1), "instant": datetime(1000, 6, 1, tzinfo=UTC)}
    many = pa.table({"id": range(20_000), "text": [os.urandom(16).hex() for _ in range(20_000)]})
    source.load(many, pa.Table.from_pylist([old]))
    assert source.lake.rows("select count(distinct id), count(text) from d_bronze.big") == [(20_001, 20_000)]
    assert source.lake.rows("select id, day, instant from d_bronze.big where id < 0") == [tuple(old.values())]

    monkeypatch.setattr("tests.support.volumes.LARGEST_FILE", 10_000)
    source.tables("big,db,t", "small,db,u")
    source.shows([{"id": 1}], object="u")
    assert "d.big: The warehouse refused its rows" in source.load(many.slice(1), expect=1)
    assert source.live("id", "small") == Counter([(1,)])
    assert source.live("id", "big").total() == 20_001


def test_wide_bronze_has_statistics_on_its_loads_even_if_it_was_made_without(source, sail, monkeypatch):
    aim(source, monkeypatch, "test")

    def skips_by(table):
        described = {name: value for name, value, _ in source.lake.rows(f"describe table extended {table}")}
        commit = max(Path(described["Location"], "_delta_log").glob("*.json"))
        added = [line["add"] for line in map(json.loads, commit.read_text().splitlines()) if "add" in line]
        return {"_load", "_row"}.intersection(*(json.loads(file["stats"])["minValues"] for file in added))

    source.tables("early,db,t")
    with monkeypatch.context() as patch:
        patch.setattr("lakemill.warehouse.databricks.SKIPPING", ())
        patch.setattr("lakemill.pipeline.ingest.position.FORMAT", 1)
        source.load([{f"c{n}": 1 for n in range(40)}])
    assert skips_by("d_bronze.early") == set()
    source.tables("early,db,t", "wide,db,t")
    source.load([{f"c{n}": 2 for n in range(40)}])
    assert skips_by("d_bronze.early") == skips_by("d_bronze.wide") == {"_load", "_row"}


def test_rows_of_a_load_that_died_are_never_committed(source, sail, monkeypatch):
    aim(source, monkeypatch, "test")
    source.load([{"id": 1}])
    landing = next(sql for sql in reversed(sail.statements) if "drop schema" in sql).split()[4]
    source.lake.rows(f"create schema {landing}")
    source.lake.rows(f"create table {landing}.pooled (left_by_a_kill int)")
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "write", lambda *_: (_ for _ in ()).throw(SystemExit(9)))
        source.load([{"id": 2, "extra": 5}], expect=9)
    assert source.lake.rows("select count(*) from d_bronze.t") == [(3,)]
    source.load([{"id": 1}, {"id": 3, "extra": "x"}])
    assert Counter(source.lake.rows("select _op, id, extra__text from d_bronze.t")) == Counter(
        [("insert", 1, None), ("insert", 3, "x")]
    )


def test_a_commit_whose_answer_was_lost_keeps_its_rows(source, sail, monkeypatch):
    aim(source, monkeypatch, "test")
    source.tables("two,db,t", "two,db2,u")
    source.shows([{"id": 2}], object="u")
    write = Ledger.write

    def unanswered(ledger, warehouse, records, store):
        write(ledger, warehouse, records, store)
        if [(record.outcome.source, record.outcome.status) for record in records] == [("db", "loaded")]:
            raise WarehouseError("The connection was reset.")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "write", unanswered)
        source.load([{"id": 1}], expect=1)
    assert source.live("id", "two") == Counter([(1,)])
    source.load([{"id": 1}])
    assert source.live("id", "two") == Counter([(1,), (2,)])


def test_a_table_is_read_inside_the_engine(source, sail, monkeypatch):
    aim(source, monkeypatch, "stage")
    source.lake.write("seeds/connections.csv", "connection,kind,location\nown,table,raw\n")
    source.tables("t,own,events,incremental,seen", header="table,connection,object,load,cursor")
    with connect(source.lake.project) as warehouse:
        warehouse.execute("create schema raw")
        warehouse.create("raw", "events", {"id": "integer", "seen": "timestamptz"})
        for id_ in (1, 2):
            warehouse.insert("raw", "events", [{"id": id_, "seen": NOON.replace(minute=5 - id_, tzinfo=UTC)}])
            source.lake.cli("ingest")
    assert source.live("id, _load") == Counter([(1, 1), (2, 2)])


def test_a_lakeflow_table_is_read_by_its_changes(source, sail, monkeypatch):
    aim(source, monkeypatch, "stage")
    delta_feed.emulate(monkeypatch)
    lake, table = source.lake, "d_managed.lots__erp"
    lake.write(
        "seeds/connections.csv", "connection,kind,location,options\nerp,sqlserver,host/erp,managed=uc\n"
    )
    source.tables("lots,erp,dbo.lots,cdc,site|id,kg < 50", header="table,connection,object,load,keys,where")

    def after(*statements, read, rows):
        for statement in statements:
            lake.rows(statement)
        sail.statements.clear()
        output = lake.cli("ingest").output
        sent = list(sail.statements)
        last = "select max_by(rows_read, load) from ops.loads where table_name = 'lots'"
        assert (lake.rows(last), source.live("id, kg", "lots")) == ([(read,)], Counter(rows)), output
        return output, sent

    create = f"create table {table} (site string, id bigint, kg bigint) using delta"
    fed = f"{create} tblproperties ('delta.enableChangeDataFeed' = 'true')"
    insert = f"insert into {table} values"
    first = f"{insert} ('n', 1, 1), ('n', 2, 2), ('s', 2, 3), ('n', 4, 4), (null, 5, 5)"
    rows = [(1, 1), (2, 2), (2, 3), (4, 4), (5, 5)]
    _, sent = after("create schema d_managed", fed, first, read=5, rows=rows)
    assert all("over (partition by" in sql for sql in sent if "row_number" in sql)
    _, sent = after(read=0, rows=rows)
    assert not any("landing" in sql or "`d_bronze`.`lots`" in sql for sql in sent)
    after(
        f"update {table} set kg = kg * 20 where site = 'n' and id > 1",
        f"update {table} set kg = 6 where id = 5",
        read=2,
        rows=[(1, 1), (2, 40), (2, 3), (5, 6)],
    )
    after(f"delete from {table} where id = 2", read=0, rows=[(1, 1), (5, 6)])

    # Made anew, with more versions than before, and with no feed.
    again = [f"{insert} ('n', {n}, 0)" for n in range(6)]
    after(f"drop table {table}", create, *again, read=6, rows=[(n, 0) for n in range(6)])
    output, _ = after(f"{insert} ('n', 6, 0)", read=7, rows=[(n, 0) for n in range(7)])
    assert "Its changes could not be read" in output


def test_a_domain_is_loaded_and_built_by_one_machine_at_a_time(source, sail, monkeypatch):
    aim(source, monkeypatch, "prod")
    monkeypatch.setenv("LAKEMILL_LOCK_WAIT", "0")
    with lease(source.lake.project, "load_d"):
        assert "load_d lock is held by" in source.load([{"id": 1}], expect=1)
    source.load([{"id": 1}])
    with lease(source.lake.project, "build_d"):
        assert "build_d lock is held by" in source.lake.cli("run", expect=1).output
    assert source.lake.rows("select count(*) from ops.builds") == [(0,)]
