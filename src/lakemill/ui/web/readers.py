"""What else must be previewed, or run, when some tables are."""

from collections.abc import Iterable

from lakemill.pipeline.run.lineage import Lineage
from lakemill.project import Project
from lakemill.seeds.names import matches
from lakemill.seeds.records import Seeds


def with_readers(project: Project, seeds: Seeds, selectors: Iterable[str]) -> list[str]:
    """The tables that `domain.table` or `domain.pattern` name, and all that reads them at any remove."""
    lineage, reads = Lineage(project, seeds), {}
    for domain in seeds.domains.values():
        for name in (*domain.tables, *domain.marts, *domain.hand_written):
            reads[f"{domain.name}__{name}"] = lineage.parents(f"{domain.name}__{name}")
    names = {selector.lower().replace(".", "__", 1) for selector in selectors}
    patterns = [name for name in names if "*" in name]
    found = {model for model in reads if model in names or any(matches(each, model) for each in patterns)}
    while readers := {model for model in reads.keys() - found if not found.isdisjoint(reads[model])}:
        found |= readers
    return sorted(model.replace("__", ".", 1) for model in found)
