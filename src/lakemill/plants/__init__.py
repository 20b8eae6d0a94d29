"""Plant sites: their seeds, the configuration of each one's edge agent, and how they are doing now."""

from lakemill.plants.layout import SITES, TAGS
from lakemill.project import Project
from lakemill.seeds import SeedProblems
from lakemill.seeds.records import Problem


def site_problems(project: Project) -> list[Problem]:
    """The mistakes in the two seeds."""
    if _has_seeds(project):
        from lakemill.plants.seeds import read_sites

        try:
            read_sites(project)
        except SeedProblems as error:
            return list(error.problems)
    return []


def site_alert_query(project: Project) -> str:
    if not _has_seeds(project):
        return ""
    from lakemill.plants.watch import trouble_query

    return trouble_query(project)


def _has_seeds(project: Project) -> bool:
    """A project that has neither does not pay for the agent's imports."""
    return any((project.root / seed.path()).exists() for seed in (SITES, TAGS))
