"""A stand-in for a Databricks workspace: Sail, a Spark server with Delta, on loopback.

Under `with databricks_on_sail(folder)`, the targets dev, test, stage and prod work in this process, through
the real dbt adapter and `Warehouse`. The connector's `connect` is replaced. Each
target has a catalog `main` of its own. Sail shows that statements run; JVM Spark judges what they mean.
"""

import os
import socket
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest
from databricks.sdk.credentials_provider import DefaultCredentials

from tests.support import needs
from tests.support.sail_connector import Connection
from tests.support.sail_statements import Workspace

TARGETS = ("dev", "test", "stage", "prod")
CATALOG = "main"
FIND_CREDENTIALS = DefaultCredentials.__call__


class Sail:
    def __init__(self, port, folder):
        self.port, self.folder = port, folder
        self.workspaces = {}
        self.statements = []
        """Every statement that a client sent, on any target."""
        self.watchers = []
        """Each is called with the workspace and a statement, before it runs."""

    def connect(self, server_hostname, http_path, **options):
        assert server_hostname.startswith("127.0.0.1"), server_hostname
        assert options.get("access_token") or options.get("credentials_provider"), "no credentials were given"
        if sign_in := options.get("credentials_provider"):  # as the connector does with its first request
            assert sign_in()()["Authorization"].startswith("Bearer ")
        target = http_path.rpartition("/")[2]
        if target not in self.workspaces:
            self.workspaces[target] = Workspace(self.port, self.folder / target, self.watchers)
        return Connection(self.workspaces[target], self.statements, options)


@contextmanager
def databricks_on_sail(folder, targets=TARGETS):
    with _server(Path(folder)) as port, pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        sail = Sail(port, Path(folder))
        for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
            patch.delenv(name)
        patch.setenv("DATABRICKS_HOST", f"127.0.0.1:{port}")
        patch.setenv("DATABRICKS_TOKEN", "dummy-token")
        patch.setenv("DATABRICKS_CONFIG_FILE", os.devnull)
        for target in targets:
            patch.setenv(f"LAKEMILL_{target.upper()}_CATALOG", CATALOG)
            patch.setenv(f"LAKEMILL_{target.upper()}_HTTP_PATH", f"/sql/1.0/warehouses/{target}")
        patch.setattr("databricks.sql.connect", sail.connect)
        # Both would ask the workspace's REST API what kind of host it is.
        patch.setattr("databricks.sdk.config.Config._resolve_host_metadata", lambda _: None)
        patch.setattr("dbt.adapters.databricks.connections.check_spog_preconditions", lambda **_: None)
        patch.setattr(DefaultCredentials, "__call__", _only_named_credentials)
        try:
            yield sail
        finally:
            for workspace in sail.workspaces.values():
                workspace.close()


def _only_named_credentials(chain, config):
    """As on a machine with no other sign-in, but without the search, which would leave loopback."""
    if not (config.host and config.token):
        raise ValueError("cannot configure default credentials")
    return FIND_CREDENTIALS(chain, config)


@contextmanager
def _server(folder):
    program = Path(sys.executable).with_name("sail")
    if not program.exists():
        needs.missing("Sail", "pip install -e '.[dev]'")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    folder.mkdir(parents=True, exist_ok=True)
    environment = {
        **os.environ,
        "SAIL_CATALOG__LIST": f'[{{type="memory", name="{CATALOG}", initial_database=["default"]}}]',
        "SAIL_CATALOG__DEFAULT_CATALOG": CATALOG,
        "SAIL_EXECUTION__DEFAULT_PARALLELISM": "1",
        "RUST_LOG": "off",
    }
    command = [program, "spark", "server", "--ip", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            while server.poll() is None and not _listens(port):
                time.sleep(0.05)
            assert server.poll() is None, "Sail did not start"
            yield port
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
