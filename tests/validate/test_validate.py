"""`lakemill validate`, with the real Great Expectations on DuckDB."""

import json
import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from lakemill.governance.retention.ops import expire_ops
from lakemill.pipeline.validate import validate
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.warehouse import connect, ops
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail

COLUMNS = {
    "id": "integer",
    "crop": "text",
    "kg": "decimal(10,2)",
    "order": "double",
    "day": "date",
    "ok": "boolean",
}
COLUMNS |= {"seen": "timestamptz", "wall": "timestamp", "_loaded_at": "timestamptz"}
LOTS = [
    (1, "corn", Decimal("10.10"), 0.1, date(2026, 1, 1), True),
    (2, "it's? 5%:x", Decimal("20.20"), 0.2, date(2026, 1, 2), True),
    (3, None, Decimal("30.30"), 0.3, date(2026, 1, 3), True),
    (4, "corn", None, None, None, None),
]
RULES = [
    ("lots,,row_count,4..4,,,", "passed"),
    ("lots,,row_count,5..,,,", "failed"),
    ("lots,,row_count,2..2,,,crop = 'corn'", "passed"),
    ("lots,,row_count,1..1,,,crop = 'it''s? 5%:x'", "passed"),
    ("lots,,row_count,1..,,,no_such > 1", "error"),
    ("lots,,row_count,3..3,,,id / (id - 1) > 0", "passed"),
    ("lots,,row_count,1..1,,,id % (id - 1) = 0", "passed"),
    ("lots,,row_count,2..2,,,day >= '2026-01-02'", "passed"),
    ("lots,,row_count,1..,,,crop > 5", "error"),
    ("lots,,row_count,1..,,,id", "error"),
    ("empty,,row_count,1..,,,", "failed"),
    ("history,,row_count,4..4,,,", "passed"),
    ("lots,,freshness,1h,,,", "passed"),
    ("lots,seen,freshness,4h,,,", "passed"),
    ("lots,seen,freshness,2h,,,", "failed"),
    ("lots,wall,freshness,4h,,,", "passed"),
    ("lots,wall,freshness,2h,,,", "failed"),
    ("lots,day,freshness,100y,,,", "passed"),
    ("lots,day,freshness,1s,,,", "failed"),
    ("lots,crop,freshness,1d,,,", "error"),
    ("empty,seen,freshness,1d,,,", "failed"),
    ("lots,kg,sum_between,60.6..60.6,,,", "passed"),
    ("lots,kg,sum_between,..60.59,,,", "failed"),
    ("lots,kg,avg_between,20..21,,,", "passed"),
    ("lots,Order,min_between,0.1..0.1,,,", "passed"),
    ("lots,day,max_between,2026-01-03..2026-01-03,,,", "passed"),
    ("lots,day,min_between,2026-01-02..,,,", "failed"),
    ("lots,seen,max_between,2020-01-01..,,,", "passed"),
    ("lots,crop,null_rate,25%,,,", "passed"),
    ("lots,crop,null_rate,24.9%,,,", "failed"),
    ("lots,kilos,null_rate,5%,,,", "error"),
    ("lots,kg,total_matches,history.kg,,,", "passed"),
    ("lots,order,total_matches,own.order,,,", "passed"),
    ("lots,kg,total_matches,twice.kg,49%,,", "failed"),
    ("twice,kg,total_matches,lots.kg,60.6,,", "passed"),
    ("empty,kg,total_matches,empty.kg,,,", "passed"),
    ("empty,kg,total_matches,lots.kg,,,", "failed"),
    ("lots,kg,total_matches,lots.nothing,,,", "error"),
    ("lots,crop,in_list,corn|it's? 5%:x,,,", "passed"),
    ("lots,crop,not_in_list,corn,,,", "failed"),
    ("lots,id,in_list,1|2|3|4,,,", "passed"),
    ("lots,ok,in_list,true,,,", "passed"),
    ("lots,day,in_list,2026-01-01|2026-01-02|2026-01-03,,,", "passed"),
    ("lots,kg,between,10.1..30.3,,,", "passed"),
    ("lots,day,min,2026-01-01,,,", "passed"),
    ("lots,wall,min,2026-01-01,,,", "passed"),
    ("lots,k*,max,30,,,", "failed"),
    ("lots,crop,max_length,10,,,", "passed"),
]
OWN = [
    ("expect_column_values_to_match_regex", {"column": "crop", "regex": "or|5%"}, "passed"),
    ("expect_column_values_to_not_match_regex", {"column": "crop", "regex": "^c"}, "failed"),
    ("expect_column_values_to_match_regex", {"column": "crop", "regex": "("}, "error"),
    ("expect_column_values_to_match_like_pattern", {"column": "crop", "like_pattern": "%"}, "passed"),
    ("expect_column_median_to_be_between", {"column": "id", "min_value": 2.5, "max_value": 2.5}, "passed"),
    ("expect_column_stdev_to_be_between", {"column": "id", "min_value": 1.29, "max_value": 1.3}, "passed"),
    ("expect_column_distinct_values_to_be_in_set", {"column": "crop", "value_set": ["corn"]}, "failed"),
    ("expect_column_unique_value_count_to_be_between", {"column": "crop", "min_value": 2}, "passed"),
    ("expect_column_pair_values_a_to_be_greater_than_b", {"column_A": "kg", "column_B": "order"}, "passed"),
    ("expect_compound_columns_to_be_unique", {"column_list": ["id", "crop"]}, "passed"),
    ("expect_column_values_to_be_of_type", {"column": "id", "type_": "BIGINT"}, "passed"),
    ("expect_table_row_count_to_equal_other_table", {"other_table_name": "other"}, "passed"),
    ("expect_column_values_to_be_between", {"column": 'a"b', "max_value": 4}, "passed"),
    ("expect_column_values_to_be_unique", {"column": 'a"b'}, "passed"),
    ("expect_column_values_to_be_in_set", {"column": 'a"b', "value_set": [1]}, "failed"),
    ("expect_column_to_exist", {"column": "absent"}, "failed"),
    (
        "unexpected_rows_expectation",
        {"unexpected_rows_query": "select * from {batch} where id > 4"},
        "passed",
    ),
    (
        "unexpected_rows_expectation",
        {"unexpected_rows_query": "select * from {batch} where id > 3"},
        "failed",
    ),
    ("unexpected_rows_expectation", {"unexpected_rows_query": "select nothing from {batch}"}, "error"),
    ("unexpected_rows_expectation", {"unexpected_rows_query": "select 1; delete from s_gold.own"}, "error"),
    ("expect_column_values_to_be_uniqe", {"column": "id"}, "error"),
    ("expect_column_values_to_be_between", {"column": "id", "minimum": 1}, "error"),
    ("expect_column_values_to_be_between", {"column": "crop", "min_value": 1}, "error"),
]


