"""The Databricks statements, on Sail. It has no clones, so those are imitated."""

import re

import pyarrow as pa

from lakemill.project import Project
from tests.support.sail import databricks_on_sail
from tests.support.sail_statements import STATEMENTS, statement

KEY = "zq7marker"
# A clone outlives its catalog, and each of Sail's catalogs is a session.
CLONES = {}


@statement(r"create or replace table NAME deep clone NAME")
def _clone(workspace, target, source):
    if target.startswith("delta."):
        CLONES[target] = workspace.session.table(source).schema, workspace.sail(f"select * from {source}")
    else:
        schema, rows = CLONES[source]
        workspace.session.createDataFrame(rows, schema).createOrReplaceTempView("cloned")
        workspace._store(target, "select * from cloned")


def _no_properties(workspace, table):
    return pa.table({"key": pa.array([], pa.string())})


# Before the general one, which would look for the table.
STATEMENTS.insert(0, (re.compile(r"show tblproperties (delta\..*)"), _no_properties))


def test_expiry_erasure_and_restore(lake, tmp_path, monkeypatch):
    def aim(target):
        monkeypatch.setenv("LAKEMILL_TARGET", target)
        lake.project = Project(lake.root, target)

    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.seed(
        "d",
        tables="table,connection,object,keys,options\nt,drop,t.csv,id,retention=0s\n",
        rules="table,column,rule\nt,id,lower\n",
    )
    url, bronze = f"memory://{tmp_path.name}/safe", "select id, v from d_bronze.t order by 1"
    with databricks_on_sail(tmp_path / "sail") as sail:
        aim("dev")
        for version in ("old", "newer"):
            lake.write("in/t.csv", f"id,v\n{KEY.upper()},1\nb,{version}\n")
            lake.cli("ingest")
        lake.cli("expire")
        assert lake.rows(bronze) == [(KEY.upper(), "1"), ("b", "newer")]
        lake.cli("backup", url)
        for schema in ("d_dbt_test__audit", "theirs"):
            lake.rows(f"create schema {schema}")
            lake.rows(f"create table {schema}.t using delta as select id, v from d_bronze.t")

        sail.statements.clear()
        assert "d_bronze.t" in lake.cli("erase", "d.t", "--key", f"id={KEY}").output
        output = lake.cli("erase", "d.t", "--key", f"id={KEY}", "--leave", "theirs.t", "--yes").output
        assert "chose to leave, theirs.t" in output
        assert lake.rows("select id from d_dbt_test__audit.t") == [("b",)]
        assert lake.rows(bronze) == lake.rows("select id, v from d_silver.t") == [("b", "newer")]
        assert not any(KEY in sql.lower() for sql in sail.statements), "the query history would keep it"
        assert not any(re.search("[0-9a-f]{64}", sql) for sql in sail.statements), "and a key too"
        vacuumed = {
            sql.removeprefix("vacuum ").replace("`", "")
            for sql in sail.statements
            if sql.startswith("vacuum")
        }
        assert vacuumed > {
            "d_bronze.t",
            "d_silver.t",
            "d_quarantine.t",
            "d_dbt_test__audit.t",
            "ops.loads",
            f"delta.{url}/delta/d_bronze/t",
        }

        aim("prod")
        lake.cli("restore", url)
        assert "Left out 1 erased row" in lake.cli("ingest", "--reload").output
        assert lake.rows(bronze) == [("b", "newer")]

        lake.seed("d", tables="table,connection,object,keys,options\nt,drop,t.csv,id,columns=all\n")
        lake.seed("d", rules="table,column,rule\nt,id,lower\nt,v,mask\n")
        lake.rows("update ops.builds set status = 'failed', message = 'v is newer' where build = 1")
        sail.statements.clear()
        lake.cli("run")
        assert {"vacuum `d_silver`.`t`", "vacuum `ops`.`builds` lite"} < set(sail.statements)
        assert not lake.rows("select 1 from ops.builds where message like '%newer%'")

        lake.write("in/t.csv", f"code,v\n{KEY},1\nb,newer\n")
        lake.seed("d", tables="table,connection,object,keys,options\nt,drop,t.csv,code,columns=all\n")
        assert "formerly id" in lake.cli("ingest", "--accept-shrink", expect=1).output
        lake.seed("d", columns="table,column,source_column,formerly\nt,id,code,id\n")
        assert "Left out 1 erased row" in lake.cli("ingest").output
