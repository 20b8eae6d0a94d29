"""The tables that no rebuild reaches: snapshots, those that have left the seeds, and other people's.

The person's rows are deleted from what this project wrote. The rest is only searched.
"""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from lakemill.governance.erasure.identifiers import Cells, Identifiers
from lakemill.governance.erasure.registry.fields import folded
from lakemill.governance.erasure.registry.routes import Route
from lakemill.governance.erasure.removal import Removal
from lakemill.governance.erasure.traced import all_tables, with_dependants
from lakemill.kinds import kind_of
from lakemill.kinds.table import name_parts
from lakemill.secrets import Secrets
from lakemill.seeds.records import Feed, Seeds
from lakemill.warehouse import Warehouse, WarehouseError
from lakemill.warehouse.bronze import bronze_tables
from lakemill.warehouse.purge import stored_tables
from lakemill.warehouse.salt import SCHEMA

Name = tuple[str, str]
Role = Literal["record", "derived", "foreign"]
"""A record holds rows that nothing can make again, so it loses only those that are certainly the person's."""
Remains = dict[str, str]
"""By place, why the person may still be there and what to do."""

LAYERS = ("bronze", "silver", "quarantine", "gold")


@dataclass
class UnlistedTables:
    removal: Removal
    identifiers: Identifiers
    roles: dict[Name, Role]

    def remove(self, run_id: str, *, dry_run: bool) -> None:
        removal, warehouse = self.removal, self.removal.warehouse
        bronze = {(table.schema, table.table): table for table in bronze_tables(warehouse).values()}
        for name, role in self.roles.items():
            if role == "foreign" or not (matches := (cells := self._cells(name)).matches(self.identifiers)):
                continue
            theirs = matches.certain if role == "record" else matches.any
            if name in bronze:
                rows = f"select _row from {cells.relation} where true and {theirs}"
                removal.remove(bronze[name], rows, run_id, dry_run=dry_run)
            elif count := cells.count(theirs):
                place = ".".join(name)
                removal.counts[place] = count + (0 if dry_run else removal.counts.get(place, 0))
                if not dry_run:
                    cells.delete(theirs)

    def remains(self, rebuilt: Collection[Name], stubborn: Callable[[], Collection[Name]]) -> Remains:
        """Where they still are, but for the rows that `remove` takes.

        Of the `rebuilt`, only those that refuse a full refresh can have them. `stubborn` starts dbt to tell.
        """
        found = {}
        for name, role in self.roles.items():
            if role == "derived":
                continue
            try:
                count = self._count(name, role, name in rebuilt)
            except WarehouseError as error:
                found[".".join(name)] = f"could not be searched: {error}"
                continue
            if not count or (name in rebuilt and _lowered(name) not in stubborn()):
                continue
            if role == "record":
                found[".".join(name)] = f"has {_rows(count)} that may be theirs. Delete those that are."
            else:
                found[".".join(name)] = f"has {_rows(count)} of theirs, and is not lakemill's to change."
        return found | dict(self._in_sources())

    def _count(self, name: Name, role: Role, is_rebuilt: bool) -> int:
        cells = self._cells(name)
        if not (matches := cells.matches(self.identifiers)):
            return 0
        if role == "record":
            return cells.count(f"{matches.any} and not {matches.certain}")
        # A snapshot that has lost its definition.
        if "dbt_scd_id" in cells.types:
            return cells.count(matches.any)
        return cells.count(f"({matches.certain} or {matches.likely})" if is_rebuilt else matches.certain)

    def _cells(self, name: Name) -> Cells:
        warehouse = self.removal.warehouse
        return Cells(warehouse, self.removal.key, warehouse.table(*name), warehouse.columns(*name))

    def _in_sources(self) -> Iterator[tuple[str, str]]:
        removal = self.removal
        for feed in (feed for table in removal.tables for feed in table.feeds):
            if not kind_of(feed).is_in_warehouse:
                continue
            parts = _source_name(removal, feed)
            try:
                count = self._count_in_source(feed, ".".join(map(removal.warehouse.quote, parts)))
            except WarehouseError as error:
                yield ".".join(parts), f"could not be searched: {error}"
                continue
            if count:
                whose = f"It is the source of {feed.domain}.{feed.table}, and not lakemill's to change."
                yield ".".join(parts), f"has {_rows(count)} of theirs. {whose}"

    def _count_in_source(self, feed: Feed, relation: str) -> int:
        warehouse = self.removal.warehouse
        columns = next(warehouse.batches(f"select * from {relation} limit 0")).schema.names
        cells = Cells(warehouse, self.removal.key, relation, dict.fromkeys(columns, "text"))
        own = [route for route in self.removal.routes if route.feed is feed]
        tests = [test for route in own for test in self._spelled(route, columns)]
        if matches := cells.matches(self.identifiers):
            tests.append(matches.any)
        return cells.count(f"({' or '.join(tests)})") if tests else 0

    def _spelled(self, route: Route, columns: list[str]) -> Iterator[str]:
        """Conditions on the source's own spellings. They find a key that another source uses too."""
        warehouse, erasure_filter = self.removal.warehouse, route.erasure_filter
        cast = {folded(c): f"cast({warehouse.quote(c)} as {warehouse.sql_type('text')})" for c in columns}
        known = {"_source": warehouse.literal(route.source)}
        for column in route.places:
            if found := [cast[name] for name in map(folded, route.names(column)) if name in cast]:
                known[column] = found[0]
        for probe in erasure_filter.probes("raw"):
            if known.keys() >= set(probe.columns):
                digest = self.removal.key.digest_sql(warehouse, [known[name] for name in probe.columns])
                listed = ", ".join(map(warehouse.literal, sorted(erasure_filter.digests[probe])))
                yield f"{digest} in ({listed})"


