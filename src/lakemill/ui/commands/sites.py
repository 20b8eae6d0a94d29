"""`lakemill sites`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from lakemill.errors import LakemillError, UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import Target

sites = typer.Typer(no_args_is_help=True, help="Configure and watch the edge agents of plant sites.")


def register(app: typer.Typer) -> None:
    app.add_typer(sites, name="sites")


@sites.command()
def export(
    site: Annotated[str, typer.Argument(help="A site of seeds/sites.csv.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    target: Target = LOCAL,
) -> None:
    """Give a site's configuration for lakemill-edge. It holds no secret."""
    from lakemill.plants.seeds import read_sites
    from lakemill.seeds.editing import write_file
    from lakemill.seeds.names import suggest

    known = read_sites(Project.find(target))
    if site.lower() not in known:
        advice = suggest(site.lower(), known, "Add it to seeds/sites.csv, or choose another --target.")
        raise UsageError(f'No active site is named "{site}". {advice}')
    text = "# Made by `lakemill sites export`. Change the seeds, not this file.\n"
    text += known[site.lower()].agent.to_yaml()
    if output:
        write_file(output, text.encode())
    else:
        print(text, end="")


@sites.command()
def status(target: Target = LOCAL) -> None:
    """Show each site. Fails when one is silent, and posts changes to LAKEMILL_SITE_ALERT_URL."""
    from lakemill.plants.alerts import notify
    from lakemill.plants.live import ALERTS, operations

    project = Project.find(target)
    views = operations(project)
    rows = [
        (
            v.site,
            v.state,
            f"{v.last_reading:%Y-%m-%d %H:%M:%S}" if v.last_reading else "never",
            v.rate,
            v.unfilled_gaps,
            v.note,
        )
        for v in views
    ]
    header = ("site", "state", "last reading (UTC)", "per second", "unfilled gaps", "note")
    print_grid(header, rows, "seeds/sites.csv has no active site.")
    if url := os.environ.get("LAKEMILL_SITE_ALERT_URL"):
        notify(project, views, url)
    if alarming := [f"{view.site} is {view.state}" for view in views if view.state in ALERTS]:
        raise LakemillError(f"Alert: {', '.join(alarming)}.")


@sites.command()
def demo() -> None:
    """Add the domain `plant`, which reads the simulated plants of `lakemill-edge demo`."""
    from lakemill.plants.demo import add_demo

    for file in add_demo(Project.find()):
        print(f"written: {file}")
    print("From the project's folder, start `lakemill-edge demo`. Then run `lakemill run --select plant`.")
