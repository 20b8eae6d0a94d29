"""What must stay out of Databricks' query history, on Sail."""

import os
from dataclasses import replace

import pyarrow as pa
import pytest

from lakemill.warehouse import WarehouseError, connect, volumes
from lakemill.warehouse.base import Secret
from lakemill.warehouse.salt import keep_salt
from tests.support.sail import databricks_on_sail


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    with databricks_on_sail(tmp_path_factory.mktemp("sail")) as sail:
        yield sail


def test_the_hash_key_reaches_its_table_and_not_the_history(lake, sail):
    with connect(replace(lake.project, target="dev")) as warehouse:
        keep_salt(warehouse, "sixteen letters!")
        keep_salt(warehouse, "sixteen letters!")
        (stored,) = warehouse.rows("select * from ops_private.hash_key")
    assert bytes(byte ^ 0x36 for byte in bytes.fromhex(stored["inner_pad"])).startswith(b"sixteen letters!")
    history = "\n".join(sail.statements)
    assert stored["inner_pad"] not in history and stored["outer_pad"] not in history


@pytest.mark.parametrize("target", ["local", "test"])
def test_secrets_and_private_rows_come_back_as_given(lake, sail, target):
    names = ["O'Hara ? \\", "Zoë\n${x}"]
    with connect(replace(lake.project, target=target)) as warehouse:
        given = [Secret(names[0]), 7, Secret(names[1])]
        assert warehouse.rows("select ? as a, ? as n, ? as b", given) == [
            {"a": names[0], "n": 7, "b": names[1]}
        ]
        with warehouse.private_rows(pa.table({"name": names})) as relation:
            assert [row["name"] for row in warehouse.rows(f"select name from {relation} as given")] == names
    assert not any("Hara" in sql or "Zo" in sql for sql in sail.statements)


def test_no_file_outlasts_a_failed_statement_or_a_killed_run(lake, sail):
    folder = sail.folder / "prod/Volumes/main/ops_private/transfer"
    folder.mkdir(parents=True)
    for name in (f"{volumes._machine()}_0_killed", "elsewhere_1_old", "elsewhere_1_running"):
        (folder / name).touch()
    os.utime(folder / "elsewhere_1_old", (0, 0))
    with connect(replace(lake.project, target="prod")) as warehouse, pytest.raises(WarehouseError):
        warehouse.rows("select ? from no_such_table", [Secret("Ana")])
    assert [file.name for file in folder.iterdir()] == ["elsewhere_1_running"]
