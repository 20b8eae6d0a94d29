"""Which files a load reads, and what they do to bronze."""

import contextlib
import os
import sys

import dlt
import fsspec
import pytest

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.files import files, streams
from tests.sources.contract import Driver, check_contract
from tests.sources.files.reading import live, rows_of
from tests.support.needs import shared_data


class Files(Driver):
    """Three files, each rewritten whenever one of its items changes."""

    kills = 2

    def __init__(self, lake, load):
        self.lake, self.items = lake, {}
        self.connection = {"kind": "files", "location": "data"}
        self.table = {"object": "*.csv", "load": load}

    def put(self, items):
        self.items |= items
        self._save(items)

    def delete(self, id_):
        del self.items[id_]
        self._save([id_])

    def _save(self, ids):
        for part in {id_ % 3 for id_ in ids}:
            rows = "".join(f"{id_},{name}\n" for id_, name in self.items.items() if id_ % 3 == part)
            self.lake.write(f"data/{part}.csv", f"id,name\n{rows}")

    @contextlib.contextmanager
    def disturbed(self):
        cut_off = self.lake.write("data/z.csv", 'id,name\n99,"v')
        yield
        cut_off.unlink()


@pytest.mark.parametrize("load", ["full", "incremental"])
def test_contract(lake, monkeypatch, load):
    check_contract(lake, Files(lake, load), monkeypatch)


@pytest.fixture
def both(lake):
    """The tables `whole` and `added` read the same files, in full and incrementally."""
    lake.write("seeds/connections.csv", "connection,kind,location\nc,files,data [2026]\n")
    lake.seed(
        "d", tables="table,connection,object,load,keys\nwhole,c,*.csv,,id\nadded,c,*.csv,incremental,id\n"
    )

    def ids(expect=0, *flags):
        output = lake.cli("ingest", *flags, expect=expect).output
        return output, *("".join(id_ for (id_,) in live(lake, table, "id")) for table in ("whole", "added"))

    return (lambda name, text: lake.write(f"data [2026]/{name}", text)), ids


def test_old_dates_removed_files_and_other_spellings(both):
    write, ids = both
    first = write("a.csv", "id,name\n1,x\n")
    for name in ("~$a.csv", ".a.csv", "b.csv.crdownload"):
        write(name, "id,name\n9,x\n")
    assert ids()[1:] == ("1", "1")

    os.utime(write("B.CSV", "Name; ID \ny;2\n"), (0, 0))
    before = first.stat()
    os.utime(write("a.csv", "id,name\n3,x\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ids()[1:] == ("23", "23")

    first.unlink()
    assert ids()[1:] == ("2", "23")
    write("a.csv", "id,name\n3,x\n")
    assert ids()[1:] == ("23", "23")


def test_no_mishap_looks_like_an_emptied_source(both):
    write, ids = both
    file = write("a.csv", "id,name\n1,x\n")
    ids()
    for mishap, message in [
        (lambda: write("a.csv", "code,name\nk,x\n"), 'a.csv: it has no column "id"'),
        (lambda: write("a.csv", ""), "no bytes at all"),
        (lambda: write("a.csv", "id,name\n"), "would shrink from 1 row to 0"),
        (file.unlink, 'No file matches "*.csv"'),
        (file.parent.rmdir, "does not exist"),
    ]:
        mishap()
        output, *found = ids(expect=1)
        assert message in " ".join(output.split())
        assert found == ["1", "1"]
    write("a.csv", "id,name\n")
    assert ids(0, "--accept-shrink")[1:] == ("", "1")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open for writing")
def test_a_file_that_is_still_open_waits(both):
    write, ids = both
    write("a.csv", "id,name\n1,x\n")
    slow = write("b.csv", "id,name\n2,x\n")
    with slow.open("a", encoding="utf-8") as writer:
        output, *found = ids()
        assert found == ["1", "1"]
        assert "b.csv: still being written" in output
        writer.write("3,x\n")
    assert ids()[1:] == ("123", "123")
    with slow.open("w", encoding="utf-8") as writer:
        print("id,name\n2,x", file=writer, flush=True)
        assert ids()[1:] == ("123", "123")


def test_a_file_that_changes_during_the_read_fails_it(tmp_path, monkeypatch):
    file = tmp_path / "a.csv"
    file.write_bytes(b"a\nx\n")
    is_gzip = streams.is_gzip
    monkeypatch.setattr(streams, "is_gzip", lambda stream: file.write_bytes(b"a\nx\ny\n") and is_gzip(stream))
    with pytest.raises(SourceError, match="changed while it was being read"):
        rows_of(files(str(tmp_path), "a.csv", reading=Reading()))


def test_settle_leaves_a_young_file_without_waiting(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"a\nx\n")
    with pytest.raises(SourceError, match="still being written"):
        rows_of(files(str(tmp_path), "a.csv", settle=3600, reading=Reading()))


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.csv", "a"),
        ("*/*.csv", "bc"),
        ("**/*.csv", "abcd"),
        ("y", "cd"),
        ("x\\b [1].csv", "b"),
        ("Y/C.csv", "c"),
    ],
)
def test_patterns(tmp_path, pattern, found):
    for name in ("a.csv", "x/b [1].csv", "y/c.csv", "y/z/d.csv"):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(f"v\n{file.name[0]}\n", encoding="utf-8")
    assert "".join(row["v"] for row in rows_of(files(str(tmp_path), pattern, reading=Reading()))) == found


