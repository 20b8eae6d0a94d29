"""The `lakemill` program: gathers the commands, and turns failures into a message and an exit status."""

import importlib
import io
import logging
import os
import pkgutil
import sys
from typing import Annotated

import typer

from lakemill.display import printable
from lakemill.errors import LakemillError
from lakemill.garbage import collect_seldom
from lakemill.ui import commands

NO_TELEMETRY = {
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"lakemill {version('lakemill')}")
        raise typer.Exit


def application(wanted: str = "") -> typer.Typer:
    """The command line. When `wanted` names a command, the others are not even imported."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def lakemill(
        debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        """Turn a few spreadsheets into a running lakehouse."""

    names = [module.name for module in pkgutil.iter_modules(commands.__path__) if module.name[0] != "_"]
    for name in [wanted] if wanted in names else names:
        importlib.import_module(f"{commands.__name__}.{name}").register(app)
    return app


def _say(message: str) -> None:
    """Errors quote names and cells, which must not steer the terminal."""
    print(*map(printable, message.expandtabs().splitlines()), sep="\n", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    os.environ.update(NO_TELEMETRY)
    if arguments is None:
        collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows takes only the code page's letters, and names may have any.
        sys.stdout.reconfigure(errors="backslashreplace")
    given = sys.argv[1:] if arguments is None else arguments
    if "--debug" not in given:
        # dlt logs each failure with its traceback, and the command then reports it in its own words.
        os.environ.setdefault("RUNTIME__LOG_LEVEL", "CRITICAL")
        # On a full disk, each line of dbt's log would print one too.
        logging.raiseExceptions = False
    rest = [argument for argument in given if argument != "--debug"]
    try:
        application(rest[0] if rest else "")(rest, prog_name="lakemill")
    except Exception as error:
        if "--debug" in given:
            raise
        if isinstance(error, LakemillError):
            _say(str(error))
            sys.exit(error.status)
        _say(f"{type(error).__name__}: {error}\nRun again with --debug for the traceback.")
        sys.exit(1)
