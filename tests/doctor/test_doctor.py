"""`lakemill doctor`."""

import socket
import sqlite3
from contextlib import closing

import pytest

from lakemill.databricks import conformance
from tests.support import volumes
from tests.support.sail import databricks_on_sail
from tests.support.workspace import fake_workspace
from tests.support.workspace.catalog import UnityCatalog


@pytest.fixture
def deaf_port():
    """A port that this test holds, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def few_cases(monkeypatch):
    cases = [case for case in conformance.read_cases() if "upper" in str(case)][:1]
    monkeypatch.setattr(conformance, "read_cases", lambda: cases)


def test_it_tries_the_engine_the_rules_and_each_connection_and_leaves_nothing(lake, deaf_port, monkeypatch):
    connections = f"erp,sql,erp.db\ndrop,files,drop\nfar,sql,postgresql://reader@127.0.0.1:{deaf_port}/far\n"
    lake.write("seeds/connections.csv", "connection,kind,location\n" + connections)
    lake.seed("sales", tables="table,connection,object\na,erp,a\nb,erp,gone\nc,drop,c.csv\nd,far,d\n")
    lake.write("drop/c.csv", "id\n1\n")
    monkeypatch.setenv("SOURCES__FAR__PASSWORD", "hunter2")
    with closing(sqlite3.connect(lake.root / "erp.db")) as database:
        database.execute("create table a as select 1 as id")
    output = lake.cli("doctor", expect=1).output
    failures = [line for line in output.splitlines() if line.startswith("FAIL")]
    assert failures == ["FAIL  connection erp: gone", "FAIL  connection far: d"]
    assert "ok    connection erp: read 1 of 2 objects" in output and "ok    connection drop" in output
    assert "ok    rules mean the same here" in output and "hunter2" not in output
    assert "ok    land a file through dlt" in output
    assert lake.rows("from duckdb_schemas() where not internal") == []


def test_a_rule_that_means_something_else_fails(lake, monkeypatch):
    few_cases(monkeypatch)
    for macro in (lake.root / "macros").rglob("*.sql"):
        macro.write_text(macro.read_text(encoding="utf-8").replace(" upper(", " lower("), encoding="utf-8")
    assert "FAIL  rules mean the same here" in lake.cli("doctor", expect=1).output


def test_on_databricks_it_proves_that_masks_survive_and_names_a_missing_right(lake, workspace, monkeypatch):
    monkeypatch.setattr(conformance, "read_cases", list)
    lake.write(
        "seeds/connections.csv",
        "connection,kind,location,options\nerp,sqlserver,,managed=erp_uc; database=db\n",
    )
    lake.seed("sales", tables="table,connection,object,keys\na,erp,A,id\n")
    lake.write("seeds/access.csv", "object,kind\n")
    workspace.refused = {"list_jobs": 403, "list_spaces": 403}
    output = lake.cli("doctor", "--target", "prod", expect=1).output
    assert [line for line in output.splitlines() if line.startswith(("FAIL", "warn"))] == [
        "FAIL  list jobs",
        "warn  list Genie spaces",
        "FAIL  Unity Catalog connection erp_uc",
        "warn  connection erp: sales_managed.a__erp",
    ]
    assert workspace.writes == []

    monkeypatch.setattr(UnityCatalog, "_replaced", lambda catalog, *_: catalog.masks.clear())
    monkeypatch.setattr(volumes, "LARGEST_FILE", 0)
    output = lake.cli("doctor", "--target", "prod", expect=1).output
    assert "replacing a table lost its mask" in output and "FAIL  land a file through dlt" in output


def test_its_statements_run_on_sail(lake, tmp_path, monkeypatch):
    few_cases(monkeypatch)
    with databricks_on_sail(tmp_path / "sail"), fake_workspace(tmp_path, sql=False):
        output = lake.cli("doctor", "--target", "prod").output
    assert "ok    write, merge and replace a table" in output and "ok    rules mean the same here" in output
    assert "ok    land a file through dlt" in output
