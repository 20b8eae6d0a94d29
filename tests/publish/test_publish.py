import csv
import errno
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from lakemill.pipeline.publish.csv_text import as_json_text
from lakemill.pipeline.publish.layout import sorted_by
from tests.support.kept import Kept
from tests.support.lake import Lake
from tests.support.postgres import postgres

pytestmark = pytest.mark.filterwarnings("ignore:The pyarrow engine")

SALES = """
    id,sold_at,booked,day,amount,note
    1,2026-03-02T12:00:00+02:00,2026-03-02 12:00:00.123456,2026-03-02,10.50,=1+1
    2,2026-03-01T08:00:00Z,2026-03-01 08:00:00,2026-03-01,-3.25,"Köln, ""Süd"" Zzyzx"
    3,,,,7.00,-5
"""
MARTS = """
    mart,kind,name,expression,options
    sold,from,s,sales,publish=parquet|csv|delta|sql:lite|sql:server|csv:bucket; time=sold_at
    sold,column,,s.*,
    sold,column,Unit Price (€),s.amount * 2,
    sold,column,parts,"string_split(s.note, ' ')",
    nothing,from,s,sales,publish=parquet|csv|delta|sql:lite
    nothing,filter,,s.id < 0,
    through,from,,by_hand,publish=csv; materialized=view
    apart,from,,stores,publish=parquet
"""


@pytest.fixture(scope="module")
def server():
    with postgres() as started:
        yield started


@pytest.fixture(scope="module")
def built(tmp_path_factory, server):
    lake = Lake.create(tmp_path_factory.mktemp("publish") / "project")
    lake.write(
        "seeds/connections.csv",
        f"""
        connection,kind,location,options
        drop,files,drop,
        bucket,files,memory://exports,
        lite,sql,sqlite:///out/reports.db,
        server,sql,{server.location()},schema=reports
        """,
    )
    lake.write(".dlt/secrets.toml", f'[sources.server]\npassword = "{server.password}"\n')
    lake.write("drop/sales.csv", SALES)
    lake.write("drop/stores.csv", "id\n1\n")
    lake.write("models/shop/shop__by_hand.sql", "select id from {{ ref('shop__sales') }}")
    lake.seed(
        "shop",
        tables="table,connection,object,keys\nsales,drop,sales.csv,id\nstores,drop,stores.csv,id\n",
        columns="""
            table,column,type
            stores,id,integer
            sales,id,integer
            sales,sold_at,timestamptz
            sales,booked,timestamp
            sales,day,date
            sales,amount,"decimal(10,2)"
        """,
        rules="table,column,rule,argument,value\nsales,amount,total_matches,stores.id,14\n",
        marts=MARTS,
    )
    lake.first = lake.cli("run").output
    return Kept(lake)


@pytest.fixture
def lake(built):
    return built.afresh()


def copy(lake, name):
    return lake.root / "published/local/shop" / name


def lite(lake, sql):
    with closing(sqlite3.connect(lake.root / "out/reports.db")) as connection, connection:
        return connection.execute(sql).fetchall()


def test_every_format_holds_the_marts_values_in_time_order(lake, server):
    assert "Copies: 12 published." in lake.first
    rows = pq.read_table(copy(lake, "sold.parquet")).to_pylist()
    assert [row["id"] for row in rows] == [2, 1, 3]
    assert rows[1] == {
        "id": 1,
        "sold_at": datetime(2026, 3, 2, 10, tzinfo=UTC),
        "booked": datetime(2026, 3, 2, 12, 0, 0, 123456),
        "day": date(2026, 3, 2),
        "amount": Decimal("10.50"),
        "note": "=1+1",
        "unit price (€)": Decimal("21.00"),
        "parts": ["=1+1"],
    }
    assert sorted_by(pq.read_schema(copy(lake, "sold.parquet"))) == "sold_at"
    assert DeltaTable(copy(lake, "sold.delta")).to_pyarrow_table().to_pylist() == rows
    flat = [tuple(row.values())[:-1] for row in rows]
    assert [row[:-1] for row in server.execute("select * from reports.shop__sold order by sold_at")] == flat
    assert lite(lake, "select note, amount, parts from shop__sold where id = 1") == [
        ("=1+1", 10.5, '["=1+1"]')
    ]


