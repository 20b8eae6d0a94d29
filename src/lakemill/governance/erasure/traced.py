"""A table as the macro `trace_of` describes it."""

from dataclasses import dataclass
from typing import Any

from lakemill.errors import UsageError
from lakemill.governance.erasure.registry import ErasureFilter, Key, Rows
from lakemill.governance.erasure.registry.filters import MESSAGE, Matcher, object_of
from lakemill.kinds import kind_of
from lakemill.seeds.names import suggest
from lakemill.seeds.records import Seeds, Table
from lakemill.warehouse import Warehouse
from lakemill.warehouse.bronze import Bronze


@dataclass
class Traced:
    table: Table
    bronze: Bronze
    trace: dict[str, Any]

    def erasure_filter(self, **more: str) -> ErasureFilter:
        """With no digests yet. `more` adds cleansed values by name. Lookups find nothing in it."""
        text, cleansing = {"clean": "_source", "raw": "_source", "fields": {}}, self.trace["cleansing"]
        columns = {n: {part: c[part] for part in text} for n, c in self.trace["columns"].items()}
        columns |= {"_source": text} | {name: text | {"clean": sql} for name, sql in more.items()}
        for reference in self.trace["references"]:
            columns[reference_name(reference)] = columns[reference["column"]] | {"clean": reference["ours"]}
        if self.table.option("explode") and any(kind_of(f).spools for f in self.table.feeds):
            # A spooled message has no item's fields, so it is found by its id.
            columns[MESSAGE] = text | {"raw": f"regexp_replace({MESSAGE}, '#[0-9]+$', '')"}
        for relation, emptied in self.trace["lookups"].items():
            cleansing = cleansing.replace(relation, emptied)
        return ErasureFilter(
            self.table.domain,
            self.table.name,
            [{"source": f.source, "object": object_of(f), "where": f.where} for f in self.table.feeds],
            {e["column"]: [e["name"], e["type"]] for e in self.bronze.entries if e.get("column")},
            self.trace["arrivals"],
            cleansing,
            columns,
        )

    def matcher(self, warehouse: Warehouse, key: Key, erasure_filter: ErasureFilter) -> Matcher:
        return Matcher(warehouse, key, erasure_filter, Rows(self.bronze.relation, self.bronze.entries))


def reference_name(reference: dict[str, str]) -> str:
    return f"{reference['column']} in {reference['model']}.{reference['target']}"


def all_tables(seeds: Seeds) -> list[Table]:
    return [table for domain in seeds.domains.values() for table in domain.tables.values()]


def table_meant(seeds: Seeds, typed: str) -> Table:
    tables = {f"{table.domain}.{table.name}": table for table in all_tables(seeds)}
    if typed.lower() not in tables:
        advice = suggest(typed.lower(), tables, "Name one that is loaded from a source, as DOMAIN.TABLE.")
        raise UsageError(f'The tables seeds have no "{typed}". {advice}')
    return tables[typed.lower()]


def with_dependants(seeds: Seeds, root: Table) -> list[Table]:
    """The table, and those whose rules read it at any remove."""
    found = [root]
    for table in found:
        found += [
            other for other in all_tables(seeds) if table.model in other.depends_on and other not in found
        ]
    return found
