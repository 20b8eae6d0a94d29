import contextlib
import hashlib
import io
import itertools
import random
import shutil
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest

from lakemill_sources.cdc_files import Archive, Framing
from lakemill_sources.files import streams
from tests.sources.contract import Driver, check_contract
from tests.sources.files.reading import live

HVR = "hvr_op,hvr_integ_seq,id,name"


def framed(*records):
    return "".join(record.replace(",", "\x01") + "\x02" for record in records).encode()


class Site(Driver):
    """The site whose codes are 0 insert, 1 update, 2 delete, and whose files have no sequence."""

    kills = 3

    def __init__(self, lake):
        self.lake, self.known, self.numbers = lake, set(), itertools.count(1)
        self.connection = {"kind": "cdc_files", "location": "in", "options": "codes=insert_update_delete"}
        self.table = {"object": "*.dat"}

    def put(self, items):
        self._drop(*(f"{int(id_ in self.known)},{id_},{name}" for id_, name in items.items()))
        self.known |= items.keys()

    def delete(self, id_):
        self._drop(f"2,{id_},")

    def _drop(self, *records):
        self.last = self.lake.write(f"in/{next(self.numbers)}.dat", framed("op,id,name", *records))

    @contextlib.contextmanager
    def disturbed(self):
        whole = self.last.read_bytes()
        self.last.write_bytes(whole[:-2])
        yield
        self.last.write_bytes(whole)


def test_contract(lake, monkeypatch):
    check_contract(lake, Site(lake), monkeypatch)


class Feed:
    def __init__(self, lake, options="codes=hvr"):
        self.lake, self.archive = lake, lake.project.store / "archive/d/t/c"
        lake.write("seeds/connections.csv", "connection,kind,location\nc,cdc_files,in\n")
        self.configure(options)

    def configure(self, options):
        self.lake.seed("d", tables=f"table,connection,object,keys,options\nt,c,*,id,{options}\n")

    def load(self, *flags, expect=0, **files):
        for name, records in files.items():
            self.lake.write(f"in/{name}", records if isinstance(records, bytes) else framed(*records))
        return " ".join(self.lake.cli("ingest", *flags, expect=expect).output.split())

    def state(self):
        latest = {id_: (op, name) for id_, op, name in live(self.lake, "t", "id, _op, name", "_sequence")}
        return {id_: name for id_, (op, name) in latest.items() if op == "insert"}

    def size(self):
        return self.lake.rows("select count(*) from d_bronze.t")[0][0]


def test_hvr_key_changes_resends_late_files_and_new_columns(lake):
    feed = Feed(lake)
    header = HVR + ",hvr_integ_key"
    first = ["1,1,1,a,k", "1,2,2,two\nlines,k", "4,3,1,a,k", "2,4,1,b,k"]
    resent = [record.replace(",k", ",again") for record in first]
    feed.load(a=[header, *first], b=[header, *resent[1:]])
    assert (feed.state(), feed.size()) == ({"1": "b", "2": "two\nlines"}, 3)

    feed.load(d=["hvr_integ_seq,id,city,name,hvr_op", "1f,1,,b,3", "20,7,Oslo,b,2"])
    feed.load(c=[HVR, "2,A,1,stale"], e=[header, *resent[:2]])
    assert (feed.state(), feed.size()) == ({"2": "two\nlines", "7": "b"}, 6)
    assert live(lake, "t", "distinct city") == [("Oslo",), (None,)]


def test_truncates_refreshes_and_a_rebuild_from_the_archive_alone(lake):
    feed = Feed(lake)
    feed.load(a=[HVR, *(f"1,{n:X},{n},old" for n in range(1, 201))])
    truncating = [HVR, "2,100,1,last", "5,101,,", "1,102,2,new"]
    feed.load(b=truncating)
    assert feed.state() == {"2": "new"}
    assert lake.rows("select _op from d_bronze.t where name = 'last' order by _load") == [
        ("insert",),
        ("retract",),
    ]

    feed.load(c=[HVR, "1,103,3,new"], d=truncating)
    assert feed.state() == {"2": "new", "3": "new"}
    assert "starts again at 1" in feed.load(e=[HVR, "1,1,2,refreshed", "1,2,3,new"])
    expected, size = {"2": "refreshed", "3": "new"}, feed.size()
    assert feed.state() == expected

    shutil.rmtree(lake.root / "in")
    assert "does not exist" in feed.load(expect=1)
    feed.load("--reload")
    assert (feed.state(), feed.size()) == (expected, size)
    lake.project.database.unlink()
    feed.load("--reload")
    assert feed.state() == expected


def test_a_truncate_that_comes_late_spares_what_followed_it(lake):
    feed = Feed(lake)
    feed.load(a=[HVR, "1,1,1,before"], c=[HVR, "1,9,2,after"])
    feed.load(b=[HVR, "5,5,,"])
    assert feed.state() == {"2": "after"}
    feed.load("--reload")
    assert feed.state() == {"2": "after"}


