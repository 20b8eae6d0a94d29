"""Whatever happens to the files of a drop folder, each delivery's latest rows are loaded, once."""

import itertools
import json
import os
import random
from collections import Counter

import pytest

from lakemill_sources.contract import DELIVERY, Reading
from lakemill_sources.files import files

NAMES = ("export.csv", "b.csv", "c.csv", "done/export.csv", "done/b.csv", "parked.tmp")


@pytest.mark.parametrize("seed", range(4))
def test_random_histories(tmp_path, seed):
    chance, numbers = random.Random(seed), itertools.count(1)
    (tmp_path / "done").mkdir()
    # Each file on disk is one delivery, which a move or an edit leaves it.
    on_disk, delivered, stored, position = {}, {}, {}, {}
    seen = set()

    def write(name, rows):
        (tmp_path / name).write_text("id\n" + "".join(f"{row}\n" for row in rows), encoding="utf-8")
        os.utime(tmp_path / name, (moment := next(numbers), moment))

    on_disk[NAMES[0]] = 0, [0]
    write(NAMES[0], [0])
    for step in range(60):
        touched, hidden = set(), set()
        for _ in range(chance.randint(0, 4) if step else 0):
            name, other = chance.sample(NAMES, 2)
            action = chance.choice(("put", "put", "move", "clear", "touch"))
            # Between two runs, a file that is both moved and changed, or hidden and replaced, leaves no sign.
            if name not in on_disk and action == "put" and name not in hidden:
                on_disk[name] = next(numbers), [next(numbers), 0]
                write(name, on_disk[name][1])
            elif name not in on_disk or on_disk[name][0] in touched:
                continue
            elif action == "move" and other not in on_disk and other not in hidden:
                on_disk[other] = on_disk.pop(name)
                (tmp_path / name).rename(tmp_path / other)
                hidden |= {name} if other.endswith(".tmp") else set()
                name = other
            elif action == "clear":
                del on_disk[name]
                (tmp_path / name).unlink()
                hidden.add(name)
                continue
            elif action in ("put", "touch") and name in seen:
                if action == "put":
                    on_disk[name] = on_disk[name][0], [*on_disk[name][1][1:], next(numbers)]
                write(name, on_disk[name][1])
            touched.add(on_disk[name][0])
        seen = {name for name in on_disk if name.endswith(".csv")}
        delivered |= dict(on_disk[name] for name in seen)

        saved = json.loads(json.dumps(position))
        reading = Reading(forgotten=saved) if chance.random() < 0.1 else Reading(position=saved)
        rows = [
            row
            for table in files(str(tmp_path), "**", incremental=True, settle=0, reading=reading)
            for row in table.to_pylist()
        ]
        stored |= dict.fromkeys(reading.deliveries, ())
        for row in rows:
            stored[row[DELIVERY]] = (*stored.get(row[DELIVERY], ()), int(row["id"]))
        position = reading.position
        found = Counter(itertools.chain(*stored.values()))
        assert found == Counter(itertools.chain(*delivered.values())), step
