"""The lakemill commands behind each step of a job, whether Databricks runs it or a machine outside."""

from collections.abc import Iterable

from lakemill.databricks.deploy.layout import Layout
from lakemill.seeds.deployment import Deployment
from lakemill.seeds.records import Table

Commands = list[list[str]]
UPKEEP = "upkeep"


def job_steps(layout: Layout, settings: Deployment, target: str) -> dict[str, dict[str, Commands]]:
    steps = {job.key: {"ingest": ingest(job.tables)} for job in layout.sources}
    for name in layout.domains:
        only = f"--select={name}"
        steps[f"domain_{name}"] = {
            "dbt": [["deploy", "build", only]],
            "validate": [["validate", only], ["publish", only]],
        }
    return steps | {UPKEEP: {UPKEEP: upkeep(settings, target, backup=not layout.keeping)}}


def ingest(tables: Iterable[Table]) -> Commands:
    return [["ingest", *(f"--select={table.domain}.{table.name}" for table in tables)]]


def upkeep(settings: Deployment, target: str, *, backup: bool) -> Commands:
    """A backup holds one state, so only the machine that has the spools and archives may make it."""
    saving = [["backup", f"{settings.backup.rstrip('/')}/{target}"]] if backup and settings.backup else []
    return [["expire"], *saving]
