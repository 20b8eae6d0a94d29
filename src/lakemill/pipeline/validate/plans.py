"""What to validate: each table with the rules of its seeds and its hand-written suites."""

from collections.abc import Mapping
from dataclasses import dataclass

from lakemill.pipeline.validate.suite_files import read_suite
from lakemill.project import Project
from lakemill.seeds.models import suite_files
from lakemill.seeds.records import Mart, Selection, Table
from lakemill.seeds.suites import Expectation, expectations


@dataclass(frozen=True)
class Plan:
    domain: str
    name: str
    table: Table | Mart | None
    """None for a hand-written model that the seeds say nothing about."""
    suites: Mapping[str, list[Expectation] | str]
    """Each hand-written suite's expectations, or why it cannot be read."""

    @property
    def schema(self) -> str:
        return f"{self.domain}_{'silver' if isinstance(self.table, Table) else 'gold'}"


def plans(project: Project, selection: Selection) -> list[Plan]:
    files: dict[tuple[str, str], dict[str, list[Expectation] | str]] = {}
    for domain in selection.domains:
        for file, name in suite_files(project.root, domain):
            files.setdefault((domain, name), {})[file] = read_suite(project.root / file)
    found = []
    chosen: list[Table | Mart] = [*selection.tables, *selection.marts]
    for table in chosen:
        suites = files.get((table.domain, table.name), {})
        # Patterns meet their columns only in the warehouse, so one column stands in for those here.
        patterns = {rule.column: "" for rule in table.rules if "*" in rule.column or rule.is_broad}
        declared = {column.name: column.type for column in table.columns}
        if suites or expectations(table, selection.seeds.catalogue, declared | patterns):
            found.append(Plan(table.domain, table.name, table, suites))
    for model in selection.hand_written:
        domain, _, name = model.partition("__")
        described = selection.seeds.domains[domain].described.get(name)
        if (domain, name) in files or (described and described.rules):
            found.append(Plan(domain, name, described, files.get((domain, name), {})))
    return found
