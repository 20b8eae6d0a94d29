"""`lakemill migrate` through the Databricks connector's path, on Sail."""

import threading
from dataclasses import replace

import pytest

from lakemill.databricks.migrate import migrate
from lakemill.warehouse import connect, lease
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail
from tests.support.sail_connector import Cursor


class Killed(BaseException):
    """Nothing catches it, and nothing more is sent after it."""


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    with databricks_on_sail(tmp_path_factory.mktemp("sail")) as sail:
        yield sail


def on(lake: Lake, target):
    def cli(*arguments, expect=0):
        return lake.cli("migrate", *arguments, "--target", target, expect=expect).output

    def numbers():
        with connect(replace(lake.project, target=target)) as warehouse:
            return [row["n"] for row in warehouse.rows("select n from s.log order by n")]

    lake.write("migrations/V1__log.sql", "create schema s; create table ${catalog}.s.log (n int) using delta")
    return cli, numbers


def test_a_failed_script_resumes_and_a_block_is_sent_whole(lake, sail):
    cli, numbers = on(lake, "dev")
    block = "BEGIN\n  insert into s.log values (length('a;b'));\nEND"
    two = "insert into s.log values (1); insert into s.log values (2);\n"
    lake.write("migrations/V2__rows.databricks.sql", f"{two}{block};\n-- the end; really")
    assert "statement 3 failed" in cli(expect=1)  # Sail has no blocks
    assert block in sail.statements and all(map(str.strip, sail.statements))
    lake.write("migrations/V2__rows.databricks.sql", f"{two}insert into s.log values (length('a;b'))")
    assert "from statement 3" in cli()
    assert numbers() == [1, 2, 3]
    assert cli("status").count(" applied ") == 2


def test_after_a_crash_the_lock_runs_out_and_the_statement_is_in_doubt(lake, sail, monkeypatch):
    cli, numbers = on(lake, "test")
    lake.write("migrations/V2__rows.sql", "insert into s.log values (1); insert into s.log values (2)")
    real, dead = Cursor.execute, []

    def dying(cursor, sql, parameters=None):
        if not dead:
            real(cursor, sql, parameters)
        if dead or sql == "insert into s.log values (1)":
            dead.append(sql)
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Cursor, "execute", dying)
        cli()
    assert "The migrate lock is held by" in cli("--wait", "0", expect=1)
    monkeypatch.setattr(lease, "NOW", f"({lease.NOW} + {lease.SECONDS + 2})")
    assert "V2__rows.sql: a run died during statement 1" in cli(expect=1)
    cli("resolve", "V2", "--done")
    cli()
    assert numbers() == [1, 2]


def test_two_runners_run_a_script_once(lake, sail, monkeypatch):
    _, numbers = on(lake, "prod")
    lake.write("migrations/V2__row.sql", "insert into s.log values (1)")
    monkeypatch.setattr(lease, "POLL", 0.5)
    project, ran = replace(lake.project, target="prod"), []
    connect(project).__enter__()  # the stand-in makes a target's session on first use
    runners = [threading.Thread(target=lambda: ran.append(len(migrate(project)))) for _ in range(2)]
    for runner in runners:
        runner.start()
    for runner in runners:
        runner.join()
    assert (sorted(ran), numbers()) == ([0, 2], [1])
