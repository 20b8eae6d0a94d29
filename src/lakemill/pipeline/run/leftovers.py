"""Tables that were built once and have left the seeds. Readers would take them for current."""

from functools import cache

from lakemill.pipeline.run.summary import few
from lakemill.project import Project
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Domain, Selection
from lakemill.warehouse import Warehouse


def describe_leftovers(project: Project, warehouse: Warehouse, selection: Selection) -> str:
    existing = cache(lambda schema: set(warehouse.tables(schema)))
    if "builds" not in existing("ops"):
        return ""
    domains = set(domain_names(project))
    left: list[str] = []
    for row in warehouse.rows("select distinct domain, table_name from ops.builds order by 1, 2"):
        name, table = row["domain"], row["table_name"]
        if name in domains and name not in selection.whole_domains:
            continue
        domain = selection.seeds.domains.get(name) or Domain(name)
        layers = [] if table in domain.tables else ["bronze", "silver"]
        if table not in (*domain.marts, *domain.hand_written):
            layers += ["gold"] if table in domain.tables else ["quarantine", "gold"]
        for schema in (f"{name}_{layer}" for layer in layers):
            if table in existing(schema):
                left.append(f"{schema}.{table}")
    if not left:
        return ""
    return (
        f"No longer in the seeds, and not kept up to date: {few(left, 12)}.\n"
        "  Drop them, or put their rows back in the seeds. To keep a renamed table's past, set formerly."
    )
