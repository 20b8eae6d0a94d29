"""A selection in dbt's words."""

from lakemill.project import Project
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Selection


def selectors(project: Project, selection: Selection) -> list[str]:
    """With every domain chosen there are none, so that models outside the domains build too."""
    if set(domain_names(project)) <= set(selection.whole_domains):
        return []
    models = [
        *(t.model for t in selection.tables),
        *(m.model for m in selection.marts),
        *selection.hand_written,
    ]
    singles = [model for model in models if model.partition("__")[0] not in selection.whole_domains]
    return ["--select", *(f"tag:domain_{name}" for name in selection.whole_domains), *singles]
