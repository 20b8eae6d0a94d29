"""A strict stand-in for a Databricks workspace's REST API, over TLS on loopback, for the real SDK.

It pages every list, throttles every seventh request, and loses the answer to every first create, so that the
SDK sends it again. The targets dev, test and prod share it, each with a catalog of its own name.
"""

import json
import os
import re
import ssl
import threading
import time
import types
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
import trustme

from tests.support.sail_connector import Connection
from tests.support.workspace.asset_routes import AssetRoutes
from tests.support.workspace.catalog import UnityCatalog
from tests.support.workspace.catalog_routes import CatalogRoutes
from tests.support.workspace.job_routes import JobRoutes
from tests.support.workspace.routes import ROUTES, Routes
from tests.support.workspace.rules import Refusal, require

TOKEN = "dummy-token"
USER = "deployer@example.com"
TARGETS = ("dev", "test", "prod")


class FakeWorkspace(Routes, AssetRoutes, JobRoutes, CatalogRoutes):
    def __init__(self, folder):
        super().__init__({name: UnityCatalog(name, USER, folder) for name in TARGETS}, USER)
        self.folder = folder
        """Holds the folder Volumes."""
        self.writes, self.statements, self.faults = [], [], []
        self.refused = {}
        """Handlers' names, with the status that they answer instead."""
        self.before = {}
        """Handlers' names, with something to do once just before."""
        self._requests, self._lost = 0, set()

    def connect(self, server_hostname, http_path, **options):
        assert server_hostname.startswith("127.0.0.1") and options["access_token"] == TOKEN
        return Connection(self.catalogs[options["catalog"]], self.statements, options)

    def answer(self, method, path, request, token):
        require(path != "/.well-known/databricks-config", "not here", 404, "NOT_FOUND")
        require(token == f"Bearer {TOKEN}", "Invalid access token.", 401, "UNAUTHENTICATED")
        self._requests += 1
        require(self._requests % 7, "slow down", 429, "REQUEST_LIMIT_EXCEEDED")
        for verb, pattern, handler in ROUTES:
            if verb == method and (found := pattern.fullmatch(path)):
                name = handler.__name__
                require(name not in self.refused, "not for you", self.refused.get(name), "PERMISSION_DENIED")
                self.before.pop(name, lambda: None)()
                answer = handler(self, request, *map(unquote, found.groups()))
                if method != "GET":
                    self.writes.append(name)
                if name.startswith(("create_", "run_", "upload")) and repr(request) not in self._lost:
                    self._lost.add(repr(request))
                    raise Refusal(503, "TEMPORARILY_UNAVAILABLE", "the answer was lost")
                return answer or {}
        raise AssertionError(f"no route for {method} {path}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url, workspace = urlsplit(self.path), self.server.workspace
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if boundary := self.headers.get_boundary():
            parts = (part.partition(b"\r\n\r\n") for part in body.split(b"--" + boundary.encode())[1:-1])
            given = {
                re.search(rb'name="(\w+)"', head)[1].decode(): content[:-2] for head, _, content in parts
            }
        elif self.headers.get_content_type() == "application/octet-stream":
            given = {"content": body}
        else:
            given = json.loads(body or "{}")
        try:
            request = dict(parse_qsl(url.query)) | given
            status, answer = (
                200,
                workspace.answer(self.command, url.path, request, self.headers["Authorization"]),
            )
        except Refusal as refusal:
            status, answer = refusal.status, {"error_code": refusal.code, "message": str(refusal)}
        except Exception as error:
            workspace.faults.append(repr(error))
            status, answer = 400, {"error_code": "BAD_REQUEST", "message": repr(error)}
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def fake_workspace(folder, sql=True):
    """With `sql` false, statements still go to whatever stands in for the warehouse already."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.workspace = workspace = FakeWorkspace(folder)
        for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
            patch.delenv(name)
        patch.setenv("DATABRICKS_HOST", f"https://127.0.0.1:{server.server_port}")
        patch.setenv("DATABRICKS_TOKEN", TOKEN)
        patch.setenv("DATABRICKS_CONFIG_FILE", os.devnull)
        patch.setenv("REQUESTS_CA_BUNDLE", str(folder / "authority.pem"))
        patch.setenv("NO_PROXY", "127.0.0.1")
        # The SDK adds up to a second to each wait.
        patch.setattr(
            "databricks.sdk.clock.time", types.SimpleNamespace(time=time.time, sleep=lambda _: None)
        )
        for target in TARGETS if sql else ():
            patch.setenv(f"LAKEMILL_{target.upper()}_CATALOG", target)
            patch.setenv(f"LAKEMILL_{target.upper()}_HTTP_PATH", f"/sql/1.0/warehouses/{target}_warehouse")
            patch.setattr("databricks.sql.connect", workspace.connect)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield workspace
        finally:
            server.shutdown()
            # Left to a connection's thread at exit, closing DuckDB aborts the process.
            for catalog in workspace.catalogs.values():
                catalog.duck.close()
    assert not workspace.faults


@pytest.fixture
def workspace(tmp_path):
    with fake_workspace(tmp_path) as fake:
        yield fake
