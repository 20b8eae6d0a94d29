"""The suites that the seeds imply, written out for reviewers and for other Great Expectations tools."""

import json

from lakemill.project import LOCAL, Project
from lakemill.seeds.models import GENERATED_SUITE
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Seeds
from lakemill.seeds.suites import expectations
from lakemill.seeds.sync.changes import Wanted
from lakemill.seeds.usage import Shape

_line = json.JSONEncoder(ensure_ascii=False, default=lambda time: time.isoformat()).encode


def wanted_suites(project: Project, seeds: Seeds) -> Wanted:
    # Rules may be active on some targets only, and one set of files must serve all checkouts.
    if project.target != LOCAL:
        return {}
    unread = set(domain_names(project)).difference(seeds.domains)
    wanted: Wanted = {
        f"expectations/{folder.name}/{path.name}": None
        for folder in (project.root / "expectations").glob("*")
        if folder.name not in unread
        for path in folder.glob(f"*{GENERATED_SUITE}")
    }
    for name, domain in seeds.domains.items():
        for table in (*domain.defined, *domain.described.values()):
            if found := expectations(table, seeds.catalogue, Shape.of(table, seeds.catalogue).types):
                lines = ",\n".join(f"    {_line(expectation)}" for expectation in found)
                text = f'{{\n  "name": "{table.model}",\n  "expectations": [\n{lines}\n  ]\n}}\n'
                wanted[f"expectations/{name}/{table.name}{GENERATED_SUITE}"] = text.encode()
    return wanted
