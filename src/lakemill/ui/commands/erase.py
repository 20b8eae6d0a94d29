"""`lakemill erase`."""

import getpass
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lakemill.errors import UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import Target

if TYPE_CHECKING:
    from lakemill.governance.erasure.erasing import Erased

Table = Annotated[str | None, typer.Argument(metavar="DOMAIN.TABLE", help="The table that the person is in.")]
Keys = Annotated[
    list[str] | None,
    typer.Option(
        "--key",
        metavar="COLUMN=VALUE",
        help="Whom to erase. Repeat for more columns or people. COLUMN alone reads values from the input.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", help="Erase. Without it, only show what would go.")]
Cascade = Annotated[bool, typer.Option("--cascade", help="Also the rows that reference the person's.")]
Absent = Annotated[bool, typer.Option("--absent", help="Keep the value out, though no row has it yet.")]
Finish = Annotated[bool, typer.Option("--finish", help="Finish every erasure that was cut short.")]
Again = Annotated[
    bool, typer.Option("--again", help="Erase the rows that edited seeds give an erased person's value.")
]
Leave = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PLACE", help="Go on though the person may be in this table, column or file. It is logged."
    ),
]
Listing = Annotated[bool, typer.Option("--list", help="List the erasures.")]
Lift = Annotated[str | None, typer.Option(metavar="ERASURE", help="Let that erasure's rows be loaded again.")]


def register(app: typer.Typer) -> None:
    @app.command("erase")
    def command(
        table: Table = None,
        key: Keys = None,
        yes: Yes = False,
        cascade: Cascade = False,
        absent: Absent = False,
        finish: Finish = False,
        again: Again = False,
        leave: Leave = None,
        listing: Listing = False,
        lift: Lift = None,
        target: Target = LOCAL,
    ) -> None:
        """Remove a person's rows from everywhere, and keep them from coming back."""
        if [bool(table or key), finish, again, listing, bool(lift)].count(True) != 1 or bool(table) != bool(
            key
        ):
            raise UsageError(
                "Give DOMAIN.TABLE with --key COLUMN=VALUE, or one of --finish, --again, --list and --lift."
            )
        project, people = Project.find(target), _people(key) if key else []
        from lakemill.governance.erasure import erasing, log
        from lakemill.governance.erasure.subject import Request
        from lakemill.pipeline.run.progress import progress

        if listing:
            header = ("erasure", "status", "domain", "table_name", "columns", "left_in", "logged_by")
            print_grid(header, [[row[n] for n in header] for row in log.listed(project)], "No erasures.")
        elif lift:
            log.lift(project, lift)
            print("Its rows may be loaded again. To fetch those that a source has passed, run with --reload.")
        else:
            _hide_from_command_line(key or [])
            with progress() as show:
                request = Request(table, people, cascade, absent) if table else None
                erased = erasing.erase(
                    project, request, show, dry_run=not (yes or finish), again=again, leave=leave or ()
                )
            _describe(erased, is_done=yes or finish)
            if erased.obstacles and (yes or finish):
                raise typer.Exit(1)


def _hide_from_command_line(keys: list[str]) -> None:
    """dbt notes the command line of the process that it runs in."""
    given = {*keys, *(f"--key={key}" for key in keys)}
    sys.argv[1:] = ["..." if argument in given else argument for argument in sys.argv[1:]]


def _people(keys: list[str]) -> list[dict[str, str]]:
    values: dict[str, list[str]] = {}
    for column, given, value in (key.partition("=") for key in keys):
        if not given and sys.stdin.isatty():
            found = [getpass.getpass(f"{column}: ")]
        else:
            lines = [] if given else sys.stdin.read().removeprefix("\ufeff").splitlines()
            found = [value] if given else [line for line in lines if line.strip()]
        if not (column.strip() and found and all(text.strip() for text in found)):
            raise UsageError("--key needs a column and a value, as in --key customer_id=C042.")
        values.setdefault(column.strip(), []).extend(found)
    varying = [column for column, found in values.items() if len(found) > 1]
    if len(varying) > 1:
        raise UsageError(
            "Only one column may have several values. Erase the others in a command of their own."
        )
    fixed = {column: found[0] for column, found in values.items()}
    return [fixed | {varying[0]: value} for value in values[varying[0]]] if varying else [fixed]


def _describe(erased: "Erased", *, is_done: bool) -> None:
    rows = [(place, f"{count:,}") for place, count in erased.counts.items()]
    print_grid(("where", "removed" if is_done else "would remove"), rows, "No rows are left to remove.")
    if erased.keys > 1:
        print(f"These rows belong to {erased.keys:,} keys of the table.")
    if erased.onward:
        print(f"{'Rebuilt' if is_done else 'Would rebuild'}, with their copies: {', '.join(erased.onward)}.")
    for backup in erased.backups:
        print(f"{'Updated' if is_done else 'Would update'} the backup at {backup}.")
    for backup in erased.not_ours:
        print(
            f"The backup at {backup} belongs to the warehouse that this one was restored from, and keeps the"
            f" person. If this warehouse replaces that one, run `lakemill backup {backup} --take-over`."
        )
    for place in erased.waived:
        print(f"The erasures so far no longer stop a load for {place}.")
    for place, count in erased.referencing.items():
        print(f"{place} references them in {count:,} rows, which stay. Add --cascade to erase those too.")
    for place, count in erased.elsewhere.items():
        print(f"The value is also in {count:,} other rows of {place}, which stay.")
    for obstacle in erased.obstacles:
        print(obstacle, file=sys.stderr if is_done else sys.stdout)
    if not is_done:
        print("Nothing was changed. Add --yes to erase.")
    elif erased.obstacles:
        print("The erasure is not finished. Mend that, then run `lakemill erase --finish`.", file=sys.stderr)
        if erased.remains:
            print("To finish with one of those places as it is, add --leave PLACE.", file=sys.stderr)
    elif erased.left:
        left = ", ".join(erased.left)
        print(f"Finished but for what you chose to leave, {left}: {', '.join(erased.erasures)}.")
    else:
        print(f"Finished: {', '.join(erased.erasures)}." if erased.erasures else "No erasure is unfinished.")
