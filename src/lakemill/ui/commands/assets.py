"""`lakemill assets`: pull, promote, rollback, history and inventory."""

from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import DryRun, Target

if TYPE_CHECKING:
    from lakemill.databricks.assets import Outcome

group = typer.Typer(no_args_is_help=True, help="Genie spaces and dashboards, from dev to production.")
Names = Annotated[list[str] | None, typer.Argument(help="Titles or file names. By default, all.")]
Name = Annotated[str, typer.Argument(help="The asset's title or file name.")]
Force = Annotated[
    bool, typer.Option("--force", help="Overwrite an edit made in the target. The log keeps it.")
]


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="assets")


@group.command()
def pull(names: Names = None, target: Target = LOCAL, dry_run: DryRun = False) -> None:
    """Save assets to assets/, from where they are authored, or from --target."""
    results = _assets().pull(Project.find(target), names or (), dry_run=dry_run)
    for each in results:
        if each.message:
            print(f"{each.asset}: {each.message}")
        else:
            print(f"{'would be ' * (dry_run and each.status != 'unchanged')}{each.status}: {each.file}")
    if not results:
        print("There is nothing to pull. Add a row to seeds/assets.csv.")
    raise typer.Exit(int(any(each.status == "failed" for each in results)))


@group.command()
def promote(
    names: Names = None, target: Target = LOCAL, force: Force = False, dry_run: DryRun = False
) -> None:
    """Create or update saved assets in a target, publish them and set their permissions."""
    _show(_assets().promote(Project.find(target), names or (), force=force, dry_run=dry_run), dry_run)


@group.command()
def rollback(
    name: Name,
    target: Target = LOCAL,
    to: Annotated[int | None, typer.Option(help="An entry of `assets history`.")] = None,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Put back what the latest promotion replaced, or any earlier version."""
    _show([_assets().rollback(Project.find(target), name, to, force=force, dry_run=dry_run)], dry_run)


@group.command()
def history(name: Name, target: Target = LOCAL) -> None:
    """Show who put which version of an asset in a target."""
    print_grid(
        ["entry", "action", "version", "by", "at (UTC)", "changes"],
        [
            [
                each.entry,
                each.action,
                each.sent[:12],
                each.run_by,
                f"{each.run_at:%Y-%m-%d %H:%M}",
                each.changes,
            ]
            for each in _assets().history(Project.find(target), name)
        ],
        empty=f"{name} has never been promoted to {target}.",
    )


@group.command()
def inventory(
    target: Target = LOCAL,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How long without use counts as unused.")] = 90,
    everything: Annotated[bool, typer.Option("--all", help="Also list those with nothing amiss.")] = False,
) -> None:
    """List assets that have no owner, are not registered, are unused, or look like copies."""
    listed = _assets().inventory(Project.find(target), days)
    print_grid(
        ["asset", "kind", "id", "owner", "findings"],
        [
            [" ".join(each.title.split()), each.kind, each.id, each.owner, "; ".join(each.findings)]
            for each in listed
            if each.findings or everything
        ],
        empty=f"Nothing is amiss with the {len(listed)} assets of {target}.",
    )


def _assets() -> ModuleType:
    from lakemill.warehouse.workspace import require_sdk

    require_sdk()
    from lakemill.databricks import assets

    return assets


def _show(outcomes: list["Outcome"], dry_run: bool) -> None:
    for each in outcomes:
        would = "would be " * (dry_run and each.status != "unchanged")
        print(f"{each.asset}: {would}{each.status} in {each.target}. {each.message or each.url}".rstrip())
        for line in (*each.changes, *(f"note: {note}" for note in each.notes)):
            print(f"  {line}")
    if not outcomes:
        print("No row of seeds/assets.csv is promoted to this target.")
    raise typer.Exit(int(any(each.status == "refused" for each in outcomes)))
