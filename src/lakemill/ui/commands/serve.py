"""`lakemill serve`, with `add-user`, `remove-user` and `users`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lakemill.project import LOCAL, Project
from lakemill.ui.commands._grid import print_grid
from lakemill.ui.commands._options import Target

group = typer.Typer(invoke_without_command=True)
People = Annotated[
    list[str] | None,
    typer.Option(metavar="WHO", help="With Databricks: [DOMAIN=]address, pattern or group. Repeatable."),
]
File = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A PEM file, for HTTPS.")]


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="serve")


@group.callback()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="Any but loopback needs --auth.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    auth: Annotated[
        Literal["none", "token", "databricks"], typer.Option(help="How people sign in.")
    ] = "none",
    reader: People = None,
    editor: People = None,
    admin: People = None,
    review: Annotated[
        bool, typer.Option("--review", help="Save edits as git branches, not to the files.")
    ] = False,
    remote: Annotated[str, typer.Option(help="The git remote, or URL, that those branches go to.")] = "",
    sql_folder: Annotated[
        list[Path] | None, typer.Option(help="A folder that hand-written models may read in the app's runs.")
    ] = None,
    cert: File = None,
    key: File = None,
    target: Target = LOCAL,
) -> None:
    """Start the web app, its REST API and the report API."""
    if context.invoked_subcommand:
        return
    from lakemill.ui.web.server import serve
    from lakemill.ui.web.settings import Settings

    folders = tuple(folder.resolve() for folder in sql_folder or ())
    people = tuple(editor or ()), tuple(admin or ()), tuple(reader or ())
    serve(Settings(Project.find(target), auth, *people, review, remote, folders), host, port, cert, key)


@group.command()
def add_user(
    name: Annotated[str, typer.Argument(help="A person's address, or a program's name.")],
    role: Annotated[
        list[str] | None,
        typer.Option(help="reader, editor or admin, or DOMAIN=reader or DOMAIN=editor. Repeatable."),
    ] = None,
    group: Annotated[list[str] | None, typer.Option(help="A group of seeds/access.csv. Repeatable.")] = None,
    target: Target = LOCAL,
) -> None:
    """Print a new token for --auth token. It replaces any earlier one of that name.

    A new user is a reader. An existing one keeps their roles and groups, unless others are given.
    """
    from lakemill.ui.web.users import Users

    print(Users(Project.find(target)).add(name, role or (), group))


@group.command()
def remove_user(name: str, target: Target = LOCAL) -> None:
    """End a user's token and sessions, at once."""
    from lakemill.ui.web.users import Users

    Users(Project.find(target)).remove(name)
    print(f"Removed {name}.")


@group.command()
def users(target: Target = LOCAL) -> None:
    """List those who have a token."""
    from lakemill.ui.web.users import Users

    known = Users(Project.find(target)).read().values()
    listed = sorted([user.name, " ".join(user.roles), "|".join(user.groups)] for user in known)
    print_grid(
        ["user", "role", "groups"], listed, "Nobody has a token. Add one with `lakemill serve add-user NAME`."
    )