def prepare(lake, rules, tables="lots,db,t,id,"):
    lake.write("seeds/connections.csv", "connection,kind,location\ndb,sql,sqlite:///x.db\n")
    lake.seed("s", tables=f"table,connection,object,keys,history\n{tables}\n")
    set_rules(lake, rules)
    now = datetime.now(UTC)
    seen = now - timedelta(hours=3)
    lots = [dict(zip(COLUMNS, (*lot, seen, seen.replace(tzinfo=None), now), strict=True)) for lot in LOTS]
    versions = [lot | {"_is_current": current} for lot in lots for current in (True, False)]
    with connect(lake.project) as warehouse:
        ops.prepare(warehouse)
        for schema, name, rows in (
            ("s_silver", "lots", lots),
            ("s_silver", "empty", []),
            ("s_silver", "twice", lots * 2),
            ("s_silver", "history", versions),
            ("s_gold", "other", lots),
        ):
            warehouse.execute(f"create schema if not exists {schema}")
            warehouse.create(schema, name, COLUMNS | ({"_is_current": "boolean"} if rows is versions else {}))
            warehouse.insert(schema, name, rows)
        warehouse.create("s_gold", "own", COLUMNS | {'a"b': "integer"})
        warehouse.insert("s_gold", "own", [lot | {'a"b': lot["id"]} for lot in lots])
    return lake


