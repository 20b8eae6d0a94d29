"""One project and one warehouse, handed between dbt 1.11, 1.12 and 2."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from lakemill.databricks.conformance.cases import read_cases
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.plans.jinja import Macros
from tests.support.lake import Lake
from tests.support.other_dbts import dbt_2, installed

BUILDS = "select count(*) from ops.builds"
LABORATORY = "seeds/laboratory/laboratory_rules.csv"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    own = Path(sys.executable).with_name("dbt")
    return {"1.11": own, "1.12": installed("1.12"), "2": dbt_2(tmp_path_factory.mktemp("dbt2"))}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """The example with a rule of its own and text that SQL and Jinja would like to read. It is not built."""
    folder = tmp_path_factory.mktemp("versions")
    Lake(folder).cli("init", "demo")
    demo = Lake(folder / "demo")
    demo.write("macros/own/catalogue.toml", '[shout]\nstage = "text"\nargument = "text"\n')
    shout = (
        "{% macro clean_shout(c, rule) %}{{ c.sql }} || {{ lakemill.literal(rule.argument) }}{% endmacro %}"
    )
    demo.write("macros/own/shout.sql", shout)
    with (demo.root / "seeds/production/production_rules.csv").open("a", encoding="utf-8") as rules:
        rules.write('growers,name,shout,"{{ ö }} ${a}\n%s\'; \\",,,,,,\ngrowers,iban,hash,,,,,,,\n')
    demo.cli("ingest")
    return demo


def contents(demo):
    tables = demo.rows(
        "select table_schema || '.' || table_name from information_schema.tables"
        " where regexp_matches(table_schema, '_(silver|quarantine|gold)$')"
    )
    return {name: demo.rows(f"select * from {name} order by all") for (name,) in tables}


@pytest.fixture(scope="module")
def expected(loaded, tmp_path_factory):
    demo = copy_of(loaded, tmp_path_factory.mktemp("expected"))
    demo.cli("run")
    return contents(demo)


def copy_of(lake, folder):
    return Lake(shutil.copytree(lake.root, folder / "demo", symlinks=True))


@pytest.mark.parametrize("version", ["1.12", "2"])
def test_the_example_is_the_same_and_moves_with_no_rebuild(
    loaded, expected, programs, version, tmp_path, monkeypatch
):
    demo = copy_of(loaded, tmp_path)
    monkeypatch.setenv("LAKEMILL_DBT", str(programs[version]))
    assert "10 built" in demo.cli("run").output
    assert contents(demo) == expected

    before = demo.rows(BUILDS)
    for other in programs.keys() - {version}:
        demo.shell(programs[other], "build")
    assert demo.rows(BUILDS) == before

    demo.cli("example", "--day", "2")
    assert "removed 4 current rows" in demo.cli("run", "--select", "production shipping").output
    assert demo.rows("select reason from ops.builds where table_name = 'lots' order by build")[1] == (
        "new changes",
    )
    assert "unchanged" in demo.cli("run", "--select", "shipping").output


def test_an_edited_cell_is_compiled_on_dbt_1_and_stops_dbt_2(loaded, programs, tmp_path, monkeypatch):
    demo = copy_of(loaded, tmp_path)
    shutil.rmtree(demo.root / "dbt_packages")
    demo.shell(programs["2"], "build")
    wet = "select count(*) from laboratory_silver.germination_tests where moisture_pct > 14"
    build, rules = ("build", "--select", "tag:domain_laboratory"), (demo.root / LABORATORY).read_bytes()
    assert demo.rows(wet) == [(4,)]

    demo.write(LABORATORY, rules.replace(b"max,14,,warn", b"max,14,,quarantine"))
    assert "Run `lakemill sync`" in demo.shell(programs["2"], *build, expect=1).output
    assert demo.rows(wet) == [(4,)]
    demo.shell(programs["1.12"], *build)
    assert demo.rows(wet) == [(0,)]

    demo.write(LABORATORY, rules)
    demo.cli("sync")
    demo.write(LABORATORY, rules.replace(b"\n", b"\r\n"))  # as git checks it out on Windows
    demo.shell(programs["2"], *build)
    assert demo.rows(wet) == [(4,)]

    demo.write(LABORATORY, rules.replace(b"max,14,,warn", b"max,14,,fail"))
    monkeypatch.setenv("LAKEMILL_DBT", str(programs["2"]))
    said = demo.cli("run", "--select", "laboratory", expect=1).output
    assert 'germination_tests: laboratory.germination_tests was not published: 4 rows break "moisture' in said


@pytest.mark.parametrize("version", ["1.11", "1.12", "2"])
def test_each_dbt_renders_the_sql_that_passes_the_conformance_cases(lake, programs, version):
    catalogue, macros = read_catalogue(lake.project), Macros(lake.root).lakemill
    calls = [case.compiled(catalogue) for case in read_cases()]
    listed = json.dumps(calls).replace("{{", "{\\u007b").replace("{%", "{\\u0025").replace("{#", "{\\u0023")
    lake.write(
        "models/cases.sql",
        f"{{% set calls %}}{listed}{{% endset %}}{{% for macro, given in fromjson(calls) if execute %}}"
        "{{ lakemill[macro](given[0], given[1], given[2]).sql }}<end>{% endfor %}".encode(),
    )
    lake.write("seeds/connections.csv", "connection,kind\n")
    lake.write("warehouse/.gitkeep", "")
    lake.cli("sync")
    lake.shell(programs[version], "compile", "--select", "cases")
    rendered = (lake.root / "target/compiled/lakehouse/models/cases.sql").read_text("utf-8").split("<end>")
    assert rendered[:-1] == [getattr(macros, macro)(*given)["sql"] for macro, given in calls]
