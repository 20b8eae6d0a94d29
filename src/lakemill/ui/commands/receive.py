"""`lakemill receive`."""

import logging
import signal
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakemill.errors import LakemillError, UsageError
from lakemill.project import LOCAL, Project
from lakemill.ui.commands._options import Select, Target

if TYPE_CHECKING:
    from lakemill_sources.webhook.receiver import Endpoint


def register(app: typer.Typer) -> None:
    app.command()(receive)


def receive(
    select: Select = None,
    target: Target = LOCAL,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port. 0 takes any free one.")] = 8780,
    certificate: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Serve HTTPS with this PEM certificate.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The certificate's private key.")
    ] = None,
) -> None:
    """Accept signed webhooks, and store them for the next ingest."""
    from lakemill_sources.contract import SourceError
    from lakemill_sources.webhook.server import serve

    if key and not certificate:
        raise UsageError("--key needs --certificate.")
    if not host.strip():
        raise UsageError("--host is empty. Give an address; 0.0.0.0 listens on all of them.")
    endpoints, cautions = _endpoints(Project.find(target), select)

    def announce(base: str) -> None:
        print("\n".join(f"Receiving at {base}{path}" for path in sorted(endpoints)), flush=True)
        for text in cautions:
            print(text, file=sys.stderr)

    logging.basicConfig(format="%(asctime)s %(message)s")
    # uvicorn raises the signal again once it has stopped. As an interrupt, it lets the spools close.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        serve(endpoints, host, port, certificate=certificate, key=key, ready=announce)
    except SourceError as error:
        raise LakemillError(str(error)) from None
    finally:
        signal.signal(signal.SIGTERM, previous)


def _endpoints(project: Project, selectors: list[str] | None) -> "tuple[dict[str, Endpoint], list[str]]":
    """Each address, and what to say of those that may lose events."""
    from lakemill.kinds import kind_of
    from lakemill.kinds.webhook import address, caution, endpoint
    from lakemill.secrets import Secrets
    from lakemill.seeds import select_tables

    secrets, endpoints, readers = Secrets(project), {}, defaultdict(list)
    for table in select_tables(project, selectors).tables:
        for feed in table.feeds:
            if kind_of(feed).is_pushed:
                secret = partial(secrets.get, feed.connection.name)
                # Senders seldom send twice, so a paused table goes on collecting while it has a secret.
                if feed.active or secret("secret"):
                    endpoints[address(feed)] = endpoint(project, feed, secret)
                    readers[address(feed)].append(feed)
    if not endpoints:
        raise UsageError(
            "No table reads a webhook. Add a connection of kind webhook to connections.csv, and a table."
        )
    return endpoints, [text for feeds in readers.values() if (text := caution(feeds))]
