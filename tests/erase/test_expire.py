import random
import sqlite3
from contextlib import closing

import pytest

from lakemill_sources.contract import MESSAGE, OPERATION, SEQUENCE
from tests.erase.clinic import receive, tables
from tests.ingest.scripted import scripted
from tests.support.lake import Lake

HEADER = "table,connection,object,load,keys,order_by,history,options"
TABLES = {
    "snapshots": "db,full,id,,,",
    "history": "db,full,id,,scd2,",
    "keyless": "db,full,,,,",
    "messages": "feed,incremental,id,,,",
    "dated": "feed,incremental,id,at,scd2,",
    "partial": "feed,incremental,id,,,partial=true;",
    "unique": "feed,incremental,id,,,",
    "ordered": "db,incremental,id,at,,",
    "unordered": "db,incremental,id,,,",
}
LOADS = 6


def age(lake, days=100):
    lake.rows(f"update ops.loads set loaded_at = loaded_at - interval {days} day")


def current(lake):
    rows = tables(lake.project.database, "_(silver|quarantine)$")
    return {name: [row for row in found if "'_is_current': False" not in row] for name, found in rows.items()}


def record(dice, load, key):
    at = f"2026-01-{dice.randint(1, 28):02} 00:{load:02}:00"
    return {
        "id": key,
        "at": at,
        "qty": dice.choice([-1, 1, 2, 3, None]),
        "tag": dice.choice([*"abcdefghijklmn", None]),
    }


def show(source, dice, load, sent):
    for name, cells in TABLES.items():
        rows = [record(dice, load, key) for key in range(12) if dice.random() < 0.7]
        if cells.startswith("feed"):
            for row in rows:
                place = f"{load:02}{row['id']:02}"
                row |= {MESSAGE: place, SEQUENCE: place, OPERATION: "delete" if dice.random() < 0.1 else None}
            sent.setdefault(name, []).extend(rows)
        source.shows(rows, object=name, overlaps="full" not in cells)


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """Random histories that are old but for their last load, before and after an expiry."""
    lake, dice, sent = Lake.create(tmp_path_factory.mktemp("aged") / "project"), random.Random(8), {}
    with pytest.MonkeyPatch.context() as patch:
        source = scripted(lake, patch)
        rows = [f"{name},{cells.replace(',', f',{name},', 1)}retention=30d" for name, cells in TABLES.items()]
        source.tables(*rows, "forever,db,snapshots,full,id,,,", header=HEADER)
        lake.seed(
            "d",
            columns="table,column,type\ndated,at,timestamp\nordered,at,timestamp\n",
            rules="table,column,rule,argument\n*,qty,min,0\nunique,tag,unique,\n",
        )
        for load in range(LOADS):
            if load == LOADS - 1:
                age(lake)
            show(source, dice, load, sent)
            lake.cli("ingest")
        lake.cli("sync")
        lake.build()
        stage = {"current": current(lake), "all": tables(lake.project.database)}
        stage["plan"] = lake.cli("expire", "--dry-run").output
        assert tables(lake.project.database) == stage["all"]
        stage["output"] = lake.cli("expire").output
        stage["built"], stage["left"] = lake.build(), tables(lake.project.database, "_bronze$")
        yield lake, source, sent, stage


def test_a_rebuild_gives_the_same_current_rows_and_quarantine(aged):
    lake, _, _, stage = aged
    assert current(lake) == stage["current"]
    planned, done = ([line.split() for line in stage[part].splitlines()[1:]] for part in ("plan", "output"))
    assert planned == done[:-1]
    for name in TABLES.keys() - {"unordered"}:
        assert stage["built"][f"d.{name}"].status == "built", name
        with_data = [
            [row for row in stage[when][f"d_bronze.{name}"] if "'id': None" not in row]
            for when in ("all", "left")
        ]
        assert set(with_data[1]) < set(with_data[0]), name


def test_nothing_expires_without_the_option_or_where_a_repeat_would_win(aged):
    _, _, _, stage = aged
    for name in ("d_bronze.forever", "d_bronze.unordered"):
        assert stage["left"][name] == stage["all"][name]
    assert "may send them again" in next(line for line in stage["output"].splitlines() if "unordered" in line)


def test_a_change_that_was_superseded_lately_stays_however_old_it_is(aged):
    lake, _, _, stage = aged
    lately = lake.rows(f"select count(*) from d_bronze.snapshots where _op = 'retract' and _load = {LOADS}")
    assert (
        lately[0][0]
        == sum(f"'_op': 'retract', '_load': {LOADS}," in row for row in stage["all"]["d_bronze.snapshots"])
        > 0
    )


def test_repeats_are_still_told_from_news(aged):
    lake, source, sent, stage = aged
    for name, rows in sent.items():
        source.shows(rows, object=name, overlaps=True)
    lake.cli("ingest", "--select", "d.messages", "--select", "d.dated", "--select", "d.snapshots")
    assert tables(lake.project.database, "_bronze$") == stage["left"]