def test_bad_files_stop_the_feed_until_they_are_mended(lake):
    feed = Feed(lake)
    feed.load(a=[HVR, "1,1,1,a"])
    assert 'b, record 3: the operation code "12" is not among' in feed.load(
        b=[HVR, "1,2,2,a", "12,3,3,a"], expect=1
    )
    assert "b, record 2: the file is cut off" in feed.load(b=framed(HVR, "1,2,2,a")[:-4], expect=1)
    assert "does not end with a record separator" in feed.load(b=framed(HVR, "1,2,2,abc")[:-2], expect=1)
    assert feed.state() == {"1": "a"}
    feed.load(b=[HVR, "1,2,2,abc", "1,3,3,too,many"])
    assert live(lake, "t", "id, _fault")[1:] == [
        ("2", None),
        ("3", "record 3 has 5 fields, but the file has 4"),
    ]


def test_the_mapping_is_required_and_correcting_it_corrects_bronze(lake):
    feed = Feed(lake, "")
    assert "Set the option codes" in feed.load(a=["op,id,name", "0,1,a", "0,2,a", "1,1,b", "2,2,a"], expect=2)
    feed.configure("codes=hvr")
    feed.load()
    assert feed.state() == {"1": "b", "2": "a"}
    feed.configure("codes=insert_update_delete")
    feed.load()
    assert feed.state() == {"1": "b"}


def test_headerless_quoted_lines_that_grow_and_gain_a_column(lake):
    options = "codes=I:insert|D:delete; separator=pipe; record_separator=newline"
    options += "; quote='; null=\\N; fields=op|id|name"
    feed = Feed(lake, options)
    feed.load(a=b"I|1|'a|''b''\nc'\r\n")
    feed.load(a=b"I|1|'a|''b''\nc'\r\ni|2|\\N\r\n")
    assert (feed.state(), feed.size()) == ({"1": "a|'b'\nc", "2": None}, 2)
    assert "question mark" in feed.load(b=b"I|3|x|Oslo\n", expect=1)
    feed.configure(options + "|city?")
    feed.load()
    assert live(lake, "t", "id, city") == [("1", None), ("2", None), ("3", "Oslo")]


def test_the_archive_keeps_checks_rewrites_and_expires(lake):
    feed, original = Feed(lake), framed(HVR, "1,1,1,Zoë", "1,2,2,Bo").decode().encode("cp1252")
    feed.load(a=original)
    with Archive(feed.archive) as archive:
        (entry,) = archive.entries()
        assert (feed.archive / entry.path).read_bytes() == original
        assert entry.sha256 == hashlib.sha256(original).hexdigest()
        assert archive.rewrite(Framing(), lambda record: record["name"] == "Zoë", dry_run=True) == {"a": 1}
        assert archive.entries() == [entry]
        archive.rewrite(Framing(), lambda record: record["name"] == "Zoë")
    (copy,) = (feed.archive / "files").glob("*/*")
    assert copy.read_bytes() == framed(HVR, "", "1,2,2,Bo")
    with contextlib.closing(sqlite3.connect(feed.archive / "manifest.sqlite")) as manifest:
        assert manifest.execute("select sha256 from log").fetchall()[-1] == (
            hashlib.sha256(copy.read_bytes()).hexdigest(),
        )
    feed.load("--reload", "--accept-shrink", a=original)
    assert feed.state() == {"2": "Bo"}

    kept = copy.read_bytes()
    copy.write_bytes(kept + b"x")
    assert "missing or altered" in feed.load("--reload", expect=1)
    copy.write_bytes(kept)

    with Archive(feed.archive) as archive:
        now = datetime.now(UTC)
        assert not archive.expire(now=now + timedelta(days=730))
        assert len(archive.expire(now=now + timedelta(days=732), dry_run=True)) == 1
        assert copy.exists()
        archive.expire(now=now + timedelta(days=732))
    assert not copy.exists()
    assert "expired" in feed.load("--reload", b=[HVR, "1,3,3,Cy"])
    assert feed.state() == {"2": "Bo", "3": "Cy"}

    with contextlib.closing(sqlite3.connect(feed.archive / "manifest.sqlite")) as manifest:
        manifest.execute("pragma user_version = 2")
    assert "newer lakemill" in feed.load(expect=1)


@pytest.mark.parametrize("seed", range(20))
def test_records_survive_any_block_size(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(streams, "BLOCK", chance.randint(4, 30))
    framing = Framing(quote='"' * (seed % 2), encoding="utf-8")
    pieces = ["x", "é", "\n", '"'] + ["\x01", "\x02"] * (seed % 2)
    records = [
        ["k", *("".join(chance.choices(pieces, k=chance.randint(0, 3))) for _ in "ab")] for _ in range(40)
    ]
    stream = io.BytesIO("\x02".join(map(framing.spell, records)).encode())
    assert [record for batch, _ in framing.records(stream, print) for record in batch.to_pylist()] == records
