"""The tables that a foreign key may lead to: those of its connection, in any domain's seeds."""

from collections.abc import Iterable
from dataclasses import dataclass

from lakemill.onboard.merge import table_id
from lakemill.project import Project
from lakemill.seeds import SeedProblems, editing, read_seeds
from lakemill.seeds.names import snake_case
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Seeds
from lakemill_sources.sql.names import split_object


@dataclass(frozen=True)
class Parent:
    domain: str
    name: str
    id: str
    schema: str
    """Blank for the connection's default."""
    object: str
    keys: tuple[str, ...]
    columns: dict[str, str]
    """The published name of each listed field."""
    lists_all: bool = True

    def column(self, field: str) -> str:
        """Blank if the table does not publish it."""
        alike = (column for name, column in self.columns.items() if snake_case(name) == snake_case(field))
        return self.columns.get(field) or next(alike, "" if self.lists_all else snake_case(field))


def seeds_around(project: Project, domain: str, connection: str, notes: list[str]) -> list[Seeds]:
    """Those of the other domains that read the connection. One with mistakes stops nothing here."""
    found = []
    for name in domain_names(project):
        try:
            rows = editing.read_rows(project, "tables", name) if name != domain else []
            if any(row["connection"].lower() == connection for row in rows):
                found.append(read_seeds(project, [name]))
        except SeedProblems:
            notes.append(f"seeds/{name} has mistakes, so no foreign key was followed into it.")
    return found


def parents_in(seeds: Iterable[Seeds], connection: str) -> list[Parent]:
    tables = {
        table.model: table
        for each in seeds
        for domain in each.domains.values()
        for table in domain.tables.values()
    }
    return [
        Parent(
            table.domain,
            table.name,
            table_id(feed.object, feed.options),
            *split_object(feed.object),
            feed.keys,
            {c.source_column or c.name: c.name for c in table.columns if c.connection in ("", feed.source)},
            table.option("columns") == "listed",
        )
        for table in tables.values()
        for feed in table.feeds
        if feed.connection.name == connection and "explode" not in feed.options
    ]
