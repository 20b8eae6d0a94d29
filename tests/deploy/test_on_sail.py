"""Each task of the deployed jobs, on Sail, with the variables that its launcher sets and no others."""

import os
import sys
from dataclasses import replace
from unittest import mock

from lakemill.databricks.deploy.launcher import environment, task
from lakemill.warehouse import connect
from tests.deploy.deployed import deploy, jobs, tasks
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail
from tests.support.workspace import fake_workspace

OF_THE_MACHINE = ("PATH", "HOME", "SYSTEMROOT", "REQUESTS_CA_BUNDLE", "NO_PROXY")


def test_every_task_runs_with_only_its_deployed_environment(lake, tmp_path, monkeypatch):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,/Volumes/main/a/b\n")
    lake.seed(
        "shop",
        tables="table,connection,object,keys,options\npeople,drop,people.csv,id,columns=all\n",
        rules="table,column,rule,argument\npeople,email,hash,\npeople,id,not_null,\n",
    )
    lake.write("deploy.toml", 'secret_scope = "lake"')
    lake.write("drop/people.csv", "id,email\n1,ana@example.com\n")
    lake.cli("sync")
    ran = []

    def in_this_process(command, folder, variables):
        """A process of its own could not reach the stand-in."""
        assert "DATABRICKS_HOST" not in variables and "DATABRICKS_TOKEN" not in variables
        with mock.patch.dict(os.environ, variables, clear=True):
            Lake(folder).cli(*command[3:])
        ran.append(command[3])
        return 0

    with databricks_on_sail(tmp_path / "sail") as sail, fake_workspace(tmp_path, sql=False) as workspace:
        workspace.catalogs["main"] = workspace.catalogs["prod"]
        workspace.secrets["lake"] = {
            "sources--drop--location": str(lake.root / "drop"),
            "lakemill--hash-salt": "sixteen letters!",
            # For another use. The job's own token wins.
            "databricks-client-id": "client",
            "databricks-client-secret": "hush",
        }
        deploy(lake)
        for path, content in workspace.files.items():
            (tmp_path / path.rpartition("/")[2]).write_bytes(content)
        machine = {name: os.environ[name] for name in OF_THE_MACHINE if name in os.environ}
        monkeypatch.setattr(environment, "isolated", lambda: machine)
        monkeypatch.setattr(environment, "install", lambda *_: sys.executable)
        monkeypatch.setattr(task, "shown", in_this_process)
        deployed = jobs(workspace)
        for job in ("source_drop", "domain_shop", "upkeep"):
            for each in tasks(deployed.pop(job)).values():
                if given := each.get("python_wheel_task", {}).get("parameters"):
                    task.main(
                        [word.replace("/Workspace/lakemill/prod/releases", str(tmp_path)) for word in given]
                    )
        assert not deployed and ran == ["ingest", "deploy", "validate", "publish", "expire"]
        with connect(replace(lake.project, target="prod")) as warehouse:
            (person,) = warehouse.rows("select * from shop_silver.people")
            (key,) = warehouse.rows("select inner_pad from ops_private.hash_key")
    assert len(person["email"]) == 64 and not any(key["inner_pad"] in sql for sql in sail.statements)
