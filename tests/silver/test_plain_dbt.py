"""`dbt build` with no other step, as an engineer runs it after editing a seed."""

import os
import shutil

import pytest

from tests.support.lake import Lake

RULES = "table,column,rule,argument\nlots,kg,min,0\n"
BROKEN = {
    "unclosed": (b'table,column,rule,argument\nlots,kg,min,"5\nlots,kg,max,6\n', "never closed"),
    "surplus": (b"table,column,rule,argument\nlots,kg,min,5,5\n", "rules.csv:2: the row has 5 cells"),
    "rule": (b"table,column,rule\n\nlots,kg,not_nul\n", 'rules.csv:3: no rule named "not_nul"'),
    "table": (b"table,column,rule\nlot,kg,not_null\n", 'no table named "lot"'),
    "column": (b"table,column,rule\nlots,kilo,not_null\n", 'lots has no column named "kilo"'),
    "action": (b"table,column,rule,action\nlots,kg,not_null,wran\n", 'no action named "wran"'),
    "header": (b"table,column,rule,acton\nlots,kg,not_null,fail\n", 'Did you mean "action"'),
    "clock": (b"table,rule,argument\nlots,check,now() > _loaded_at\n", "reads the clock"),
    "escape": (b"table,rule,argument\nlots,check,true) or (true\n", "not valid SQL"),
    "nothing": (b"table,rule,argument\nlots,check,kg <> NULL\n", "nothing equals null"),
    "power": (b"table,rule,argument\nlots,check,kg ^ 2 > 1\n", "Write power(a, b)"),
    "share": (b"table,column,rule,limit\nlots,kg,not_null,0.1\n", "Write a number of rows"),
    "commas": (b"table,column,rule,argument\nlots,town,in_list,Ulm;Bonn\n", "a list of one item"),
    "misspelt": (
        b"table,rule,argument\nlots,check,kilo > 0\n",
        "rules.csv:2: the argument of check: lots has no column named",
    ),
    "untyped": (b"table,rule,argument\nlots,check,town > 5\n", "values of one kind"),
}
MENDED = {
    "semicolons": b"table;column;rule;argument\nlots;kg;max;2,5\n",
    "windows": "table,column,rule,argument\nlots,town,not_in_list,Köln\n".encode("cp1252"),
    "dependency": b"table,column,rule,argument\nlots,id,references,b.lots.id\nlots,kg,max,0\n",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("dbt") / "project")
    lake.write("seeds/connections.csv", "connection,kind,location\nfiles,files,data\n")
    lake.write("data/lots.csv", "id,kg,town\n007,5,Köln\n008,-1,Bonn\n")
    for domain in ("a", "b", "added", "absent", *BROKEN, *MENDED):
        lake.seed(
            domain,
            tables="table,connection,object,keys\nlots,files,lots.csv,id\n",
            columns="table,column,type\nlots,kg,integer\n",
            rules=RULES,
        )
    lake.cli("sync")
    lake.cli("ingest")
    lake.shell("dbt", "build")
    return lake


@pytest.fixture
def lake(built, tmp_path):
    return Lake(shutil.copytree(built.root, tmp_path / "project"))


def test_one_edited_cell_changes_old_rows_and_builds_no_other_domain(lake):
    for domain in "ab":
        lake.seed(domain, rules=RULES.replace(",0", ",-5"))
    lake.shell("dbt", "build", "--select", "tag:domain_a")
    assert lake.rows("select id from a_silver.lots order by 1") == [("007",), ("008",)]
    assert lake.rows("select id from b_silver.lots") == [("007",)]


