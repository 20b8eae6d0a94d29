"""Starts the server, unless it would be open to strangers."""

import os
import socket
from pathlib import Path

import uvicorn

from lakemill.errors import UsageError
from lakemill.ui.web.app import application
from lakemill.ui.web.settings import Settings, is_loopback
from lakemill.ui.web.users import Users


def serve(settings: Settings, host: str, port: int, cert: Path | None, key: Path | None) -> None:
    _check(settings, host)
    if key and not cert:
        raise UsageError("--key needs --cert.")
    is_six = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_six else socket.AF_INET)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port."
        ) from None
    with listener:
        # asyncio sets this only on sockets of its own making. Without it each answer waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            application(settings),
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ssl_certfile=cert,
            ssl_keyfile=key,
            timeout_graceful_shutdown=5,
        )
        address = (
            f"{'https' if cert else 'http'}://{f'[{host}]' if is_six else host}:{listener.getsockname()[1]}"
        )
        print(f"Serving {settings.project.root.name} at {address} - press Ctrl-C to stop.", flush=True)
        if settings.auth == "token" and not cert and not is_loopback(host):
            print("Tokens travel in the clear. Give --cert, or put a proxy with TLS in front.", flush=True)
        uvicorn.Server(config).run([listener])


def _check(settings: Settings, host: str) -> None:
    if settings.auth == "none" and not is_loopback(host):
        raise UsageError(
            f"Other machines can reach {host}, so it needs authentication. "
            "Add a user with `lakemill serve add-user NAME`, and start with --auth token."
        )
    if settings.auth == "token" and not Users(settings.project).read():
        raise UsageError("Nobody could sign in. Add a user first: lakemill serve add-user NAME --role admin")
    if settings.is_hosted and not (is_loopback(host) or os.environ.get("DATABRICKS_APP_PORT")):
        raise UsageError("--auth databricks trusts headers that only a Databricks App's proxy keeps honest.")
    if (settings.editors or settings.admins or settings.readers) and not settings.is_hosted:
        raise UsageError(
            "--reader, --editor and --admin are for --auth databricks. With tokens, add-user gives the role."
        )
    if any("=" in entry for entry in settings.admins):
        raise UsageError("An admin is one in every domain. For a domain, give --editor DOMAIN=WHO.")
    if settings.remote and not settings.review:
        raise UsageError("--remote needs --review.")
    if settings.review and not settings.remote:
        from lakemill.ui.web.git import is_in_git

        if settings.is_hosted or not is_in_git(settings.project):
            raise UsageError(
                "--review needs the project committed to a git repository, or else --remote URL."
            )