def test_csv_holds_no_formula(lake):
    text = copy(lake, "sold.csv").read_text("utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["note"] for row in rows] == ['Köln, "Süd" Zzyzx', "'=1+1", "-5"]
    assert rows[0]["amount"] == "-3.25"
    assert fsspec.filesystem("memory").cat("/exports/shop/sold.csv").decode() == text


def test_an_empty_mart_has_its_columns(lake):
    names = ["id", "sold_at", "booked", "day", "amount", "note"]
    assert pq.read_table(copy(lake, "nothing.parquet")).column_names == names
    assert DeltaTable(copy(lake, "nothing.delta")).to_pyarrow_table().column_names == names
    assert list(csv.reader(copy(lake, "nothing.csv").read_text("utf-8").splitlines())) == [names]
    assert lite(lake, "select * from shop__nothing") == []


def test_only_changed_or_missing_copies_are_written(lake):
    assert "Copies: 12 unchanged." in lake.cli("publish").output
    copy(lake, "sold.csv").unlink()
    assert "Copies: 11 unchanged, 1 published." in lake.cli("publish").output
    recorded = "select row_count from ops.publications where location = 'published/local/shop/sold.csv'"
    assert lake.rows(recorded) == [(3,), (3,)]


def test_a_failed_validation_holds_back_what_reads_the_table(lake):
    lake.write("drop/sales.csv", SALES + "    4,,,,9.00,x\n")
    lake.write("drop/stores.csv", "id\n1\n2\n")
    output = lake.cli("run", expect=1).output
    assert "through.csv: held: shop.sales did not pass validation" in output
    assert "held: shop.sales" in lake.cli("publish", "--force", "-s", "shop.sold", expect=1).output
    assert pq.read_table(copy(lake, "sold.parquet")).num_rows == 3
    assert pq.read_table(copy(lake, "apart.parquet")).num_rows == 2

    lake.seed("shop", rules="table,rule,argument\n")
    lake.cli("validate")
    lake.cli("publish")
    assert pq.read_table(copy(lake, "sold.parquet")).num_rows == 4


def test_a_table_built_since_its_validation_is_validated_first(lake):
    lake.write("drop/sales.csv", SALES + "    4,,,,9.00,x\n")
    lake.cli("ingest")
    lake.build()
    assert "held: shop.sales did not pass validation" in lake.cli("publish", expect=1).output


def test_purge_leaves_no_old_value_and_follows_new_columns(lake, server):
    lake.seed(
        "shop",
        marts=MARTS.replace("sold,column,,s.*", "sold,column,,s.sold_at") + "    sold,filter,,s.id <> 2,\n",
    )
    lake.seed(
        "shop", marts=(lake.root / "seeds/shop/shop_marts.csv").read_text("utf-8").replace("|csv|", "|", 1)
    )
    lake.build("shop.sold")
    output = lake.cli("publish", "--purge", "-s", "shop.sold", expect=1).output
    assert "published/local/shop/sold.csv: failed: the seeds no longer name this copy" in output
    delta = copy(lake, "sold.delta")
    assert DeltaTable(delta).to_pyarrow_table().column_names == ["sold_at", "unit price (€)", "parts"]
    assert len(server.execute("select * from reports.shop__sold")[0]) == 3
    for file in [*delta.rglob("*.*"), lake.root / "out/reports.db"]:
        content = (
            repr(pq.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else file.read_bytes()
        )
        assert b"Zzyzx" not in content, file


def test_a_table_that_is_not_ours_is_left_alone(lake):
    lite(lake, "create table precious as select 1 as kept")
    lake.seed(
        "shop",
        marts="mart,kind,expression,options\napart,from,stores,publish=sql:lite|csv; publish_as=precious",
    )
    output = lake.cli("publish", expect=1).output
    assert "is not this mart's" in output
    assert lite(lake, "select * from precious") == [(1,)]
    assert copy(lake, "precious.csv").exists()


def test_a_newer_delta_or_database_copy_is_left_as_it_is(lake):
    delta = DeltaTable(copy(lake, "nothing.delta"))
    assert delta.metadata().configuration["lakemill.format"] == "1"
    delta.alter.set_table_properties({"lakemill.format": "2"}, raise_if_not_exists=False)
    lite(lake, "update lakemill_copies set format = format + 1")
    output = lake.cli("publish", "--purge", "-s", "shop.nothing", expect=1).output
    assert output.count("Upgrade lakemill") == 2 and "2 published" in output
    assert DeltaTable(copy(lake, "nothing.delta")).version() == delta.version()
    assert lite(lake, "select distinct format from lakemill_copies") == [(2,)]


def test_a_full_disk_leaves_the_old_copy(lake, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in copy(lake, "").glob("*apart*")}
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in lake.cli("publish", "--force", "-s", "shop.apart", expect=1).output
    assert {path: path.read_bytes() for path in copy(lake, "").glob("*apart*")} == before


KILLED = """
import os, sys
from lakemill.ui import cli
from lakemill.pipeline.publish import database
from lakemill_sources import durable
def die(*arguments):
    os._exit(9)
{} = die
cli.main(["publish", "--force", "-s", "shop.sold"])
"""


@pytest.mark.parametrize("moment", ["durable._rename", "database._fill"])
def test_a_kill_leaves_whole_copies_and_the_next_publish_tidies_up(lake, moment):
    assert subprocess.run([sys.executable, "-c", KILLED.format(moment)], cwd=lake.root).returncode == 9
    assert pq.read_table(copy(lake, "sold.parquet")).num_rows == 3
    assert lite(lake, "select count(*) from shop__sold") == [(3,)]
    lake.cli("publish", "--force", "-s", "shop.sold")
    assert not list(copy(lake, "").glob(".*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("publish=parqet", 'Did you mean "parquet"'),
        ("publish=sql", "sql needs a connection"),
        ("publish=csv:lite", "a connection of kind files"),
        ("publish=sql:lit", 'Did you mean "lite"'),
        ("publish=csv; publish_as=../x", "publish_as"),
        ("publish=csv; time=id", "no date or time column"),
    ],
)
def test_mistakes_are_named(lake, options, message):
    lake.seed("shop", marts=f"mart,kind,expression,options\napart,from,stores,{options}\n")
    result = lake.cli("publish", expect=None)
    assert result.status and message in result.output


def test_a_wrong_password_is_not_shown(lake):
    lake.write(".dlt/secrets.toml", '[sources.server]\npassword = "hunter2hunter2"\n')
    output = lake.cli("publish", "--force", "-s", "shop.sold", expect=1).output
    assert "5 published" in output and "password authentication failed" in output
    assert "hunter2" not in output + repr(lake.rows("select * from ops.publications"))


def test_lists_of_text_are_written_as_json_would():
    lists = [["x"], None, [], ['a"b', None, "Köln\n"], [""], ["x", "x"]]
    wanted = [each if each is None else json.dumps(each, ensure_ascii=False) for each in lists]
    for column in (pa.array(lists), pa.chunked_array([lists[:2], lists[2:]], pa.list_(pa.string()))):
        for start in range(len(lists) + 1):
            assert as_json_text(column.slice(start)).to_pylist() == wanted[start:]
