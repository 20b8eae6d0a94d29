"""`lakemill deploy outside`, and who makes the backup."""

import io
import json
import tarfile
from datetime import UTC, datetime, timedelta

import pytest

from lakemill.databricks.deploy import outside
from lakemill.project import Project
from tests.deploy.deployed import deploy, jobs

SETTINGS = """
    outside = ["erp"]
    timezone = "Europe/Berlin"
    backup = "abfss://safe@acme.dfs.core.windows.net/lake/"
"""
BACKUP = ["backup", "abfss://safe@acme.dfs.core.windows.net/lake/prod"]


def manifest(workspace):
    archive = [content for path, content in workspace.files.items() if path.endswith(".tar.gz")][-1]
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        return json.load(packed.extractfile("jobs.json"))


def test_the_machine_that_has_the_spools_loads_starts_the_builds_and_backs_up(sales, workspace, monkeypatch):
    sales.write("deploy.toml", SETTINGS)
    assert "It makes the backup too" in deploy(sales)
    assert manifest(workspace)["jobs"]["upkeep"] == {"upkeep": [["expire"]]}
    assert "backup" not in deploy(sales, "outside", "erp", "--dry-run")
    assert 'Did you mean "hooks"?' in deploy(sales, "outside", "hook", expect=2)

    # A new process cannot reach this one's warehouse.
    ran = []
    monkeypatch.setattr("subprocess.call", lambda command, **_: ran.append(command[3:]) or len(ran) == 1)
    deploy(sales, "outside", "hooks", "--once", expect=1)
    assert ran == [["ingest", "--select=stock.scans"], ["expire"], BACKUP]
    assert list(workspace.runs.values()) == [jobs(workspace)["domain_stock"]["id"]]

    sales.seed("stock", tables="table,connection,object,active\nitems,erp,items,\nscans,hooks,scans,false\n")
    sales.cli("sync")
    deploy(sales)
    assert manifest(workspace)["jobs"]["upkeep"] == {"upkeep": [["expire"], BACKUP]}
    assert "adlfs" in manifest(workspace)["requirements"]


def test_schedules_follow_the_targets_time_zone(sales, monkeypatch):
    sales.write("deploy.toml", SETTINGS)
    project, clock, done = Project(sales.root, "prod"), [datetime(2026, 1, 4, 23, tzinfo=UTC)], []

    def sleep(seconds):
        clock[0] += timedelta(seconds=seconds)
        if clock[0].hour == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(outside.time, "sleep", sleep)
    monkeypatch.setattr(
        outside, "do_chore", lambda _, c: done.append(f"{clock[0]:%H:%M} {c.commands[0][-1]}")
    )
    with pytest.raises(KeyboardInterrupt):
        outside.follow_schedules(project, outside.plan_chores(project), lambda: clock[0])
    assert [each.replace("--select=", "") for each in done] == [
        *("23:00 stock.items", "23:00 sales.prices", "23:00 stock.scans"),
        *("01:00 stock.items", "01:00 stock.scans", "03:00 expire", "05:30 sales.prices"),
    ]