def test_a_table_whose_keys_were_just_edited_waits(aged):
    lake, _, _, stage = aged
    seed = lake.root / "seeds/d/d_tables.csv"
    before = seed.read_text()
    seed.write_text(before.replace("messages,incremental,id", "messages,incremental,qty"))
    try:
        assert "changed lately" in lake.cli("expire", "--select", "d.messages").output
        assert tables(lake.project.database, "_bronze$") == stage["left"]
        plan = lake.cli("expire", "--select", "d.messages", "--dry-run", "--accept-change").output
        assert int(plan.splitlines()[1].split()[1]) > 0
    finally:
        seed.write_text(before)


def test_spools_archives_and_ops_expire_and_loading_goes_on(lake):
    lake.write(
        "seeds/connections.csv",
        """
        connection,kind,location,options
        hvr,cdc_files,in,settle=0s; codes=hvr; separator=comma; record_separator=newline
        hook,webhook,,signature=github; keep=0s
        """,
    )
    lake.seed("d", tables="table,connection,object,keys\ndoses,hvr,*.csv,id\ncalls,hook,calls,\n")
    lake.seed("e", tables="table,connection,object\ncalls,hook,calls\n")
    lake.write("in/1.csv", "op,id\n1,a\n")
    receive(lake, "m1", {"n": 1})
    for _ in range(3):
        lake.cli("ingest", "--select", "d")
    assert "Nothing is due" in lake.cli("expire", "--select", "d").output, "e has not read the spool"

    lake.cli("ingest", "--select", "e")
    receive(lake, "m2", {"n": 2})
    archive = lake.project.store / "archive/d/doses/hvr"
    with closing(sqlite3.connect(archive / "manifest.sqlite")) as manifest, manifest:
        manifest.execute("update files set archived_at = '2001-01-01T00:00:00+00:00'")
    age(lake)
    for flags in (("--dry-run",), ()):
        assert list(archive.glob("files/*/*"))
        lines = [
            line.split()[1:] for line in lake.cli("expire", "--ops", "90d", *flags).output.splitlines()[1:]
        ]
        assert lines == [["2", "rows"], ["1", "files"], ["1", "messages"]]
    assert not list(archive.glob("files/*/*"))

    lake.write("in/2.csv", "op,id\n1,b\n")
    lake.cli("ingest")
    assert lake.rows("select id from d_bronze.doses order by 1") == [("a",), ("b",)]
    assert lake.rows("select n from e_bronze.calls order by 1") == [(1,), (2,)]


def test_what_a_mart_or_a_later_change_needs_is_spared(lake):
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.seed(
        "d",
        tables="""
        table,connection,object,load,keys,order_by,history,options
        prices,drop,prices.csv,full,item,at,scd2,retention=0s
        sales,drop,sales.csv,full,,,,
        stock,drop,stock/*.csv,incremental,item,at,,retention=0s
        owners,drop,owners.csv,full,id,,,
        cars,drop,cars.csv,full,car,,,retention=0s
        """,
        columns="table,column,type\nprices,at,date\nsales,at,date\nstock,at,integer\n",
        rules="table,column,rule,argument\ncars,owner,references,owners.id\n",
        marts="""
        mart,kind,name,expression,on,as_of
        takings,from,s,sales,,
        takings,join,p,prices,item,s.at
        takings,column,,s.at,,
        takings,column,,p.price,,
        """,
    )
    lake.write("in/sales.csv", "item,at\na,2020-04-15\na,2020-05-15\n")
    lake.write("in/owners.csv", "id\nann\nbo\n")
    for month in range(1, 6):
        lake.write("in/prices.csv", f"item,at,price\na,2020-0{month}-01,{month}\n")
        lake.write("in/cars.csv", f"car,owner,miles\nx,{'ann' if month < 3 else 'bo'},{month}\n")
        lake.write(f"in/stock/{month}.csv", f"item,at\na,{month}\nb{month},0\n")
        (lake.root / f"in/stock/{month - 2}.csv").unlink(missing_ok=True)
        lake.cli("ingest")
    lake.cli("run")
    takings, prices = (
        "select price from d_gold.takings order by 1",
        "select distinct price from d_bronze.prices",
    )
    assert lake.rows(takings) == [("4",), ("5",)]
    assert "d.takings" in lake.cli("expire").output
    assert ("1",) not in lake.rows(prices)
    assert lake.rows("select \"at\" from d_bronze.stock where item = 'a' order by 1") == [
        ("3",),
        ("4",),
        ("5",),
    ]
    assert lake.rows("select distinct miles from d_bronze.cars order by 1") == [(m,) for m in "2345"]

    for month in (4, 5):
        lake.write(f"in/stock/{month}.csv", f"item,at\nb{month},0\n")
    lake.write("in/owners.csv", "id\nann\n")
    lake.cli("run")
    assert lake.rows(takings) == [("4",), ("5",)]
    assert lake.rows("select \"at\" from d_silver.stock where item = 'a'") == [(3,)]
    assert lake.rows("select owner, miles from d_silver.cars") == [("ann", "2")]

    assert "may change d.takings" in lake.cli("expire", "--dry-run", "--accept-change").output
