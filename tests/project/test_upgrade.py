"""What the last release made goes on under this code, with the same rows and the same history."""

import io
import os
import shutil
import subprocess
import tarfile

import pytest

from tests.project.test_dbt_versions import contents
from tests.support.lake import REPOSITORY, Lake
from tests.support.needs import missing

RELEASE = "f30df22"
ERASED = "select count(*) from shipping_bronze.customers where customer_no like '%103'"
OWN_RULE = """
{% macro check_at_most(column, rule) -%}
    {{ column.sql }} <= {{ typed_literal(rule.argument, column.type, rule) }}
{%- endmacro %}
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The example after two days, an erasure and a backup."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        missing(f"the commit {RELEASE}", "git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as code:
        code.extractall(folder / "code", filter="data")
    old = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(folder / "code" / p) for p in ("src", "ingestion")),
    }
    Lake(folder).shell("python", "-m", "lakemill", "init", "demo", env=old)
    demo = Lake(folder / "demo")
    assert (demo.root / "macros/lakemill/seeds/read_seed.sql").exists()
    demo.write("macros/own/at_most.sql", OWN_RULE)
    demo.write("macros/own/catalogue.toml", '[at_most]\nstage = "check"\nargument = "value"\n')
    with (demo.root / "seeds/production/production_rules.csv").open("a") as rules:
        rules.write("lots,gross_kg,at_most,20000,,warn,,,,\ngrowers,iban,hash,,,,,,,\n")
    erase = "erase shipping.customers --key customer_number=00103 --cascade --yes"
    for command in ("run", "example --day 2", "run", erase, f"backup {folder / 'safe'}"):
        demo.shell("python", "-m", "lakemill", *command.split(), env=old)
    return demo


def test_a_project_its_warehouse_its_erasure_and_its_backup_go_on(made, tmp_path):
    before = contents(made)
    assert len(before["production_silver.varieties"]) > len(
        made.rows("from production_silver.varieties where _is_current")
    )

    said = made.cli("check", expect=2).output
    assert (
        said == "macros/own/at_most.sql:2: typed_literal is in the package lakemill. "
        "Write lakemill.typed_literal(...).\n"
    )
    made.write("macros/own/at_most.sql", OWN_RULE.replace("typed_literal", "lakemill.typed_literal"))
    made.cli("sync")
    assert not (made.root / "macros/lakemill/seeds").exists()
    assert "Run `lakemill ingest` first" in made.shell("dbt", "build", expect=1).output

    fresh = Lake(shutil.copytree(made.root, tmp_path / "fresh", symlinks=True))
    shutil.rmtree(fresh.root / "warehouse")
    fresh.cli("restore", made.root.parent / "safe")
    for lake in (made, fresh):
        lake.cli("run")
        assert contents(lake) == before

    made.cli("run", "--reload", "--select", "shipping")
    assert made.rows(ERASED) == [(0,)]
    made.cli("backup", made.root.parent / "safe")
