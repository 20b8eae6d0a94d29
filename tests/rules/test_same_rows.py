"""Whole runs, with changes between them, end with the same rows on DuckDB and on the Databricks path."""

import json
from collections import Counter

import pytest

from lakemill.project import Project
from lakemill.warehouse import connect
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail
from tests.support.spark import jvm_spark
from tests.support.spark_replay import Replay

LAYERS = ("silver", "quarantine", "gold")
# These differ between any two runs, or are each engine's own hash.
PER_RUN = {"_loaded_at", "_joined"}
# Its SQL is not compiled, so each engine chooses how wide its sums are.
BY_HAND = "shipping_gold.stock"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with jvm_spark(tmp_path_factory.mktemp("spark")) as warehouse:
        yield warehouse


@pytest.fixture
def replay(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("LAKEMILL__HASH_SALT", "the same salt on both")
    with databricks_on_sail(tmp_path / "sail") as sail:
        sail.watchers.append(replay := Replay(spark))
        yield replay
        assert not [sql for sql in sail.statements if "3636363636" in sql], "a statement held the key"


def contents(lake, target):
    """Every published row and every count, with a load's time replaced by its table and number."""
    with connect(Project(lake.root, target)) as warehouse:
        loads = warehouse.rows("select * from ops.loads")
        found = {}
        for domain in {load["domain"] for load in loads}:
            for schema in (f"{domain}_{layer}" for layer in LAYERS):
                for table in warehouse.tables(schema):
                    times = {
                        load["loaded_at"]: f"load {load['load']}"
                        for load in loads
                        if load["table_name"] == table
                    }
                    rows = warehouse.rows(f"select * from {warehouse.table(schema, table)}")
                    types = warehouse.columns(schema, table)
                    if f"{schema}.{table}" != BY_HAND:
                        found[f"{schema}.{table} types"] = comparable(types, {})
                    found[f"{schema}.{table}"] = Counter(comparable(row, times) for row in rows)
        counts = "domain, table_name, reason, rows_read, applied, quarantined, dropped, duplicate, superseded"
        found["builds"] = Counter(
            map(str, warehouse.rows(f"select {counts} from ops.builds where status <> 'started'"))
        )
        found["rules"] = Counter(
            map(str, warehouse.rows("select table_name, rule, violations from ops.rule_counts"))
        )
        outcomes = warehouse.rows(
            "select table_name, rule, expectation, column_name, outcome from ops.validations"
        )
        found["validations"] = Counter(map(str, outcomes))
    return found


def comparable(row, times):
    if row.get("_source") == "mart":  # its rows are numbered in no fixed order
        row = row | {"_row": None}
    cells = {
        name: tuple(cell) if isinstance(cell, list) else cell
        for name, cell in row.items()
        if name not in PER_RUN
    }
    return tuple((name, times.get(cell, cell)) for name, cell in cells.items())


def run_on_both(lake, replay, expect=0):
    for target in ("local", "dev"):
        lake.cli("run", "--target", target, expect=expect)
    assert not replay.faults, "\n\n".join(replay.faults)
    local, remote = contents(lake, "local"), contents(lake, "dev")
    assert local.keys() == remote.keys()
    for name in local:
        ours, theirs = Counter(local[name]), Counter(remote[name])
        assert ours == theirs, (
            f"{name}: only on DuckDB {[*(ours - theirs)][:3]}, only on Sail {[*(theirs - ours)][:3]}"
        )
    return local


def test_history_lookups_masks_and_marts(lake, replay):
    lake.write(
        "seeds/connections.csv", "connection,kind,location,options\nin,files,in,timezone=Europe/Berlin\n"
    )
    tables = """
        table,connection,object,load,keys,order_by,history,options,description
        growers,in,growers*.csv,incremental,id,changed,scd2,columns=all; deleted_when=state='gone',Who's who
        lots,in,lots.csv,full,lot,,,,
        patches,in,patches*.csv,incremental,id,seq,,partial=true,
        items,in,orders.jsonl,full,,,,explode=items,
        """
    columns = """
        table,column,source_column,type,format,description
        growers,id,,integer,,
        growers,changed,,timestamptz,,When it changed
        lots,grower,,integer,,
        lots,picked,,date,d/M/yyyy,
        lots,Unit Price (€),price,"decimal(8,2)",,
        lots,order,kg,double,,
        """
    rules = """
        table,column,rule,argument,value,action,limit,when
        *,*,trim,,,,,
        growers,name,title_case,,,,,
        growers,email,email,,,warn,,
        growers,email,hash,,,,,
        growers,iban,mask,2,,,,
        lots,Unit Price (€),currency,,,,,
        lots,tag,regex_replace,-+ *,_,,,
        lots,tag,unique,,,,,
        lots,order,between,0..100,,,90%,
        lots,order,max,90,,drop,,grower = 2
        lots,grower,references,growers.id,,,,
        lots,grower_name,lookup,growers.name,id=grower,,,
        lots,worth,expression,"\"\"order\"\" * 2",,,,
        lots,each,expression,6 / (`order` - 500) + 5 % (`order` - 500),,,,
        lots,picked,not_in_future,,,fail,,
        lots,tag,required_when,grower = 1,,warn,,
        lots,,row_count,1..,,,,
        lots,order,sum_between,1..,,,,
        lots,,freshness,1d,,,,
        by_region,kg,min,5,,,,
        """
    marts = """
        mart,kind,name,expression,on,as_of,options
        traced,from,l,lots,,,
        traced,join,g,growers,l.grower = g.id,l.picked,
        traced,column,lot,l.lot,,,
        traced,column,region,g.region,,,
        by_region,from,t,traced,,,
        by_region,column,region,t.region,,,
        by_region,measure,kg,count(*) * 3,,,
        current,from,g,growers,,,materialized=view
        """
    lake.seed("farm", tables=tables, columns=columns, rules=rules, marts=marts)
    growers, lots = "id,name,email,iban,region,state,changed\n", "lot,grower,picked,price,kg,tag\n"
    lake.write(
        "in/growers1.csv",
        growers
        + "1, ann LEE ,a@example.com,DE4411,north,,2026-01-01\n"
        + "2,bo,nope,DE12,south,,2026-01-01\nx,bad,,,,,2026-01-01\n",
    )
    lake.write(
        "in/lots.csv",
        lots
        + "A,1,3/2/2026,$1.005,10,a-- 1\nB,2,3/4/2026,(2),95,b\nC,3,3/4/2026,€3,5,c\n"
        + "D,1,31/2/2026,free,500,\nE,1,4/4/2026,1,1,e\nF,2,4/4/2026,1,1,e\n",
    )
    lake.write("in/patches1.csv", "id,seq,a,b\n1,8,x,y\n1,9,,z\n")
    lake.write("in/orders.jsonl", json.dumps({"id": 1, "items": [{"sku": "a", "n": 1.5}, {"sku": "b"}]}))
    first = run_on_both(lake, replay)
    assert [dict(row)["lot"] for row in first["farm_silver.lots"]] == ["A"]

    late = (
        "1,ann lee,a@example.com,DE4411,east,,2026-03-01\n1,ann lee,a@example.com,DE4411,west,,2025-06-01\n"
    )
    lake.write(
        "in/growers2.csv", growers + late + "3,cy,c@example.com,,south,,2026-02-01\n2,,,,,gone,2026-05-01\n"
    )
    lake.write(
        "in/lots.csv",
        lots + "A,1,3/2/2026,$1.005,11,a-- 1\nC,3,3/4/2026,€3,5,c\nD,1,28/2/2026,4,50,\nE,1,4/4/2026,1,1,e\n",
    )
    lake.write("in/patches2.csv", "id,seq,a,b\n1,10,w,\n2,2026-01-01T10:00Z,,\n")
    lake.write("in/orders.jsonl", json.dumps({"id": 1, "items": [{"sku": "b"}, {"sku": "b"}]}))
    second = run_on_both(lake, replay)
    assert sorted(dict(row)["lot"] for row in second["farm_silver.lots"]) == ["A", "C", "D", "E"]

    lake.write(
        "in/lots.csv",
        lots + "A,1,3/2/2026,$1.005,12,a\nC,3,3/4/2026,€3,5,a\nD,1,28/2/2026,4,50,\nE,1,4/4/2026,1,1,e\n",
    )
    third = run_on_both(lake, replay)
    assert sorted(dict(row)["lot"] for row in third["farm_quarantine.lots"]) == ["A", "C"]
    assert replay.planned > 50


def test_the_example_over_two_days(lake, replay, tmp_path):
    lake.cli("init", tmp_path / "demo")
    demo = Lake(tmp_path / "demo")
    first = run_on_both(demo, replay)
    demo.cli("example", "--day", "2")
    second = run_on_both(demo, replay)
    for table in (
        "production_silver.lots",
        "laboratory_quarantine.germination_tests",
        "shipping_silver.customers",
    ):
        assert first[table]
        assert second[table] != first[table]
    assert sum(second["validations"].values()) > 20
