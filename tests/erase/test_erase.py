import hashlib
import io
import sqlite3
import sys
from contextlib import closing

from tests.erase.clinic import KEY, MARK, call, change, receive, tables, traces
from tests.erase.dying import killer

ERASE = ("erase", "d.people", "--key", f"id={KEY}", "--cascade")
DATA = "_(bronze|silver|quarantine|gold)$"


def others(lake):
    """The rows that are not the person's. Visit v3 was theirs once, and dose 1 was of their visit."""
    theirs = (MARK, "'dose': '1'")
    return {
        name: [row for row in rows if not any(sign in row.lower() for sign in theirs)]
        for name, rows in tables(lake.project.database, DATA).items()
    }


def test_no_byte_is_left_and_none_comes_back(clinic, tmp_path):
    clinic.cli("report")
    clinic.cli("backup", tmp_path / "safe")
    (clinic.project.work / "landing").mkdir(parents=True, exist_ok=True)
    (clinic.project.work / "landing" / "left_by_a_crash").write_text(KEY)
    before, everything = others(clinic), tables(clinic.project.database)
    held = {name.split("/")[0] for name in traces(clinic.root)}
    assert held >= {"warehouse", "published", "reports", ".lakemill"} and traces(tmp_path / "safe")
    assert MARK in repr(everything["ops.validations"]) and MARK in repr(everything["ops.loads"]).lower()

    plan = clinic.cli(*ERASE).output
    assert tables(clinic.project.database) == everything
    done = clinic.cli(*ERASE, "--yes").output
    assert MARK not in (plan + done).lower()
    counted = [[line.split() for line in text.splitlines() if line[-1].isdigit()] for text in (plan, done)]
    assert counted[0] == counted[1] and ["d_bronze.doses", "2"] in counted[0]
    assert traces(clinic.root) == traces(tmp_path / "safe") == []
    assert tables(clinic.project.database, DATA) == before

    # The sources still have the person, and send more.
    change(clinic, f"insert into people values ('\t{KEY.title()}', 'New {MARK}', null, '3')")
    clinic.write("in/doses/3.csv", f"op,dose,visit,drug\n1,3,v1,{MARK}ine\n")
    receive(clinic, "m3", call(KEY.title(), f"{MARK} again"))
    receive(clinic, "m4", f"not JSON, from {KEY}".encode())
    for flags in ((), ("--reload",)):
        assert "Left out 4 erased rows" in clinic.cli("run", *flags).output
        assert traces(clinic.root) == []
    assert tables(clinic.project.database, DATA) == before

    with sqlite(clinic, "warehouse/local/archive/d/doses/hvr/manifest.sqlite") as manifest:
        path, checksum = manifest.execute("select path, sha256 from files where id = 1").fetchone()
        logged = manifest.execute(
            "select sha256 from log where file = 1 and event like 'rewritten%'"
        ).fetchall()
    content = (clinic.project.store / "archive/d/doses/hvr" / path).read_bytes()
    assert logged == [(checksum,)] == [(hashlib.sha256(content).hexdigest(),)] and b"water" in content


def sqlite(lake, path):
    return closing(sqlite3.connect(lake.root / path))


def test_rows_that_reference_the_person_stay_until_asked_for(clinic):
    output = clinic.cli(*ERASE[:-1], "--yes").output
    assert "d.visits.person references them in 2 rows" in output
    assert "d_bronze.visits.person" in output
    assert clinic.rows("select visit from d_quarantine.visits") == [("v1",)]
    clinic.cli(*ERASE, "--yes")
    assert traces(clinic.root) == []
    assert clinic.rows("select visit, person from d_silver.visits order by 1") == [("v2", "P2"), ("v3", "P2")]


def test_a_person_can_be_named_in_any_way_that_the_project_knows(clinic, monkeypatch):
    def rows(*keys):
        output = clinic.cli("erase", "d.people", *(part for key in keys for part in ("--key", key))).output
        return next(
            int(line.split()[1]) for line in output.splitlines() if line.startswith("d_bronze.people")
        )

    hashed = clinic.rows(f"select email from d_silver.people where id = '{KEY}' limit 1")[0][0]
    assert rows(f"ID= {KEY.lower()}") == rows(f"email=a@{MARK}.example") == rows(f"email={hashed}") == 5
    assert rows("age=040", "name=Bo") == rows("age=old") == 1
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeffP2\r\n\r\np3\r\n"))
    assert rows("id") == 2


def test_mistakes_change_nothing(clinic):
    before = tables(clinic.project.database, DATA)
    for arguments, status, message in [
        (("d.people", "--key", "id=P9'; --"), 1, "No row of d.people has that value in id"),
        (("d.people", "--key", "emale=x"), 2, 'Did you mean "email"'),
        (("d.peopel", "--key", "id=P2"), 2, 'Did you mean "d.people"'),
        (("d.people", "--key", "id= "), 2, "needs a column and a value"),
        (("d.people",), 2, "--key COLUMN=VALUE"),
        (("--lift", "x"), 2, "no erasure"),
    ]:
        assert message in clinic.cli("erase", *arguments, "--yes", expect=status).output
    assert tables(clinic.project.database, DATA) == before
    assert "No erasures" in clinic.cli("erase", "--list").output


