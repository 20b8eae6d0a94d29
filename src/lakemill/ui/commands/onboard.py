"""`lakemill onboard`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from lakemill.display import printable
from lakemill.errors import LakemillError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import DryRun, Target

if TYPE_CHECKING:
    from lakemill.onboard import Onboarded

Connection = Annotated[str, typer.Argument(help="A connection of seeds/connections.csv.")]
Domain = Annotated[str, typer.Option("--domain", "-d", help="The domain whose seeds get the rows.")]
Tables = Annotated[
    list[str] | None,
    typer.Option("--tables", metavar="PATTERN", help="Only these, such as 'sales.*'. Repeatable."),
]
Options = Annotated[str, typer.Option(help="Options for each new table, such as 'header_row=3'.")]
Keys = Annotated[str, typer.Option(help="The keys of each new table, such as 'site|id'.")]


def register(app: typer.Typer) -> None:
    @app.command("onboard")
    def command(
        connection: Connection,
        domain: Domain,
        tables: Tables = None,
        options: Options = "",
        keys: Keys = "",
        target: Target = LOCAL,
        dry_run: DryRun = False,
    ) -> None:
        """Write a domain's seed rows from a source's catalogue and a sample."""
        from rich.console import Console
        from rich.text import Text

        from lakemill.onboard import onboard
        from lakemill.pipeline.ingest.explode import Exploder
        from lakemill.seeds import cells

        with Console(stderr=True).status("Connecting") as status:
            result = onboard(
                Project.find(target),
                connection,
                domain,
                [pattern for given in tables or () for pattern in cells.items(given)],
                options=cells.options(options),
                keys=cells.items(keys),
                exploder=lambda feed: Exploder(feed, load=0),
                dry_run=dry_run,
                progress=lambda name: status.update(Text(f"Sampling {name}")),
            )
        show(result, domain.lower(), dry_run)


def show(result: "Onboarded", domain: str, dry_run: bool = False) -> None:
    added = result.added
    tables = {row["table"]: row for row in added["tables"]}
    columns, rules = (Counter(row["table"] for row in added[seed]) for seed in ("columns", "rules"))
    personal = Counter(row["table"] for row in added["columns"] if "pii" in row.get("tags", ""))
    names = list(dict.fromkeys([*tables, *columns, *rules]))
    lines = []
    for name in names:
        row = tables.get(name, {})
        counts = (str(count[name]) for count in (columns, personal, rules))
        lines.append([name, row.get("load", ""), row.get("keys", ""), *counts])
    if lines:
        print_grid(["table", "load", "keys", "columns", "personal", "rules"], lines, "")
    if result.notes:
        print("\nTo look at:", *map(printable, result.notes), sep="\n  ", end="\n\n")
    if names or result.changed:
        counted = ", ".join(
            f"{len(rows):,} {seed[: -1 if len(rows) == 1 else None]}" for seed, rows in added.items()
        )
        changed = f" Rows changed or removed: {result.changed:,}." if result.changed else ""
        print(f"{'Would add' if dry_run else 'Added'} to seeds/{domain}: {counted}.{changed}")
        if not dry_run:
            print(f"Read them over, then: lakemill run --select {domain}")
    elif not result.failures:
        print(f"Nothing new for seeds/{domain}.")
    if result.failures:
        raise LakemillError("\n  ".join(["Left out, since they could not be read:", *result.failures]))
