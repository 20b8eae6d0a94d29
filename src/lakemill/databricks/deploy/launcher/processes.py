"""Child processes whose output reaches the task's page."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class TaskFailed(Exception):
    """Databricks shows the message as the task's error."""


def shown(command: Sequence[str | Path], folder: Path, variables: Mapping[str, str]) -> int:
    # The page shows only what is printed through this process's own sys.stdout.
    with subprocess.Popen(
        command,
        cwd=folder,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as child:
        for line in child.stdout or ():
            print(line, end="")
    return child.returncode
