"""Keeps erasures in step with the seeds: what edited rules would publish as an erased value stays out too."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from lakemill.errors import LakemillError
from lakemill.governance.erasure.registry import ErasureFilter, Key, Probe, Registry, Rows
from lakemill.governance.erasure.registry.filters import SEEDS
from lakemill.governance.erasure.registry.routes import former_sources, successor
from lakemill.governance.erasure.registry.stored import Digests
from lakemill.governance.erasure.traced import Traced
from lakemill.project import Project
from lakemill.seeds.records import Seeds, Selection, Table
from lakemill.seeds.sync import sync
from lakemill.warehouse import Warehouse, connect, warehouse_exists
from lakemill.warehouse.bronze import Bronze, bronze_tables
from lakemill.warehouse.sandbox import confining_dbt


@dataclass
class Renewal:
    """A table's erasures under its rules of today."""

    traced: Traced
    erasure_filter: ErasureFilter
    digests: dict[str, Digests]
    """By erasure."""
    rows: int
    """The rows of bronze that these rules give an erased value, and that the earlier ones did not."""

    def learn_spellings(self, warehouse: Warehouse, key: Key) -> None:
        """Of those rows, by which spools and archives are swept."""
        spellings = self.traced.matcher(warehouse, key, self.erasure_filter).spellings()
        self.erasure_filter.digests |= spellings
        self.digests[""] = spellings

    def adopt(self, warehouse: Warehouse, registry: Registry) -> None:
        with warehouse.transaction():
            for erasure, digests in self.digests.items():
                registry.add(warehouse, erasure, self.erasure_filter, digests)


def follow_edits(project: Project, selection: Selection) -> dict[str, str]:
    """Call before a load and before a build. Gives the models that must not be built, each with why.

    A mistake in a rule could make anyone look erased, so no row of bronze goes until someone says so.
    """
    held = {}
    if found := renewals(project, selection):
        with connect(project) as warehouse:
            registry = Registry(warehouse)
            for renewal in found:
                if not (count := renewal.rows):
                    renewal.adopt(warehouse, registry)
                    continue
                held[renewal.traced.table.model] = (
                    f"The seeds now give an erased person's value to {count:,} row{'s' * (count > 1)} of"
                    " bronze. If it is that person, run `lakemill erase --again`. If not, undo the edit."
                )
    return held


def renewals(project: Project, selection: Selection) -> list[Renewal]:
    """For the selected tables whose seeds have changed in what their erasures go by."""
    if not warehouse_exists(project):
        return []
    with connect(project) as warehouse:
        registry = Registry(warehouse)
        erased = {erasure_filter.name for erasure_filter in registry.filters}
        tables = [table for table in selection.tables if (table.domain, table.name) in erased]
        bronze = bronze_tables(warehouse) if tables else {}
    due = {
        table.model: (table, stored, erasures)
        for table in tables
        if (stored := bronze.get((table.domain, table.name)))
        and (erasures := list(_outdated(registry, selection.seeds, table, stored)))
    }
    if not (due and registry.key):
        return []
    sync(project, selection)
    traces = _traces(project, selection, list(due))
    with connect(project) as warehouse:
        return [
            renewal
            for model, (table, stored, erasures) in due.items()
            if model in traces
            for renewal in _renew(
                warehouse,
                registry,
                registry.key,
                selection.seeds,
                Traced(table, stored, traces[model]),
                erasures,
            )
        ]


