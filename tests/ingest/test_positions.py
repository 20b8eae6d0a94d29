import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from lakemill.warehouse import connect
from lakemill_sources.contract import MESSAGE, ORIGIN, SourceError

HEADER = "table,connection,object,load,where,options"


def moves_to(place, seen=None):
    def move(reading):
        if seen is not None:
            seen.append(reading.position.get("at"))
        reading.position["at"] = place

    return move


def test_a_position_moves_only_with_its_rows_and_outlives_the_working_folder(source):
    source.tables("t,feed,t")
    seen = []
    source.load(moves_to(1, seen), [{"id": 1}])
    shutil.rmtree(source.lake.root / ".lakemill")
    source.load(moves_to(2, seen), [{"id": 2}], SourceError("Dropped."), expect=1)
    source.load(moves_to(3, seen))
    source.load(moves_to(3, seen))
    assert seen == [None, 1, 1, 3]
    assert source.lake.rows("select position is null from ops.loads order by load") == [
        *((False,), (True,), (False,), (True,))
    ]


def test_a_large_position_is_stored_once(source):
    source.tables("t,feed,t")
    for letter in "abc":
        source.load(moves_to(letter * 5000), [{"id": letter}])
    assert source.lake.rows("select load from ops.loads where position is not null") == [(3,)]


def test_a_source_is_acknowledged_only_after_the_commit_and_always_closed(source):
    source.tables("t,feed,t")
    calls = []

    def register(reading):
        reading.after_commit.append(lambda: calls.append(source.lake.rows("select count(*) from ops.loads")))
        reading.after_commit.append(lambda: 1 / 0)
        reading.on_close.append(lambda: calls.append("closed"))

    assert "the source was not told" in source.load(register, [{"id": 1}])
    source.load(register, [{"id": 2}], OSError("Dropped."), expect=1)
    assert calls == [[(1,)], "closed", "closed"]


def test_a_source_with_more_is_read_until_it_ends(source):
    source.tables("t,feed,t")

    def page(reading):
        reading.position["at"] = reading.position.get("at", 0) + 1
        reading.more = reading.position["at"] < 3
        return [{"id": reading.position["at"]}]

    source.load(page)
    assert source.live("id, _load") == Counter([(1, 1), (2, 2), (3, 3)])


@pytest.mark.parametrize(
    ("row", "location", "flags", "is_fresh"),
    [
        ("t,db,t,incremental,,shrink=allow", "a", [], False),
        ("t,db,t,incremental,,", "a", ["--reload"], True),
        ("t,db,t,incremental,id > 1,", "a", [], True),
        ("t,db,t,incremental,,sheet=2", "a", [], True),
        ("t,db,t,incremental,,", "elsewhere", [], True),
    ],
)
def test_changing_what_a_row_reads_forgets_its_position_and_no_row(
    source, monkeypatch, row, location, flags, is_fresh
):
    source.tables("t,db,t,incremental,,", header=HEADER)
    monkeypatch.setenv("SOURCES__DB__LOCATION", "db://me:old-password@a/x")
    source.load(moves_to(1), [{"id": 1}, {"id": 2}])
    source.tables(row, header=HEADER)
    monkeypatch.setenv("SOURCES__DB__LOCATION", f"db://me:new-password@{location}/x")
    seen = []
    source.load(moves_to(2, seen), [{"id": 2}] if is_fresh else [], flags=flags)
    assert seen == [None if is_fresh else 1]
    assert source.live("id") == Counter([(1,), (2,)])


def test_a_new_option_keeps_the_rows_of_files_that_were_cleared_away(source):
    source.tables("t,db,t,incremental,,", header=HEADER)
    source.load([{"id": 1, ORIGIN: "gone"}, {"id": 2, ORIGIN: "here"}], replaced={"gone", "here"})
    source.tables("t,db,t,incremental,,encoding=cp1250", header=HEADER)
    source.load([{"id": 3, ORIGIN: "here"}], replaced={"here"})
    assert source.live("id") == Counter([(1,), (3,)])


