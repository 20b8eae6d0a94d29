"""`lakemill deploy`, with `bundle`, `app`, `access`, `build`, `start` and `outside`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakemill.errors import UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import DryRun, Select, Target

if TYPE_CHECKING:
    from lakemill.databricks.deploy import Change, Report

group = typer.Typer(invoke_without_command=True)
Output = Annotated[Path | None, typer.Option("--output", "-o", help="By default, under .lakemill/.")]


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="deploy")


@group.callback()
def deploy(context: typer.Context, target: Target = LOCAL, dry_run: DryRun = False) -> None:
    """Create or update the target's access rules, Lakeflow pipelines, jobs and alerts."""
    if command := context.invoked_subcommand:
        source = context.get_parameter_source("target")
        if dry_run or (source and source.name == "COMMANDLINE"):
            raise UsageError(f"Put the options last, as in `lakemill deploy {command} --target prod`.")
        return
    from lakemill.databricks.deploy.deploying import deploy_project

    project = Project.find(target)
    _conclude(project, deploy_project(project, dry_run=dry_run, told=lambda change: _tell(change, dry_run)))


@group.command()
def bundle(target: Target = LOCAL, output: Output = None) -> None:
    """Write the jobs and alerts as a Databricks Asset Bundle, and deploy nothing."""
    from lakemill.databricks.deploy.deploying import bundle_project

    print(f"Wrote {bundle_project(Project.find(target), output)}")


@group.command()
def app(target: Target = LOCAL, output: Output = None) -> None:
    """Gather what the web app needs to run as a Databricks App."""
    from lakemill.databricks.deploy import write_app

    print(f"Wrote {write_app(Project.find(target), output)}")


@group.command()
def access(select: Select = None, target: Target = LOCAL, dry_run: DryRun = False) -> None:
    """Apply grants, tags, masks and row filters only, as after a plain `dbt build`."""
    from lakemill.databricks.deploy import Report, apply_access
    from lakemill.seeds import select_tables
    from lakemill.warehouse.workspace import require_databricks

    project = Project.find(target)
    require_databricks(project)
    selection = select_tables(project, select)
    report = Report(dry_run, told=lambda change: _tell(change, dry_run))
    _conclude(project, apply_access(project, selection.seeds, selection.domains, report))


@group.command()
def build(select: Select = None, target: Target = LOCAL) -> None:
    """Run `dbt build`, then apply access. This is the dbt task of a domain's job."""
    from lakemill.databricks.deploy import guarded
    from lakemill.pipeline.build import build
    from lakemill.pipeline.run.identity import new_run_id
    from lakemill.seeds import select_tables
    from lakemill.warehouse.lock import exclusive

    project = Project.find(target)
    selection = select_tables(project, select)
    with exclusive(project), guarded(project, selection.seeds, selection.domains, always=True) as report:
        built = build(project, selection, new_run_id())
        for each in built:
            detail = f": {each.message}" if each.message not in ("", each.status) else ""
            print(f"{each.domain}.{each.table} {each.status}{detail}")
    for line in (*report.changes, *(f"note: {note}" for note in report.notes)):
        print(line)
    raise typer.Exit(int(any(each.status in ("failed", "held") for each in built)))


@group.command()
def start(
    job: Annotated[str, typer.Argument(help="A connection or a domain.")], target: Target = LOCAL
) -> None:
    """Start a deployed job now."""
    from lakemill.databricks.deploy import start_job

    print(f"Started {start_job(Project.find(target), job.lower())}")


@group.command()
def outside(
    connections: Annotated[list[str] | None, typer.Argument(help="By default, all that are outside.")] = None,
    target: Target = LOCAL,
    once: Annotated[bool, typer.Option("--once", help="Do each chore now, and stop.")] = False,
    dry_run: DryRun = False,
) -> None:
    """On a machine of your own, load what no job can, on schedule, and start the domains' jobs."""
    from lakemill.databricks.deploy.outside import do_chore, follow_schedules, plan_chores

    project = Project.find(target)
    chores = plan_chores(project, [name.lower() for name in connections or ()])
    if dry_run:
        for chore in chores:
            actions = [*map(" ".join, chore.commands), *(f"deploy start {name}" for name in chore.domains)]
            print(f"{chore.name} ({chore.schedule}): {'; '.join(actions)}")
    elif once:
        raise typer.Exit(min(1, sum(not do_chore(project, chore) for chore in chores)))
    else:
        follow_schedules(project, chores)


def _tell(change: "Change", dry_run: bool) -> None:
    print(f"{'would ' * dry_run}{change}", flush=True)


def _conclude(project: Project, report: "Report") -> None:
    for note in report.notes:
        print(f"note: {note}")
    count = len(report.changes)
    changes = f"{count:,} change{'s' * (count != 1)} {'to make in' if report.dry_run else 'made in'}"
    print(f"{changes} {project.target}." if count else f"{project.target} is up to date.")
