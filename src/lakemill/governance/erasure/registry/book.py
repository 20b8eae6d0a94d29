"""The list of erasures: a log in `ops`, and their digests where few can read them."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from lakemill.governance.erasure.registry.key import KEY, Key
from lakemill.governance.erasure.registry.sieve import MARKS, MENTION, SIGNS, Probe, Sieve
from lakemill.warehouse import Warehouse, WarehouseError, ops
from lakemill.warehouse.identity import whoami
from lakemill.warehouse.salt import SCHEMA

FORMAT = 1
TABLES = (MARKS, "sieves", KEY, "erasures")
ROWS_A_STATEMENT = 2000
OPEN = ("started", "erased")
"""`erased` is gone from the project, and not yet from every backup."""

Erasure = dict[str, Any]


class Book:
    """Read once. It holds no connection, so it outlasts the one that it was read from."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.key = Key.read(warehouse)
        self.erasures: dict[str, Erasure] = {}
        """The latest row of each."""
        self.sieves: list[Sieve] = []
        self._owners: dict[str, set[str]] = {}
        if self.key and warehouse.columns("ops", "erasures"):
            self._read(warehouse)

    @property
    def unfinished(self) -> list[str]:
        return [name for name, row in self.erasures.items() if row["status"] in OPEN]

    @property
    def mentions(self) -> set[str]:
        return {digest for sieve in self.sieves for digest in sieve.marks.get(MENTION, ())}

    def sieves_of(self, erasures: Iterable[str]) -> list[Sieve]:
        wanted = set(erasures)
        return [sieve for sieve in self.sieves if self._owners[sieve.id] & wanted]

    def start(self, warehouse: Warehouse, erasure: Erasure, sieves: Iterable[Sieve]) -> None:
        """The log's row comes last, and digests without one are ignored."""
        with warehouse.transaction():
            ops.ensure(warehouse, *TABLES)
            for sieve in sieves:
                if sieve.id not in self._owners:
                    row = {"sieve": sieve.id, "format": FORMAT, "body": sieve.body}
                    warehouse.insert(SCHEMA, "sieves", [row])
                _mark(warehouse, erasure["erasure"], sieve, sieve.marks)
            self.erasures[erasure["erasure"]] = erasure | {"step": 0, "left_in": ""}
            self.log(warehouse, erasure["erasure"], "started")

    def learn(
        self, warehouse: Warehouse, sieve: Sieve, marks: Mapping[Probe, set[str]], erasure: str = ""
    ) -> None:
        """Keep more digests of what was erased. Any lift drops those that belong to no one erasure."""
        new = {probe: digests - sieve.marks[probe] for probe, digests in marks.items()}
        _mark(warehouse, erasure, sieve, new)
        for probe, digests in new.items():
            sieve.marks[probe] |= digests

    def forget_signs(self, warehouse: Warehouse) -> None:
        """They are of the person's other values too, which nothing needs once every table was searched."""
        kinds = " or ".join(f"""probe like '["{kind}"%'""" for kind in SIGNS)
        warehouse.execute(f"delete from {SCHEMA}.{MARKS} where {kinds}")

    def log(self, warehouse: Warehouse, name: str, status: str, left_in: Iterable[str] = ()) -> None:
        earlier = self.erasures[name]
        earlier = earlier | {"left_in": "|".join(left_in) or earlier["left_in"]}
        now = {"logged_by": whoami(warehouse), "logged_at": datetime.now(UTC)}
        self.erasures[name] = earlier | now | {"status": status, "step": earlier["step"] + 1}
        warehouse.insert("ops", "erasures", [self.erasures[name]])

    def lift(self, warehouse: Warehouse, name: str) -> None:
        with warehouse.transaction():
            warehouse.execute(f"delete from {SCHEMA}.{MARKS} where erasure in (?, '')", [name])
            self.log(warehouse, name, "lifted")

    def _read(self, warehouse: Warehouse) -> None:
        logged = warehouse.rows("select * from ops.erasures order by erasure, step")
        self.erasures = {row["erasure"]: row for row in logged}
        sieves = {}
        for row in warehouse.rows(f"select * from {SCHEMA}.sieves"):
            if row["format"] > FORMAT:
                raise WarehouseError("A newer lakemill made erasures in this warehouse. Upgrade lakemill.")
            sieves[row["sieve"]] = Sieve(**json.loads(row["body"]), is_stored=True)
        marks = f"select erasure, sieve, probe, array_agg(digest) as digests from {SCHEMA}.{MARKS}"
        for row in warehouse.rows(f"{marks} group by erasure, sieve, probe"):
            if row["erasure"] in self.erasures or not row["erasure"]:
                kind, columns = json.loads(row["probe"])
                sieves[row["sieve"]].marks[Probe(kind, tuple(columns))].update(row["digests"])
                self._owners.setdefault(row["sieve"], set()).add(row["erasure"])
        self.sieves = [sieves[name] for name in sorted(self._owners)]


def _mark(warehouse: Warehouse, erasure: str, sieve: Sieve, marks: Mapping[Probe, set[str]]) -> None:
    name = sieve.id
    rows = [
        {"erasure": erasure, "sieve": name, "probe": json.dumps(probe), "digest": digest}
        for probe, digests in marks.items()
        for digest in sorted(digests)
    ]
    for start in range(0, len(rows), ROWS_A_STATEMENT):
        warehouse.insert(SCHEMA, MARKS, rows[start : start + ROWS_A_STATEMENT])