def test_it_is_unfinished_while_a_table_or_a_backup_is_out_of_reach(clinic, tmp_path):
    clinic.cli("backup", tmp_path / "safe")
    (tmp_path / "safe").rename(tmp_path / "unplugged")
    model = (clinic.root / "models/d/d__hoard.sql").read_text()
    clinic.write("models/d/d__hoard.sql", model.replace("distinct name", "nonsense"))
    output = clinic.cli(*ERASE, "--yes", expect=1).output
    assert "d_gold.hoard could not be rebuilt" in output and "no backup at" in output
    assert "An erasure is not finished" in clinic.cli("ingest").output

    clinic.write("models/d/d__hoard.sql", model)
    (tmp_path / "unplugged").rename(tmp_path / "safe")
    clinic.cli("erase", "--finish")
    assert traces(clinic.root) == traces(tmp_path / "safe") == []
    assert " finished " in clinic.cli("erase", "--list").output


def test_an_erased_number_stays_out_when_its_column_is_retyped_until_lifted(lake):
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.seed("d", tables="table,connection,object,load,keys\nt,drop,*.jsonl,incremental,id\n")
    lake.write("in/1.jsonl", '{"id": 7}\n{"id": 8}\n')
    lake.cli("ingest")
    lake.cli("erase", "d.t", "--key", "id=7", "--key", "id=9", "--absent", "--yes")
    lake.write("in/2.jsonl", '{"id": "7"}\n{"id": "x"}\n{"id": 6.9}\n{"id": 9}\n')
    kept = "select concat(id, id__text, id__double) from d_bronze.t order by 1"
    lake.cli("ingest")
    assert lake.rows(kept) == [("6.9",), ("8",), ("x",)]
    lake.cli("erase", "--lift", lake.rows("select erasure from ops.erasures")[0][0])
    lake.cli("ingest", "--reload")
    assert len(lake.rows(kept)) == 6


def test_an_erasure_that_is_killed_again_and_again_is_finished_by_the_next(clinic, tmp_path):
    clinic.cli("backup", tmp_path / "safe")
    before = others(clinic)
    warehouse = "lakemill.warehouse.duck:DuckWarehouse"
    points = [
        (warehouse, "execute", 'insert into "ops"."erasures"'),
        (warehouse, "execute", 'delete from "d_bronze"."visits" where _row'),
        ("lakemill_sources.cdc_files.archive:Archive", "_log", "rewritten"),
        ("lakemill_sources.messages.spool:Spool", "_scrub", ""),
        ("lakemill.pipeline.publish.delivery", "deliver", ""),
        (warehouse, "execute", "detach copied"),
        ("lakemill.governance.backup.location:Location", "commit", ""),
    ]
    with killer(clinic.root) as kill:
        for number, point in enumerate(points):
            kill((*ERASE, "--yes") if number < 3 else ("erase", "--finish"), point)
            if number == 1:
                clinic.cli("run")
    clinic.cli(*ERASE, "--yes")
    assert traces(clinic.root) == traces(tmp_path / "safe") == []
    assert tables(clinic.project.database, DATA) == before


def test_one_source_of_many_a_hashed_reference_and_a_stored_document(lake):
    lake.write(
        "seeds/connections.csv",
        "connection,kind,location,options\na,files,in,settle=0s\nb,files,in,settle=0s\n",
    )
    lake.seed(
        "d",
        tables="table,connection,object,keys,options\np,a,a.csv,id,columns=all\np,b,b.csv,Nr,\nq,a,q.csv,,\n",
        columns="table,column,source_column,connection\np,id,Nr,b\n",
        rules="table,column,rule,argument\np,id,hash,\nq,p,references,p.id\n",
    )
    lake.write("in/a.csv", f"id,content\nk1,aa/mine\nk2,{MARK}{'y' * 9000}\nk3,aa/other\n")
    lake.write("in/b.csv", "Nr,content\nk1,\n")
    lake.write("in/q.csv", "p\nk1\nk2\n")
    documents = [lake.write(f"warehouse/local/documents/d/p/aa/{name}", name) for name in ("mine", "other")]
    lake.cli("run")
    assert MARK.encode() in lake.project.database.read_bytes()
    lake.cli("erase", "d.p", "--key", "_source=a", "--key", "id=k1", "--key", "id=k2", "--cascade", "--yes")
    lake.cli("ingest", "--reload")
    assert lake.rows("select _source, coalesce(id, nr) from d_bronze.p order by 1") == [
        ("a", "k3"),
        ("b", "k1"),
    ]
    assert lake.rows("select p from d_bronze.q") == [("k1",)], "b still has a k1 to reference"
    assert [file.exists() for file in documents] == [False, True]
    assert traces(lake.root) == []
