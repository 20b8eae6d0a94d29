"""Files, copies, backups and erasure on Azurite and on an S3 server."""

import gzip
import io
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import stores
from tests.support.lake import Lake

PEOPLE = b"id,name\n1,Ada\n2,Zzyzx\n"


@pytest.fixture(scope="module", params=["azurite", "s3"])
def store(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # No SDK is to look beyond the server that it is given.
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_REGION", "us-east-1")
        with getattr(stores, request.param)(tmp_path_factory.mktemp(request.param)) as started:
            yield started


@pytest.fixture
def lake(lake, store, monkeypatch):
    for name, value in store.secrets.items():
        for section in ("SOURCES__CLOUD", "LAKEMILL__BACKUP"):
            monkeypatch.setenv(f"{section}__{name.upper()}", value)
    return lake


def connect(lake, location):
    lake.write("seeds/connections.csv", f"connection,kind,location\ncloud,files,{location}\n")


def live(lake, table, columns="id"):
    gone = f"select _row from d_bronze.{table} where _op = 'retract'"
    return lake.rows(f"select {columns} from d_bronze.{table} where _row not in ({gone}) order by all")


def test_files_are_followed_as_they_come_change_move_and_go(lake, store):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"id": [7]}), parquet)
    store.write("in/2026/Köln #1 [a]+%20.csv", b"id\n1\n")
    store.write("in/b.csv.gz", gzip.compress(b"id\n2\n"))
    store.write("in/typed/day=1/part.parquet", parquet.getvalue())
    store.write("in/2026/_SUCCESS", b"")
    connect(lake, f"{store.url}/in")
    lake.seed(
        "d",
        tables="""
        table,connection,object,load
        whole,cloud,**/*.csv*,full
        added,cloud,**/*.csv*,incremental
        typed,cloud,typed,full
        one,cloud,b.csv.gz,full
        """,
    )
    lake.cli("ingest")
    assert [live(lake, table) for table in ("whole", "added")] == [[("1",), ("2",)]] * 2
    assert (live(lake, "typed"), live(lake, "one")) == ([(7,)], [("2",)])
    assert "4 unchanged" in lake.cli("ingest").output

    store.write("in/b.csv.gz", gzip.compress(b"id\n3\n"))
    store.write("in/archive/Köln #1 [a]+%20.csv", b"id\n1\n")
    store.fs.rm_file(f"{stores.BUCKET}/in/2026/Köln #1 [a]+%20.csv")
    lake.cli("ingest")
    assert [live(lake, table) for table in ("whole", "added")] == [[("1",), ("3",)]] * 2

    # A store has no folders, so the last file to be cleared away takes its folder along.
    store.fs.rm(f"{stores.BUCKET}/in", recursive=True)
    lake.cli("ingest", "--select", "d.added")
    assert live(lake, "added") == [("1",), ("3",)]
    lake.cli("ingest", "--select", "d.whole", expect=1)


def test_failures_name_their_cause_and_no_secret(lake, store, monkeypatch):
    lake.seed("d", tables="table,connection,object\nt,cloud,*.csv\n")
    connect(lake, f"{store.url}-mistyped/in")
    assert "does not exist" in lake.cli("ingest", expect=1).output
    if text := store.secrets.get("connection_string"):
        connect(lake, store.url)
        monkeypatch.setenv(
            "SOURCES__CLOUD__CONNECTION_STRING", text.replace("AccountKey=YSBk", "AccountKey=AAAA")
        )
        output = " ".join(lake.cli("ingest", expect=1).output.split())
        assert "uthoriz" in output or "uthentic" in output
        assert "AAAA" not in output


def test_copies_and_a_backup_are_written_read_back_and_erased_from(lake, store, tmp_path):
    def holders(text):
        def content(name):
            raw = store.read(f"all/{name}")
            return str(pq.read_table(io.BytesIO(raw)).to_pylist()).encode() if raw[:4] == b"PAR1" else raw

        return [name for name in store.names("all") if text in content(name) and not name.startswith("in/")]

    store.write("all/in/people.csv", PEOPLE)
    connect(lake, f"{store.url}/all")
    tables = "table,connection,object,keys\npeople,cloud,in/people.csv,id\n"
    marts = (
        "mart,kind,name,expression,options\nnames,from,,people,publish=csv:cloud|parquet:cloud|delta:cloud\n"
    )
    lake.seed("d", tables=tables, marts=marts)
    lake.cli("run")
    store.write("all/in/people.csv", PEOPLE + b"3,Cy\n")
    lake.cli("run")
    lake.cli("backup", f"{store.url}/all/safe")
    assert not [name for name in store.names("all") if name.endswith((".tmp", ".part"))]
    assert {name.split("/")[0] for name in holders(b"Zzyzx")} == {"d", "safe"}

    lake.cli("erase", "d.people", "--key", "id=2", "--yes")
    assert holders(b"Zzyzx") == []

    reader = Lake.create(tmp_path / "reader")
    connect(reader, f"{store.url}/all/d")
    copies = {"a": "names.csv", "b": "names.parquet", "c": "names.delta"}
    reader.seed(
        "d", tables="table,connection,object\n" + "".join(f"{t},cloud,{o}\n" for t, o in copies.items())
    )
    reader.cli("ingest")
    assert [live(reader, table, "name") for table in copies] == [[("Ada",), ("Cy",)]] * 3

    for folder in ("warehouse", ".lakemill", "target"):
        shutil.rmtree(lake.root / folder, ignore_errors=True)
    lake.cli("restore", f"{store.url}/all/safe")
    lake.cli("ingest", "--reload")
    assert live(lake, "people", "name") == [("Ada",), ("Cy",)]
