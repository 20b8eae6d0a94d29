"""A read that equals the last one is not landed. One that only looks like it must be."""

from collections import Counter

import pytest

from lakemill.pipeline.ingest import repeats
from lakemill.pipeline.ingest.changes import Changes

RED, BLUE = [{"id": 1, "colour": "red"}], [{"id": 1, "colour": "blue"}]


@pytest.fixture
def compared(monkeypatch):
    calls, difference = [], Changes.difference
    monkeypatch.setattr(
        Changes, "difference", lambda changes, narrow: calls.append(changes) or difference(changes, narrow)
    )
    return calls


def test_a_repeat_is_recorded_but_not_compared(source, compared):
    for rows, expected in ((RED, 1), (RED, 1), (BLUE, 2), (BLUE, 2), (RED, 3)):
        source.load(rows)
        assert (len(compared), source.live("colour")) == (expected, Counter([(rows[0]["colour"],)]))
    assert source.lake.rows("select status, rows_read from ops.loads where load = 2") == [("unchanged", 1)]
    source.load(RED, flags=["--reload"])
    assert len(compared) == 4


def test_the_same_values_under_another_name_are_a_change(source):
    source.load(RED)
    source.load([{"id": 1, "shade": "red"}])
    assert source.live("colour, shade") == Counter([(None, "red")])


def test_a_digest_lapses_when_bronze_changes(source, monkeypatch):
    source.load(RED)
    with monkeypatch.context() as patch:
        patch.setattr(repeats, "MOST_BYTES", 0)
        source.load(BLUE, BLUE)
    assert source.live("colour") == Counter([("blue",), ("blue",)])
    source.load(RED)
    assert source.live("colour") == Counter([("red",)])
    source.lake.rows("drop table d_bronze.t")
    source.load(RED)
    assert source.live("colour") == Counter([("red",)])
