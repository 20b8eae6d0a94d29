"""What the `deploy` commands do."""

import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from lakemill.databricks.changes import Change, Report
from lakemill.databricks.deploy.bundle import app_folder, bundle_files, write_folder
from lakemill.databricks.deploy.layout import Layout, active_feeds, lay_out
from lakemill.databricks.deploy.release import make_release
from lakemill.databricks.deploy.resources import Resources, owner_label
from lakemill.errors import UsageError
from lakemill.governance.access import apply_access, exempt_identity
from lakemill.kinds import kind
from lakemill.kinds._managed import is_managed
from lakemill.project import Project
from lakemill.seeds import read_seeds
from lakemill.seeds.access import read_access
from lakemill.seeds.deployment import FILE, Deployment, read_deployment
from lakemill.seeds.names import suggest
from lakemill.seeds.publishing import destinations
from lakemill.seeds.records import Seeds
from lakemill.warehouse import connect
from lakemill.warehouse.databricks import settings as warehouse_settings
from lakemill.warehouse.lease import lease
from lakemill.warehouse.workspace import open_workspace, require_databricks


def deploy(
    project: Project,
    site_query: str,
    *,
    dry_run: bool = False,
    told: Callable[[Change], None] = lambda change: None,
) -> Report:
    """Everything that can be refused is refused before anything is changed."""
    resources, report = _plan(project, site_query), Report(dry_run, told=told)
    seeds, settings = resources.seeds, resources.settings
    exempt_identity(project, read_access(project, seeds))
    report.notes += _notes(seeds, resources.layout, settings)
    with open_workspace(project) as workspace:
        from lakemill.databricks.deploy.jobs import Installer, check_cluster
        from lakemill.databricks.deploy.pipelines import Pipelines

        check_cluster(settings.cluster)
        recipients = list(settings.notify) or [workspace.me]
        if "@" not in recipients[0]:
            raise UsageError(f'Nobody would hear of a failure. Add notify = ["team@example.com"] to {FILE}.')
        with nullcontext() if dry_run else lease(project, "deploy"), connect(project) as warehouse:
            pipelines = Pipelines(workspace, seeds, resources.label, recipients, report)
            # Access comes first, so that no job runs the new seeds before their tables are withheld.
            apply_access(project, seeds, list(seeds.domains), report, unmask=True)
            pipelines.apply(warehouse)
            resources = replace(resources, pipelines=pipelines.ids())
            if settings.jobs_by == "lakemill":
                Installer(workspace, resources, report).install()
    if not dry_run:
        folder = write_folder(project.work / "bundle", bundle_files(resources))
        if settings.jobs_by == "bundle":
            report.notes.append(f"To deploy the jobs, run `databricks bundle deploy` in {folder}.")
    return report


def write_bundle(project: Project, site_query: str, folder: Path | None = None) -> Path:
    """It asks the workspace only for the ids of pipelines, and only if a connection is managed."""
    resources = _plan(project, site_query)
    feeds = (feed for job in resources.layout.sources for table in job.tables for feed in active_feeds(table))
    if any(map(is_managed, feeds)):
        with open_workspace(project) as workspace:
            from lakemill.databricks.deploy.pipelines import Pipelines

            pipelines = Pipelines(workspace, resources.seeds, resources.label, [], Report(dry_run=True))
        if pipelines.planned.keys() - pipelines.live.keys():
            raise UsageError(
                "The jobs start Lakeflow pipelines that do not exist yet. Run `lakemill deploy`."
            )
        resources = replace(resources, pipelines=pipelines.ids())
    return write_folder(folder or project.work / "bundle", bundle_files(resources))


def write_app(project: Project, folder: Path | None = None) -> Path:
    require_databricks(project)
    files = app_folder(project, read_seeds(project), read_deployment(project), warehouse_settings(project))
    return write_folder(folder or project.work / "app", files)


def start_job(project: Project, name: str) -> str:
    """Start the job of a source or a domain now. Returns the address of the run."""
    label = owner_label(read_deployment(project), project.target)
    with open_workspace(project) as workspace:
        from lakemill.databricks.deploy.jobs import own_jobs

        jobs = {each.removeprefix(f"{label} "): ids[0] for each, ids in own_jobs(workspace, label).items()}
        id_ = next((jobs[key] for key in (name, f"source_{name}", f"domain_{name}") if key in jobs), None)
        if id_ is None:
            raise UsageError(f'{project.target} has no job named "{name}". {suggest(name, jobs)}')
        # With a token, a request that the SDK repeats starts one run.
        run = workspace.client.jobs.run_now(id_, idempotency_token=uuid.uuid4().hex)
        return f"{workspace.client.config.host}/jobs/{id_}/runs/{run.run_id}"


def _plan(project: Project, site_query: str) -> Resources:
    require_databricks(project)
    warehouse, seeds, settings = warehouse_settings(project), read_seeds(project), read_deployment(project)
    layout = lay_out(seeds, settings)
    release = make_release(project, seeds, layout, settings)
    return Resources(project.target, settings, warehouse, seeds, layout, release, {}, site_query)


def _notes(seeds: Seeds, layout: Layout, settings: Deployment) -> list[str]:
    connections = {
        feed.connection.name: feed.connection
        for job in layout.sources
        for table in job.tables
        for feed in active_feeds(table)
    }
    notes = [
        f"{each.place}: a job cannot see the folder {each.location}. Give {name} a volume or a cloud location"
        " for this target, or list it under outside."
        for name, each in connections.items()
        if kind(each.kind).reads_folder
        and "://" not in each.location
        and not each.location.startswith("/Volumes/")
    ]
    notes += [
        f"{mart.rows[0].place}: a job does not keep its copy of {mart.name} in published/."
        " Publish it to a connection."
        for domain in seeds.domains.values()
        for mart in domain.marts.values()
        if any(not each.connection for each in destinations(mart))
    ]
    if names := sorted({job.connection for job in layout.outside}):
        tables = [f"{table.domain}.{table.name}" for job in layout.outside for table in job.tables]
        listed = ", ".join(tables[:20]) + ", ..." * (len(tables) > 20)
        notes.append(
            f"No job loads these tables of {', '.join(names)}: {listed}."
            " Run `lakemill deploy outside` on a machine of your own, whose disk lasts."
            + " It makes the backup too, since it has their files."
            * bool(layout.keeping and settings.backup)
        )
    return notes
