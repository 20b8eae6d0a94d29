"""A table that is renamed, or moved to another domain, goes on as if it had always had that name."""

import shutil
from collections import Counter
from contextlib import closing, nullcontext
from sqlite3 import connect as sqlite

import pytest

from lakemill.project import Project
from lakemill.warehouse import WarehouseError, connect, ops
from lakemill_sources.messages.rows import Message
from lakemill_sources.messages.spool import Spool
from tests.support.sail import databricks_on_sail

HEADER = "table,connection,object,load,keys,history,options,formerly"


def test_rows_history_erasures_and_files_all_move(lake, monkeypatch):
    monkeypatch.setenv("SOURCES__HOOK__SECRET", "a-long-enough-secret")
    lake.write(
        "seeds/connections.csv",
        "connection,kind,location,options\nc,files,in\nhvr,cdc_files,cdc\nhook,webhook,,signature=github\n",
    )

    def seed(domain, people, former=("", "", "")):
        lake.seed(
            domain,
            tables=f"""
                {HEADER}
                {people},c,*.csv,incremental,id,scd2,,{former[0]}
                stock,hvr,*.csv,cdc,id,,"codes=I:insert; separator=|; record_separator=newline",{former[1]}
                events,hook,events,,,,,{former[2]}
            """,
            rules=f"table,column,rule\n{people},name,not_null\n",
            columns=f"table,column,description\n{people},name,What they are called\n",
        )

    seed("a", "people")
    lake.write("cdc/1.csv", "op|id\nI|1\n")
    path = lake.project.store / "spool/hook/events.spool"
    with Spool(path) as spool:
        spool.append([Message("1", 0, b'{"n": 1}')])
    for text in ("1,Ann\n2,Bo\n3,\n", "1,Anna\n2,Bo\n3,\n"):
        lake.write("in/people.csv", f"id,name\n{text}")
        lake.cli("ingest")
    lake.cli("run")
    lake.cli("erase", "a.people", "--key", "id=2", "--yes")
    history = lake.rows("select * from a_silver.people order by all")
    assert len(history) == 2

    for folder in ("seeds/a", "models/a", "expectations/a", "cdc"):
        shutil.rmtree(lake.root / folder, ignore_errors=True)
    seed("b", "persons", ("a.people", "a.stock", "a.events"))
    assert "3 unchanged" in lake.cli("ingest", "--reload").output
    assert lake.rows("select * from b_silver.persons order by all") == history
    assert lake.rows("select id from b_quarantine.persons") == [("3",)]
    described = "select comment from duckdb_columns() where schema_name = 'b_silver' and column_name = 'name'"
    assert lake.rows(described) == [("What they are called",)]
    assert lake.rows("select table_name from duckdb_tables() where schema_name like 'a!_%' escape '!'") == []
    with connect(lake.project) as warehouse:
        for name, table in ops.existing(warehouse).items():
            old = table.about and table.is_about(warehouse, ["a__people", "a__stock", "a__events"])
            assert not old or not warehouse.rows(f"select 1 from ops.{name} where {old}"), name
    with closing(sqlite(path)) as spool:
        assert spool.execute("select name from readers").fetchall() == [("b.events.hook",)]

    (lake.root / "cdc").mkdir()
    lake.write("in/people.csv", "id,name\n1,Annie\n2,Bob\n")
    assert "No longer in the seeds" not in lake.cli("run").output
    assert lake.rows("select name from b_silver.persons order by _valid_from") == [
        ("Ann",),
        ("Anna",),
        ("Annie",),
    ]
    assert lake.rows("select id from b_silver.stock") == [("1",)]


def test_a_name_that_is_in_use_is_refused_and_nothing_moves(source):
    def tables(*rows):
        source.tables(*rows, header="table,connection,object,formerly")

    tables("old,db,t,")
    source.load([{"id": 1}])
    tables("old,db,t,", "new,db,t,old")
    assert "still in the seeds" in source.load([{"id": 1}], expect=1)
    tables("new,db,t,")
    source.load([{"id": 2}])
    tables("new,db,t,old")
    assert "drop the table d_bronze.new" in source.load([{"id": 2}], expect=1)
    assert (source.live("id", "old"), source.live("id", "new")) == (Counter([(1,)]), Counter([(2,)]))

    source.lake.rows("drop table d_bronze.new")
    source.load([{"id": 2}])
    assert source.log("id", "new") == Counter([("insert", 2), ("retract", 1)])
    tables("new,db,t,old", "old,db,t,")
    source.load([{"id": 2}])
    source.load([{"id": 2}])
    assert source.live("id", "old") == source.live("id", "new") == Counter([(2,)])


@pytest.mark.parametrize("target", ["local", "dev"])
def test_a_move_that_is_cut_short_at_any_statement_is_finished(source, target, tmp_path, monkeypatch):
    """Each run gets one statement further than the last."""
    with databricks_on_sail(tmp_path / "sail") if target == "dev" else nullcontext():
        lake = source.lake
        monkeypatch.setenv("LAKEMILL_TARGET", target)
        lake.project = Project(lake.root, target)
        source.load([{"id": 1}, {"id": 2}])
        source.load([{"id": 1}, {"id": 3, "added": 1}])
        with connect(lake.project) as warehouse:
            engine = type(warehouse)
            warehouse.execute("create schema d_silver")
            for layer in ("silver", "quarantine"):
                warehouse.execute(f"create table d_{layer}.t as select '{layer}' as layer")
        shutil.rmtree(lake.root / "seeds/d")
        lake.seed("e", tables="table,connection,object,formerly\nu,db,t,d.t\n")

        real, done, failures = engine.execute, set(), 0

        def execute(self, sql, parameters=()):
            is_step = sql.startswith(("alter table", "update ops.", 'create table "e_', 'drop table "d_'))
            if is_step and "lock_" not in sql and sql not in done:
                done.add(sql)
                if target == "dev":
                    real(self, sql, parameters)
                raise WarehouseError("The connection was reset.")
            real(self, sql, parameters)

        monkeypatch.setattr(engine, "execute", execute)
        while lake.cli("ingest", expect=None).status:
            failures += 1
            assert failures < 20
        assert failures >= 6
        assert lake.rows("select count(*) from e_bronze.u") == [(4,)]
        assert lake.rows("select * from e_silver.u union all select * from e_quarantine.u order by 1") == [
            *(("quarantine",), ("silver",))
        ]
        assert lake.rows("select distinct domain, table_name from ops.loads") == [("e", "u")]
        assert lake.rows("select domain, column_name from ops.drift") == [("e", "added")]
        loads = lake.rows("select load from ops.loads")
        assert len(loads) == len(set(loads))
