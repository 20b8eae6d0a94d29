"""A process that dies with no chance to clean up loses nothing and doubles nothing."""

import subprocess
import sys
from collections import Counter

import pytest

from tests.ingest.scripted import live_rows

# Dies just before the first call of a method whose arguments hold some text.
DYING = """
import os, pkgutil, signal, sys
from lakemill.ui import cli

owner, method, text = pkgutil.resolve_name(sys.argv[1]), *sys.argv[2:]
real = getattr(owner, method)

def dying(*arguments):
    if text in repr(arguments):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return real(*arguments)

setattr(owner, method, dying)
cli.main(["ingest"])
"""
WAREHOUSE = "lakemill.warehouse.duck:DuckWarehouse"


@pytest.mark.parametrize(
    "point",
    [
        ("lakemill.pipeline.ingest.shape:Shape", "conform", "second"),
        (WAREHOUSE, "execute", 'insert into "ops"."loads"'),
        ("lakemill.pipeline.ingest.read:Read", "acknowledge", ""),
    ],
    ids=["while landing", "before the commit", "between two tables"],
)
def test_the_next_run_finishes_the_job(lake, point):
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.seed("d", tables="table,connection,object,load\na,drop,a.csv,full\nb,drop,b*.csv,incremental\n")
    lake.write("in/a.csv", "id,v\n1,x\n2,x\n")
    lake.write("in/b1.csv", "id,v\n1,first\n")
    lake.cli("ingest")
    lake.write("in/a.csv", "id,v,added\n1,x,\n3,x,y\n")
    lake.write("in/b2.csv", "id,v\n2,second\n")

    killed = subprocess.run(
        [sys.executable, "-c", DYING, *point], cwd=lake.root, capture_output=True, text=True
    )
    assert killed.returncode not in (0, 1, 2), killed.stderr
    assert Counter(lake.rows(live_rows("id", "d_bronze.b"))) == Counter([("1",)])

    lake.cli("ingest")
    assert lake.rows("select _op, id from d_bronze.a order by all") == [
        *(("insert", "1"), ("insert", "2"), ("insert", "3"), ("retract", "2"))
    ]
    assert lake.rows("select id from d_bronze.b order by all") == [("1",), ("2",)]
    assert not (lake.project.work / "landing").exists()
