"""What a newer lakemill stored is refused by name, and left as it is.

Spools, archives, positions and ledgers are tried in the tests of their own parts.
"""

import json
import shutil

import duckdb
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

from lakemill.ui.web.app import application
from lakemill.ui.web.settings import Settings
from tests.reliability.scenarios import FirstRun
from tests.support.kept import Kept
from tests.support.lake import Lake


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("formats") / "project")
    FirstRun().prepare(lake)
    lake.write("migrations/V1__own.sql", "create schema own")
    lake.cli("migrate")
    lake.cli("run")
    return Kept(lake)


@pytest.fixture
def lake(built):
    return built.afresh()


def alter(lake, sql):
    with duckdb.connect(lake.project.database) as database:
        database.execute(sql)


def assert_refused(lake, *arguments):
    result = lake.cli(*arguments, expect=None)
    assert result.status and "upgrade" in result.output.lower(), (arguments, result.output)


def test_the_warehouse(lake):
    alter(lake, "update ops.format set version = 2")
    before = lake.project.database.read_bytes()
    for command in ("run", "ingest", "validate", "publish", "report", "preview", "migrate", "migrate status"):
        assert_refused(lake, *command.split())
    for command in (("erase", "--finish"), ("expire",), ("backup", lake.root.parent / "refused")):
        assert_refused(lake, *command)
    assert "Upgrade lakemill" in lake.shell("dbt", "build", expect=1).output
    assert lake.project.database.read_bytes() == before


def test_a_backup(lake, tmp_path):
    lake.cli("backup", tmp_path / "backup")
    (manifest,) = (tmp_path / "backup").glob("*.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"format": 2}), "utf-8")
    assert_refused(lake, "backup", tmp_path / "backup")
    shutil.rmtree(lake.root / "warehouse")
    assert_refused(lake, "restore", tmp_path / "backup")


def test_a_published_copy(lake):
    path = lake.root / "published/local/shop/totals.parquet"
    pq.write_table(pq.read_table(path).replace_schema_metadata({"lakemill": json.dumps({"format": 2})}), path)
    with TestClient(application(Settings(lake.project)), base_url="http://127.0.0.1") as client:
        assert "Upgrade" in client.get("/api/marts/shop/totals/rows").json()["message"]


def test_what_an_older_lakemill_did_not_declare_comes_with_the_next_load(lake):
    alter(
        lake,
        "alter table ops.format drop column layout; drop table ops.drift;"
        " alter table ops.runs drop column tables_failed",
    )
    lake.cli("ingest")
    assert lake.rows("select count(*) from ops.drift") == [(0,)]
    assert lake.rows("select status, tables_failed from ops.runs") == [("succeeded", None)]
    assert lake.rows("select distinct version from ops.format") == [(1,)]
