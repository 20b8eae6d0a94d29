"""`lakemill deploy`, through the real SDK, against the workspace fake."""

import io
import json
import os
import subprocess
import sys
import tarfile
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from databricks.sdk.service.jobs import JobSettings
from databricks.sdk.service.sql import AlertV2

from lakemill.databricks.deploy import wheels
from lakemill.seeds.quartz import quartz
from tests.deploy.deployed import deploy, jobs, tasks


def test_a_job_for_each_source_and_domain_and_a_second_deployment_changes_nothing(sales, workspace):
    plan = deploy(sales, "--dry-run")
    assert workspace.writes == [] and "ops" not in workspace.catalogs["prod"].schemas()
    assert not (sales.root / ".lakemill/prod/bundle").exists()
    done = deploy(sales)
    assert plan.replace("would ", "").splitlines()[:-1] == done.splitlines()[:-1]
    assert "No job loads these tables of hooks: stock.scans." in done
    workspace.writes.clear()
    assert "prod is up to date" in deploy(sales)
    assert workspace.writes == []

    made = jobs(workspace)
    (weekdays,) = [name for name in made if name.startswith("source_erp_")]
    assert made.keys() == {"domain_sales", "domain_stock", "source_drop", "source_erp", weekdays, "upkeep"}
    assert made[weekdays]["schedule"]["quartz_cron_expression"] == "0 30 6 ? * MON,TUE,WED,THU,FRI"
    erp = tasks(made["source_erp"])
    assert erp["build_sales"]["run_job_task"] == {"job_id": made["domain_sales"]["id"]}
    assert erp.keys() == {"ingest", "build_sales", "build_stock"}
    assert erp["ingest"]["email_notifications"] == {"on_failure": ["deployer@example.com"]}
    assert list(tasks(made["domain_sales"])) == ["dbt", "validate"]
    assert "schedule" not in made["domain_sales"] and "schedule" in made["domain_stock"]
    (installed,) = made["source_erp"]["environments"][0]["spec"]["dependencies"]
    assert workspace.files[installed] == wheels.launcher_wheel()[1]
    assert made["upkeep"]["schedule"]["quartz_cron_expression"] == "0 0 4 * * ?"
    assert len(workspace.alerts) == 2

    (archive,) = [content for path, content in workspace.files.items() if path.endswith(".tar.gz")]
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        assert "models/sales/sales__orders.sql" in packed.getnames()
        assert not any(b"hunter2" in packed.extractfile(member).read() for member in packed)
        manifest = json.load(packed.extractfile("jobs.json"))
    assert any(each.startswith("psycopg") for each in manifest["requirements"])
    assert manifest["jobs"]["upkeep"] == {"upkeep": [["expire"]]}

    assert "/runs/" in sales.cli("deploy", "start", "erp", "-t", "prod").output
    assert list(workspace.runs.values()) == [made["source_erp"]["id"]]


def test_changes_and_hand_edits_are_mended_and_what_left_the_seeds_is_paused(sales, workspace):
    workspace.jobs[1] = {"name": "lakemill prod source_erp", "tasks": []}
    deploy(sales)
    assert workspace.jobs.pop(1)["tasks"] == []
    workspace.jobs[jobs(workspace)["source_drop"]["id"]]["max_concurrent_runs"] = 5
    assert deploy(sales).splitlines()[0] == "update job lakemill prod source_drop"

    settings = """
        notify = ["ops@example.com"]
        [targets.prod]
        run_as = "11111111-2222-3333-4444-555555555555"
        timezone = "Europe/Berlin"
        outside = ["drop"]
        schedules = { erp = "continuous" }
        cluster = { spark_version = "16.4.x-scala2.12", node_type_id = "Standard_D4ds_v5", num_workers = 0 }
        [targets.dev]
        paused = true
    """
    sales.write("deploy.toml", settings)
    deploy(sales)
    made = jobs(workspace)
    assert made["source_drop"]["schedule"]["pause_status"] == "PAUSED"
    assert (
        made["source_erp"]["continuous"] == made["domain_sales"]["continuous"] == {"pause_status": "UNPAUSED"}
    )
    assert made["source_erp"]["run_as"] == {"service_principal_name": "11111111-2222-3333-4444-555555555555"}
    assert tasks(made["source_erp"])["ingest"]["libraries"][-1]["whl"] in workspace.files
    assert all("ops@example.com" in json.dumps(alert) for alert in workspace.alerts.values())
    assert "up to date" in deploy(sales)


