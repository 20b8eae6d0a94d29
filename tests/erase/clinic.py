"""A project with one person, MARK, in every kind of place that lakemill keeps data."""

import json
import sqlite3
import time
from contextlib import closing

import duckdb
import pyarrow.parquet as pq

from lakemill.kinds._feeds import spool_path
from lakemill.seeds import read_seeds
from lakemill_sources.messages.rows import Message
from lakemill_sources.messages.spool import Spool

MARK = "zq7marker"
"""Every value of the person's holds this, in some letter case."""
KEY = "ZQ7MARKER-1"
SOURCES = ("in", "clinic.db")


def open_clinic(lake):
    lake.write(
        "seeds/connections.csv",
        """
        connection,kind,location,options
        db,sql,sqlite:///clinic.db,
        drop,files,in,settle=0s
        hvr,cdc_files,in,settle=0s; codes=hvr; separator=comma; record_separator=newline
        hook,webhook,,signature=github
        """,
    )
    lake.seed(
        "d",
        tables="""
        table,connection,object,load,keys,cursor,order_by,history,options
        people,db,people,full,id,,,scd2,columns=all
        names,db,people,incremental,id,id,,,
        visits,drop,visits/*.csv,incremental,visit,,,,
        doses,hvr,doses/*.csv,cdc,dose,,,,
        calls,hook,calls,incremental,,,,,
        call_notes,hook,calls,incremental,,,,,explode=notes
        """,
        columns="""
        table,column,source_column,type
        people,age,,integer
        calls,person,caller.id,
        """,
        rules="""
        table,column,rule,argument,value,action
        people,id,trim,,,
        people,id,upper,,,
        people,email,hash,,,
        people,name,matches,[^!]*,,drop
        visits,person,upper,,,
        visits,person,references,people.id,,
        visits,name,lookup,people.name,id=person,
        doses,visit,references,visits.visit,,
        calls,person,upper,,,
        calls,person,references,people.id,,
        """,
        marts="""
        mart,kind,name,expression,on,options
        seen,from,v,visits,,publish=parquet|csv
        seen,column,visit,v.visit,,
        seen,column,note,v.note,,
        seen,column,name,v.name,,
        """,
    )
    lake.write(
        "models/d/d__hoard.sql",
        "{{ config(materialized='incremental', unique_key='name') }}\n"
        "select distinct name from {{ ref('d__people') }}\n",
    )
    lake.write(
        "expectations/d/people.yml",
        """
        expectations:
          - type: expect_column_value_lengths_to_be_between
            kwargs: {column: name, max_value: 8}
            severity: warning
        """,
    )
    change(
        lake,
        f"""create table people (id text, name text, email text, age text);
        insert into people values ('{KEY}', 'Ann {MARK}', 'a@{MARK}.example', '30'),
            ('P2', 'Bo', 'bo@example.com', '40'), ('P3', 'Cy', 'cy@example.com', 'old')""",
    )
    lake.write(
        "in/visits/1.csv", f"visit,person,note\nv1,{KEY.lower()},{MARK} coughs\nv2,p2,fine\nv3,{KEY},moved\n"
    )
    lake.write("in/doses/1.csv", f"op,dose,visit,drug\n1,1,v1,{MARK}ol\n1,2,v2,water\n")
    receive(lake, "m1", [call(KEY.lower(), f"{MARK} rang"), call("p2", "hello", "again")])
    receive(lake, "m2", f'{{"caller": {{"id": "{KEY}"'.encode())
    lake.cli("run")
    # A new spelling, a dropped version and a quarantined one, and a visit that passes to someone else.
    change(
        lake,
        f"""update people set id = ' {KEY.lower()} ', email = 'b@{MARK}.example' where id = '{KEY}';
        insert into people values ('{KEY.lower()}', '{MARK}!', null, '1'),
            ('{KEY} ', '{MARK} bad', null, 'x')""",
    )
    lake.write("in/visits/2.csv", "visit,person,note\nv3,P2,moved\n")
    lake.write("in/doses/2.csv", "op,dose,visit,drug\n0,1,,\n")
    lake.cli("run")
    return lake


def call(person, *notes):
    return {"caller": {"id": person}, "notes": list(notes)}


def receive(lake, name, body):
    feed = read_seeds(lake.project).domains["d"].tables["calls"].feeds[0]
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    with Spool(spool_path(lake.project, feed)) as spool:
        spool.append([Message(name, time.time_ns() // 1000, body)])


def change(lake, script):
    with closing(sqlite3.connect(lake.root / "clinic.db")) as database:
        database.executescript(script)


def traces(folder):
    """The files that hold MARK: in their bytes, or in their rows, which compression may disguise."""
    found = []
    for file in folder.rglob("*"):
        if not file.is_file() or file.relative_to(folder).parts[0] in SOURCES:
            continue
        content = file.read_bytes()
        if content.startswith(b"PAR1"):
            content += repr(pq.read_table(file).to_pylist()).encode()
        elif content[8:12] == b"DUCK":
            content += repr(tables(file)).encode()
        if MARK.encode() in content.lower() or MARK in file.name.lower():
            found.append(file.relative_to(folder).as_posix())
    return sorted(found)


def tables(database, layers=""):
    """Every row of the tables whose schema matches a pattern, by table."""
    with duckdb.connect(database, read_only=True) as connection:
        names = connection.execute(
            "select schema_name || '.' || table_name from duckdb_tables()"
            " where regexp_matches(schema_name, ?)",
            [layers],
        ).fetchall()
        return {
            name: sorted(map(repr, connection.sql(f"from {name}").to_arrow_table().to_pylist()))
            for (name,) in names
        }