def unlisted_roles(removal: Removal, snapshots: Callable[[], Collection[Name]]) -> dict[Name, Role]:
    """Each table that the seeds do not describe. `snapshots` starts dbt, so it is the last to be asked."""
    warehouse, seeds = removal.warehouse, removal.seeds
    feeds = [feed for table in all_tables(seeds) for feed in table.feeds if kind_of(feed).is_in_warehouse]
    sources = {tuple(part.lower() for part in _source_name(removal, feed)[-2:]) for feed in feeds}
    listed, written = _listed(seeds), _written(warehouse)
    models = {
        (f"{name}_gold", model) for name, domain in seeds.domains.items() for model in domain.hand_written
    }
    roles: dict[Name, Role] = {}
    for name in sorted(stored_tables(warehouse)):
        schema = name[0]
        if schema in ("ops", SCHEMA) or name in listed:
            continue
        if name in models:
            roles[name] = "foreign"
        elif name in written and schema.endswith("_gold"):
            roles[name] = _role_of_mart(removal, schema.removesuffix("_gold"), name[1])
        elif name in written:
            roles[name] = "record"
        elif schema.endswith("dbt_test__audit"):
            roles[name] = "derived"
        else:
            is_ours = _lowered(name) not in sources and _lowered(name) in snapshots()
            roles[name] = "record" if is_ours else "foreign"
    return roles


def _role_of_mart(removal: Removal, domain: str, name: str) -> Role:
    """By the tables that its last build read."""
    query = "select max_by(state, build) as state from ops.builds where domain = ? and table_name = ?"
    (row,) = removal.warehouse.rows(f"{query} and status = 'built'", [domain, name])
    reads = set(json.loads(row["state"] or "{}").get("reads", ()))
    changed = {reader.model for table in removal.tables for reader in with_dependants(removal.seeds, table)}
    if reads & changed:
        return "derived"
    return "foreign" if reads and reads <= {table.model for table in all_tables(removal.seeds)} else "record"


def _listed(seeds: Seeds) -> set[Name]:
    found = set()
    for name, domain in seeds.domains.items():
        found |= {(f"{name}_{layer}", table) for table in domain.tables for layer in LAYERS[:3]}
        found |= {(f"{name}_{layer}", mart) for mart in domain.marts for layer in LAYERS[2:]}
        found |= {(f"{name}_quarantine", model) for model in domain.described}
    return found


def _written(warehouse: Warehouse) -> set[Name]:
    rows = warehouse.rows(
        "select distinct domain, table_name, layer from ops.builds"
        " union select distinct domain, table_name, 'bronze' from ops.loads"
    )
    return {
        (f"{row['domain']}_{layer}", row["table_name"])
        for row in rows
        for layer in (row["layer"], "quarantine")
    }


def _source_name(removal: Removal, feed: Feed) -> list[str]:
    return name_parts(Secrets(removal.project).location(feed.connection), feed)


def _lowered(name: Name) -> Name:
    return name[0].lower(), name[1].lower()


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
