"""A virtual environment that shares no package with the compute."""

import ast
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from .processes import TaskFailed, shown

REPOSITORIES = "databricks-package-management"
"""The secret scope in which Databricks keeps a workspace's default package repositories."""
LEAKS = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_SYSTEM_PYTHON")


def isolated() -> dict[str, str]:
    """This process's variables, without those that would bring the compute's packages along."""
    return {name: value for name, value in os.environ.items() if name not in LEAKS}


def install(folder: Path, requirements: Sequence[str], repositories: Mapping[str, str]) -> Path:
    """Returns the environment's interpreter. `repositories` holds the secrets of the scope above."""
    from uv import find_uv_bin

    # Each is a line of a requirements file, as in the Jobs API, so it may be an option.
    listed = folder / "requirements.txt"
    listed.write_text("".join(f"{line}\n" for line in requirements), encoding="utf-8")
    uv, python = [find_uv_bin(), "--no-config"], folder / "venv" / "bin" / "python"
    variables = {"UV_CACHE_DIR": str(folder / "cache")} | isolated() | _indexes(folder, repositories)
    for step in (
        ["venv", "--python", sys.executable, str(folder / "venv")],
        ["pip", "install", "--python", str(python), "--requirements", str(listed)],
    ):
        if shown([*uv, *step], folder, variables):
            raise TaskFailed(
                "lakemill could not be installed. The compute needs Python 3.11 or later, and must reach "
                "PyPI or the workspace's default package repository. The output is above."
            )
    return python


def _indexes(folder: Path, repositories: Mapping[str, str]) -> dict[str, str]:
    """Where pip would look, as uv's variables. An address may hold a token, so it is no argument."""
    pip = _pip_settings()
    if certificate := repositories.get("pip-cert"):
        pip["cert"] = str(folder / "authority.pem")
        Path(pip["cert"]).write_text(certificate, encoding="utf-8")
    extra = repositories.get("pip-extra-index-urls") or pip.get("extra-index-url", "")
    found = {
        "UV_DEFAULT_INDEX": (repositories.get("pip-index-url") or pip.get("index-url", "")).strip(),
        "UV_INDEX": " ".join(extra.replace(",", " ").split()),
        # pip's rule. By uv's own, an old copy of a package in an extra index would hide the pinned version.
        "UV_INDEX_STRATEGY": "unsafe-best-match",
        "UV_FIND_LINKS": ",".join(pip.get("find-links", "").split()),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert"),
    }
    return {name: value for name, value in found.items() if value}


def _pip_settings() -> dict[str, str]:
    listing = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"], capture_output=True, encoding="utf-8", check=False
    )
    given = dict(line.split("=", 1) for line in listing.stdout.splitlines() if "=" in line)
    return {
        name.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for name, value in given.items()
        if name.startswith(section)
    }
