"""Input past each limit is refused with its cause, in a process whose memory and time are capped."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from fastapi.testclient import TestClient

from lakemill.ui.web.app import application
from lakemill.ui.web.settings import Settings
from lakemill_sources.contract import FAULT
from lakemill_sources.messages.rows import Message, rows_of
from lakemill_sources.records import to_arrow

resource = pytest.importorskip("resource")
MIB = 2**20
MEMORY, CPU_SECONDS = 2048 * MIB, 30


def capped(lake, *arguments, expect):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [sys.executable, "-m", "lakemill", *arguments]
    done = subprocess.run(command, cwd=lake.root, preexec_fn=cap, capture_output=True, encoding="utf-8")
    output = done.stdout + done.stderr
    assert done.returncode == expect and "traceback" not in output.lower(), output[-2000:]
    assert len(output) < 50_000, "a message repeats the whole input"
    return output


def assert_said(output, wanted):
    lines = output.splitlines()
    unsaid = [name for name, words in wanted.items() if not any(name in n and words in n for n in lines)]
    assert not unsaid, "\n".join([str(unsaid), *(line[:300] for line in lines)])


def workbook(far_cell=None, padding=0):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Tables"
    book.active.append(["table", "object"])
    book.active.append(["a", "b"])
    if far_cell:
        book.active[far_cell] = "x"
    book.save(content)
    with (
        zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/sharedStrings2.xml", "w") as part,
    ):
        for _ in range(padding):
            part.write(b" " * MIB)
    return content.getvalue()


def packed(head, filling, mebibytes):
    """Members of a gzip file follow one another, so a large one costs little to make."""
    return gzip.compress(head) + gzip.compress(filling * (MIB // len(filling))) * mebibytes


@pytest.fixture(scope="module")
def workbooks():
    return {"far": workbook("XFD1048576"), "padded": workbook(padding=260)}


def test_source_files(lake, workbooks):
    files = {
        "record.csv.gz": (packed(b'a,b\n1,"', b"x", 10_000), "64 MiB"),
        "line.jsonl.gz": (packed(b'{"a": "', b"x", 10_000), "64 MiB"),
        "document.json.gz": (packed(b'{"a": "', b"x", 10_000), "250 times"),
        "expanding.csv.gz": (packed(b"a,b\n", b"1," + b"x" * 4093 + b"\n", 10_000), "250 times"),
        "wide.csv": (",".join(f"c{n}" for n in range(200_000)).encode() + b"\n1\n", "16,384"),
        "deep.json": (b"[" * 1_000_000, "nest"),
        "far.xlsx": (workbooks["far"], "50,000,000 cells"),
        "padded.xlsx": (workbooks["padded"], "unpacks to over"),
    }
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    rows = [f"{name.partition('.')[0]},drop,{name}" for name in files]
    lake.seed("d", tables="\n".join(["table,connection,object", "sound,drop,sound.jsonl", *rows]))
    lake.seed("e", tables="table,connection,object\nfields,drop,fields.jsonl")
    lake.write(
        "in/fields.jsonl", '{"id": -1}\n' + "".join(f'{{"id": {n}, "key{n}": 1}}\n' for n in range(100_000))
    )
    lake.write("in/sound.jsonl", '{"a": 1}\n{"a": ' + "[" * 100_000 + "]" * 100_000 + "}\n")
    for name, (content, _) in files.items():
        lake.write(f"in/{name}", content)
    assert_said(
        capped(lake, "ingest", expect=1),
        {f"d.{name.partition('.')[0]}:": words for name, (_, words) in files.items()},
    )
    assert lake.rows("select a, _fault like '%100%' from d_bronze.sound order by _row") == [
        (1, None),
        (None, True),
    ]
    kept = "value = '{\"key' || id || '\":1}' and _fault like '%4,096%'"
    assert lake.rows(f"select count(*), count_if({kept}), count(_fault) from e_bronze.fields") == [
        (100_001, 100_000, 100_000)
    ]


@pytest.mark.parametrize("name, words", [("far", "50,000,000 cells"), ("padded", "unpacks to over")])
def test_imported_workbooks(lake, workbooks, name, words):
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,sql,sqlite:///erp.db\n")
    lake.write("model.xlsx", workbooks[name])
    assert words in capped(lake, "import", "model.xlsx", "--domain", "d", expect=2)
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,.,settle=0s\n")
    assert words in capped(lake, "onboard", "drop", "--domain", "d", "--tables", "*.xlsx", expect=1)


def test_seeds(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,in\n")
    doubling = "".join(f"b{n},b{n + 1}\n" * 9 for n in range(9))
    lake.write("seeds/blueprints.csv", f"blueprint,rule\n{doubling}b9,trim\n")
    rules = {
        "large": ("t,a,trim,\n" * 7_000_000, "64 MiB"),
        "cell": ("t,a,in_list," + "x" * 200_000, "128 KiB"),
        "long_sql": ("t,,check,a" + " + 1" * 30_000, "20,000"),
        "deep_sql": ("t,,check," + "(" * 9000 + "a" + ")" * 9000, "not valid SQL"),
        "deep_regex": ("t,a,matches," + "(" * 50_000 + ")" * 50_000, "too deep"),
        "repeats": ("t,a,matches,a{100000}", "999"),
        "nested_repeats": ("t,a,matches,((a{999}){999}){999}", "1,000"),
        "quotes": ("t,a,between," + "' " * 60_000, "range"),
        "unknown": ("t,a," + "ab" * 60_000, "no rule"),
    }
    for domain, (rows, _) in rules.items():
        lake.seed(domain, tables="table,connection,object\nt,drop,t.csv\n")
        lake.write(f"seeds/{domain}/{domain}_rules.csv", f"table,column,rule,argument\n{rows}\n".encode())
    lake.seed(
        "spaces",
        tables=f"table,connection,object,keys,options\nt,drop,t.csv,a{' ' * 100_000}b,a={' ' * 100_000}b",
    )
    wanted = {f"seeds/{domain}/": words for domain, (_, words) in rules.items()}
    assert_said(capped(lake, "check", expect=2), wanted | {"blueprints.csv": "500", "spaces": "no option"})


def test_one_wide_message_holds_up_no_other():
    wide = json.dumps(dict.fromkeys(map(str, range(100_000)), 1)).encode()
    rows = [row for body in (wide, b'{"a": 1}') for row in rows_of(Message("id", 0, body))]
    found = to_arrow(rows).select(["a", FAULT]).to_pylist()
    assert found == [{"a": None, FAULT: "the record has over 4,096 fields"}, {"a": 1, FAULT: None}]


def test_wide_messages_that_fit_only_one_by_one_hold_up_no_other():
    bodies = [{"id": n, "value": n} | dict.fromkeys((f"{n}_{m}" for m in range(3000)), 1) for n in (1, 2)]
    messages = [Message("id", 0, json.dumps(body).encode()) for body in (*bodies, {"id": 3, "rare": 1})]
    *wide, sound = to_arrow([row for message in messages for row in rows_of(message)]).to_pylist()
    assert [{"id": row["id"], **json.loads(row["value"])} for row in wide if "4,096" in row[FAULT]] == bodies
    assert (sound["rare"], sound[FAULT]) == (1, None)


def test_the_api(lake):
    with TestClient(application(Settings(lake.project)), base_url="http://127.0.0.1") as client:
        for page, most in (("tables/d/t/rows", 1000), ("marts/d/m/rows", 100_000)):
            refused = client.get(f"/api/{page}", params={"limit": most + 1})
            assert refused.status_code == 400 and str(most) in refused.text
        sent = {"content-type": "application/json", "x-requested-with": "test"}
        assert client.post("/api/check", content=b" " * (64 * MIB + 1), headers=sent).status_code == 413
        assert client.post("/api/check", content=b"[" * MIB, headers=sent).status_code == 400


def test_migrations(lake):
    lake.write("migrations/V1__large.sql", b"select 1;\n" * 7_000_000)
    assert "64 MiB" in capped(lake, "migrate", expect=2)