def test_one_model_sees_an_edit_in_a_large_file_as_excel_saved_it(lake):
    notes = "".join(f" 0 , MIN ,{'n' * 1000}, Kg ,LOTS,false\r\n" for _ in range(1100))
    header = "\ufeffRules of a\r\n\r\nArgument, Rule ,Notes,COLUMN,table,Active\r\n"
    saved = f"{header}{notes},,,,,\r\n008,In_List,,ID,lots,\r\n"
    lake.write("seeds/a/a_rules.csv", saved.encode())
    elsewhere = Lake(lake.root / "data")
    elsewhere.shell("dbt", "run", "--select", "a__lots", "--project-dir", "..", "--profiles-dir", "..")
    assert lake.rows("select id from a_silver.lots") == [("008",)]


def test_any_edit_is_compiled_and_a_mistake_stops_only_its_own_domain(lake):
    for domain, content in ({name: given for name, (given, _) in BROKEN.items()} | MENDED).items():
        lake.write(f"seeds/{domain}/{domain}_rules.csv", content)
    lake.write("seeds/a/a_rules - Copy.csv", "Köln".encode("cp1252"))
    (lake.root / "seeds/absent/absent_rules.csv").unlink()
    lake.seed("added", marts="mart,kind,name,expression\nmore,from,l,lots\n")
    output = lake.shell("dbt", "build", expect=1).output
    for domain, (_, message) in BROKEN.items():
        said = output.split(f"Compilation Error in model {domain}__lots")[1].split("> in macro")[0]
        assert message in said, domain
        assert lake.rows(f"select id from {domain}_silver.lots") == [("007",)]
    assert lake.rows("select id from semicolons_silver.lots") == [("008",)]
    assert lake.rows("select id from windows_silver.lots") == [("008",)]
    assert len(lake.rows("select id from absent_silver.lots")) == 2
    assert lake.rows("select id from added_gold.more") == [("007",)]
    assert "dependency.lots was not published: it would lose" not in output
    assert not lake.rows("select table_name from duckdb_tables() where schema_name = 'main'")


def test_without_the_plugin_a_stale_plan_stops_its_domain_until_sync(lake):
    alone = {**os.environ, "LAKEMILL_PLAIN_DBT": "1"}
    lake.seed("a", rules=RULES.replace(",0", ",-5"))
    output = lake.shell("dbt", "build", "--select", "a__lots", "b__lots", env=alone, expect=1).output
    assert "a_rules.csv has changed since the plans of a were compiled. Run `lakemill sync`." in output
    assert "PASS=1 " in output

    lake.seed("b", rules="table,rule,active\n" + "lots,anything,false\n" * 70_000)
    lake.cli("sync")
    output = lake.shell("dbt", "build", "--select", "a__lots", "b__lots", env=alone, expect=1).output
    assert "b_rules.csv is over 1 MiB" in output
    assert len(lake.rows("select id from a_silver.lots")) == 2


def test_an_edit_of_any_macro_that_shapes_a_table_rebuilds_it(lake):
    macro = lake.root / "macros/lakemill/silver/outcomes.sql"
    macro.write_text(macro.read_text().replace("['quarantine', 'drop', 'fail']", "['drop', 'fail']"))
    assert "rules changed" in lake.shell("dbt", "run", "--select", "a__lots").output
    assert len(lake.rows("select id from a_silver.lots")) == 2


def test_a_projects_macros_may_have_any_name_and_a_mart_takes_unit_tests(lake):
    lake.write("macros/own.sql", "{% macro convert(a) %}{% endmacro %}{% macro literal() %}{% endmacro %}")
    lake.seed("a", marts="mart,kind,name,expression\ntotal,from,l,lots\ntotal,measure,kg,sum(l.kg)\n")
    tests = """
        unit_tests:
          - name: sums
            model: a__total
            given: [{input: ref('a__lots'), rows: [{kg: 1}, {kg: 2}]}]
            expect: {rows: [{kg: 3}]}
          - {name: cleans, model: b__lots, given: [], expect: {rows: [{kg: 3}]}}
        """
    lake.write("models/tests.yml", tests)
    output = lake.shell("dbt", "build", "--select", "tag:domain_a", "tag:domain_b", expect=1).output
    assert "PASS a__total::sums" in output
    assert "A unit test cannot give this model its rows" in output