def test_no_job_gets_a_table_whose_files_must_last(lake, workspace):
    lake.write(
        "seeds/connections.csv",
        "connection,kind,location\nhvr,cdc_files,/Volumes/a/b/c\nbus,servicebus,\nsite,sharepoint,https://s.example\n",
    )
    lake.seed(
        "d",
        tables="""
            table,connection,object,keys,options
            changes,hvr,*.dat,id,codes=hvr
            alone,bus,one,,
            first,bus,two,,
            second,bus,two,,
            samples,site,Lists/Samples,,
            prices,site,Documents/*.xlsx,,
            contracts,site,Documents/*.pdf,,
        """,
    )
    lake.cli("sync")
    assert ": d.first, d.second, d.changes, d.contracts. Run" in deploy(lake, "--dry-run")


def test_a_project_that_sync_would_change_is_not_deployed(sales, workspace):
    (sales.root / "models/sales/sales__orders.sql").unlink()
    assert "Run `lakemill sync`" in deploy(sales, expect=2)
    assert "Name the target" in sales.cli("deploy", expect=2).output


def test_the_bundle_needs_no_workspace_and_survives_the_sdks_classes(sales, workspace):
    folder = sales.root / "bundle"
    for _ in range(2):
        sales.cli("deploy", "bundle", "--target", "prod", "--output", folder)
    assert workspace._requests == 0
    assert yaml.safe_load((folder / "databricks.yml").read_text())["include"] == ["resources/*.yml"]
    resources = [yaml.safe_load(path.read_text())["resources"] for path in (folder / "resources").iterdir()]
    specs = [(kind, spec) for each in resources for kind, named in each.items() for spec in named.values()]
    assert len(specs) == 8
    for kind, spec in specs:
        assert {"jobs": JobSettings, "alerts": AlertV2}[kind].from_dict(spec).as_dict() == spec
    assert (folder / "files" / wheels.lakemill_wheel()[0]).exists()
    assert "did not write" in sales.cli("deploy", "bundle", "-t", "prod", "-o", "seeds", expect=2).output


def test_the_alert_finds_the_silent_tables(sales, workspace):
    sales.write("deploy.toml", '[silence]\n"sales.regions" = "6h"\n')
    deploy(sales)
    catalog, now = workspace.catalogs["prod"], datetime.now(UTC)
    for table, hours, status, added in [
        ("orders", 47, "unchanged", 0),
        ("prices", 5 * 24, "loaded", 1),
        ("regions", 7, "loaded", 1),
        ("regions", 1, "unchanged", 0),
        ("items", 49, "loaded", 1),
        ("items", 1, "failed", 0),
    ]:
        catalog.query(
            "insert into ops.loads (domain, table_name, loaded_at, status, rows_added, rows_retracted)"
            " values (?, ?, ?, ?, ?, 0)",
            *("stock" if table == "items" else "sales", table, now - timedelta(hours=hours), status, added),
        )
    silent = [
        catalog.run(alert["query_text"])["table_name"].to_pylist() for alert in workspace.alerts.values()
    ]
    assert sorted(map(sorted, silent)) == [["items", "scans"], ["regions"]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('notfy = ["a@b.c"]', 'Did you mean "notify"?'),
        ('[targets.dev]\nschedule = "0 6 1 * MON"', "both the month and the week"),
        ('notify = "a@b.c"', "must be a list"),
        ('outside = ["epr"]', 'Did you mean "erp"?'),
        ("cluster = { spark_verison = '16' }", "does not know spark_verison"),
        ('backup = "s3://key:secret@bucket"', "with no secret in it"),
        ('upkeep = "continuous"', "upkeep: "),
        ("schedule = ", "deploy.toml: Invalid value"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_changed(sales, workspace, settings, message):
    sales.write("deploy.toml", settings)
    assert message in deploy(sales, expect=2)
    assert workspace.writes == []


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("*/15 8-17 * * *", "0 0,15,30,45 8-17 * * ?"),
        ("0 0 * * 0", "0 0 0 ? * SUN"),
        ("0 0 * * 6,7", "0 0 0 ? * SUN,SAT"),
        ("5 4 L jan-mar *", "0 5 4 L 1-3 ?"),
        ("@hourly", "0 0 * * * ?"),
    ],
)
def test_cron_becomes_quartz(cron, expected):
    assert quartz(cron) == expected