def test_small_files_share_a_batch(tmp_path):
    for number in range(300):
        (tmp_path / f"{number}.csv").write_text(f"id,{'ab'[number % 2]}\n{number},x\n", encoding="utf-8")
    assert [len(table) for table in files(str(tmp_path), "*.csv", reading=Reading())] == [300]


class Vault(fsspec.get_filesystem_class("memory")):
    """A remote store that wants a password, and quotes a wrong one."""

    protocol = "vault"

    def __init__(self, password):
        if password != "right-password":
            raise PermissionError(f"{password} is wrong")
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("vault:/"))


def test_a_remote_location_gets_its_secrets_and_shows_none(lake, monkeypatch):
    fsspec.register_implementation("vault", Vault, clobber=True)
    Vault("right-password").pipe("vault://drop/a.csv", b"id\n1\n")
    lake.write("seeds/connections.csv", "connection,kind,location\nc,files,vault://drop\n")
    lake.seed("d", tables="table,connection,object\nt,c,*.csv\n")
    monkeypatch.setenv("SOURCES__C__PASSWORD", "wrong-password")
    output = lake.cli("ingest", expect=1).output
    assert "is wrong" in output
    assert "wrong-password" not in output
    monkeypatch.setenv("SOURCES__C__PASSWORD", "right-password")
    lake.cli("ingest")
    lake.cli("ingest")
    assert lake.rows("select status, rows_read from ops.loads order by load")[1:] == [
        ("loaded", 1),
        ("unchanged", 0),
    ]


def test_check_refuses_bad_options(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\nc,files,data\n")
    lake.seed(
        "d", tables="table,connection,object,options\nt,c,a.csv,separator=ab; encoding=zip; header_row=x\n"
    )
    output = lake.cli("check", expect=2).output
    assert all(f"{name} cannot be" in output for name in ("separator", "encoding", "header_row"))


@pytest.mark.parametrize("incremental", [False, True])
def test_it_works_in_a_plain_dlt_pipeline(tmp_path, incremental):
    destination = dlt.destinations.duckdb(str(tmp_path / "plain.duckdb"))
    pipeline = dlt.pipeline(
        "p", pipelines_dir=str(tmp_path / "dlt"), destination=destination, dataset_name="raw"
    )
    for name, text in [("a", "1"), ("b", "2"), ("a", "3")]:
        (tmp_path / f"{name}.csv").write_text(f"id\n{text}\n", encoding="utf-8")
        pipeline.run(files(str(tmp_path), "*.csv", incremental=incremental))
    pipeline.run(files(str(tmp_path), "*.csv", incremental=incremental))
    (tmp_path / "b.csv").unlink()
    pipeline.run(files(str(tmp_path), "*.csv", incremental=incremental))
    (tmp_path / "b.csv").write_text("id\n4\n", encoding="utf-8")
    pipeline.run(files(str(tmp_path), "*.csv", incremental=incremental))
    with pipeline.sql_client() as client:
        found = client.execute_sql("select id from files order by id")
    assert found == [("2",)] * incremental + [("3",), ("4",)]


def test_the_public_data():
    taxi = rows_of(files(str(shared_data("nyc-taxi")), "*.csv", reading=Reading()))
    assert len(taxi) == 2982
    assert sum("passenger_count" not in row for row in taxi) == 266
    assert taxi[1]["column_1"] == "1"
    prices = rows_of(files(str(shared_data("fruit")), "fruit-price", reading=Reading()))
    assert [float(row["Price"]) for row in prices[:2]] == [2, 3]
