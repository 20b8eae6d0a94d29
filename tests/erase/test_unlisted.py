"""Tables and files that no rebuild reaches."""

import shutil

import pytest

from tests.erase.clinic import MARK, tables, traces

TABLES = "table,connection,object,keys,options\npeople,own,crm.people,id,\n"
ERASE = ("erase", "d.people", "--key", "id=7")
SPANNERS = ("d_bronze.parts", "d_gold.kit", "d_silver.parts")
SNAPSHOT = """
{{% snapshot {name} %}}
{{{{ config(schema='past', unique_key='{key}', strategy='check', check_cols='all') }}}}
select {columns} from {{{{ ref('d__people') }}}}
{{% endsnapshot %}}
"""


@pytest.fixture
def aged(lake):
    """A short key, which other things have too. `old`, `parts` and the mart have since left the seeds."""
    lake.write(
        "seeds/connections.csv", "connection,kind,location,options\nown,table,,\ndrop,files,in,settle=0s\n"
    )
    lake.seed(
        "d",
        tables=f"{TABLES}old,drop,old.csv,id,\nparts,drop,parts.csv,id,\n",
        marts="mart,kind,name,expression,options\nm,from,p,people,publish=csv\nm,column,who,p.name,\n"
        "kit,from,p,parts,\n",
    )
    lake.write("in/old.csv", f"id,name\n7,Ann {MARK}\n8,Bo Other\n")
    lake.write("in/parts.csv", "id,name\n7,a spanner\n")
    lake.write("snapshots/whole.sql", SNAPSHOT.format(name="whole", key="id", columns="id, name, age"))
    lake.write(
        "snapshots/renamed.sql", SNAPSHOT.format(name="renamed", key="k", columns="id as k, name as n")
    )
    # Rebuilt, and has the person's town for another reason.
    lake.write("models/d/d__towns.sql", "select town from {{ ref('d__people') }} union select 'Lüneburg'")
    lake.write("models/d/d__names.sql", "select distinct name from {{ ref('whole') }}\n")
    lake.write(
        "models/d/d__stubborn.sql",
        "{{ config(materialized='incremental', full_refresh=false) }}\n"
        "select name from {{ ref('d__people') }}\n",
    )
    lake.rows(
        "create schema crm; create table crm.people as"
        f" from (values (7, 'Ann {MARK}', 7, 'Lüneburg'), (8, 'Bo Other', 7, 'Ely'))"
        " as t(id, name, age, town);"
        " create table crm.export as from crm.people;"
        " create table crm.products as select 7 as id, 'a kettle' as name"
    )
    lake.cli("run")
    lake.rows(f"update crm.people set name = 'Anna {MARK}' where id = 7")
    lake.cli("run")
    lake.seed("d", tables=TABLES, marts="mart,kind,name,expression\n")
    lake.write("warehouse/local/archive/d/old/drop/1.csv", MARK)
    return lake


def test_what_lakemill_wrote_is_erased_and_the_rest_keeps_it_unfinished(aged):
    lake = aged
    foreign = tables(lake.project.database, "crm")
    plan = lake.cli(*ERASE).output
    output = lake.cli(*ERASE, "--yes", expect=1).output
    assert "Finished" not in output and MARK not in plan + output
    for text in (plan, output):
        counts = dict(line.split() for line in text.splitlines() if line[-1].isdigit())
        expected = {
            "past.whole": "2",
            "past.renamed": "2",
            "d_bronze.old": "1",
            "d_silver.old": "1",
            "d_gold.m": "1",
        }
        assert counts.items() >= expected.items()
        assert "crm.people has 1 row of theirs. It is the source of d.people" in text
        assert "crm.export has 1 row of theirs, and is not lakemill's to change" in text
        assert "d_bronze.parts has 1 row that may be theirs" in text and "crm.products" not in text
        assert "m.csv is a copy that the seeds no longer name" in text
        assert "warehouse/local/archive/d/old belongs to no table" in text
    assert "d_gold.stubborn has 2 rows of theirs" in output
    assert tables(lake.project.database, "crm") == foreign

    lake.rows("delete from crm.people where id = 7; drop table crm.export; drop table d_gold.stubborn")
    shutil.rmtree(lake.root / "published")
    shutil.rmtree(lake.project.store / "archive")
    output = lake.cli("erase", "--finish", *(f"--leave={place}" for place in SPANNERS)).output
    assert f"Finished but for what you chose to leave, {', '.join(SPANNERS)}" in output
    assert traces(lake.root) == []
    for table in ("past.whole", "d_bronze.old", "d_silver.old", "d_gold.names"):
        assert lake.rows(f"select name from {table}") == [("Bo Other",)]
    assert lake.rows("select n from past.renamed") == lake.rows("from d_gold.m select who") == [("Bo Other",)]
    for table in SPANNERS:
        assert lake.rows(f"select name from {table}") == [("a spanner",)]
    assert "|".join(SPANNERS) in lake.rows("select max_by(left_in, step) from ops.erasures")[0]
    assert not lake.rows("""from ops_private.tombstones where probe like '["fact"%'""")
