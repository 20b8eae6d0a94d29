"""Runs `lakemill` in a process that is killed at a chosen step, with no chance to clean up."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading

# A step is one call of a function in these packages.
_STEPS_IN = ("lakemill.pipeline.ingest", "lakemill.warehouse", "lakemill.kinds.", "lakemill_sources")
# Each process is forked from a server that has imported these already, which saves seconds apiece.
_SLOW_IMPORTS = (
    *("lakemill", "lakemill_sources", "dlt", "duckdb", "pyarrow", "pandas", "sqlalchemy", "sqlglot"),
    *(
        "typer",
        "rich",
        "fsspec",
        "httpx",
        "msal",
        "azure",
        "charset_normalizer",
        "pydantic",
        "pendulum",
        "google",
    ),
)
# The server starts only once, perhaps before any test has needed these.
_DRIVERS = (
    *("azure.cosmos", "azure.servicebus", "msal", "confluent_kafka", "oracledb", "mssql_python"),
    *("adbc_driver_postgresql", "psycopg", "sqlalchemy.dialects.postgresql", "sqlglot.dialects.oracle"),
)
_TIMEOUT_SECONDS = 120


def run_killed(root, arguments, step=None, prepare=None):
    """Return how many steps the command took, or None if it was killed at `step` first.

    `prepare` is `module:function`, to call in the new process before the command.
    """
    context = multiprocessing.get_context("forkserver")
    loaded = [name for name in list(sys.modules) if name.partition(".")[0] in _SLOW_IMPORTS]
    context.set_forkserver_preload(["__main__", "pytest", *loaded, *_DRIVERS])
    steps = context.RawValue("q", 0)
    process = context.Process(target=_run, args=(root, arguments, dict(os.environ), step, steps, prepare))
    process.start()
    process.join(_TIMEOUT_SECONDS)
    if process.is_alive():
        process.kill()
        raise AssertionError(f"lakemill {' '.join(arguments)} did not end")
    assert process.exitcode in (0, -signal.SIGKILL), f"exit status {process.exitcode}"
    return None if process.exitcode else steps.value


def _run(root, arguments, environment, fatal_step, steps, prepare):
    from lakemill.ui import cli

    # A collection would touch, and so copy, every page that the server has filled.
    gc.disable()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(root)
    if prepare:
        module, function = prepare.split(":")
        getattr(importlib.import_module(module), function)()

    def count(frame, event, argument):
        # Comprehensions and module bodies would crowd the steps into a few loops.
        if frame.f_globals.get("__name__", "").startswith(_STEPS_IN) and frame.f_code.co_name[0] != "<":
            steps.value += 1
            if fatal_step is not None and steps.value >= fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)

    threading.settrace(count)
    sys.settrace(count)
    try:
        cli.main(list(arguments))
    finally:
        sys.settrace(None)
