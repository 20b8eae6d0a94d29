"""`lakemill migrate` on DuckDB."""

import signal
import subprocess
import sys
import time

import pytest

from lakemill.warehouse.duck import DuckWarehouse

LOG = "create table log (n integer, note varchar);"


def script(lake, name, text):
    return lake.write(f"migrations/{name}.sql", text)


def logged(lake):
    return [n for (n,) in lake.rows("select n from log order by rowid")]


def start(lake):
    command = [sys.executable, "-m", "lakemill", "migrate"]
    return subprocess.Popen(
        command, cwd=lake.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def test_scripts_run_once_in_numeric_order_and_repeatable_ones_when_changed(lake):
    script(lake, "V1__log", LOG)
    script(lake, "V10__ten", "insert into log values (10, '')")
    script(lake, "later/V2__two", "insert into log values (2, '')")
    script(lake, "V2.1__between", "insert into log values (3, '')")
    script(lake, "R__again", "insert into log values (100, '')")
    lake.cli("migrate")
    assert "up to date" in lake.cli("migrate").output
    script(lake, "R__again", "insert into log values (101, '')")
    lake.cli("migrate")
    assert logged(lake) == [2, 3, 10, 100, 101]
    assert lake.cli("migrate", "status").output.count(" applied ") == 5


def test_a_dry_run_shows_the_statements_and_creates_nothing(lake):
    script(lake, "V1__log", LOG)
    assert "create table log" in lake.cli("migrate", "--dry-run").output
    assert "pending" in lake.cli("migrate", "status").output
    assert not (lake.root / "warehouse").exists()


def test_a_block_a_literal_semicolon_and_a_last_comment(lake):
    body = "insert into log values (1, 'a;b');\n insert into log values (2, 'end');"
    script(lake, "V1__block", f"{LOG}\nBEGIN\n{body}\nEND;;\n-- so; it ends")
    lake.cli("migrate")
    assert lake.rows("from log") == [(1, "a;b"), (2, "end")]
    assert lake.rows("select statement from ops.migrations order by entry") == [(1,), (2,), (0,)]


def test_a_failed_script_resumes_at_the_failed_statement_in_its_own_session(lake):
    first = "create schema s; use s; create table log (n integer); insert into log values (1);\n"
    script(lake, "V1__steps", first + "insert into lgo values (2); insert into log values (3)")
    script(lake, "V2__next", "create table plain (n integer)")
    assert "V1__steps.sql:2: statement 5 failed" in lake.cli("migrate", expect=1).output
    assert "stopped at statement 5" in lake.cli("migrate", "status", expect=1).output

    script(lake, "V1__steps", first.replace("(1)", "(9)") + "insert into log values (2)")
    assert "statement 4 already ran" in lake.cli("migrate", expect=1).output

    script(
        lake, "V1__steps", "-- mended\n" + first + "insert into log values (2); insert into log values (3)"
    )
    assert "from statement 5" in lake.cli("migrate").output
    assert lake.rows("from s.log") == [(1,), (2,), (3,)]
    assert lake.rows("from main.plain") == []
    detail = lake.cli("migrate", "status", "V1").output
    assert "failed" in detail and "lgo" in detail


def test_a_transaction_of_the_scripts_own_fails_and_resumes_as_one(lake):
    text = LOG + "begin; insert into log values (1, ''); insert into {} values (2, ''); commit;"
    script(lake, "V1__both", text.format("lgo"))
    lake.cli("migrate", expect=1)
    assert logged(lake) == []
    script(lake, "V1__both", text.format("log"))
    lake.cli("migrate")
    assert logged(lake) == [1, 2]


def test_a_failure_at_commit_is_reported_as_itself(lake):
    script(
        lake, "V1__key", "create table k (n integer primary key); insert into k values (1), (1); checkpoint"
    )
    assert "statement 2 failed" in lake.cli("migrate", expect=1).output
    lake.cli("migrate", "resolve", "V1", "--done")
    assert "from statement 3" in lake.cli("migrate").output


def test_edited_missing_and_out_of_order_scripts_are_all_refused_by_name(lake):
    script(lake, "V1__log", LOG)
    gone = script(lake, "V3__gone", "select 1")
    script(lake, "V5__five", "select 5")
    lake.cli("migrate")
    script(lake, "V1__log", LOG + " -- a remark")
    gone.unlink()
    script(lake, "V4__late", "insert into log values (4, '')")
    script(lake, "V6__new", "insert into log values (6, '')")
    output = lake.cli("migrate", expect=1).output
    assert "V1__log.sql: it was edited" in output
    assert "V3__gone.sql: it ran here, but the file is gone" in output
    assert "V4__late.sql: it is out of order, since V5" in output
    assert logged(lake) == []

    lake.cli("migrate", "resolve", "V1", "--done")
    lake.cli("migrate", "resolve", "V3__gone.sql", "--done")
    lake.cli("migrate", "--out-of-order")
    assert logged(lake) == [4, 6]
    lake.cli("migrate", "status")


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\r\n", "utf-8"), ("\r", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_saving_a_script_another_way_is_no_edit(lake, ending, encoding):
    text = f"{LOG}\ninsert into log values (1, 'Köln\nBonn');\n"
    script(lake, "V1__log", text.replace("\n", ending).encode(encoding))
    lake.cli("migrate")
    script(lake, "V1__log", text.rstrip().encode())
    assert "up to date" in lake.cli("migrate").output
    assert lake.rows("select note from log") == [("Köln\nBonn",)]


def test_placeholders_and_engine_files(lake, monkeypatch):
    lake.write("migrations/placeholders.toml", 'who = "all"\n[local]\nwho = "a;b"\n[prod]\nwho = "few"\n')
    script(lake, "V1__log", "this is for other engines")
    script(lake, "V1__log.duckdb", LOG)
    script(lake, "V2__grants.databricks", "grant select on table log to `x`")
    script(
        lake, "R__note", "-- ${unset}\ninsert into ${catalog}.main.log values (1, '${who} ${target} $${who}')"
    )
    lake.cli("migrate")
    monkeypatch.setenv("LAKEMILL_PLACEHOLDER_WHO", "hunter2")
    lake.cli("migrate")
    assert lake.rows("select note from log") == [("a;b local ${who}",), ("hunter2 local ${who}",)]

    script(lake, "V3__leak", "select cast('${who}' as integer)")
    assert "hunter2" not in lake.cli("migrate", expect=1).output
    assert "hunter2" not in str(lake.rows("from ops.migrations"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("V2_one_underscore", "select 1", "would never run"),
        ("V2__unsaved", "", "V2__unsaved.sql: it is empty"),
        ("V01__twin", "select 1", "is V1 too"),
        ("V2__open", "select 1;\nselect 'a", "V2__open.sql:2: a quote or comment"),
        ("V2__block", "begin select 1;", "this BEGIN has no END"),
        ("V2__open", "begin; select 1;", "never committed"),
        ("V2__unset", "select\n'${nobody}'", "V2__unset.sql:2: ${nobody} has no value for local"),
    ],
)
def test_a_bad_script_stops_the_run_before_any_script_runs(lake, name, text, message):
    script(lake, "V1__log", LOG)
    script(lake, name, text)
    assert message in lake.cli("migrate", expect=2).output
    assert lake.rows("from information_schema.tables where table_name = 'log'") == []


def test_a_baseline_skips_what_an_existing_warehouse_has(lake):
    lake.rows(LOG)
    script(lake, "V1__log", LOG)
    script(lake, "V2__row", "insert into log values (2, '')")
    lake.cli("migrate", expect=1)
    assert "would skip" in lake.cli("migrate", "--dry-run", "baseline", "1").output
    lake.cli("migrate", expect=1)
    lake.cli("migrate", "baseline", "1")
    lake.cli("migrate")
    lake.cli("migrate", "baseline", "1")
    assert logged(lake) == [2]
    assert "already has a ledger" in lake.cli("migrate", "baseline", "2", expect=1).output


def test_a_newer_ledger_is_refused(lake):
    script(lake, "V1__log", LOG)
    lake.cli("migrate")
    lake.rows("update ops.migrations set format = 2")
    assert "newer lakemill" in lake.cli("migrate", expect=1).output


def test_one_new_script_costs_the_same_statements_after_1_or_1000(lake, monkeypatch):
    sent = []
    for method in ("execute", "batches", "columns"):
        real = getattr(DuckWarehouse, method)
        monkeypatch.setattr(DuckWarehouse, method, lambda *a, real=real: sent.append(a[1]) or real(*a))

    def cost(number):
        script(lake, f"V{number}__new", f"create table t{number} (n integer)")
        sent.clear()
        lake.cli("migrate")
        return sum(not sql.startswith("set ") for sql in sent)  # a session's settings read nothing

    cost(1)
    few = cost(2)
    # The same text has the same checksum, so the ledger of 998 more runs can be written in one go.
    for number in range(3, 1001):
        script(lake, f"V{number}__old", "create table t1 (n integer)")
    lake.rows(
        "insert into ops.migrations select m.* replace (entry + 10 * n as entry, 'V' || n as script)"
        " from ops.migrations as m, range(3, 1001) as r(n) where script = 'V1'"
    )
    assert cost(1001) == few <= 14


def test_a_process_imports_the_parser_only_for_a_new_script(lake):
    script(lake, "V1__log", LOG)
    for is_new in (True, False):
        imports = lake.shell("python", "-X", "importtime", "-m", "lakemill", "migrate").output.split()
        assert "duckdb" in imports
        assert ("sqlglot" in imports) == is_new
    assert logged(lake) == []


def test_two_runners_run_a_script_once(lake):
    script(lake, "V1__log", LOG + "".join(f"insert into log values ({n}, '');" for n in range(40)))
    runners = [start(lake), start(lake)]
    outputs = sorted(runner.communicate()[0] for runner in runners)
    assert [runner.returncode for runner in runners] == [0, 0], outputs
    assert outputs[0].startswith("applied") and "up to date" in outputs[1]
    assert logged(lake) == list(range(40))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
def test_kill_9_frees_the_lock_and_neither_loses_nor_repeats_a_statement(lake):
    script(lake, "V0__log", LOG)
    for number in range(1, 13):
        rows = range(number * 10 - 10, number * 10)
        script(lake, f"V{number}__rows", "".join(f"insert into log values ({n}, '');" for n in rows))
    for delay in (0.0, 0.013, 0.031):
        with start(lake) as runner:
            assert runner.stdout.readline().startswith("applied")
            time.sleep(delay)
            runner.kill()
        assert runner.returncode == -signal.SIGKILL
    assert len(logged(lake)) < 120
    lake.cli("migrate", "--wait", "0")
    assert logged(lake) == list(range(120))
