"""A job's task, run from its uploaded files."""

import io
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import types
import zipfile

import pytest

from lakemill.databricks.deploy import wheels
from lakemill.databricks.deploy.launcher import environment, task
from lakemill.databricks.deploy.launcher.processes import TaskFailed
from tests.deploy.deployed import deploy, jobs, tasks
from tests.support.lake import REPOSITORY
from tests.support.needs import missing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Databricks compute is Linux")


@pytest.fixture
def uv(tmp_path, monkeypatch):
    """The real one, kept off the network. The file holds the variables of its last run."""
    real = shutil.which("uv") or missing("uv", "pip install uv")
    script, seen = tmp_path / "uv", tmp_path / "variables"
    script.write_text(
        f"#!/bin/sh\nenv > {shlex.quote(str(seen))}\n"
        f'[ "$2" = pip ] && set -- "$@" --no-deps\nexec {shlex.quote(real)} --offline "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setitem(sys.modules, "uv", types.SimpleNamespace(find_uv_bin=lambda: str(script)))
    return seen


def test_the_compute_is_asked_for_nothing_that_it_holds_at_its_own_version(tmp_path):
    name, content = wheels.launcher_wheel()
    (tmp_path / name).write_bytes(content)
    with zipfile.ZipFile(tmp_path / name) as wheel:
        (about,) = [wheel.read(each).decode() for each in wheel.namelist() if each.endswith("METADATA")]
    assert [line for line in about.splitlines() if line.startswith("Requires")] == ["Requires-Dist: uv"]
    alone = [sys.executable, "-SPc", "from lakemill_job.task import main"]
    subprocess.run(alone, env={"PYTHONPATH": str(tmp_path / name)}, check=True)


def test_jobs_get_every_package_that_an_installation_has():
    build = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"][
        "build"
    ]
    with zipfile.ZipFile(io.BytesIO(wheels.lakemill_wheel()[1])) as wheel:
        for path in build["targets"]["wheel"]["packages"]:
            assert f"{path.rpartition('/')[2]}/__init__.py" in wheel.namelist()


def test_the_workspaces_package_repository_is_used_and_a_failure_is_explained(uv, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_CONSTRAINT", "core-packages.txt")
    repositories = {"pip-index-url": "http://127.0.0.1:1/a\n", "pip-extra-index-urls": "http://127.0.0.1:1/b"}
    with pytest.raises(TaskFailed, match="default package repository"):
        environment.install(tmp_path, [str(tmp_path / "absent-1-py3-none-any.whl")], repositories)
    seen = uv.read_text().splitlines()
    assert {"UV_DEFAULT_INDEX=http://127.0.0.1:1/a", "UV_INDEX=http://127.0.0.1:1/b"} <= set(seen)
    assert "UV_CONSTRAINT=core-packages.txt" not in seen


def test_tasks_run_in_their_own_environment_where_another_dlt_comes_first(
    sales, workspace, uv, tmp_path, monkeypatch, capsys
):
    sales.write("deploy.toml", 'secret_scope = "lake"')
    workspace.secrets["lake"] = {"sources--drop--location": str(tmp_path / "from_the_scope")}
    sales.seed("shops", tables="table,connection,object\nregions,drop,regions.csv\n")
    sales.seed("sales", tables="table,connection,object\norders,erp,orders\n")
    sales.cli("sync")
    deploy(sales)
    for path, content in workspace.files.items():
        (tmp_path / path.rpartition("/")[2]).write_bytes(content)
    (tmp_path / "databricks_own" / "dlt").mkdir(parents=True)
    (tmp_path / "databricks_own" / "dlt" / "__init__.py").write_text("raise ImportError('Delta Live Tables')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "databricks_own"))
    monkeypatch.setenv("DATABRICKS_AUTH_TYPE", "pat")
    install, unpack = environment.install, task._unpack
    (tmp_path / "kept").mkdir()

    def with_borrowed_dependencies(_, requirements, repositories):
        python = tmp_path / "venv" / "bin" / "python"
        if not python.exists():
            assert install(tmp_path, requirements[:1], repositories) == python
            (packages,) = tmp_path.glob("venv/lib/*/site-packages")
            (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        return python

    def with_lasting_warehouse(archive, folder):
        manifest = unpack(archive, folder)
        (folder / "warehouse").symlink_to(tmp_path / "kept")
        return manifest

    monkeypatch.setattr(environment, "install", with_borrowed_dependencies)
    monkeypatch.setattr(task, "_unpack", with_lasting_warehouse)

    def run(job, name, *first):
        given = "\n".join(tasks(jobs(workspace)[job])[name]["python_wheel_task"]["parameters"])
        # A new process cannot reach this one's warehouse, so the task is pointed at DuckDB.
        given = given.replace("/Workspace/lakemill/prod/releases", str(tmp_path)).replace("t=prod", "t=local")
        task.main([*first, *given.split("\n")])
        return capsys.readouterr().out

    with pytest.raises(TaskFailed, match=r"expire ended with status 1\. lakemill expire ended"):
        run("upkeep", "upkeep", "upkeep")
    assert "There is no warehouse yet" in capsys.readouterr().out
    (tmp_path / "from_the_scope").mkdir()
    (tmp_path / "from_the_scope" / "regions.csv").write_text("name\nNorth\nSouth\n")
    loaded = run("source_drop", "ingest")
    assert "regions" in loaded and "orders" not in loaded
    built = run("domain_shops", "validate", "dbt")
    assert "shops.regions built" in built and "orders" not in built