def set_rules(lake, rules):
    lake.seed("s", rules="\n".join(["table,column,rule,argument,value,action,when", *rules]))


def execute(lake, sql):
    with connect(lake.project) as warehouse:
        warehouse.execute(sql)


@pytest.fixture(scope="module", params=["local", "dev"], ids=["duckdb", "databricks on sail"])
def judged(request, tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("validate"))
    lake.project = Project(lake.root, request.param)
    lake.write("models/s/s__own.sql", "select 1")
    suite = [{"type": type_, "kwargs": kwargs} for type_, kwargs, _ in OWN]
    lake.write("expectations/s/own.json", json.dumps({"name": "own", "expectations": suite}))
    with nullcontext() if request.param == "local" else databricks_on_sail(lake.root / "sail"):
        tables = "lots,db,t,ID,\nempty,db,t,,\ntwice,db,t,id,\nhistory,db,t,id,scd2"
        prepare(lake, [rule for rule, _ in RULES], tables)
        done = validate(lake.project, select_tables(lake.project), "run")
        assert lake.rows("select count(*) from ops.validations") == [(sum(len(t.results) for t in done),)]
    return {table.table: table.results for table in done}


@pytest.mark.parametrize("index", range(len(RULES)), ids=[rule for rule, _ in RULES])
def test_a_rule_gives_its_outcome(judged, index):
    rule, outcome = RULES[index]
    table = rule.partition(",")[0]
    position = sum(earlier.startswith(f"{table},") for earlier, _ in RULES[:index])
    result = [result for result in judged[table] if result.rule != "key"][position]
    assert (result.rule.split()[0], result.outcome) == (rule.split(",")[2], outcome), result


@pytest.mark.parametrize("index", range(len(OWN)))
def test_a_hand_written_expectation_gives_its_outcome(judged, index):
    result = judged["own"][index]
    assert (result.expectation, result.outcome) == (OWN[index][0], OWN[index][2]), result


def test_on_databricks_the_tables_share_their_statements(lake):
    lake.project = Project(lake.root, "dev")
    rules = ["*,kg,max,31,,,", "*,crop,in_list,corn|it's? 5%:x,,,", "*,,row_count_change,1,,,"]
    with databricks_on_sail(lake.root / "sail") as sail:
        prepare(lake, rules, "lots,db,t,id,\nempty,db,t,id|crop,\nhistory,db,t,id,scd2")
        validate(lake.project, select_tables(lake.project), "first")
        sail.statements.clear()
        done = validate(lake.project, select_tables(lake.project), "second")
        assert sum("s_silver`." in statement for statement in sail.statements) == 1
        assert len(sail.statements) == 5
    assert all(table.ok for table in done)
    assert [(table.table, table.results[-1].observed) for table in done] == [
        ("lots", "4"),
        ("empty", "0"),
        ("history", "4"),
    ]


def test_keys_are_unique_among_current_rows(judged):
    outcomes = {name: [r.outcome for r in results if r.rule == "key"] for name, results in judged.items()}
    assert outcomes["history"] == ["passed", "passed"]
    assert outcomes["twice"] == ["passed", "failed"]


def test_three_outcomes_are_told_apart_and_recorded(lake):
    prepare(lake, ["lots,,row_count,1..,,,", "lots,kg,max,30,,,", "lots,kgs,sum_between,1..,,,"])
    output = lake.cli("validate", expect=1).output
    assert "s.lots: failed: max 30 on kg: 1 of 4 rows break it, such as 30.3" in output
    assert 'error: sum_between 1.. on kgs: the table has no column named "kgs". Did you mean "kg"?' in output
    assert "3 passed, 1 failed, 1 could not run" in output
    assert lake.rows("select rule, outcome, observed from ops.validations where rule <> 'key'") == [
        ("row_count 1..", "passed", "4"),
        ("max 30", "failed", "1"),
        ("sum_between 1..", "error", ""),
    ]


