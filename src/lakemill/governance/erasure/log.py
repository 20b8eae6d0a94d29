"""What a person decides about the erasures that have been made: to lift one, or to load in spite of one."""

from collections.abc import Collection

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.erasure.registry import Registry
from lakemill.governance.erasure.registry.routes import routes
from lakemill.governance.erasure.registry.stored import Erasure
from lakemill.governance.erasure.traced import all_tables
from lakemill.project import Project
from lakemill.seeds.records import Seeds
from lakemill.warehouse import connect, ops, warehouse_exists
from lakemill.warehouse.lock import exclusive


def listed(project: Project) -> list[Erasure]:
    with connect(project, read_only=True) as warehouse:
        return list(Registry(warehouse).erasures.values())


def lift(project: Project, name: str) -> None:
    require_warehouse(project)
    with exclusive(project), connect(project) as warehouse:
        registry = Registry(warehouse)
        if name not in registry.erasures:
            raise UsageError(f'There is no erasure "{name}". `lakemill erase --list` shows them.')
        if name in registry.unfinished:
            raise LakemillError("That erasure is half done. Run `lakemill erase --finish` first.")
        registry.lift(warehouse, name)


def waive(project: Project, seeds: Seeds, places: Collection[str]) -> list[str]:
    """Logs those of the places that are DOMAIN.TABLE[.COLUMN] with each erasure that could stop its load."""
    tables = {(table.domain, table.name): table for table in all_tables(seeds)}
    named = {place.lower(): tuple(place.lower().split(".")[:2]) for place in places}
    waived = {
        place: table for place, name in named.items() for known, table in tables.items() if known == name
    }
    if not waived:
        return []
    with connect(project) as warehouse:
        registry = Registry(warehouse)
        for place, table in waived.items():
            concerned = {
                name
                for each in registry.filters
                if each.name not in tables
                or any(routes(each, table, f, tables[each.name]) for f in table.feeds)
                for name in registry.erasures_of(each)
            }
            for name in sorted(concerned):
                registry.log(warehouse, name, registry.erasures[name]["status"], [place])
    return list(waived)


def require_warehouse(project: Project) -> None:
    if not warehouse_exists(project):
        raise LakemillError("There is no warehouse yet. Run `lakemill run` first.")
    with connect(project) as warehouse:
        ops.known_format(warehouse)
