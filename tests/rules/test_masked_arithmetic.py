"""Arithmetic on a masked column gives its result, or fails without quoting the value."""

PIN = "4711471147"


def test_a_chain_of_operations_works_and_its_overflow_shows_no_value(lake):
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.write("in/p.csv", f"id,pin\n1,{PIN}\n2,1\n")
    rules = "table,column,rule,argument\np,pin,mask,\np,,check,{} > 9\n"
    lake.seed(
        "h",
        tables="table,connection,object,keys,options\np,drop,p.csv,id,columns=all\n",
        columns="table,column,type\np,pin,integer\n",
        rules=rules.format("pin * 2 + cast(id as integer) - 1"),
    )
    lake.cli("run")
    assert lake.rows("select id from h_silver.p") == [("1",)]

    lake.seed("h", rules=rules.format("pin * pin * pin"))
    said = lake.cli("run", expect=1).output
    assert "A result is too large for its type" in said
    assert PIN not in said + (lake.root / "logs/dbt.log").read_text("utf-8")