def test_a_warning_is_shown_and_fails_nothing(lake):
    prepare(lake, ["lots,,row_count,9..,,warn,", "lots,kg,max,1,,warn,", "lots,kg,max,1,,,id = 9"])
    output = lake.cli("validate").output
    assert "warning: row_count 9..: found 4, and expected at least 9" in output
    assert "2 passed, 1 warned." in output


def test_a_hand_written_model_takes_table_rules_and_yaml_suites(lake):
    prepare(lake, ["own,,row_count,9..,,,"])
    lake.write("models/s/s__own.sql", "select 1")
    suite = """
        expectations:
          - {type: expect_column_values_to_be_unique, kwargs: {column: crop}, severity: warning}
    """
    lake.write("expectations/s/own.yml", suite)
    output = lake.cli("validate", "--select", "s.own", expect=1).output
    assert "s.own: failed: row_count 9.." in output
    assert "s.own: warning: expect_column_values_to_be_unique on crop: 2 of 4 rows" in output


def test_an_edited_rule_applies_without_sync(lake):
    prepare(lake, ["lots,,row_count,1..,,,"])
    lake.cli("sync")
    set_rules(lake, ["lots,,row_count,5..,,,"])
    assert "failed: row_count 5.." in lake.cli("validate", expect=1).output


def outcomes(lake, **options):
    (table,) = validate(lake.project, select_tables(lake.project), "run", **options)
    return [result.outcome for result in table.results if result.rule != "key"]


def test_a_broken_row_count_change_fails_until_it_is_accepted(lake):
    prepare(lake, ["lots,,row_count_change,25%,,,"])
    execute(lake, "insert into ops.builds (domain, table_name, built_at) values ('s', 'lots', now())")
    assert outcomes(lake) == ["passed"]
    execute(lake, "delete from s_silver.lots where id = 4")
    assert outcomes(lake) == ["passed"]
    execute(lake, "delete from s_silver.lots where id = 3")
    said = lake.cli("validate", expect=1).output
    assert "found 2, and expected at least 3 and at most 3" in said
    assert "--accept-change --select s.lots" in said
    assert outcomes(lake) == outcomes(lake, skip_unchanged=True) == ["failed"]

    execute(lake, "alter table s_silver.lots rename to away")
    assert outcomes(lake) == ["error"]
    execute(lake, "alter table s_silver.away rename to lots")
    set_rules(lake, ["lots,,row_count_change,30%,,,"])
    assert outcomes(lake) == ["failed"]

    with connect(lake.project) as warehouse:
        list(expire_ops(warehouse, None, datetime.now(UTC), dry_run=False))
    assert lake.rows("select count(distinct validated_at) from ops.validations") == [(2,)]
    assert outcomes(lake) == ["failed"]

    assert "accepted: found 2" in lake.cli("validate", "--accept-change").output
    assert outcomes(lake) == ["passed"]
    execute(lake, "delete from s_silver.lots where id = 2")
    assert outcomes(lake) == ["failed"]


def test_each_row_count_change_has_its_own_baseline(lake):
    rules = ["0,,warn,", "1,,,", "0,,,crop = 'corn'"]
    prepare(lake, [f"lots,,row_count_change,{rule}" for rule in rules])
    assert outcomes(lake) == ["passed"] * 3
    for id_ in (2, 3):
        execute(lake, f"delete from s_silver.lots where id = {id_}")
        assert outcomes(lake) == outcomes(lake) == ["failed", "passed", "passed"]


