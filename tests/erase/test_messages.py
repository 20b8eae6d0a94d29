"""Values that turned up in passing, in samples, messages and earlier versions of copies."""

from deltalake import DeltaTable

from tests.erase.clinic import MARK, tables, traces

CONNECTIONS = "connection,kind,location,options\ndrop,files,in,settle=0s\n"
SUITE = """
expectations:
  - type: expect_column_value_lengths_to_be_between
    kwargs: {column: email, max_value: 3}
    severity: warning
"""
MARTS = """mart,kind,name,expression,on,options
mailing,from,p,people,,publish=delta
mailing,column,,p.email,,
"""
MULTIPLYING = "{0},from,o,d.people,,\n{0},join,p,d.people,o.email = p.email,\n{0},column,,o.id,,\n"


def open_shop(lake):
    lake.write("seeds/connections.csv", CONNECTIONS)
    lake.seed(
        "d",
        tables="table,connection,object,keys,options\npeople,drop,p.csv,id,columns=all\nparts,drop,q.csv,,\n",
        marts=MARTS + MULTIPLYING.format("pairs"),
    )
    lake.write("in/p.csv", f"id,email\n1,a@{MARK}.example\n2,a@{MARK}.example\n")
    lake.write("in/q.csv", "email\nsales@example.com\n")
    for table in ("people", "parts"):
        lake.write(f"expectations/d/{table}.yml", SUITE)


def quoting(lake):
    return {name for name, rows in tables(lake.project.database, "^ops").items() if MARK in repr(rows)}


def test_no_message_keeps_an_erased_persons_other_values(lake, tmp_path):
    open_shop(lake)
    lake.seed("e", marts="mart,kind,name,expression,on,options\n" + MULTIPLYING.format("gone"))
    lake.cli("run", expect=1)
    lake.rows(f"update ops.runs set message = 'Could not read \"A@{MARK}.example\"'")
    lake.cli("backup", tmp_path / "safe")
    assert quoting(lake) >= {"ops.builds", "ops.outcomes", "ops.validations", "ops.runs"}

    # The marts that failed no longer read the table, or are gone.
    lake.seed("d", marts=f"{MARTS}pairs,from,p,parts,,\n")
    lake.seed("e", marts="mart,kind,name,expression\nother,from,p,d.parts\n")
    lake.cli("erase", "d.people", "--key", "id=1", "--key", "id=2", "--yes")
    assert traces(lake.root) == traces(tmp_path / "safe") == []
    assert "sales@example.com" in repr(tables(lake.project.database, "^ops")["ops.validations"])


def test_a_new_mask_is_purged_once_from_ops_and_from_earlier_copies(lake):
    open_shop(lake)
    lake.cli("run", expect=1)
    lake.cli("report")
    assert quoting(lake) and any(name.startswith("published") for name in traces(lake.root))

    lake.seed("d", marts=MARTS + "pairs,from,p,people,,\n", rules="table,column,rule\npeople,email,hash\n")
    assert "cleared for d.mailing, d.pairs, d.people." in " ".join(lake.cli("run").output.split())
    assert quoting(lake) == set()
    assert traces(lake.root) == ["warehouse/lakehouse.duckdb"], "bronze is raw"
    assert "sales@example.com" in repr(tables(lake.project.database, "^ops")["ops.validations"])

    copy = next((lake.root / "published").rglob("_delta_log")).parent
    version = DeltaTable(copy).version()
    assert "cleared" not in lake.cli("run").output and DeltaTable(copy).version() == version