def fingerprint(
    seeds: Seeds, table: Table, bronze: Bronze, erasure_filter: ErasureFilter, probes: Iterable[Probe]
) -> str:
    """Of all in the seeds that decides the values of these probes."""
    names = {name.partition(" in ")[0] for probe in probes if probe.kind == "clean" for name in probe.columns}
    names |= {_column_now(erasure_filter, table, name) for name in names}
    cleansing = [rule for rule in table.rules if seeds.catalogue[rule.name].stage in ("text", "typed")]
    rules = [r for r in cleansing if r.column in names or "*" in r.column or r.column.startswith("tag:")]
    columns = [column for column in table.columns if column.name in names]
    if any(rule.when or seeds.catalogue[rule.name].column == "creates" for rule in rules):
        rules, columns = cleansing, list(table.columns)
    rows = Rows(bronze.relation, bronze.entries)
    facts = (
        [
            (feed.source, feed.connection.options.get("timezone"), feed.options.get("timezone"))
            for feed in table.feeds
        ],
        [(c.name, c.source_column, c.formerly, c.type, c.format, c.tags, c.connection) for c in columns],
        [(rule.column, rule.name, rule.argument, rule.value, rule.when) for rule in rules],
        [
            rows.find(name)
            for name in (*sorted(names), *(c.source_column for c in columns if c.source_column))
        ],
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _outdated(registry: Registry, seeds: Seeds, table: Table, bronze: Bronze) -> Iterator[str]:
    filters = [each for each in registry.filters if each.name == (table.domain, table.name)]
    for erasure, owned in registry.digests.items():
        own = [(each, owned[each.id]) for each in filters if each.id in owned and erasure]
        if own and not any(
            fingerprint(seeds, table, bronze, each, digests) in digests.get(SEEDS, ())
            for each, digests in own
        ):
            yield erasure


def _traces(project: Project, selection: Selection, models: list[str]) -> dict[str, dict[str, Any]]:
    """A table that does not compile, as before the load that brings a renamed field, is not built either."""
    from lakemill.pipeline.build.tracing import trace_queries

    try:
        with confining_dbt(project):
            return trace_queries(project, selection, models)
    except LakemillError:
        alone = (_traces(project, selection, [model]) for model in models if len(models) > 1)
        return {model: trace for traces in alone for model, trace in traces.items()}


def _renew(
    warehouse: Warehouse, registry: Registry, key: Key, seeds: Seeds, traced: Traced, erasures: list[str]
) -> Iterator[Renewal]:
    table = traced.table
    earlier = [each for each in registry.filters if each.name == (table.domain, table.name)]
    known = " union all ".join(traced.matcher(warehouse, key, each).erased_rows() for each in earlier)
    by_naming = defaultdict(list)
    for erasure_filter in set(earlier).intersection(registry.filters_of(erasures)):
        by_naming[_source_then(warehouse, erasure_filter, table)].append(erasure_filter)
    for source, filters in by_naming.items():
        renewed = traced.erasure_filter()
        renewed.columns["_source"] = renewed.columns["_source"] | {"clean": source}
        carried: dict[str, Digests] = defaultdict(lambda: defaultdict(set))
        for erasure_filter in filters:
            columns = _columns_now(erasure_filter, renewed, table)
            for erasure in erasures:
                for probe, digests in registry.digests[erasure].get(erasure_filter.id, {}).items():
                    into = carried[erasure]
                    if probe.kind == "clean" and columns.keys() >= set(probe.columns):
                        now = Probe("clean", tuple(columns[name] for name in probe.columns))
                        into[now] |= digests
                        renewed.digests[now] |= digests
        for into in carried.values():
            into[SEEDS] = {fingerprint(seeds, table, traced.bronze, renewed, list(into))}
        matcher = traced.matcher(warehouse, key, renewed)
        rows = matcher.distinct("_row", f"{matcher.matches()} and _row not in ({known})")
        yield Renewal(traced, renewed, carried, len(rows))


def _source_then(warehouse: Warehouse, erasure_filter: ErasureFilter, table: Table) -> str:
    """SQL for a row's source under the name that the filter's digests are of."""
    renamed = [
        f"when {warehouse.literal(feed.source)} then {warehouse.literal(then[0])}"
        for feed in table.feeds
        if (then := former_sources(erasure_filter, table, feed)) and feed.source not in then
    ]
    now = f"case _source {' '.join(renamed)} else _source end" if renamed else "_source"
    return re.sub(r"\b_source\b", lambda _: now, erasure_filter.columns["_source"]["clean"])


def _columns_now(erasure_filter: ErasureFilter, renewed: ErasureFilter, table: Table) -> dict[str, str]:
    """The renewed filter's name for each column of the earlier one, if it has one."""
    found = {}
    for name in erasure_filter.columns:
        column, is_reference, _ = name.partition(" in ")
        now = _column_now(erasure_filter, table, column)
        references = [other for other in renewed.columns if is_reference and other.startswith(f"{now} in ")]
        if now in renewed.columns:
            found[name] = name if name in references else next(iter(references), now)
    return found


def _column_now(erasure_filter: ErasureFilter, table: Table, name: str) -> str:
    for feed in table.feeds if name in erasure_filter.columns else ():
        for source in former_sources(erasure_filter, table, feed):
            if column := successor(table, feed.source, name, erasure_filter.places(source).get(name)):
                return column.name
    return name