def test_a_retried_run_publishes_only_once_the_count_is_accepted(lake):
    def run(rows, *flags, expect=0):
        lake.write("in/lots.csv", "id\n" + "".join(f"{n}\n" for n in range(rows)))
        lake.cli("run", *flags, expect=expect)
        (copy,) = (lake.root / "out").rglob("*.csv")
        return len(copy.read_text("utf-8").splitlines()) - 1

    lake.write(
        "seeds/connections.csv", "connection,kind,location,options\nin,files,in,settle=0s\nout,files,out,\n"
    )
    lake.seed(
        "s",
        tables="table,connection,object,keys,load\nlots,in,lots.csv,id,full\n",
        marts="mart,kind,name,expression,options\nall_lots,from,l,lots,publish=csv:out\nall_lots,column,id,l.id,\n",
    )
    set_rules(lake, ["lots,,row_count_change,10%,,,"])
    assert [run(10), run(15, expect=1), run(15, expect=1), run(15, "--accept-shrink")] == [10, 10, 10, 15]


def test_a_check_covers_only_rows_from_after_its_column_came(lake):
    lake.write("seeds/connections.csv", "connection,kind,location,options\nin,files,in,settle=0s\n")
    lake.seed("s", tables="table,connection,object,keys,load\nlots,in,*.csv,id,incremental\n")
    lake.write("in/1.csv", "id,kg\n1,5\n")
    lake.cli("ingest")
    lake.write("in/2.csv", "id,kg,crop\n2,6,corn\n")
    lake.cli("ingest")
    set_rules(lake, ["lots,crop,not_null,,,,"])
    lake.cli("run")
    assert lake.rows("select crop from s_silver.lots order by id") == [(None,), ("corn",)]
    execute(lake, "update s_silver.lots set crop = null")
    assert "not_null on crop: 1 of 1 rows break it" in lake.cli("validate", expect=1).output


@pytest.mark.parametrize("target", ["local", "dev"], ids=["duckdb", "databricks on sail"])
def test_a_run_tests_only_the_written_keys_for_uniqueness(lake, target):
    def add(id_, load, build=None, wrote_from=None):
        execute(lake, f"insert into s_silver.new values ({id_}, 'a', {load * 2**36})")
        if build:
            row = {"domain": "s", "table_name": "new", "build": build, "status": "built"}
            state = {"built_at": datetime.now(UTC), "state": json.dumps({"wrote_from": wrote_from})}
            with connect(lake.project) as warehouse:
                warehouse.insert("ops", "builds", [row | state])

    def unique(skip_unchanged=True):
        (table,) = validate(lake.project, select_tables(lake.project), "run", skip_unchanged=skip_unchanged)
        return table.results[-1].message.partition(" break")[0] or "passed"

    lake.project = Project(lake.root, target)
    with nullcontext() if target == "local" else databricks_on_sail(lake.root / "sail"):
        prepare(lake, [], "new,db,t,id|crop,")
        with connect(lake.project) as warehouse:
            warehouse.create("s_silver", "new", {"id": "integer", "crop": "text", "_row": "integer"})
        add(1, load=1, build=1)
        assert unique() == "passed"
        # No build wrote this repeat, so only a full validation reads it. A run then does not forget it.
        add(1, load=1)
        add(2, load=2, build=2, wrote_from=2)
        assert [unique(), unique(skip_unchanged=False), unique()] == ["passed", "2 of 3 rows", "2 of 3 rows"]
        execute(lake, "delete from s_silver.new where id = 1")
        assert unique() == "passed"
        add(2, load=3, build=3, wrote_from=3)
        add(4, load=4, build=4, wrote_from=4)
        assert unique() == "2 of 3 rows"


def test_a_build_records_the_oldest_load_that_it_writes(lake):
    lake.write("seeds/connections.csv", "connection,kind,location,options\nin,files,in,settle=0s\n")
    lake.seed("s", tables="table,connection,object,keys,load,history\nlots,in,*.csv,id,incremental,scd1\n")
    # The last edit brings back a row of the first load.
    for name, rows in (("1", "1,5\n2,5\n"), ("2", "1,6\n3,6\n"), ("2", "3,6\n")):
        lake.write(f"in/{name}.csv", f"id,kg\n{rows}")
        lake.cli("run")
    assert lake.rows("select kg from s_silver.lots where id = 1") == [("5",)]
    assert lake.rows("select state ->> 'wrote_from' from ops.builds order by build") == [
        (None,),
        ("2",),
        ("1",),
    ]
    assert lake.rows("select distinct build from ops.validations order by 1") == [(1,), (2,), (3,)]


