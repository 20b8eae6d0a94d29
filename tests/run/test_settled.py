"""`run` gives dbt only the models that may have work, and must lose nothing by that."""

import pytest

from lakemill.pipeline.build import dbt
from tests.run.shop import change, line, open_shop
from tests.support.lake import Lake

ALL = {"shop__orders", "shop__people", "shop__totals"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return open_shop(Lake.create(tmp_path_factory.mktemp("settled")))


@pytest.fixture
def run(built, monkeypatch):
    """Runs, and gives the nodes that dbt ran, or None if it was not started."""
    invoke, outcomes = dbt.invoke, []
    monkeypatch.setattr(dbt, "invoke", lambda *given: outcomes.append(invoke(*given)) or outcomes[-1])

    def run(*arguments, expect=0):
        outcomes.clear()
        run.output = built.cli("run", *arguments, expect=expect).output
        return {result.node.name for result in outcomes[0].result} if outcomes else None

    run()
    return run


def test_only_what_a_load_reaches_goes_to_dbt(built, run):
    assert run() is None
    assert line(run.output, "shop.people") == "shop.people silver unchanged 1 1 0"
    change(built, "insert into orders values (4, 10)")
    assert run() == {"shop__orders", "shop__totals"}
    assert built.rows("select qty from shop_gold.totals") == [(21,)]
    assert line(run.output, "shop.people") == "shop.people silver unchanged 1 1 0"


def test_work_done_outside_a_run_is_seen(built, run):
    change(built, "insert into orders values (5, 100)")
    built.cli("ingest")
    built.build("shop.orders")
    built.rows("drop table shop_silver.people")
    assert run() == ALL
    assert line(run.output, "shop.people").startswith("shop.people silver built")
    assert line(run.output, "shop.totals").startswith("shop.totals gold built")


def test_a_new_salt_rebuilds_and_a_failure_is_tried_again(built, run):
    rules = "table,column,rule,argument,action\norders,qty,min,1,{}\npeople,name,hash,,\n"
    tables = "table,connection,object,keys,options\norders,db,orders,id,\npeople,db,people,id,columns=all\n"
    built.seed("shop", tables=tables, rules=rules.format("fail"))
    assert run(expect=1) == ALL
    assert run(expect=1) == {"shop__orders", "shop__totals"}
    before = built.rows("select name from shop_silver.people")
    built.rows("drop table ops_private.hash_key")
    run(expect=1)
    assert built.rows("select name from shop_silver.people") != before
    built.seed("shop", rules=rules.format("quarantine"))


@pytest.mark.parametrize(
    "path, text",
    [
        ("macros/own.sql", "{% macro own() %}{{ env_var('HOME', '') }}{% endmacro %}"),
        ("dbt_project.yml", "\non-run-end: select 1\n"),
    ],
)
def test_a_project_that_looks_outside_always_goes_to_dbt_whole(built, run, path, text):
    file = built.root / path
    before = file.read_bytes() if file.exists() else b""
    file.write_bytes(before + text.encode())
    run()
    assert run() >= ALL
    file.write_bytes(before)


def test_the_environment_and_a_damaged_record_count(built, run, monkeypatch):
    (built.project.work / "settled.json").write_text('{"format": 1, "proj', encoding="utf-8")
    assert run() == ALL
    monkeypatch.setenv("DBT_FULL_REFRESH", "true")
    run()
    assert line(run.output, "shop.people").startswith("shop.people silver built")


def test_tests_and_hand_written_models_always_run(built, run):
    built.write("models/shop/shop__names.sql", "select name from {{ ref('shop__people') }}")
    built.write("dbt_tests/few.sql", "select * from {{ ref('shop__orders') }} where qty > 0")
    run(expect=1)
    assert run(expect=1) == {"shop__names", "few", "shop__totals"}
    assert line(run.output, "shop.totals").startswith("shop.totals gold skipped")
