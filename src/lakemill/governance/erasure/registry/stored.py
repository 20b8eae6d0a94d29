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
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse, WarehouseError, ops
from lakemill.warehouse.identity import whoami
from lakemill.warehouse.salt import SCHEMA

FORMAT = 1
TABLES = (TOMBSTONES, "sieves", KEY, "erasures")
ROWS_A_STATEMENT = 2000
OPEN = ("started", "erased")
"""`erased` is gone from the project, and not yet from every backup."""
QUOTED_AN_ERASED = "The message is withheld, since it quotes an erased person."

Erasure = dict[str, Any]
Digests = dict[Probe, set[str]]


class Registry:
    """Read once. It holds no connection, so it outlasts the one that it was read from."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.key = Key.read(warehouse)
        self.erasures: dict[str, Erasure] = {}
        """The latest row of each."""
        self.started: dict[str, datetime] = {}
        self.filters: list[ErasureFilter] = []
        self.digests: dict[str, dict[str, Digests]] = {}
        """By erasure, then by filter. Those that belong to no one erasure are under a blank name."""
        self.listed: dict[str, Mapping[str, Table]] = {}
        """The tables that the seeds list, in the domains that have been looked up."""
        self._stored: set[str] = set()
        if self.key and warehouse.columns("ops", "erasures"):
            self._read(warehouse)

    @property
    def unfinished(self) -> list[str]:
        return [name for name, row in self.erasures.items() if row["status"] in OPEN]

    def of_kind(self, *probes: Probe) -> set[str]:
        """Every filter's digests for these probes."""
        return {digest for each in self.filters for probe in probes for digest in each.digests.get(probe, ())}

    def filters_of(self, erasures: Iterable[str]) -> list[ErasureFilter]:
        wanted = {name for erasure in erasures for name in self.digests.get(erasure, ())}
        return [erasure_filter for erasure_filter in self.filters if erasure_filter.id in wanted]

    def erasures_of(self, erasure_filter: ErasureFilter) -> list[str]:
        return [erasure for erasure, owned in self.digests.items() if erasure and erasure_filter.id in owned]

    def left_in(self, erasure: str) -> list[str]:
        """The places that the user chose to leave as they are."""
        return list(filter(None, self.erasures[erasure]["left_in"].split("|")))

    def without_mentions(self, message: str) -> str:
        """A source's error may quote the row that it could not read."""
        is_quoted = self.key and self.key.is_mentioned(self.of_kind(MENTION), message)
        return QUOTED_AN_ERASED if is_quoted else message

    def start(self, warehouse: Warehouse, erasure: Erasure, filters: Iterable[ErasureFilter]) -> None:
        """The log's row comes last, and digests without one are ignored."""
        with warehouse.transaction():
            ops.ensure(warehouse, *TABLES)
            for erasure_filter in filters:
                self.add(warehouse, erasure["erasure"], erasure_filter, erasure_filter.digests)
            self.erasures[erasure["erasure"]] = erasure | {"step": 0, "left_in": ""}
            self.log(warehouse, erasure["erasure"], "started")

    def add(
        self, warehouse: Warehouse, erasure: str, erasure_filter: ErasureFilter, digests: Digests
    ) -> None:
        """Store digests, and their filter if it is new."""
        name = erasure_filter.id
        if name not in self._stored:
            warehouse.insert(
                SCHEMA, "sieves", [{"sieve": name, "format": FORMAT, "body": erasure_filter.body}]
            )
            self._stored.add(name)
        known = self.digests.get(erasure, {}).get(name, {})
        rows = [
            {"erasure": erasure, "sieve": name, "probe": json.dumps(probe), "digest": digest}
            for probe, some in digests.items()
            for digest in sorted(some.difference(known.get(probe, ())))
        ]
        for start in range(0, len(rows), ROWS_A_STATEMENT):
            warehouse.insert(SCHEMA, TOMBSTONES, rows[start : start + ROWS_A_STATEMENT])

    def learn(
        self, warehouse: Warehouse, erasure_filter: ErasureFilter, digests: Digests, erasure: str = ""
    ) -> None:
        """Keep more digests of what was erased. Any lift drops those that belong to no one erasure."""
        new = {probe: some - erasure_filter.digests[probe] for probe, some in digests.items()}
        self.add(warehouse, erasure, erasure_filter, new)
        for probe, some in new.items():
            erasure_filter.digests[probe] |= some

    def forget_identifiers(self, warehouse: Warehouse) -> None:
        """They are of the person's other values too, which nothing needs once every table was searched."""
        kinds = " or ".join(f"""probe like '["{kind}"%'""" for kind in IDENTIFIERS)
        warehouse.execute(f"delete from {SCHEMA}.{TOMBSTONES} where {kinds}")

    def log(self, warehouse: Warehouse, name: str, status: str, left_in: Iterable[str] = ()) -> None:
        earlier = self.erasures[name]
        self.erasures[name] = earlier | {
            "status": status,
            "step": earlier["step"] + 1,
            "left_in": "|".join(dict.fromkeys([*self.left_in(name), *left_in])),
            "logged_by": whoami(warehouse),
            "logged_at": datetime.now(UTC),
        }
        warehouse.insert("ops", "erasures", [self.erasures[name]])

    def lift(self, warehouse: Warehouse, name: str) -> None:
        with warehouse.transaction():
            warehouse.execute(f"delete from {SCHEMA}.{TOMBSTONES} where erasure in (?, '')", [name])
            self.log(warehouse, name, "lifted")

    def _read(self, warehouse: Warehouse) -> None:
        for row in warehouse.rows("select * from ops.erasures order by erasure, step"):
            self.erasures[row["erasure"]] = row
            self.started.setdefault(row["erasure"], row["logged_at"])
        filters = {}
        for row in warehouse.rows(f"select * from {SCHEMA}.sieves"):
            if row["format"] > FORMAT:
                raise WarehouseError("A newer lakemill made erasures in this warehouse. Upgrade lakemill.")
            filters[row["sieve"]] = ErasureFilter(**json.loads(row["body"]), stored_as=row["sieve"])
        query = f"select erasure, sieve, probe, array_agg(digest) as digests from {SCHEMA}.{TOMBSTONES}"
        for row in warehouse.rows(f"{query} group by erasure, sieve, probe order by erasure, sieve"):
            if row["erasure"] in self.erasures or not row["erasure"]:
                kind, columns = json.loads(row["probe"])
                probe, owned = Probe(kind, tuple(columns)), self.digests.setdefault(row["erasure"], {})
                owned.setdefault(row["sieve"], {})[probe] = set(row["digests"])
                filters[row["sieve"]].digests[probe].update(row["digests"])
        used = {name for owned in self.digests.values() for name in owned}
        self.filters, self._stored = [filters[name] for name in sorted(used)], set(filters)


def move_erasures(warehouse: Warehouse, old: tuple[str, str], new: tuple[str, str]) -> None:
    """Give a table's erasures to its new domain and name. Safe to repeat. `ops.rename` moves their log."""
    for row in warehouse.rows_if_there(SCHEMA, "sieves", f"select sieve, body from {SCHEMA}.sieves"):
        body = json.loads(row["body"])
        if (body["domain"], body["table"]) == old:
            moved = json.dumps(body | {"domain": new[0], "table": new[1]}, sort_keys=True)
            warehouse.execute(f"update {SCHEMA}.sieves set body = ? where sieve = ?", [moved, row["sieve"]])
