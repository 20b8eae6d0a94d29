"""The list of erasures: a log in `ops`, and their digests where few can read them."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from lakemill.governance.erasure.registry.filters import (
    IDENTIFIERS,
    MENTION,
    TOMBSTONES,
    ErasureFilter,
    Probe,
)
from lakemill.governance.erasure.registry.key import KEY, Key
from lakemill.warehouse import Warehouse, WarehouseError, ops
from lakemill.warehouse.identity import whoami
from lakemill.warehouse.salt import SCHEMA

FORMAT = 1
TABLES = (TOMBSTONES, "sieves", KEY, "erasures")
ROWS_A_STATEMENT = 2000
OPEN = ("started", "erased")
"""`erased` is gone from the project, and not yet from every backup."""

Erasure = dict[str, Any]


class Registry:
    """Read once. It holds no connection, so it outlasts the one that it was read from."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.key = Key.read(warehouse)
        self.erasures: dict[str, Erasure] = {}
        """The latest row of each."""
        self.filters: list[ErasureFilter] = []
        self._owners: dict[str, set[str]] = {}
        if self.key and warehouse.columns("ops", "erasures"):
            self._read(warehouse)

    @property
    def unfinished(self) -> list[str]:
        return [name for name, row in self.erasures.items() if row["status"] in OPEN]

    @property
    def mentions(self) -> set[str]:
        return {
            digest for erasure_filter in self.filters for digest in erasure_filter.digests.get(MENTION, ())
        }

    def filters_of(self, erasures: Iterable[str]) -> list[ErasureFilter]:
        wanted = set(erasures)
        return [erasure_filter for erasure_filter in self.filters if self._owners[erasure_filter.id] & wanted]

    def start(self, warehouse: Warehouse, erasure: Erasure, filters: Iterable[ErasureFilter]) -> None:
        """The log's row comes last, and digests without one are ignored."""
        with warehouse.transaction():
            ops.ensure(warehouse, *TABLES)
            for erasure_filter in filters:
                if erasure_filter.id not in self._owners:
                    row = {"sieve": erasure_filter.id, "format": FORMAT, "body": erasure_filter.body}
                    warehouse.insert(SCHEMA, "sieves", [row])
                _store_digests(warehouse, erasure["erasure"], erasure_filter, erasure_filter.digests)
            self.erasures[erasure["erasure"]] = erasure | {"step": 0, "left_in": ""}
            self.log(warehouse, erasure["erasure"], "started")

    def learn(
        self,
        warehouse: Warehouse,
        erasure_filter: ErasureFilter,
        digests: Mapping[Probe, set[str]],
        erasure: str = "",
    ) -> None:
        """Keep more digests of what was erased. Any lift drops those that belong to no one erasure."""
        new = {probe: digests - erasure_filter.digests[probe] for probe, digests in digests.items()}
        _store_digests(warehouse, erasure, erasure_filter, new)
        for probe, found in new.items():
            erasure_filter.digests[probe] |= found

    def forget_identifiers(self, warehouse: Warehouse) -> None:
        """They are of the person's other values too, which nothing needs once every table was searched."""
        kinds = " or ".join(f"""probe like '["{kind}"%'""" for kind in IDENTIFIERS)
        warehouse.execute(f"delete from {SCHEMA}.{TOMBSTONES} where {kinds}")

    def log(self, warehouse: Warehouse, name: str, status: str, left_in: Iterable[str] = ()) -> None:
        earlier = self.erasures[name]
        earlier = earlier | {"left_in": "|".join(left_in) or earlier["left_in"]}
        now = {"logged_by": whoami(warehouse), "logged_at": datetime.now(UTC)}
        self.erasures[name] = earlier | now | {"status": status, "step": earlier["step"] + 1}
        warehouse.insert("ops", "erasures", [self.erasures[name]])

    def lift(self, warehouse: Warehouse, name: str) -> None:
        with warehouse.transaction():
            warehouse.execute(f"delete from {SCHEMA}.{TOMBSTONES} where erasure in (?, '')", [name])
            self.log(warehouse, name, "lifted")

    def _read(self, warehouse: Warehouse) -> None:
        logged = warehouse.rows("select * from ops.erasures order by erasure, step")
        self.erasures = {row["erasure"]: row for row in logged}
        filters = {}
        for row in warehouse.rows(f"select * from {SCHEMA}.sieves"):
            if row["format"] > FORMAT:
                raise WarehouseError("A newer lakemill made erasures in this warehouse. Upgrade lakemill.")
            filters[row["sieve"]] = ErasureFilter(**json.loads(row["body"]), stored_as=row["sieve"])
        digests = f"select erasure, sieve, probe, array_agg(digest) as digests from {SCHEMA}.{TOMBSTONES}"
        for row in warehouse.rows(f"{digests} group by erasure, sieve, probe"):
            if row["erasure"] in self.erasures or not row["erasure"]:
                kind, columns = json.loads(row["probe"])
                filters[row["sieve"]].digests[Probe(kind, tuple(columns))].update(row["digests"])
                self._owners.setdefault(row["sieve"], set()).add(row["erasure"])
        self.filters = [filters[name] for name in sorted(self._owners)]


def move_erasures(warehouse: Warehouse, old: tuple[str, str], new: tuple[str, str]) -> None:
    """Give a table's erasures to its new domain and name. Safe to repeat. `ops.rename` moves their log."""
    for row in warehouse.rows_if_there(SCHEMA, "sieves", f"select sieve, body from {SCHEMA}.sieves"):
        body = json.loads(row["body"])
        if (body["domain"], body["table"]) == old:
            moved = json.dumps(body | {"domain": new[0], "table": new[1]}, sort_keys=True)
            warehouse.execute(f"update {SCHEMA}.sieves set body = ? where sieve = ?", [moved, row["sieve"]])


def _store_digests(
    warehouse: Warehouse, erasure: str, erasure_filter: ErasureFilter, digests: Mapping[Probe, set[str]]
) -> None:
    name = erasure_filter.id
    rows = [
        {"erasure": erasure, "sieve": name, "probe": json.dumps(probe), "digest": digest}
        for probe, digests in digests.items()
        for digest in sorted(digests)
    ]
    for start in range(0, len(rows), ROWS_A_STATEMENT):
        warehouse.insert(SCHEMA, TOMBSTONES, rows[start : start + ROWS_A_STATEMENT])
