"""Text that is code somewhere stays text from the source to every output, and hidden values reach none."""

import base64
import csv
import gzip
import html
import io
import json
import re
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

from lakemill.seeds.cells import spell_items, spell_text
from lakemill.ui.web.app import application
from lakemill.ui.web.settings import Settings
from tests.support.lake import Lake

HOSTILE = (
    'it\'s "x" `y`',
    "back\\slash\\",
    "two\nlines",
    "{{ 1 / 0 }} {% if %} {# ${x} %(a)s %s",
    "../../up",
    "=cmd()|'/c calc'!A0",
    "</script><script>alert(1)</script>",
    "'); drop table ops.loads; --",
    "[bold]x[/red] \x1b[2J",
)
ALL = " ".join(HOSTILE)
NAMES = [f"n{number} {text}" for number, text in enumerate(HOSTILE)]
LISTED = [name for name in NAMES if name.isprintable()]
MASKED, SECRET, SALT = "MASKEDMARKER", "SECRETMARKER", "SALTMARKER0123456789"


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("hostile") / "it's {{ a }} project")
    lake.write(
        ".dlt/secrets.toml", f'[lakemill]\nhash_salt = "{SALT}"\n[sources.gone]\npassword = "{SECRET}"\n'
    )
    lake.write(
        "seeds/connections.csv",
        """
        connection,kind,location,options
        drop,files,in,settle=0s
        db,sql,sqlite:///db.db,
        gone,sql,postgresql://user@127.0.0.1:1/none,
        """,
    )
    lake.write("in/cells/" + ALL.replace("/", "")[:200] + ".csv", as_csv(["id", "v"], *enumerate(HOSTILE)))
    lake.write("in/names.csv", as_csv(NAMES, HOSTILE))
    lake.write("in/payload.jsonl", json.dumps(dict(zip(NAMES, HOSTILE, strict=True)) | {"in": {"x": ALL}}))
    people = [(1, f"a{MASKED}", f"1{MASKED}"), (2, f"b{MASKED}", "7"), (2, f"c{MASKED}", "8"), (3, "ok", "9")]
    lake.write("in/people.csv", as_csv(["id", "card", "pin"], *people, (4, f"d{MASKED}", "1", "ragged")))
    quoted = ['"' + name.replace('"', '""') + '"' for name in (ALL, *NAMES)]
    with closing(sqlite3.connect(lake.root / "db.db")) as database, database:
        database.execute(f"create table {quoted[0]} ({' text, '.join(quoted[1:])} text)")
        database.execute(f"insert into {quoted[0]} values ({','.join('?' * len(HOSTILE))})", HOSTILE)
    lake.seed(
        "h",
        tables=as_csv(
            ["table", "connection", "object", "keys", "options", "description"],
            ["cells", "drop", "cells/*.csv", "id", "", ALL],
            ["names", "drop", "names.csv", "", "", ""],
            ["renamed", "drop", "names.csv", spell_items(NAMES[:1]), "", ""],
            ["payload", "drop", "payload.jsonl", "", "", ""],
            ["people", "drop", "people.csv", "id", "columns=all", ""],
            ["stored", "db", ALL, "", "", ""],
            ["refused", "drop", "cells/*[bold]*.csv", "id", "", ""],
        ),
        columns=as_csv(
            ["table", "column", "source_column", "type", "tags", "description"],
            *(["renamed", name, spell_text(name), "", "", ALL] for name in LISTED),
            ["payload", "x", "in.x", "", spell_items(HOSTILE), ""],
            ["people", "pin", "", "integer", "", ""],
        ),
        rules=as_csv(
            ["table", "column", "rule", "argument", "value", "action", "description"],
            ["cells", "v", "in_list", spell_items(HOSTILE), "", "", ALL],
            ["cells", "w", "expression", "'" + ALL.replace("'", "''") + "'", "", "", ""],
            ["cells", "w", "replace", ALL, ALL + ALL, "", ""],
            ["cells", "", "row_count", "1..100", "", "", ALL],
            ["refused", "v", "in_list", spell_items([ALL]), "", "", ALL],
            ["renamed", "n*", "not_null", "", "", "", ""],
            ["renamed", "n*", "null_rate", "5%", "", "", ""],
            ["people", "card", "mask", "", "", "", ""],
            ["people", "card", "max_length", "3", "", "warn", ""],
            ["people", "pin", "hash", "", "", "", ""],
        ),
        marts=as_csv(
            ["mart", "kind", "name", "expression", "options", "description"],
            ["out", "from", "c", "cells", "publish=csv|parquet", ALL],
            ["wide", "from", "r", "renamed", "publish=csv|parquet", ""],
        ),
    )
    lake.said = [lake.cli("run").output]
    return lake


def say(lake, *arguments, expect=0):
    lake.said.append(lake.cli(*arguments, expect=expect).output)
    return lake.said[-1]


def unpacked(page):
    """The report with its data, which a large one holds compressed."""
    packed = re.findall(r"H4sI[\w+/=]+", page)
    return html.unescape(page) + "".join(gzip.decompress(base64.b64decode(data)).decode() for data in packed)


def assert_no_leak(lake):
    """Only the sources, the secrets file and the warehouse itself may hold the markers."""
    texts = dict(enumerate(lake.said))
    for path in lake.root.rglob("*"):
        if path.is_file() and path.relative_to(lake.root).parts[0] not in ("in", ".dlt", "warehouse"):
            texts[path] = unpacked(path.read_text("utf-8", "replace"))
    for (name,) in lake.rows(
        "select table_schema || '.' || table_name from information_schema.tables"
        " where table_schema not like '%bronze' and table_schema <> 'ops_private'"
    ):
        texts[name] = repr(lake.rows(f"from {name}"))
    places = (
        (place, text, text.upper().find(marker))
        for place, text in texts.items()
        for marker in (MASKED, SECRET, SALT)
    )
    assert not [(place, text[max(0, at - 200) : at + 50]) for place, text, at in places if at >= 0]


