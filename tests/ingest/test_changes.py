import gc
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import dlt
import pyarrow as pa
import pytest

from lakemill import kinds
from lakemill_sources.contract import FAULT, MESSAGE, OPERATION, ORIGIN, SEQUENCE, SourceError

INCREMENTAL = {"header": "table,connection,object,load,cursor"}


def rows(*values, **shared):
    return [{"id": id_, "colour": colour, **shared} for id_, colour in values]


def numbers(count):
    return pa.table({"id": pa.arange(0, count)})


def test_a_full_load_appends_only_the_difference(source):
    source.load(rows((1, "red"), (2, "red"), (2, "blue"), (3, None)))
    assert "unchanged" in source.load(rows((3, None), (2, "blue")), rows((2, "red"), (1, "red")))
    assert source.log("id") == Counter()
    source.load(rows((1, "pink"), (2, "blue"), (3, None)))
    assert source.log("id, colour") == Counter(
        [("insert", 1, "pink"), ("retract", 1, "red"), ("retract", 2, "red")]
    )
    assert source.lake.rows(
        "select load, status, rows_read, rows_added, rows_retracted from ops.loads order by 1"
    ) == [
        (1, "loaded", 4, 4, 0),
        (2, "unchanged", 4, 0, 0),
        (3, "loaded", 3, 1, 2),
    ]


def test_a_retraction_copies_its_row(source):
    source.load(rows((1, "red"), **{ORIGIN: "a.csv", FAULT: "line 2"}))
    source.load([], flags=["--accept-shrink"])
    kept = "_row, id, colour, _source, _origin, _fault"
    assert (
        source.lake.rows(f"select {kept} from d_bronze.t") == [(2**36, 1, "red", "db", "a.csv", "line 2")] * 2
    )
    assert source.lake.rows("select count(distinct _loaded_at) from d_bronze.t") == [(2,)]


def test_equal_rows_are_counted(source):
    for copies in (3, 1, 4, 0):
        source.load(rows(*[(1, "red")] * copies, (2, "blue")))
        assert source.live("id") == Counter({(1,): copies, (2,): 1})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a": ["x"], "b": [None]}, {"a": [None], "b": ["x"]}),
        ({"a": [1], "b": [2]}, {"a": [2], "b": [1]}),
        ({"a": [1], "b": [1]}, {"a": [2], "b": [2]}),
        ({"a": [""], "b": ["x"]}, {"a": [None], "b": ["x"]}),
        ({"a": ["a-b"], "b": ["c"]}, {"a": ["a"], "b": ["b-c"]}),
        ({"a": [Decimal(1)], "b": [0]}, {"a": [Decimal(-2)], "b": [0]}),
    ],
)
def test_rows_that_weak_hashes_confuse(source, before, after):
    for columns in (before, after):
        wide = pa.decimal128(38, 0) if isinstance(columns["a"][0], Decimal) else None
        source.load(pa.table({"a": pa.array(columns["a"], wide), "b": columns["b"]}))
    assert {row[0] for row in source.log("a")} == {"insert", "retract"}


def test_a_row_that_moves_to_another_file_of_a_full_load_is_unchanged(source):
    source.load(rows((1, "red"), **{ORIGIN: "monday.csv"}))
    assert "unchanged" in source.load(rows((1, "red"), **{ORIGIN: "tuesday.csv"}))


def test_a_changed_file_replaces_only_its_own_rows(source):
    source.tables("t,db,t,incremental,", **INCREMENTAL)
    a, b = {ORIGIN: "a'.csv"}, {ORIGIN: "b.csv"}
    source.load(rows((1, "red"), (2, "red"), **a), rows((1, "red"), **b), replaced={"a'.csv", "b.csv"})
    source.load(rows((2, "red"), (3, "red"), **a), replaced={"a'.csv"})
    assert source.log("id, _origin") == Counter([("insert", 3, "a'.csv"), ("retract", 1, "a'.csv")])
    source.load(replaced={"b.csv"})
    assert source.live("id") == Counter([(2,), (3,)])


def test_a_look_back_adds_late_rows_and_null_cursors_once(source):
    source.tables("t,db,t,incremental,at", **INCREMENTAL)
    source.load([{"id": 0, "at": 1}, {"id": 1, "at": 10}, {"id": 3, "at": 15}], whole=True)
    window = [{"id": 1, "at": 10}, {"id": 2, "at": 13}, {"id": 3, "at": 15}, {"id": 4, "at": None}]
    source.load(window, overlaps=True)
    assert "unchanged" in source.load(window, overlaps=True)
    assert source.live("id") == Counter((id_,) for id_ in range(5))


def test_messages_repeat_by_id_and_not_by_body(source):
    source.tables("t,feed,t")
    first, second, third = (rows((1, "red"), **{MESSAGE: id_}) for id_ in "abc")
    source.load(first, second, first, overlaps=True)
    source.load(second, third, third, rows((9, "no id")), overlaps=True)
    assert source.live("_message") == Counter([("a",), ("b",), ("c",), (None,)])


