"""An erased person stays out while sources and seeds change."""

import json

import pytest

from tests.erase.clinic import MARK, receive, traces
from tests.support.kept import Kept
from tests.support.lake import Lake

HER = f"C{MARK}".upper()
TABLES = {
    "renamed": "renamed,drop,renamed.csv,full,id,",
    "people": "people,drop,people/*.csv,incremental,id,",
    "visits": "visits,drop,visits/*.csv,incremental,visit,",
    "plant_a": "plants,drop,a.csv,full,id,source=a",
    "plant_b": "plants,drop,b.csv,full,id,source=b",
    "twin": "twin,drop,renamed.csv,full,,",
    "calls": "calls,hook,calls,incremental,,",
}
COLUMNS = ("calls,person,caller.id,,",)
RULES = ("visits,person,references,renamed.id,,", "calls,person,references,renamed.id,,")


def edit(lake, columns=COLUMNS, rules=RULES, **tables):
    rows = [row for row in (TABLES | tables).values() if row]
    lake.seed(
        "d",
        tables="\n".join(["table,connection,object,load,keys,options,formerly", *rows]),
        columns="\n".join(["table,column,source_column,formerly,type", *columns]),
        rules="\n".join(["table,column,rule,argument,value,action", *rules]),
    )


def export(header="id", key=HER):
    return f"{header},name,city\n{key},Ann {MARK},Oslo\nC2,Bo,Rome\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("changes") / "project")
    connections = "drop,files,in,settle=0s\nother,files,in,settle=0s\nhook,webhook,,signature=github\n"
    lake.write("seeds/connections.csv", f"connection,kind,location,options\n{connections}")
    edit(lake)
    for name in ("renamed", "people/1", "a"):
        lake.write(f"in/{name}.csv", export())
    lake.write("in/b.csv", "id,name,city\nC3,Cy,Bern\n")
    lake.write("in/visits/1.csv", f"visit,person\nv1,{HER}\nv2,C2\n")
    receive(lake, "m1", [{"caller": {"id": HER}}, {"caller": {"id": "C2"}}])
    lake.cli("run")
    for table in ("renamed", "people"):
        lake.cli("erase", f"d.{table}", "--key", f"id={HER}", "--cascade", "--yes")
    lake.cli("erase", "d.plants", "--key", f"id={HER}", "--key", "_source=a", "--yes")
    assert traces(lake.root) == []
    return Kept(lake)


@pytest.fixture
def lake(original):
    return original.afresh()


def ingest(lake, table, *flags, expect=0):
    output = " ".join(lake.cli("ingest", "--select", f"d.{table}", *flags, expect=expect).output.split())
    assert MARK not in output.lower()
    return output


def test_a_renamed_key_stops_the_load_until_the_seeds_say_so(lake):
    lake.write("in/renamed.csv", export("customer") + "C4,Di,Riga\n")
    table = "renamed,drop,renamed.csv,full,customer,"
    edit(lake, renamed=table)
    assert "source_column customer and formerly id" in ingest(lake, "renamed", "--accept-shrink", expect=1)
    assert '"id", which the source no longer sends' in ingest(lake, "twin", expect=1)

    edit(lake, [*COLUMNS, "renamed,id,customer,id,"], renamed=table)
    assert "Left out 1 erased row" in ingest(lake, "renamed")
    assert "Left out 1 erased row" in ingest(lake, "twin")
    assert lake.rows("select count(*) from d_bronze.renamed where customer = 'C4'") == [(1,)]

    # The erasure has learned the new name, so the old one can be forgotten.
    edit(lake, [*COLUMNS, "renamed,id,customer,,"], renamed=table)
    lake.write("in/renamed.csv", export("customer"))
    assert "Left out 1 erased row" in ingest(lake, "renamed")
    assert traces(lake.root) == []


def test_files_with_the_old_name_and_the_new_in_one_load(lake):
    lake.write("in/people/2.csv", export())
    lake.write("in/people/3.csv", export("customer"))
    edit(lake, [*COLUMNS, "people,customer,,id,"], people="people,drop,people/*.csv,incremental,customer,")
    assert "Left out 2 erased rows" in ingest(lake, "people")
    assert traces(lake.root) == []


def test_under_other_keys_a_row_without_the_erased_one_stops_the_load(lake):
    edit(lake, people="people,drop,people/*.csv,incremental,name,")
    lake.write("in/people/2.csv", export())
    assert "Left out 1 erased row" in ingest(lake, "people")
    lake.write("in/people/3.csv", export(key=""))
    assert "--finish --leave d.people.id" in ingest(lake, "people", expect=1)
    assert traces(lake.root) == []

    lake.write("in/people/3.csv", "id,name,city\n,Eve,Graz\n")
    assert "no longer stop a load" in lake.cli("erase", "--finish", "--leave", "d.people.id").output
    ingest(lake, "people")
    assert lake.rows("select city from d_bronze.people where id is null") == [("Graz",)]
    assert lake.cli("erase", "--list").output.count("d.people.id") == 1


