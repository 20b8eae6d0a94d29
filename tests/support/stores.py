"""Object stores of one's own on loopback: Microsoft's Azurite, and moto's S3 server."""

import base64
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import fsspec

from tests.edge.loopback import eventually, free_port, listening
from tests.support.needs import missing

AZURITE = Path(__file__).parent / "node/node_modules/azurite/dist/src/blob/main.js"
BUCKET = "lake"


@dataclass(frozen=True)
class Store:
    url: str
    secrets: dict[str, str]
    """As the docs say to give them."""

    @property
    def fs(self):
        """It caches no listing, and is not the instance that lakemill gets."""
        options = {"skip_instance_cache": True, "use_listings_cache": False}
        return fsspec.core.url_to_fs(self.url, **self.secrets, **options)[0]

    def write(self, name, content):
        self.fs.pipe_file(f"{BUCKET}/{name}", content)

    def read(self, name):
        return self.fs.cat_file(f"{BUCKET}/{name}")

    def names(self, folder):
        return sorted(name.removeprefix(f"{BUCKET}/{folder}/") for name in self.fs.find(f"{BUCKET}/{folder}"))


@contextmanager
def azurite(folder):
    if not (shutil.which("node") and AZURITE.exists()):
        missing("Azurite", "run `npm ci --ignore-scripts` in tests/support/node")
    port, account, key = free_port(), "contoso", base64.b64encode(b"a dummy key for Azurite").decode()
    command = ["node", AZURITE, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence"]
    # The SDK asks for a newer version of the API than Azurite has heard of.
    command += ["--disableTelemetry", "--silent", "--skipApiVersionCheck"]
    with _running(command, port, folder, AZURITE_ACCOUNTS=f"{account}:{key}"):
        text = (
            f"DefaultEndpointsProtocol=http;AccountName={account};AccountKey={key};"
            f"BlobEndpoint=http://127.0.0.1:{port}/{account};"
        )
        store = Store(f"az://{BUCKET}", {"connection_string": text})
        store.fs.mkdir(BUCKET)
        yield store


@contextmanager
def s3(folder):
    port = free_port()
    with _running(
        [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)], port, folder
    ):
        secrets = {"key": "dummy-key", "secret": "a-dummy-secret", "endpoint_url": f"http://127.0.0.1:{port}"}
        store = Store(f"s3://{BUCKET}", secrets)
        store.fs.mkdir(BUCKET)
        yield store


@contextmanager
def _running(command, port, folder, **environment):
    log = folder / "server.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, env=os.environ | environment
        ) as server,
    ):
        try:
            eventually(lambda: listening(port) or server.poll() is not None)
            assert server.poll() is None, log.read_text(encoding="utf-8")
            yield
        finally:
            server.kill()
