"""Unpacks a release, installs it, and runs a task's steps as the job's own identity."""

import argparse
import base64
import json
import tarfile
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import environment
from .processes import TaskFailed, shown

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient

MANIFEST = "jobs.json"
MANIFEST_FORMAT = 1
PAUSE_SECONDS = 15
REPEAT_SECONDS = 3600
"""A continuous job takes up a new deployment only when its run ends. Databricks then starts the next."""


def main(arguments: list[str] | None = None) -> None:
    """Returns when all went well, since Databricks takes any `sys.exit` for a failure."""
    from databricks.sdk import WorkspaceClient

    given = _parser().parse_args(arguments)
    client = WorkspaceClient()  # on compute, this is the job's own identity
    # Workspace files are slow, and shared between runs, so dbt works in a copy.
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        manifest = _unpack(given.project, project)
        needs = [given.project.with_name(manifest["wheel"]).as_uri(), *manifest["requirements"]]
        python = environment.install(Path(scratch), needs, _repositories(client))
        commands = [command for step in given.steps for command in manifest["jobs"][given.job][step]]
        end = time.monotonic() + REPEAT_SECONDS * given.repeat
        while True:
            # One table's failure must not hold up the others. Each command leaves out what is unsound.
            failures = [
                f"lakemill {' '.join(word for word in command if word.isalpha())} ended with status {status}."
                for command in commands
                if (
                    status := shown([python, "-Pm", "lakemill", *command], project, _variables(client, given))
                )
            ]
            if failures:
                raise TaskFailed(f"{' '.join(failures)} The output is above.")
            if time.monotonic() >= end:
                return
            time.sleep(PAUSE_SECONDS)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lakemill-job", description="Run steps of a deployed lakemill job.")
    parser.add_argument("steps", nargs="+")
    parser.add_argument("--project", required=True, type=Path)
    for option in ("--job", "--target", "--catalog", "--http-path"):
        parser.add_argument(option, required=True)
    parser.add_argument("--secret-scope")
    parser.add_argument("--repeat", action="store_true")
    return parser


def _unpack(archive: Path, folder: Path) -> dict[str, Any]:
    with tarfile.open(archive) as packed:
        for member in packed:
            path, content = folder / member.name, packed.extractfile(member)
            if not content or not path.resolve().is_relative_to(folder.resolve()):
                raise TaskFailed(f"{archive} is not a release that lakemill made. Deploy again.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.read())
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] > MANIFEST_FORMAT:
        raise TaskFailed(f"A newer lakemill made {archive}. Deploy again.")
    return manifest


def _secrets(client: "WorkspaceClient", scope: str) -> dict[str, str]:
    names = [secret.key or "" for secret in client.secrets.list_secrets(scope)]
    return {
        name: base64.b64decode(client.secrets.get_secret(scope, name).value or "").decode() for name in names
    }


def _repositories(client: "WorkspaceClient") -> dict[str, str]:
    from databricks.sdk.errors import NotFound, PermissionDenied

    try:
        return _secrets(client, environment.REPOSITORIES)
    except (NotFound, PermissionDenied):
        return {}


def _variables(client: "WorkspaceClient", given: argparse.Namespace) -> dict[str, str]:
    """Made anew for each step, since tokens run out and secrets are rotated."""
    secrets = _secrets(client, given.secret_scope) if given.secret_scope else {}
    prefix = f"LAKEMILL_{given.target.upper()}_"
    return {
        **environment.isolated(),
        # Key Vault allows no underscore in a name.
        **{name.upper().replace("-", "_"): value for name, value in secrets.items()},
        "LAKEMILL_TARGET": given.target,
        f"{prefix}HOST": client.config.host,
        f"{prefix}TOKEN": client.config.authenticate()["Authorization"].removeprefix("Bearer "),
        f"{prefix}CATALOG": given.catalog,
        f"{prefix}HTTP_PATH": given.http_path,
        # The compute or the scope may hold an OAuth client too, and the SDK refuses to choose.
        "DATABRICKS_AUTH_TYPE": "pat",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
    }