def test_a_feed_keeps_its_deletes_and_its_order(source):
    source.tables("t,feed,t")
    source.load([{"id": 1, SEQUENCE: "01"}, {"id": 1, SEQUENCE: "02", OPERATION: "delete"}])
    assert source.log("_sequence, _origin") == Counter([("insert", "01", "t"), ("delete", "02", "t")])


def test_a_read_that_fails_half_way_deletes_nothing_and_stops_no_other(source):
    source.tables("t,db,t", "u,db,u")
    source.shows(rows((7, "grey")), object="u")
    source.load(rows((1, "red"), (2, "red")))
    source.shows(rows((8, "grey")), object="u")
    output = source.load(rows((1, "red")), SourceError("The line dropped."), expect=1)
    assert "d.t: The line dropped." in output
    assert source.live("id") == Counter([(1,), (2,)])
    assert source.live("id", "u") == Counter([(8,)])


def test_a_read_that_stopped_early_deletes_nothing(source):
    source.load(rows((1, "red"), (2, "red")))
    pages = [(rows((1, "red")), True), (rows((3, "red")), False)]

    def page(reading):
        batch, reading.more = pages.pop(0)
        reading.whole = reading.more
        return batch

    source.load(page)
    assert source.live("id") == Counter([(1,), (2,), (3,)])


def test_a_table_that_the_engine_refuses_stops_no_other(source):
    source.tables("t,db,t", "u,db,u")
    source.shows(rows((7, "grey")), object="u")
    not_utf8 = pa.array([b"\xff"]).view(pa.string())
    assert "d.t:" in source.load(pa.table({"a": not_utf8}), expect=1)
    assert source.live("id", "u") == Counter([(7,)])
    source.load(rows((1, "red")))


def test_rows_too_wide_for_the_memory_limit_still_load(source, monkeypatch):
    monkeypatch.setattr("lakemill.pipeline.ingest.job.LEAST_MIB", 16)
    monkeypatch.setattr("lakemill.pipeline.ingest.job._mib_a_thread", lambda shape: 0)
    source.load([{"id": number, "text": str(number) * 5_000_000} for number in range(8)])
    assert source.live("length(text)") == Counter({(5_000_000,): 8})


def test_a_table_in_mid_refresh_is_held_until_accepted(source):
    source.load(numbers(10_000))
    output = source.load(numbers(40), expect=1)
    assert "from 10,000 rows to 40" in output
    assert "--accept-shrink" in output
    assert source.lake.rows("select count(*) from d_bronze.t") == [(10_000,)]
    source.load(numbers(40), flags=["--accept-shrink"])
    assert source.live("id").total() == 40


def test_a_reconciliation_is_held_for_lost_keys_and_not_for_old_versions(source):
    def versions(count, step):
        return [{"id": id_, "step": step} for id_ in range(count)]

    source.tables("t,db,t,incremental,step,id", header="table,connection,object,load,cursor,keys")
    for step in (1, 2, 3):
        source.load(versions(300, step))
    assert "from 300 rows to 40" in source.load(versions(40, 3), whole=True, expect=1)
    assert "from 300 rows to 0" in source.load(whole=True, expect=1)
    source.load(versions(299, 3), whole=True)
    assert source.live("step") == Counter({(3,): 299})


@pytest.mark.parametrize(
    ("before", "after", "options", "truncated"),
    [(100, 1, "", False), (400, 200, "", False), (400, 0, "shrink=allow", False), (400, 0, "", True)],
)
def test_what_is_not_held(source, before, after, options, truncated):
    source.tables(f"t,db,t,{options}", header="table,connection,object,options")
    source.load(numbers(before))
    source.load(numbers(after), truncated=truncated)
    assert source.live("id").total() == after


def test_an_empty_source_has_a_table_and_its_columns(source):
    source.tables("t,db,t", "u,db,u")
    source.shows(object="u")
    source.load(pa.table({"id": pa.array([], pa.int32())}))
    assert source.lake.rows("select id from d_bronze.t union all select _row from d_bronze.u") == []


def test_sources_of_one_table_are_compared_apart(source):
    source.tables("t,db,t", "t,db2,u")
    source.shows([{"ID": 1, "Farbe": "rot"}], object="u")
    source.load(rows((1, "red")))
    source.load([], flags=["--accept-shrink"])
    assert source.live("_source, id, farbe") == Counter([("db2", 1, "rot")])


def test_a_source_is_closed_at_once_when_its_rows_cannot_be_taken(source, monkeypatch):
    events = []

    def rows():
        try:
            yield pa.table({ORIGIN: [[1]]})
            yield numbers(1)
            events.append("read on")
        finally:
            events.append("closed")

    kind = replace(kinds.kind("scripted"), open=lambda request: dlt.resource(rows(), name="rows"))
    monkeypatch.setattr("lakemill.pipeline.ingest.read.kind", lambda name: kind)
    gc.disable()
    try:
        source.load(expect=1)
        assert events == ["closed"]
    finally:
        gc.enable()
