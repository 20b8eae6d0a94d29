"""Imports Great Expectations without the libraries that it loads for other engines and for charts."""

import builtins
import gc
import importlib
import warnings
from types import SimpleNamespace
from typing import Any
from unittest import mock

# It does without each of these where it is not installed.
OTHER_ENGINES = ("azure", "boto3", "botocore", "databricks", "google", "pyspark")


class _Later:
    """A module that is imported when something in it is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)


def import_great_expectations() -> None:
    real = builtins.__import__

    def sparing(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        # Other threads and libraries must get what they ask for.
        if not level and globals and globals.get("__name__", "").startswith("great_expectations."):
            if name.partition(".")[0] in OTHER_ENGINES:
                raise ModuleNotFoundError(name, name=name)
            if name == "altair" and not fromlist:
                return _Later(name)
            if name == "scipy" and fromlist == ("stats",):
                return SimpleNamespace(stats=_Later("scipy.stats"))
        return real(name, globals, locals, fromlist, level)

    # The import makes a million objects and no garbage.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with warnings.catch_warnings(action="ignore"), mock.patch.object(builtins, "__import__", sparing):
            importlib.import_module("great_expectations")
    finally:
        if was_collecting:
            gc.enable()