def test_the_alert_finds_the_sites_in_trouble(lake, workspace):
    names = ["live", "gone", "never", "cut", "mended", "still", "ahead"]
    options = "zerobus=https://z.example; workspace=https://w.example"
    rows = [f"{name},opc.tcp://plc:4840,zerobus,prod.plant.readings,{options}" for name in names]
    rows.append("laptop,opc.tcp://plc:4840,folder,out,")
    lake.write("seeds/sites.csv", "\n".join(["site,endpoint,sink,destination,options", *rows]))
    lake.cli("sync")
    deploy(lake)
    (alert,) = workspace.alerts.values()
    assert alert["schedule"]["quartz_cron_schedule"] == "0 0,15,30,45 * * * ?"
    catalog, now = workspace.catalogs["prod"], datetime.now(UTC)
    catalog.run("create schema plant")
    catalog.run(
        "create table plant.readings (site string, kind string, server string, quality string,"
        " source_time timestamp)"
    )
    for site, kind, quality, minutes in [
        *((name, "reading", "bad", 1) for name in ("live", "cut", "mended")),
        *((name, "heartbeat", "good", 1) for name in ("live", "mended", "still")),
        ("gone", "heartbeat", "good", 6),
        ("cut", "heartbeat", "bad", 1),
        ("mended", "heartbeat", "bad", 2),
        ("still", "reading", "good", 6),
        ("ahead", "reading", "good", -60),
    ]:
        values = site, kind, quality, now - timedelta(minutes=minutes)
        catalog.query("insert into plant.readings values (?, ?, null, ?, ?)", *values)
    assert {row["site"]: row["state"] for row in catalog.run(alert["query_text"]).to_pylist()} == {
        **dict.fromkeys(["gone", "never", "ahead"], "silent"),
        "cut": "disconnected",
        "still": "stalled",
    }
    lake.write("deploy.toml", 'site_check = "manual"')
    assert "pause alert lakemill prod sites" in deploy(lake)


def test_init_writes_the_pipeline_and_the_app(lake, workspace, tmp_path):
    lake.cli("init", tmp_path / "new", "--empty", "--azure-pipelines", "--databricks-app")
    new = type(lake)(tmp_path / "new")
    pipeline = (new.root / "azure-pipelines.yml").read_text()
    assert yaml.safe_load(pipeline)["parameters"][0]["default"] == ["dev", "test", "prod"]
    commands = [line.split()[1:] for line in pipeline.splitlines() if line.strip().startswith("lakemill ")]
    assert len(commands) == 6
    for command in commands:
        new.cli(*command, *(["--target", "test"] if command in commands[3:] else []))

    written = (new.root / "app.yaml").read_text()
    new.write("app.yaml", written.replace("lakemill.databricks.deploy.app", "lakemill.deploy.app"))
    new.cli("deploy", "app", "--target", "prod")
    folder = new.root / ".lakemill/prod/app"
    app = yaml.safe_load((folder / "app.yaml").read_text())
    assert {"name": "LAKEMILL_PROD_CATALOG", "value": "prod"} in app["env"]
    assert (folder / (folder / "requirements.txt").read_text().split()[0]).exists()
    elsewhere = subprocess.run(
        [sys.executable, *app["command"][1:]], capture_output=True, text=True, env=os.environ
    )
    assert "This is for a Databricks App" in elsewhere.stderr
