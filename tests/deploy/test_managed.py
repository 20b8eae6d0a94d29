"""Lakeflow Connect pipelines for managed connections."""

from dataclasses import replace

import pytest

from lakemill.warehouse import connect
from tests.support.sail import databricks_on_sail

CONNECTIONS = """
    connection,kind,location,options
    erp,sqlserver,,managed=erp_uc; database=Sales
    mes,oracle,/PLANT,managed=mes_uc; schema=mes
"""
HEADER = "table,connection,object,load,keys,cursor,history,options\n"


@pytest.fixture
def deploy(lake, workspace):
    workspace.connections |= {"erp_uc", "mes_uc"}
    lake.write("seeds/connections.csv", CONNECTIONS)

    def run(rows, *arguments, expect=0):
        lake.seed("sales", tables=HEADER + "\n".join(rows))
        lake.cli("sync")
        return lake.cli("deploy", "--target", "prod", *arguments, expect=expect).output

    return run


def pipelines(workspace):
    return {
        each["spec"]["name"].removeprefix("lakemill prod "): each for each in workspace.pipelines.values()
    }


def tables(pipeline):
    return [each["table"] for each in pipeline["spec"]["ingestion_definition"]["objects"]]


def test_sql_server_gets_a_gateway_and_oracle_a_cursor(deploy, workspace):
    rows = [
        "orders,erp,Orders,cdc,OrderId,,scd2",
        "runs,mes,runs,incremental,run_id,changed_at,scd2,strict_cursor=true",
    ]
    assert "would start pipeline lakemill prod erp cdc 1 gateway" in deploy(rows, "--dry-run")
    assert workspace.writes == []
    deploy(rows)
    made = pipelines(workspace)
    assert made.keys() == {"erp cdc 1", "erp cdc 1 gateway", "mes query 1"}
    assert [len(each["latest_updates"]) for each in made.values()] == [1, 1, 1]
    assert tables(made["erp cdc 1"]) == [
        {
            **{"source_catalog": "Sales", "source_schema": "dbo", "source_table": "Orders"},
            **{"destination_catalog": "prod", "destination_schema": "sales_managed"},
            "destination_table": "orders__erp",
            "table_configuration": {"primary_keys": ["OrderId"], "scd_type": "SCD_TYPE_1"},
        }
    ]
    (runs,) = tables(made["mes query 1"])
    assert (runs["source_catalog"], runs["source_schema"], runs["source_table"]) == ("PLANT", "MES", "RUNS")
    query = {"cursor_columns": ["CHANGED_AT"], "hard_deletion_sync_min_interval_in_seconds": 86400}
    assert runs["table_configuration"]["query_based_connector_config"] == query
    (job,) = [job for job in workspace.jobs.values() if job["name"].endswith("source_erp")]
    _, ingest, lakeflow = job["tasks"]
    assert lakeflow["pipeline_task"] == {"pipeline_id": made["erp cdc 1"]["pipeline_id"]}
    assert ingest["depends_on"] == [{"task_key": "lakeflow_1"}]
    assert "up to date" in deploy(rows)

    made["erp cdc 1 gateway"]["state"] = "IDLE"
    assert deploy(rows).splitlines()[0] == "start pipeline lakemill prod erp cdc 1 gateway"
    workspace.writes.clear()
    assert "cannot change the primary_keys" in deploy([rows[0].replace("OrderId", "No"), rows[1]], expect=1)
    assert "the option strict_cursor=true" in deploy([rows[0], rows[1].rpartition(",")[0]], expect=1)
    assert workspace.writes == []


def test_a_cursor_that_may_be_null_or_late_is_not_given_to_lakeflow(deploy, workspace):
    rows = ["runs,mes,runs,incremental,id,changed_at,scd2,lookback=6h", "lots,mes,lots,full,id"]
    deploy(rows)
    landed = tables(pipelines(workspace)["mes query 1"])
    whole = {"primary_keys": ["ID"], "scd_type": "SCD_TYPE_1"}
    assert [table["table_configuration"] for table in landed] == [whole, whole]

    # Lakeflow cannot change the type of a table that it has landed.
    landed[0]["table_configuration"]["scd_type"] = "SCD_TYPE_2"
    assert "up to date" in deploy(rows)


def test_pipelines_split_at_the_limit_and_no_table_ever_moves_or_leaves(deploy, workspace):
    rows = [f"t{number},erp,dbo.T{number},cdc,id,," for number in range(251)]
    deploy([*rows, "twin,erp,archive.T250,cdc,id,,"])
    before = {name: tables(each) for name, each in pipelines(workspace).items() if "gateway" not in name}
    assert list(map(len, before.values())) == [250, 1, 1]

    pipelines(workspace)["erp cdc 2"]["spec"]["budget_policy_id"] = "by an administrator"
    output = deploy(["first,erp,dbo.First,cdc,id,,", *rows[1:]])
    after = pipelines(workspace)
    assert "sales_managed.t0__erp has left the seeds" in output
    assert (
        tables(after["erp cdc 1"]) == before["erp cdc 1"]
        and tables(after["erp cdc 3"]) == before["erp cdc 3"]
    )
    assert [each["source_table"] for each in tables(after["erp cdc 2"])] == ["T250", "First"]
    assert after["erp cdc 2"]["spec"]["budget_policy_id"] == "by an administrator"
    assert [len(after[f"erp cdc {number}"]["latest_updates"]) for number in (1, 2)] == [1, 2]


def test_check_names_what_lakeflow_cannot_do(lake):
    lake.write("seeds/connections.csv", CONNECTIONS)
    rows = {
        "a,erp,A,full": "a managed connection needs keys",
        "b,mes,B,incremental,id,at,,strict_cursor=true; lookback=1h": "Lakeflow cannot look back",
        "c,mes,C,incremental,id,at,,missing=keep": "Lakeflow reads this table whole",
        "d,erp,D,cdc,id,,,strict_cursor=true": "the option strict_cursor needs the load incremental",
        "e,mes,E,incremental,id,at,,strict_cursor=maybe": "strict_cursor",
    }
    lake.seed("sales", tables=HEADER + "\n".join(rows))
    output = lake.cli("check", expect=2).output
    for line, message in enumerate(rows.values(), 2):
        assert f":{line}: {message}" in output


def test_what_lakeflow_lands_goes_through_the_same_rules_on_sail(lake, tmp_path):
    lake.write("seeds/connections.csv", CONNECTIONS)
    rules = "table,column,rule\norders,status,upper\norders,status,not_null\n"
    lake.seed("sales", tables=HEADER + "orders,erp,Orders,cdc,OrderId,,scd2", rules=rules)
    with databricks_on_sail(tmp_path / "sail"):

        def query(sql):
            return lake.cli("query", "--target", "prod", "--format", "csv", sql).output.splitlines()

        with connect(replace(lake.project, target="prod")) as warehouse:
            warehouse.execute("create schema sales_managed")
            warehouse.execute(
                "create table sales_managed.orders__erp as select * from (values"
                " (1, 'new', 1, 2), (1, 'paid', 2, null), (2, null, 1, null), (3, 'deleted', 1, 3)"
                ") as landed (`OrderId`, `Status`, `__START_AT`, `__END_AT`)"
            )
        lake.cli("sync")
        lake.cli("ingest", "--target", "prod")
        lake.cli("deploy", "build", "--target", "prod")
        header, *published = query("select * from sales_silver.orders")
        assert header.startswith("order_id,status,_") and [row[:7] for row in published] == ["1,PAID,"]
        assert query("select order_id from sales_quarantine.orders") == ["order_id", "2"]