def test_values_and_names_reach_silver_unchanged(lake):
    assert lake.rows("select v, w from h_silver.cells order by id") == [(text, ALL + ALL) for text in HOSTILE]
    for table in ("names", "renamed", "payload", "stored"):
        (row,) = lake.rows(f"from h_silver.{table}")
        assert set(HOSTILE) <= {value for value in row if isinstance(value, str)}, table
    assert lake.rows("select x from h_silver.payload") == [(ALL,)]
    assert lake.rows("select v from h_quarantine.refused order by id") == [(text,) for text in HOSTILE]
    assert lake.rows(
        "select comment from duckdb_tables() where schema_name = 'h_gold' and table_name = 'out'"
    ) == [(ALL,)]


def test_copies_keep_the_text_and_hold_no_formula(lake):
    folder = lake.root / "published/local/h"
    assert set(pq.read_table(folder / "out.parquet")["v"].to_pylist()) == set(HOSTILE)
    assert (
        set(map(str.lower, LISTED))
        >= {name for name in pq.read_schema(folder / "wide.parquet").names if " " in name}
        > set()
    )
    shown = say(lake, "query", "--format", "csv", 'select v, v as "=1+1" from h_silver.cells')
    for text in (shown, *(path.read_text("utf-8") for path in folder.glob("*.csv"))):
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        assert HOSTILE[0] in cells and not [cell for cell in cells if cell.startswith("=")]


def test_the_terminal_gets_no_control_codes(lake):
    assert "[bold]x[/red]" in say(
        lake, "query", f"select v from h_silver.cells where id = '{len(HOSTILE) - 1}'"
    )
    assert "\x1b" not in "".join(output for output in lake.said if not output.startswith("v,"))


def test_pages_hold_no_markup_of_the_users(lake):
    say(lake, "report", "--output", "report.html")
    say(lake, "docs")
    pages = [lake.root / "report.html", *lake.root.glob("target/**/static_index.html")]
    for page in pages:
        text = page.read_text("utf-8")
        assert "<script>alert(1)" not in text and "alert(1)" in unpacked(text), page
    assert len(pages) == 2


def test_the_api_keeps_text_and_hides_values(lake):
    pages = ["tables", "runs", "log", "operations", "marts", "marts/h/wide", "seeds/rules?domain=h"]
    for table in ("cells", "people", "refused", "renamed"):
        pages += [f"tables/h/{table}{part}" for part in ("", "/rows", "/quarantine", "/quarantine.csv")]
    with TestClient(application(Settings(lake.project)), base_url="http://127.0.0.1") as client:
        replies = {page: client.get(f"/api/{page}") for page in pages}
        found = [client.get("/api/tables/h/cells/rows", params={"search": text}) for text in HOSTILE]
        copied = client.get("/api/marts/h/out/rows")
    assert {page: reply.text for page, reply in replies.items() if reply.status_code != 200} == {}
    assert not [reply for reply in replies.values() if "html" in reply.headers["content-type"]]
    for text, reply in zip(HOSTILE, found, strict=True):
        assert text in strings(reply.json()) and text in strings(copied.json())
    assert ",=cmd" not in replies["tables/h/refused/quarantine.csv"].text.replace('"', "")
    lake.said += [
        reply.text for page, reply in replies.items() if not page.endswith("csv") or "people" in page
    ]


def strings(value):
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)
        ]
    return [value]


def test_onboarding_gives_seeds_that_run(lake):
    say(lake, "onboard", "db", "--domain", "fresh")
    say(lake, "onboard", "drop", "--domain", "fresh", "--tables", "names.csv", "--tables", "cells/*")
    say(lake, "run", "--select", "fresh")
    tables = lake.rows("select table_name from duckdb_tables() where schema_name = 'fresh_silver'")
    assert len(tables) == 3
    for (table,) in tables:
        assert set(HOSTILE) <= {
            str(value) for row in lake.rows(f"from fresh_silver.{table}") for value in row
        }
    for seed in lake.root.glob("seeds/fresh/*.csv"):
        rows = csv.reader(io.StringIO(seed.read_text("utf-8")))
        assert not [cell for row in rows for cell in row if cell.startswith("=")]


def test_hidden_values_appear_nowhere_even_in_failures(lake):
    rules = lake.root / "seeds/h/h_rules.csv"
    sound = rules.read_bytes()
    rules.write_bytes(sound + as_csv(["people", "card", "max_length", "2"], ["cells", "v", "upper"]))
    assert "h.people" in say(lake, "preview", "--select", "h", expect=1)
    assert "<script>" not in re.sub("`.*`", "", say(lake, "preview", "--select", "h", "--markdown", expect=1))

    # The engine would quote the value that it could not convert.
    rules.write_bytes(sound + as_csv(["people", "", "check", "cast(card as integer) > 0"]))
    lake.seed("lost", tables="table,connection,object\nt,gone,t\n")
    say(lake, "preview", "--select", "h.people", expect=None)
    failed = say(lake, "run", "--select", "h.people", "--select", "lost", expect=1)
    assert "A value cannot be cast to integer" in " ".join(failed.split())
    lake.said.append(lake.shell("dbt", "build", "--select", "h__people", expect=1).output)
    say(lake, "report")
    assert_no_leak(lake)
