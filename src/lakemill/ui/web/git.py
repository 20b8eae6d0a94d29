"""Calls git."""

import os
import re
import subprocess
from pathlib import Path

from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.secrets import without_passwords

GIT_SECONDS = 300


def git(folder: Path, *arguments: str, feed: str = "", **settings: str) -> str:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **settings}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            input=feed.encode(errors="replace"),
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except FileNotFoundError:
        raise UsageError("Saving for review needs git. Install it.") from None
    except subprocess.TimeoutExpired:
        raise LakemillError(f"git {arguments[0]} did not end in {GIT_SECONDS} s.") from None
    if done.returncode:
        said = re.sub(r"://[^/@\s]+@", "://", without_passwords(done.stderr.decode(errors="replace")))
        raise LakemillError(f"git {arguments[0]} failed: {said.strip()}")
    return done.stdout.decode(errors="replace").strip()


def is_in_git(project: Project) -> bool:
    try:
        return bool(git(project.root, "ls-tree", "HEAD", "dbt_project.yml"))
    except UsageError:
        raise
    except LakemillError:
        return False
