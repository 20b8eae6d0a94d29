"""Cutting scripts in Databricks' dialect, whose blocks no engine here can run."""

from hypothesis import given, settings
from hypothesis import strategies as st

from lakemill.databricks.migrate.scripts import Script
from lakemill.databricks.migrate.splitter import split
from lakemill.warehouse.traits import DATABRICKS

STATEMENTS = [
    "select 'a;b', \"c;d\", `e;f`, 'it\\'s;', r'\\'",
    "select /* one; /* two; */ three; */ 1",
    "select case when a then 1 end as begin, 2 as `end`",
    "show tables in ${catalog}.x",
    "execute immediate 'select 1; '",
    'create function f() returns string language python as $$\n  a = 1; return "it\'s"\n$$',
    "BEGIN\n  declare n int;\n  if n = 0 then select 'end;'; else begin select 2; end; end if;\nEND",
    "top: begin while a do set n = case when b then 1 end; leave top; end while; end top",
    "begin atomic case when a then select 1; end case; repeat select 1; until a end repeat; end",
    "begin declare exit handler for sqlexception begin select 1; end; select begin, end from t; end",
    "create or replace procedure p(n int) language sql sql security invoker as begin select n; select 2; end",
    "begin end",
]
GAPS = [";", ";\n", " ;;\n", "; -- it's; over\n", "\n-- a; b\n;", "; /* ; */ "]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(STATEMENTS), st.sampled_from(GAPS)), max_size=6))
def test_any_statements_joined_in_any_way_come_back_whole(pairs):
    script = Script("V1", "V1__x.sql", (1,), "".join(text + gap for text, gap in pairs) + "-- last; line")
    assert [each.parts for each in split(script, DATABRICKS)] == [(text,) for text, _ in pairs]