def test_a_reload_keeps_the_messages_that_the_broker_has_forgotten(source):
    source.tables("t,feed,t")
    source.load([{"id": 1, MESSAGE: "a"}, {"id": 2, MESSAGE: "b"}])
    source.load([{"id": 2, MESSAGE: "b"}, {"id": 3, MESSAGE: "c"}], flags=["--reload"])
    assert source.live("id") == Counter([(1,), (2,), (3,)])


def test_a_renamed_connection_is_refused_with_both_remedies(source):
    source.load([{"id": 1}])
    source.tables("t,db2,t")
    assert "source=db " in source.load([{"id": 1}], expect=1)
    source.tables("t,db2,t,,,source=db", header=HEADER)
    assert "unchanged" in source.load([{"id": 1}])
    source.tables("t,db2,t")
    assert "would replace" in source.load([{"id": 2}], flags=["--reload"], whole=False, expect=1)
    source.load([{"id": 1}], flags=["--reload"])
    assert source.live("id, _source") == Counter([(1, "db2")])
    assert "unchanged" in source.load([{"id": 1}])


def test_a_dropped_bronze_table_is_loaded_again(source):
    source.load(moves_to(1), [{"id": 1}])
    with connect(source.lake.project) as warehouse:
        warehouse.execute("drop table d_bronze.t")
    seen = []
    source.load(moves_to(1, seen), [{"id": 1}])
    assert (seen, source.live("id")) == ([None], Counter([(1,)]))
    assert source.lake.rows("select status from ops.loads order by load") == [
        ("loaded",),
        ("rewritten",),
        ("loaded",),
    ]


def test_a_bronze_table_with_no_record_is_left_alone(source):
    source.load([{"id": 1}])
    with connect(source.lake.project) as warehouse:
        warehouse.execute("delete from ops.loads")
    assert "ops.loads has no record" in source.load([{"id": 1}], expect=1)
    assert source.live("id") == Counter([(1,)])


def test_a_position_from_a_newer_version_is_refused(source):
    source.load([{"id": 1}])
    with connect(source.lake.project) as warehouse:
        warehouse.execute("""update ops.loads set position = '{"format": 99}'""")
    assert "Upgrade lakemill" in source.load([{"id": 1}], expect=1)


def test_run_time_values_in_a_filter(source):
    source.tables(
        "t,db,t,incremental,a >= ${today - 30d} and b < '${TODAY}' and c < ${now+1h},", header=HEADER
    )
    days = [datetime.now(UTC).date()]
    source.load()
    days.append(datetime.now(UTC).date())
    starts = tuple(f"a >= '{day - timedelta(30)}' and b < '{day}' and c < '" for day in days)
    assert source.requests[0].where.startswith(starts)
    source.tables("t,db,t,incremental,a >= ${yesterday},", header=HEADER)
    assert "${today - 30d}" in source.load(expect=None)


def test_secrets_come_from_the_target_s_section_and_reach_no_message(source, monkeypatch):
    source.lake.write(
        ".dlt/secrets.toml",
        """
        [sources.db]
        password = "for every target"
        token = "t0k/en"
        [local.sources.db]
        password = "for local alone"
        """,
    )
    monkeypatch.setenv("SOURCES__DB__LOCATION", "db://me:p%40ssword@host/x")

    def leak(reading):
        request = source.requests[-1]
        assert request.secret("password") == "for local alone"
        request.secret("token")
        return ValueError(f"{request.location} refused p@ssword, for local alone, t0k%2Fen and Pwd=other;")

    output = source.load(leak, expect=1)
    said = "ValueError: db://me:***@host/x refused ***, ***, *** and Pwd=***;"
    assert said in output
    assert source.lake.rows("select message from ops.loads") == [(said,)]


def test_a_broken_secrets_file_is_not_quoted(source):
    source.lake.write(".dlt/secrets.toml", "[sources.db]\npassword = hunter22\n")
    output = source.load(expect=2)
    assert ".dlt/secrets.toml:2" in output
    assert "hunter" not in output
