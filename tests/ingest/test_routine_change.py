"""Files come, go and move, sources purge and rename, and seeds are edited. No row or version is lost."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import fsspec
import pytest

from lakemill.warehouse import connect
from tests.sources.files.reading import live

HEADER = "table,connection,object,load,keys,cursor,where,history,options"


def csv(ids, value="x"):
    return "id,v\n" + "".join(f"{id_},{value}\n" for id_ in ids)


class Drop:
    """The table d.t, with no keys, reads a folder incrementally."""

    def __init__(self, lake, location="in"):
        self.lake, self.folder = lake, lake.root / "in"
        self.at(location)
        self.reads()

    def at(self, location):
        self.lake.write("seeds/connections.csv", f"connection,kind,location\nc,files,{location}\n")

    def reads(self, pattern="**/*.csv", load="incremental", keys="", where="", options=""):
        self.lake.seed("d", tables=f"{HEADER}\nt,c,{pattern},{load},{keys},,{where},,{options}\n")

    def put(self, name, text):
        return self.lake.write(f"in/{name}", text)

    def move(self, name, to):
        (self.folder / to).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(self.folder / to)

    def ids(self, *flags, expect=0):
        self.output = " ".join(self.lake.cli("ingest", *flags, expect=expect).output.split())
        return sorted(int(id_) for (id_,) in live(self.lake, "t", "id"))


@pytest.fixture
def drop(lake):
    return Drop(lake)


def test_a_file_that_was_seen_gone_has_been_delivered_for_good(drop):
    drop.put("export.csv", csv([1, 2, 3]))
    drop.ids()
    (drop.folder / "export.csv").unlink()
    drop.ids()
    drop.put("export.csv", csv([3, 4]))
    assert drop.ids() == [1, 2, 3, 3, 4]
    drop.put("export.csv", csv([4, 5]))
    assert drop.ids() == [1, 2, 3, 4, 5]
    assert drop.ids("--reload") == [1, 2, 3, 4, 5]
    (drop.folder / "export.csv").unlink()
    assert drop.ids("--reload") == [1, 2, 3, 4, 5]
    drop.put("export.csv", csv([4, 5]))
    assert drop.ids() == [1, 2, 3, 4, 5]
    assert live(drop.lake, "t", "distinct _origin") == [("export.csv",)]


def test_a_file_that_moves_brings_nothing_new(drop):
    drop.put("export.csv", csv([1, 2]))
    drop.ids()
    drop.move("export.csv", "archive/monday.csv")
    drop.put("export.csv", csv([3]))
    assert drop.ids() == [1, 2, 3]
    drop.move("archive/monday.csv", "monday.held")
    drop.move("export.csv", "tuesday.csv")
    assert drop.ids() == [1, 2, 3]
    drop.move("monday.held", "old/first.csv")
    drop.put("old/tuesday.csv", csv([3]))
    (drop.folder / "tuesday.csv").unlink()
    assert drop.ids() == [1, 2, 3]
    assert drop.lake.rows("select count(*) from d_bronze.t") == [(3,)]
    drop.put("old/first.csv", csv([1, 9]))
    assert drop.ids() == [1, 3, 9]


def test_a_new_file_that_says_what_an_earlier_one_did_is_new(drop):
    for day, (name, ids) in enumerate([("a", [1]), ("b", [1]), ("b", [2]), ("b", [1])], 1):
        drop.put(f"{name}.csv", csv(ids))
        assert len(drop.ids()) == day
        (drop.folder / f"{name}.csv").unlink()
        if day > 1:
            drop.ids()


def test_a_move_in_a_store_that_keeps_no_dates(lake):
    store, drop = fsspec.filesystem("memory"), Drop(lake, "memory://moves")
    store.pipe("/moves/a.csv", csv([1, 2]).encode())
    drop.ids()
    store.mv("/moves/a.csv", "/moves/done/2026.csv")
    store.pipe("/moves/a.csv", csv([3]).encode())
    assert drop.ids() == [1, 2, 3]
    store.rm("/moves", recursive=True)


def test_no_edit_takes_the_rows_of_files_that_are_no_longer_read(drop):
    for name, ids in [("cleared", [1]), ("log", [2]), ("export", [3]), ("same", [4])]:
        drop.put(f"{name}.csv", csv(ids))
    drop.ids()
    (drop.folder / "cleared.csv").unlink()
    drop.reads("s*.csv")
    assert drop.ids() == [1, 2, 3, 4]
    drop.reads()
    assert drop.ids() == [1, 2, 3, 4]

    for name, ids in [("log", [2, 5]), ("export", [6]), ("same", [4])]:
        drop.lake.write(f"other/{name}.csv", csv(ids))
    drop.at("other")
    assert drop.ids() == [1, 2, 3, 4, 5, 6]

    for edit in ({"where": "id > 4"}, {"load": "full"}):
        drop.reads(**edit)
        assert drop.ids(expect=1) == [1, 2, 3, 4, 5, 6]
        assert "missing=keep" in drop.output
    assert drop.ids("--accept-shrink") == [2, 4, 5, 6]
    drop.reads()
    assert drop.ids() == [2, 4, 5, 6]


def test_missing_keep_lets_a_file_be_overwritten_with_each_increment(drop):
    for load in ("incremental", "full"):
        drop.reads(load=load, keys="id", options="missing=keep")
        for text in (csv([1, 2], "old"), csv([2, 3], "new"), csv([])):
            drop.put("export.csv", text)
            drop.ids()
        assert live(drop.lake, "t", "id, v") == [("1", "old"), ("2", "new"), ("3", "new")]


def test_an_export_with_only_its_header_is_held(drop):
    drop.put("a.csv", csv([1]))
    drop.ids()
    drop.put("a.csv", csv([]))
    assert drop.ids(expect=1) == [1]
    drop.put("a.csv", csv(range(200)))
    drop.put("b.csv", csv(range(200, 1000)))
    drop.ids()
    drop.put("a.csv", csv([]))
    drop.put("c.csv", csv(range(1000, 1300)))
    assert len(drop.ids(expect=1)) == 1000
    assert "a.csv would shrink from 200 rows to 0" in drop.output
    assert len(drop.ids("--accept-shrink")) == 1100
    assert drop.lake.rows("select max_by(message, load) from ops.loads") == [("accepted",)]


def test_a_position_that_lists_files_by_name_goes_on(drop):
    """As format 1 stored it, with rows that name no delivery."""
    drop.reads(load="full")
    for name, ids in [("a", [1]), ("b", [2]), ("c", [3])]:
        drop.put(f"{name}.csv", csv(ids))
    drop.ids()
    [(position,)] = drop.lake.rows("select position from ops.loads")
    old = {"format": 1, "reads": "x:y", "at": {"files": json.loads(position)["at"]["files"]}}
    with connect(drop.lake.project) as warehouse:
        warehouse.execute("update ops.loads set position = ?", [json.dumps(old)])
    drop.reads()
    (drop.folder / "c.csv").unlink()
    assert drop.ids() == [1, 2, 3]
    drop.move("a.csv", "z.csv")
    drop.put("b.csv", csv([4]))
    drop.put("c.csv", csv([5]))
    assert drop.ids() == [1, 3, 4, 5]


def test_folders_give_columns_and_a_location_may_be_one_file(drop):
    drop.put("site=north%20east/part-0.csv", csv([1]))
    drop.put("site=south/part-0.jsonl", '{"id": "1"}\n')
    drop.put("site=west/part-0.csv", csv([1]))
    drop.put("site=wrong/part-0.csv", "id,Site\n2,own\n")
    drop.reads("**", keys="site|id", where="site <> 'west'")
    drop.ids()
    assert live(drop.lake, "t", "site") == [("north east",), ("own",), ("south",)]
    drop.move("site=south", "site=east")
    drop.ids()
    assert live(drop.lake, "t", "site") == [("east",), ("north east",), ("own",)]

    file = drop.put("one.csv", csv([7]))
    drop.at("in/one.csv")
    drop.lake.seed("d", tables=f"{HEADER}\nu,c,one.csv,incremental\nv,c,*,incremental\nw,c,other.csv\n")
    assert "The location is the file one.csv" in drop.lake.cli("ingest", expect=1).output
    file.unlink()
    drop.lake.cli("ingest", "--select", "d.u")
    assert live(drop.lake, "u", "id, _origin") == live(drop.lake, "v", "id, _origin") == [("7", "one.csv")]


def test_a_full_load_that_publishes_its_files_names_follows_them(drop):
    drop.reads(load="full")
    drop.lake.seed("d", columns="table,column,source_column\nt,file,_origin\n")
    drop.put("budget_2025.csv", csv([1]))
    drop.ids()
    drop.move("budget_2025.csv", "budget_2026.csv")
    drop.ids()
    assert live(drop.lake, "t", "_origin") == [("budget_2026.csv",)]


@pytest.fixture
def erp(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\nc,sql,erp.db\n")

    def run(script):
        with closing(sqlite3.connect(lake.root / "erp.db")) as database:
            database.executescript(script)

    return run


def test_rows_that_the_source_purged_outlive_every_edit(lake, erp):
    erp("create table t (id integer, day date, v text)")
    erp("".join(f"insert into t values ({n}, '2026-01-0{n}', 'x');" for n in range(1, 6)))

    def load(*flags, where="", mirror_where="", expect=0):
        rows = [
            f"kept,c,t,incremental,id,day,{where},,missing=keep",
            f"keyless,c,t,incremental,,day,{where},,missing=keep",
            f"whole,c,t,full,id,,{where},,missing=keep",
            f"moving,c,t,incremental,id,day,day < ${{today + 9000d}} and ({where or 'true'}),,",
            f"mirror,c,t,full,id,,{mirror_where},,",
        ]
        lake.seed("d", tables="\n".join([HEADER, *rows]))
        output = lake.cli("ingest", *flags, expect=expect).output
        for table in ("kept", "keyless", "whole", "moving"):
            assert live(lake, table, "id") == [(n,) for n in range(1, 6)], table
        return output, len(live(lake, "mirror", "id"))

    load()
    erp("delete from t where id < 3")
    assert load("--reload")[1] == 3
    shutil.copy(lake.root / "erp.db", lake.root / "moved.db")
    lake.write("seeds/connections.csv", "connection,kind,location\nc,sql,moved.db\n")
    load()
    output, rows = load(where="id > 3", mirror_where="id > 3", expect=1)
    assert rows == 3
    assert "1 of its 3 rows" in output
    assert load("--accept-shrink", mirror_where="id > 3")[1] == 2


def test_a_status_that_comes_back_within_one_day(lake, erp):
    erp("create table t (id integer, day date, status text); insert into t values (1, '2026-01-01', '')")
    erp("insert into t values (2, '2026-01-01', 'other')")
    lake.seed(
        "d",
        tables=f"{HEADER}\nt,c,t,incremental,id,day,,scd2,\nkept,c,t,incremental,id,day,,scd2,missing=keep",
    )
    statuses = ["blocked", "released", "blocked", "released", "blocked"]
    for status in statuses:
        erp(f"update t set status = '{status}' where id = 1")
        lake.cli("ingest")
    assert "2 unchanged" in lake.cli("ingest").output
    lake.cli("run")
    for table in ("t", "kept"):
        found = lake.rows(
            f"select status, _is_current from d_silver.{table} where id = 1 order by _valid_from"
        )
        assert found == [(status, number == 4) for number, status in enumerate(statuses)]


def test_a_renamed_column_stops_its_table_until_the_seeds_name_it(lake, erp):
    erp("create table t (id integer, first_name text, last_name text, n integer)")
    erp("insert into t values (1, 'Ann', 'Lee', 1), (2, 'Bo', 'Ray', 2)")
    rows = ["listed,c,t,full,id,,,scd2,", "passed,c,t,full,id,,,scd2,", "plain,c,t,full,id,,,,"]
    lake.seed("d", tables="\n".join([HEADER, *rows, "kept,c,t,incremental,,n,,,missing=keep"]))
    columns = "table,column,source_column,formerly\nlisted,first_name,{0}\nkept,first_name,{0}\n"
    lake.seed("d", columns=columns.format(","))
    lake.cli("ingest")
    erp("alter table t rename column first_name to given_name")

    def stopped():
        output = lake.cli("ingest", expect=1).output
        last = "select table_name from ops.loads group by 1 having max_by(status, load) in ('held', 'failed')"
        assert sorted(lake.rows(last)) == [("kept",), ("listed",), ("passed",)]
        assert (
            "set source_column to given_name and formerly to first_name at seeds/d/d_columns.csv:2" in output
        )
        assert "table passed, column first_name, source_column given_name and formerly first_name" in output

    stopped()
    lake.seed("d", columns=columns.format("given_name,"))
    stopped()
    lake.seed("d", columns=(columns + "passed,first_name,{0}\n").format("given_name,first_name"))
    erp("insert into t values (3, 'Cy', 'Fox', 3)")
    lake.cli("ingest")
    for table in ("listed", "passed", "kept"):
        assert Counter(lake.rows(f"select _op, first_name, given_name from d_bronze.{table}")) == Counter(
            [("insert", "Ann", None), ("insert", "Bo", None), ("insert", None, "Cy")]
        )
    erp("update t set given_name = 'Di' where id = 1")
    lake.cli("ingest")
    assert live(lake, "listed", "coalesce(given_name, first_name)") == [("Bo",), ("Cy",), ("Di",)]
    lake.cli("run")
    for table in ("listed", "passed"):
        versions = lake.rows(
            f"select id, first_name, _is_current from d_silver.{table} order by id, _valid_from"
        )
        assert versions == [(1, "Ann", False), (1, "Di", True), (2, "Bo", True), (3, "Cy", True)]
    assert lake.rows("select first_name from d_silver.kept where id = 2") == [("Bo",)]

    erp("alter table t drop column last_name; alter table t add column city text")
    assert "different columns" in lake.cli("ingest", expect=1).output
    lake.cli("ingest", "--accept-shrink")


def test_a_file_that_is_exported_again_under_a_new_heading_stays_once(drop):
    drop.reads(options="missing=keep")
    drop.lake.seed("d", columns="table,column,source_column,formerly\nt,v,value,v\n")
    drop.put("a.csv", csv([1]))
    drop.put("b.csv", csv([2]))
    drop.ids()
    drop.put("b.csv", "id,value\n2,x\n3,x\n")
    assert drop.ids() == drop.ids("--reload") == [1, 2, 3]


def test_files_may_have_either_name_of_a_column(drop):
    drop.reads(load="full", keys="id")
    drop.put("a.csv", csv([1]))
    drop.ids()
    drop.put("b.csv", "number,v\n2,x\n")
    drop.ids(expect=1)
    assert "source_column number and formerly id, and write number in keys" in drop.output
    drop.put("b.csv", "Ann Lee,secret\n2,x\n")
    drop.ids(expect=1)
    assert "Ann" not in drop.output

    drop.reads(load="full", keys="number")
    drop.lake.seed("d", columns="table,column,source_column,formerly\nt,id,number,id\n")
    drop.ids(expect=1)
    assert 'b.csv: it has no column "number" or "id"' in drop.output
    drop.put("b.csv", "number,v\n2,x\n")
    drop.lake.cli("ingest")
    assert live(drop.lake, "t", "id, number") == [("1", None), (None, "2")]
    drop.lake.cli("run")
    assert drop.lake.rows("select id, v from d_silver.t order by id") == [("1", "x"), ("2", "x")]