def test_a_renamed_reference_is_found_among_the_new_fields(lake):
    lake.write("in/visits/2.csv", "visit,room,patient\nv3,7,C2\n")
    ingest(lake, "visits")
    lake.write("in/visits/3.csv", f"visit,room,patient\nv4,7,{HER}\nv5,8,C2\n")
    assert "source_column patient and formerly person" in ingest(lake, "visits", expect=1)
    edit(lake, [*COLUMNS, "visits,person,patient,person,"])
    assert "Left out 1 erased row" in ingest(lake, "visits")
    assert lake.rows("select visit from d_bronze.visits order by 1") == [("v2",), ("v3",), ("v5",)]


@pytest.mark.parametrize(
    ("path", "record"),
    [
        ("caller.number", lambda key: {"caller": {"number": key}}),
        ("caller_id", lambda key: {"caller_id": key}),
    ],
)
def test_a_value_that_moves_inside_json_leaves_the_spool_too(lake, path, record):
    receive(lake, "m2", json.dumps([record(HER), record('C"9')]).encode())
    assert 'Rows with no "caller.id"' in ingest(lake, "calls", expect=1)
    edit(lake, [f"calls,person,{path},caller.id,"])
    assert "Left out 1 erased row" in ingest(lake, "calls")
    assert lake.rows("select count(*) from d_bronze.calls") == [(2,)]
    assert traces(lake.root) == []


def test_a_renamed_source_keeps_its_erasures_and_another_source_its_export(lake):
    lake.write("in/b.csv", "id,name,city\nC3,Cy,Bern\n")
    edit(lake, plant_a="plants,other,./a.csv,full,id,source=north")
    assert "Left out 1 erased row" in ingest(lake, "plants")
    lake.write("in/a.csv", export(key=f" {HER.lower()}"))
    edit(
        lake,
        rules=[*RULES, "plants,id,trim,,,", "plants,id,upper,,,"],
        plant_a="plants,drop,a.csv,full,id,source=north",
    )
    assert "Left out 1 erased row" in ingest(lake, "plants")
    assert traces(lake.root) == []
    lake.write("in/b.csv", f"id,name,city\n{HER},Someone else,Bern\n")
    ingest(lake, "plants")
    assert lake.rows(f"select _source from d_bronze.plants where id = '{HER}'") == [("b",)]


def test_a_new_rule_that_gives_the_erased_value_keeps_the_row_out(lake):
    lake.write("in/people/2.csv", export(key=f"no. {HER}"))
    edit(lake, rules=[*RULES, "people,id,regex_replace,^no\\.\\s,,"])
    assert "Left out 1 erased row" in lake.cli("run", "--select", "d.people").output
    assert traces(lake.root) == []


def test_rows_that_a_new_rule_shows_to_be_theirs_wait_for_a_yes(lake):
    lake.write("in/people/2.csv", export(key=HER.lower()))
    ingest(lake, "people")
    edit(lake, rules=[*RULES, "people,id,upper,,,"])
    assert "erase --again" in " ".join(lake.cli("run", "--select", "d.people", expect=1).output.split())
    assert lake.rows("select id from d_silver.people") == [("C2",)]
    assert "d_bronze.people" in lake.cli("erase", "--again").output and traces(lake.root)
    lake.cli("erase", "--again", "--yes")
    assert "Left out 2 erased rows" in lake.cli("run", "--select", "d.people", "--reload").output
    assert traces(lake.root) == []


def test_a_table_that_comes_back_under_other_names_is_recognised(lake):
    edit(lake, people="", later="later,other,people/*.csv,full,id,")
    assert "set formerly to d.people" in ingest(lake, "later", expect=1)
    edit(lake, people="", later="later,drop,people/*.csv,full,id,")
    assert "Left out 1 erased row" in ingest(lake, "later")
    assert traces(lake.root) == []


def test_erasures_and_the_backup_follow_a_renamed_table(lake, tmp_path):
    lake.cli("backup", tmp_path / "safe")
    edit(lake, people="clients,other,people/*.csv,incremental,id,source=drop,people")
    erase = ("erase", "d.clients", "--key", "id=C2", "--yes")
    assert "has not moved yet" in lake.cli(*erase, expect=1).output
    lake.write("in/people/2.csv", export())
    assert "Left out" in ingest(lake, "clients")
    assert "Updated the backup" in lake.cli(*erase).output
    assert lake.rows("select id from d_bronze.clients") == []
    assert traces(lake.root) == traces(tmp_path / "safe") == []
