"""Whatever a source goes through, the live rows of bronze are what it shows."""

import random
from collections import Counter

import pytest

from lakemill_sources.contract import MESSAGE, ORIGIN, SourceError

TABLES = 4
STEPS = 8
VALUES = (None, "", "a", "b", 1, 2, 2.5)


def random_rows(chance, **shared):
    fields = chance.sample(("x", "y", "z"), chance.randint(1, 3))
    return [
        {**{name: chance.choice(VALUES) for name in fields}, **shared} for _ in range(chance.randint(0, 6))
    ]


class Whole:
    row = "db,{},full"

    def __init__(self):
        self.truth = []

    def step(self, chance):
        self.truth = [row for row in self.truth * 2 if chance.random() < 0.45] + random_rows(chance)
        return self.truth, {}


class Files:
    row = "db,{},incremental"

    def __init__(self):
        self.truth, self.unread = [], set()

    def step(self, chance):
        name = chance.choice("pqr")
        self.unread.add(name)
        kept = [row for row in self.truth if row[ORIGIN] != name or chance.random() < 0.5]
        self.truth = kept + random_rows(chance, **{ORIGIN: name})
        rows = [row for row in self.truth if row[ORIGIN] in self.unread]
        return rows, {"replaced": set(self.unread), "after_commit": [self.unread.clear]}


class Messages:
    row = "feed,{},incremental"

    def __init__(self):
        self.truth, self.unread = [], []

    def step(self, chance):
        for row in random_rows(chance):
            self.truth.append({**row, MESSAGE: str(len(self.truth))})
            self.unread.append(self.truth[-1])
        again = [row for row in self.truth if chance.random() < 0.3]
        return self.unread + again, {"overlaps": True, "after_commit": [self.unread.clear]}


def as_counter(rows):
    """Each row as its values by field, whichever sibling holds them."""
    return Counter(
        frozenset(
            (name[0], repr(value)) for name, value in row.items() if name[0] != "_" and value is not None
        )
        for row in rows
    )


@pytest.mark.parametrize("seed", range(2))
def test_live_bronze_equals_the_source(source, monkeypatch, seed):
    if seed:  # as large tables are compared, with so few sums that rows must share them
        monkeypatch.setattr("lakemill.pipeline.ingest.difference.FEWEST_ROWS_TO_SKETCH", 0)
        monkeypatch.setattr("lakemill.pipeline.ingest.sketch.BITS", 3)
    chance = random.Random(seed)
    worlds = {
        f"{kind.__name__.lower()}{n}": kind() for kind in (Whole, Files, Messages) for n in range(TABLES)
    }
    source.tables(
        *(f"{n},{w.row.format(n)}" for n, w in worlds.items()), header="table,connection,object,load"
    )
    for _ in range(STEPS):
        broken = {name for name in worlds if chance.random() < 0.15}
        for name, world in worlds.items():
            rows, reading = world.step(chance)
            rows, cut = chance.sample(rows, len(rows)), chance.randint(0, len(rows))
            rest = SourceError("Dropped.") if name in broken else rows[cut:]
            source.shows(rows[:cut], rest, object=name, **reading)
        source.lake.cli("ingest", "--accept-shrink", expect=int(bool(broken)))
        for name, live in source.records(worlds.keys() - broken).items():
            assert as_counter(live) == as_counter(worlds[name].truth), name
