"""`check`, `sync` and `lineage` against a table's real columns."""

import shutil

import pytest

from tests.support.lake import Lake

TABLES = "table,connection,object,keys,options\nlots,in,lots.csv,id,columns=all\nother,in,lots.csv,,\n"
COLUMNS = "table,column,source_column,type\nlots,net_kg,Net,integer\n"
RULES = "table,column,rule,argument,value,when,active\n"
MARTS = "mart,kind,name,expression\nm,from,l,lots\n"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("plans") / "project")
    lake.write("seeds/connections.csv", "connection,kind,location\nin,files,in\n")
    lake.write("in/lots.csv", "id,name,country,Net,ordered,shipped\n1,a,DE,5,10,9\n")
    lake.seed("d", tables=TABLES, columns=COLUMNS)
    lake.cli("sync")
    assert "The columns of lots, other are not known before a run" in lake.cli("check").output
    lake.cli("ingest")
    return lake


@pytest.fixture
def lake(loaded, tmp_path):
    """As in CI: the committed files, and no warehouse."""
    ignored = shutil.ignore_patterns("warehouse", ".lakemill", "dbt_packages")
    return Lake(shutil.copytree(loaded.root, tmp_path / "project", ignore=ignored))


@pytest.mark.parametrize(
    ("seed", "row", "message"),
    [
        ("rules", "lots,nmae,trim", 'no column named "nmae". Did you mean "name"?'),
        ("rules", "lots,net,min,0", 'It is published as "net_kg"'),
        ("rules", "lots,,check,country = DE", "Text goes in single quotes: 'DE'"),
        ("rules", "lots,,check,lenght(name) > 3", 'Did you mean "length"?'),
        ("rules", "lots,,check,net_kg + 1", "a condition needs true or false"),
        ("rules", "lots,name,round", 'round suits a number column, and "name" is text'),
        ("rules", "lots,name,length,10..3", "Put the lower end first"),
        ("rules", "lots,,check,shipped <= ordered", 'would order "shipped" as text'),
        ("rules", "lots,,check,trim(shipped) between '1' and '5'", 'would order "shipped" as text'),
        ("rules", "lots,,row_count,1..,,shipped > 5", "when: > needs values of one kind"),
        ("rules", "lots,name,sum_between,1..", "suits a number column"),
        ("rules", "lots,net_kg,total_matches,other.kg", 'other has no column named "kg"'),
        ("rules", "lots,name,references,other.nome", 'other has no column named "nome"'),
        ("rules", "lots,a,expression,b + 1\nlots,b,expression,1", '"b" is derived further down'),
        ("marts", "m,measure,kg,sum(l.net_kgs)", 'Did you mean "net_kg"?'),
        ("marts", "m,measure,kg,l.net_kg", "a measure must aggregate"),
        ("marts", "m,measure,kg,sum(l.net_kg) + l.net_kg", "l.net_kg is outside any aggregate"),
        ("marts", "m,measure,mid,median(l.shipped)", "median needs a number"),
        ("marts", 'm,measure,top,"arg_max(l.name, l.shipped)"', 'would order "shipped" as text'),
        ("marts", "m,filter,,l.shipped < l.ordered", 'would order "shipped" as text'),
        ("tables", "third,in,lots.csv,di,", ""),
        ("columns", "lots,weight,Nett,", 'in brought no column "Nett" to lots. Did you mean "Net"?'),
    ],
)
def test_a_mistake_is_refused_at_its_cell(lake, seed, row, message):
    before = {"rules": RULES, "marts": MARTS, "tables": TABLES, "columns": COLUMNS}[seed]
    lake.seed("d", **{seed: f"{before}{row}\n".encode()})
    if not message:  # nothing is known of a new table
        assert "The columns of third are not known" in lake.cli("check").output
        return
    for command in ("check", "sync"):
        said = lake.cli(command, expect=2).output
        assert said.startswith(f"seeds/d/d_{seed}.csv:{before.count(chr(10)) + 1}: ")
        assert message in said


def test_a_misspelt_key_is_refused_and_the_warehouse_wins_over_the_committed_columns(lake):
    lake.seed("d", tables=TABLES.replace(",id,", ",idd,"))
    assert 'd_tables.csv:2: keys: in brought no column "idd"' in lake.cli("check", expect=2).output
    lake.seed("d", tables=TABLES, rules=RULES + "lots,colour,trim\n")
    committed = (lake.root / "models/d/_sources.json").read_bytes()
    lake.write("in/lots.csv", "id,name,country,Net,ordered,shipped,colour\n1,a,DE,5,10,9,red\n")
    lake.cli("ingest")
    lake.write("models/d/_sources.json", committed)
    assert lake.cli("check").output == "No mistakes in 1 domain, 2 tables, 0 marts, 1 rule.\n"


def test_an_edit_changes_only_the_plans_that_it_touches_and_one_plan_serves_all_targets(lake):
    lake.seed("d", rules=RULES + "other,name,trim\n", marts=MARTS)
    lake.cli("sync")
    lake.seed("d", rules=RULES + "*,net_kg,min,0,,,prod\nother,name,trim\n")
    changed = [line for line in lake.cli("sync").output.splitlines() if line.endswith(".sql")]
    assert changed == ["updated: models/d/d__lots.sql", "updated: models/d/d__m.sql"]
    assert "up to date" in lake.cli("sync", "--check", "--target", "prod").output


def test_lineage_leads_from_a_mart_through_a_hand_written_model_to_the_source(lake):
    lake.write("macros/own.sql", "{% macro twice(x) %}2 * {{ x }}{% endmacro %}")
    by_hand = "with l as (select * from {{ ref('d__lots') }}) select name, {{ twice('gross') }} as kg from l"
    lake.write("models/d/d__by_hand.sql", by_hand)
    lake.write(
        "models/d/d__opaque.sql", "select {{ dbt.current_timestamp() }} as at from {{ ref('d__other') }}"
    )
    lake.seed(
        "d",
        rules=RULES + "lots,gross,expression,net_kg + length(country)\n",
        marts="mart,kind,name,expression\nm,from,h,by_hand\nm,measure,total,sum(h.kg)\n",
    )
    assert lake.cli("lineage", "d.m.total").output.splitlines() == [
        "d.m.total",
        "  d.by_hand.kg",
        "    d.lots.gross",
        "      in:lots.csv, field Net",
        "      in:lots.csv, field country",
    ]
    assert "d.opaque cannot be traced" in lake.cli("lineage", "d.opaque").output
    lake.seed("d", marts="mart,kind,name,expression\nm,from,h,by_hand\nm,measure,total,sum(h.name)\n")
    assert "sum needs a number" in lake.cli("check", expect=2).output