def test_an_unbuilt_table_and_an_unreadable_suite_are_errors(lake):
    prepare(lake, [], "lots,db,t,id,\nlater,db,t,id,")
    lake.write("expectations/s/lots.extra.yml", "expectations:\n  - column: id\n")
    output = lake.cli("validate", expect=1).output
    assert "s_silver.later is not built yet" in output
    assert 'lots.extra.yml: expectation 1 needs a "type"' in output


def test_only_a_passed_and_unchanged_table_is_skipped(lake):
    def skipped():
        return validate(lake.project, select_tables(lake.project), "run", skip_unchanged=True)[0].skipped

    build = "insert into ops.builds (domain, table_name, built_at) values ('s', 'lots', now())"
    prepare(lake, ["lots,,row_count,1..,,,"])
    execute(lake, build)
    assert [skipped(), skipped(), skipped()] == [False, True, True]
    execute(lake, build)
    assert [skipped(), skipped()] == [False, True]
    for rule in ("lots,,row_count,9..,,,", "lots,,freshness,1d,,,"):
        set_rules(lake, [rule])
        assert [skipped(), skipped()] == [False, False]


def test_plain_great_expectations_runs_the_committed_suite_to_the_same_verdicts(lake):
    import duckdb
    import great_expectations as gx

    rules = ["lots,,row_count_change,5%,,warn,", "lots,k*,between,0..25,,,", "lots,day,min,2026-01-01,,,"]
    prepare(lake, rules)
    lake.cli("sync")
    ours = outcomes(lake)
    assert ours == ["passed", "failed", "passed"]

    text = (lake.root / "expectations/s/lots.generated.json").read_text(encoding="utf-8")
    suite = gx.ExpectationSuite(**json.loads(text))
    with duckdb.connect(lake.project.database, read_only=True) as connection:
        lots = connection.sql("from s_silver.lots").df(date_as_object=True)
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(lots)
    bounds = {"row_count_change_2_min_value": 4, "row_count_change_2_max_value": 4}
    results = batch.validate(suite, expectation_parameters=bounds).results
    assert {result.expectation_config.meta["rule"]: result.success for result in results} == {
        "key": True,
        "row_count_change 5%": True,
        "between 0..25": False,
        "min 2026-01-01": True,
    }


def test_the_committed_suite_follows_the_seeds_and_the_real_columns(lake):
    prepare(lake, ["lots,k*,max,99,,,"])
    lake.cli("sync")
    path = lake.root / "expectations/s/lots.generated.json"
    assert '"column": "kg"' not in path.read_text("utf-8")
    assert outcomes(lake) == ["passed"]
    written = path.read_text("utf-8")
    assert '"column": "kg", "max_value": 99' in written
    for edited in (written.replace("99", "1"), "<<<<<<< HEAD\n" + written):
        path.write_text(edited, "utf-8")
        assert outcomes(lake) == ["passed"]
        assert path.read_text("utf-8") == written
    lake.project.database.unlink()
    lake.cli("sync", "--check")


def test_great_expectations_is_not_imported_when_nothing_is_due(lake):
    prepare(lake, [])
    execute(lake, "insert into ops.builds (domain, table_name, built_at) values ('s', 'lots', now())")
    outcomes(lake)
    script = """if True:
        import sys
        from lakemill.pipeline.validate import validate
        from lakemill.project import Project
        from lakemill.seeds import select_tables

        (table,) = validate(Project.find(), select_tables(Project.find()), "run", skip_unchanged=True)
        assert table.skipped and "great_expectations" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=lake.root, check=True)
