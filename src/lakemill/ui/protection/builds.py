"""What a table's rows were made by. The seeds say how they would be made now, which may be otherwise."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from lakemill.pipeline.run.lineage import Lineage
from lakemill.seeds.exposure import key_of
from lakemill.seeds.records import Mart, Place, Rule, Table
from lakemill.seeds.usage import is_view
from lakemill.warehouse import Warehouse
from lakemill.warehouse.health.steps import WROTE_ROWS

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
RULE_CELLS = ("column_name", "rule", "argument", "value", "action", "max_violations", "condition")

Ask = Callable[[object, Callable[[Warehouse | None], Any]], Any]
"""Runs some work on the warehouse. It may remember the answer by the key that comes first."""


@dataclass(frozen=True)
class Build:
    built_at: datetime = LONG_AGO
    columns: frozenset[str] = frozenset()
    """Of the table and its quarantine. Empty when it does not exist."""
    masked: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    version: str = ""
    rules: tuple[Rule, ...] = ()
    later_versions: frozenset[str] = frozenset()
    """Of the builds that were tried since, and may have written to its quarantine."""


class Builds:
    """`at` is a time in the past, or None for now."""

    def __init__(self, lineage: Lineage, ask: Ask) -> None:
        self.lineage, self.seeds, self.ask = lineage, lineage.seeds, ask

    def defined(self, model: str) -> Table | Mart | None:
        domain, _, name = model.partition("__")
        known = self.seeds.domains.get(domain)
        return (known.tables.get(name) or known.marts.get(name)) if known else None

    def last(self, model: str, at: datetime | None) -> Build:
        key = key_of(model, self.seeds)
        build: Build = self.ask(("build", key, at), lambda warehouse: _read(warehouse, model, key[0], at))
        return build

    def parents(self, model: str, at: datetime | None) -> list[tuple[str, datetime | None]]:
        """What it read, each with the time at which it did."""
        defined, build = self.defined(model), self.last(model, at)
        parents = self.lineage.parents(model) | build.reads
        if not (parents or defined) and (domain := self.seeds.domains.get(model.partition("__")[0])):
            # A hand-written model with no `ref` may name any table of its domain in plain SQL.
            parents = {table.model for table in domain.defined}
        holds_rows = build.columns and not (defined and is_view(defined))
        return [(parent, build.built_at if holds_rows else at) for parent in parents]

    def as_built(self, table: Table | Mart, at: datetime | None) -> Table | Mart | None:
        """With the rules that its rows were made by. None when more than its rules has been edited since."""
        build = self.last(table.model, at)
        if not build.columns or (build.version and build.version == self._version(table)):
            return table
        earlier = replace(table, rules=build.rules, all_rules=build.rules)
        return earlier if build.version and build.version == self._version(earlier) else None

    def has_foreign_quarantine(self, table: Table | Mart) -> bool:
        """A build that failed, of seeds that have been edited again since, may have written it."""
        later = self.last(table.model, None).later_versions
        return bool(later and later - {self._version(table)})

    def _version(self, table: Table | Mart) -> str:
        def compiled(_: Warehouse | None) -> str:
            from lakemill.seeds.plans.compiler import Compiler
            from lakemill.seeds.plans.sources import read_sources

            read = {model.partition("__")[0] for model in self.lineage.sources(table.model)}
            domains = {name: domain for name, domain in self.seeds.domains.items() if name in read}
            own = domains[table.domain]
            domains[table.domain] = (
                replace(own, tables={**own.tables, table.name: table})
                if isinstance(table, Table)
                else replace(own, marts={**own.marts, table.name: table})
            )
            project, seeds = self.lineage.project, replace(self.seeds, domains=domains)
            compiler = Compiler(project, seeds, read_sources(project, domains, None), None)
            return str(compiler.compiled(table.model).plan.get("version", ""))

        return str(self.ask(("version", self.lineage, table.model, table.all_rules), compiled))


def _read(warehouse: Warehouse | None, model: str, schema: str, at: datetime | None) -> Build:
    if warehouse is None:
        return Build()
    present, (domain, _, name) = warehouse.tables("ops"), model.partition("__")

    def entries(table: str, columns: str, rest: str, *parameters: object) -> list[dict[str, Any]]:
        sql = f"select {columns} from ops.{table} where domain = ? and table_name = ? and {rest}"
        return warehouse.rows(sql, [domain, name, *parameters]) if table in present else []

    def newest(table: str, time: str, columns: str, condition: str) -> list[dict[str, Any]]:
        rest = f"{condition}{f' and {time} <= ?' * bool(at)} order by {time} desc limit 1"
        return entries(table, f"{time} as built_at, {columns}", rest, *filter(None, [at]))

    columns = frozenset({*warehouse.columns(schema, name), *warehouse.columns(f"{domain}_quarantine", name)})
    (row, *_) = (
        newest("builds", "built_at", "build, state", f"status = 'built' and {WROTE_ROWS}")
        or newest("outcomes", "seen_at", "0 as build, '' as state", "status = 'built'")
        or [{"built_at": LONG_AGO, "build": 0, "state": ""}]
    )
    state = json.loads(row["state"] or "{}")
    version = state.get("version", "")
    sets = entries("rule_sets", "version, rules", "(version = ? or build > ?)", version, row["build"])
    in_force: list[dict[str, str]] = next(
        (json.loads(each["rules"]) for each in sets if each["version"] == version), []
    )
    return Build(
        row["built_at"],
        columns,
        frozenset(state.get("masked", ())),
        frozenset(state.get("reads", ())),
        version,
        tuple(map(_rule, in_force)),
        frozenset(each["version"] for each in sets) - {version},
    )


def _rule(cells: dict[str, str]) -> Rule:
    column, name, argument, value, action, limit, when = (cells.get(key, "") for key in RULE_CELLS)
    return Rule(Place("", 0), column, name, argument, value, action, limit, when, "")
