"""The mistakes in the files that say how a project is deployed, for `lakemill check`."""

from collections.abc import Callable

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.access import read_access
from lakemill.seeds.assets import read_assets
from lakemill.seeds.deployment import FILE, read_deployment
from lakemill.seeds.reading import SeedProblems
from lakemill.seeds.records import Place, Problem, Seeds


def deployment_problems(project: Project, seeds: Seeds | None) -> list[Problem]:
    """Without `seeds`, which are None when they have mistakes of their own, tables' names go unchecked."""
    readers: list[Callable[[], object]] = [
        lambda: read_assets(project),
        lambda: read_access(project, seeds or Seeds({}, {})),
        lambda: read_deployment(project),
    ]
    problems: list[Problem] = []
    for read in readers:
        try:
            read()
        except SeedProblems as error:
            problems += error.problems
        except UsageError as error:
            lines = str(error).splitlines()
            problems += [Problem(Place(FILE, 1), line.removeprefix(f"{FILE}: ")) for line in lines]
    return problems
