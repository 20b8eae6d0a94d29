import os
import shutil
import subprocess
import sys

import pytest

from lakemill.pipeline.ingest import Loaded
from lakemill.pipeline.run.summary import describe_loads
from lakemill.warehouse import connect
from lakemill.warehouse.lock import exclusive
from tests.run.shop import change, line, open_shop
from tests.support.lake import Lake


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Lake.create(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def shop(folder):
    """A new shop each time, in one folder, so that dbt parses the macros once."""
    for name in ("warehouse", "seeds", ".lakemill", "expectations"):
        shutil.rmtree(folder.root / name, ignore_errors=True)
    (folder.root / "shop.db").unlink(missing_ok=True)
    return open_shop(folder)


def test_a_run_from_source_to_summary(shop):
    output = shop.cli("run").output
    assert line(output, "shop.orders") == "shop.orders silver built 3 2 1 qty: min 1 (1)"
    assert line(output, "shop.totals").startswith("shop.totals gold built")

    change(shop, "alter table orders add column note text; update orders set qty = 4 where id = 3")
    output = shop.cli("run").output
    assert line(output, "shop.orders") == "shop.orders silver built 3 3 0"
    assert line(output, "shop.people") == "shop.people silver unchanged 1 1 0"
    assert "shop.orders: note added" in output

    change(shop, "drop table orders; insert into people values (2, 'Bo')")
    output = shop.cli("run", expect=1).output
    assert line(output, "shop.orders") == "shop.orders silver failed 0 3 0"
    assert line(output, "shop.people") == "shop.people silver built 2 2 0"
    assert line(output, "shop.totals").startswith("shop.totals gold skipped")
    assert shop.rows("select status, tables_built, tables_failed from ops.runs order by started_at") == [
        ("succeeded", 3, 0),
        ("succeeded", 2, 0),
        ("failed", 1, 1),
    ]
    assert shop.rows("select count(*) from ops.builds anti join ops.runs using (run_id)") == [(0,)]


def test_the_summary_names_an_idle_rule_and_a_table_that_left_the_seeds(shop):
    shop.seed("shop", rules="table,column,rule\norders,*_emial,lower\n*,*_email,lower\n")
    first = shop.cli("run").output
    assert "No longer" not in first
    assert '"*_emial" matches no column, so its rule lower does nothing' in first
    assert "*_email" not in first
    shop.seed("shop", tables="table,connection,object,keys\norders,db,orders,id\n")
    assert "not kept up to date: shop_bronze.people, shop_silver.people" in shop.cli("run").output
    assert shop.rows("select name from shop_silver.people") == [("Al",)]
    with connect(shop.project) as warehouse:
        for layer in ("bronze", "silver", "quarantine"):
            warehouse.execute(f"drop table shop_{layer}.people")
    assert "No longer" not in shop.cli("run").output


def test_a_source_that_is_down_holds_back_no_other_source_of_its_table(shop):
    shop.seed(
        "shop",
        tables="table,connection,object,keys,options\n"
        "orders,db,north,nr,source=north\norders,db,orders,id,source=south\n",
        columns="table,column,source_column,connection\norders,id,nr,north\n",
    )
    assert 'no table "north"' in shop.cli("run", expect=1).output
    assert shop.rows("select qty from shop_gold.totals") == [(11,)]
    change(shop, "create table north (nr integer, qty integer); insert into north values (1, 100)")
    shop.cli("run")
    assert shop.rows("select qty from shop_gold.totals") == [(111,)]


def test_a_table_that_breaks_an_expectation_fails_the_run(shop):
    shop.seed("shop", rules="table,rule,argument\npeople,row_count,5..9\n")
    output = shop.cli("run", "--select", "shop.people", expect=1).output
    assert line(output, "shop.people").startswith("shop.people silver failed")
    assert "row_count" in output


def test_bad_seeds_stop_before_anything_is_loaded(shop):
    shop.seed("shop", rules="table,column,rule\norders,qty,not_nul\n")
    assert "shop_rules.csv:2" in shop.cli("run", expect=2).output
    assert not shop.project.database.exists()


def test_a_project_with_no_tables(lake):
    assert "no tables yet" in lake.cli("run").output


@pytest.mark.parametrize("flags", ["--interval 5s", "--continuous --reload", "--continuous --interval soon"])
def test_bad_usage(lake, flags):
    lake.cli("run", *flags.split(), expect=2)


def test_a_second_run_waits_and_then_refuses(shop):
    with exclusive(shop.project):
        refused = shop.shell("lakemill", "ingest", expect=1, env=os.environ | {"LAKEMILL_LOCK_WAIT": "0.1"})
        assert "nothing was done" in refused.output
        command = [sys.executable, "-m", "lakemill", "ingest"]
        second = subprocess.Popen(command, cwd=shop.root, stderr=subprocess.PIPE, text=True)
        assert "Waiting up to 60 s" in second.stderr.readline()
    second.communicate()
    assert second.returncode == 0


def test_a_run_waits_for_a_reader_to_close_the_warehouse(shop):
    shop.cli("ingest")
    with connect(shop.project, read_only=True):
        command = [sys.executable, "-m", "lakemill", "ingest"]
        waiting = subprocess.Popen(command, cwd=shop.root, stderr=subprocess.PIPE, text=True)
        assert "has the warehouse open" in waiting.stderr.readline()
    waiting.communicate()
    assert waiting.returncode == 0


def test_the_summary_stays_short_and_names_what_failed():
    loads = [Loaded("d", f"t{number}", "db", "unchanged") for number in range(5000)]
    loads += [Loaded("e", f"t{number}", "db", "failed", message="No route.") for number in range(500)]
    loads.append(Loaded("z", "odd", "db", "held", message="It would shrink.\x1b[2J"))
    text = describe_loads(loads)
    assert len(text.splitlines()) < 80
    assert "and 490 more: No route." in text
    assert "z.odd: It would shrink." in text
    assert "\x1b" not in text
