"""`lakemill migrate`, with `status`, `baseline` and `resolve`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from lakemill.errors import UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import DryRun, Target

if TYPE_CHECKING:
    from lakemill.databricks.migrate import Step

group = typer.Typer(invoke_without_command=True)
SCRIPT_HELP = "A version such as V12, or a file's name."


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="migrate")


@group.callback()
def migrate(
    context: typer.Context,
    target: Target = LOCAL,
    dry_run: DryRun = False,
    out_of_order: Annotated[
        bool, typer.Option("--out-of-order", help="Run a script whose number is below one that already ran.")
    ] = False,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for another runner's lock.")] = 900,
) -> None:
    """Run the scripts of migrations/ that this target has not had."""
    if context.invoked_subcommand:
        # `migrate --target prod baseline 3` must not quietly work on the local warehouse.
        context.obj = (target, dry_run)
        return
    from lakemill.databricks import migrate as migrations

    project = Project.find(target)
    steps = migrations.migrate(project, dry_run=dry_run, out_of_order=out_of_order, wait=wait, finished=_ran)
    for step in steps if dry_run else ():
        print(f"would run {step.file}{_resumed(step)}")
        for statement in step.statements[step.done :]:
            print(f"  {statement.number:>3}  {_short(statement.text)}")
    if not steps:
        print(f"{project.target} is up to date.")


# Unlike the group's own option, this one has no default, so that either place may give the target.
LaterTarget = Annotated[str | None, typer.Option("--target", "-t", help="`local`, or a Databricks target.")]


@group.command()
def status(
    context: typer.Context,
    script: Annotated[str, typer.Argument(help=f"Show each statement of this one. {SCRIPT_HELP}")] = "",
    target: LaterTarget = None,
) -> None:
    """Show the ledger, and what is pending. Exits with 1 if a script failed or is refused."""
    from lakemill.databricks import migrate as migrations

    project = Project.find(target or context.obj[0])
    if script:
        print_grid(
            ["statement", "status", "by", "at (UTC)", "took", "sql", "message"],
            [
                [
                    row["statement"] or "all",
                    row["status"],
                    *_when(row),
                    _short(row["sql"]),
                    _short(row["message"]),
                ]
                for row in migrations.log(project, script)
            ],
            empty=f"{script} has not run on {project.target}.",
        )
        return
    steps = migrations.status(project)
    print_grid(
        ["script", "state", "by", "at (UTC)", "took", "checksum"],
        [[step.file, step.state, *_when(step.last), step.checksum[:12]] for step in steps],
        empty="There are no scripts in migrations/.",
    )
    faulty = [step for step in steps if step.refusal or step.state == "failed"]
    for step in faulty:
        reason = (step.last or {}).get("message") or "the run was cut short"
        print(step.refusal or f"{step.file}: stopped at statement {step.done + 1}: {reason}")
    raise typer.Exit(1 if faulty else 0)


@group.command()
def baseline(
    context: typer.Context,
    version: Annotated[str, typer.Argument(help="The last version that the warehouse already has.")],
    target: LaterTarget = None,
    dry_run: DryRun = False,
) -> None:
    """Start the ledger of a warehouse that was set up by other means."""
    from lakemill.databricks import migrate as migrations

    project, dry_run = Project.find(target or context.obj[0]), dry_run or context.obj[1]
    for step in migrations.baseline(project, version, dry_run=dry_run):
        print(f"{'would skip' if dry_run else 'skipped'} {step.file}")
    if not dry_run:
        print(f"The baseline of {project.target} is {version}.")


@group.command()
def resolve(
    context: typer.Context,
    script: Annotated[str, typer.Argument(help=SCRIPT_HELP)],
    done: Annotated[
        bool | None, typer.Option("--done/--again", help="It took effect as it stands, or it must run again.")
    ] = None,
    target: LaterTarget = None,
) -> None:
    """Settle a script that is edited, missing, failed or in doubt."""
    from lakemill.databricks import migrate as migrations

    if done is None or context.obj[1]:
        raise UsageError(
            "Give --done or --again, and no --dry-run. `migrate status` shows what is unsettled."
        )
    print(migrations.resolve(Project.find(target or context.obj[0]), script, done=done))


def _ran(step: "Step") -> None:
    print(f"applied {step.file}{_resumed(step)} in {_when(step.last)[2]}", flush=True)


def _resumed(step: "Step") -> str:
    return f" from statement {step.done + 1}" if step.done else ""


def _when(row: dict[str, Any] | None) -> list[str]:
    if row is None:
        return ["", "", ""]
    return [row["run_by"], f"{row['run_at']:%Y-%m-%d %H:%M:%S}", f"{row['duration_ms'] / 1000:.2f} s"]


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 100 else line[:97] + "..."
