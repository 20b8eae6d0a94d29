"""The versions of dbt that are not installed beside lakemill. `make other-dbts` gets them."""

import shlex
import subprocess
import sysconfig
from pathlib import Path

import _duckdb

from tests.support.lake import REPOSITORY
from tests.support.needs import missing


def installed(version):
    program = REPOSITORY / f".venv-dbt{version}" / "bin" / "dbt"
    if not program.exists():
        missing(f"dbt {version}", "make other-dbts")
    return program


def dbt_2(folder):
    """A program that starts dbt 2 with no network, on the DuckDB of the Python wheel."""
    program = installed("2")
    python = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    if python.suffix == ".a" or subprocess.run("unshare -rn true", shell=True).returncode:
        missing("a shared libpython, or unshare with user namespaces", "use Linux, and a Python that has one")
    (folder / "libduckdb.so").symlink_to(_duckdb.__file__)
    settings = [f"LD_LIBRARY_PATH={folder}", f"LD_PRELOAD={python}", "RUST_BACKTRACE=0"]
    script = folder / "dbt"
    script.write_text(f'#!/bin/sh\nexec unshare -rn env {shlex.join([*settings, str(program)])} "$@"\n')
    script.chmod(0o755)
    return script
