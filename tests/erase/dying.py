"""Kills `lakemill` at the first call of a function with some text among its arguments."""

import json
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support.lake import REPOSITORY


@contextmanager
def killer(root):
    """Gives `kill(arguments, point)`. Each command is forked from one process, which has done the imports."""
    command = [sys.executable, "-m", "tests.erase.dying", root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=REPOSITORY, **pipes) as server:

        def kill(arguments, point):
            print(json.dumps([arguments, point]), file=server.stdin, flush=True)
            assert int(server.stdout.readline()) == -signal.SIGKILL, f"it never came to {point}"

        yield kill


def _die_at(arguments, owner, name, text):
    from lakemill.ui import cli

    real = getattr(owner := pkgutil.resolve_name(owner), name)

    def dying(*given, **options):
        if text in repr(given):
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*given, **options)

    setattr(owner, name, dying)
    os.dup2(2, 1)
    cli.main(arguments)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    for line in sys.stdin:
        arguments, point = json.loads(line)
        if arguments[0] == "erase":
            for module in (
                "lakemill.governance.erasure.erasing",
                "lakemill.pipeline.build.tracing",
                "dbt.adapters.duckdb",
                "dlt",
                "pandas",
            ):
                pkgutil.resolve_name(module)
        process = multiprocessing.get_context("fork").Process(target=_die_at, args=(arguments, *point))
        process.start()
        process.join()
        print(process.exitcode, flush=True)
