"""One generated model for each table and mart."""

from lakemill.project import Project
from lakemill.seeds.models import model_files, model_text
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Seeds
from lakemill.seeds.sync.changes import Wanted

DESCRIPTIONS = "models/_descriptions.generated.yml"
"""Written by `lakemill docs` for one run, and left behind if that run is killed."""


def wanted_models(project: Project, seeds: Seeds) -> Wanted:
    folders = {path.name for path in (project.root / "models").glob("*") if path.is_dir()}
    gone = folders.difference(domain_names(project))
    wanted: Wanted = {
        file: None
        for name in [*seeds.domains, *sorted(gone)]
        for file, is_generated in model_files(project.root, name)
        if is_generated
    }
    for name, domain in seeds.domains.items():
        wanted |= {f"models/{name}/{table.model}.sql": model_text(table).encode() for table in domain.defined}
    return wanted | {DESCRIPTIONS: None}
