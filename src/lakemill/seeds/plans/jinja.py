"""Runs a project's macros as dbt would, with no dbt and no connection."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from lakemill.errors import UsageError

_MACRO = re.compile(r"\{%-? *macro (\w+).*?endmacro *-?%\}", re.DOTALL)


class _Returned(Exception):
    """dbt's `return` leaves a macro by raising."""


def _return(value: Any) -> NoReturn:
    raise _Returned(value)


def _refuse(message: str) -> NoReturn:
    raise UsageError(message)


class Macros:
    """`lakemill` has the package's macros as functions. The project's own are there for templates to call."""

    def __init__(self, root: Path, engine: str = "duckdb") -> None:
        from jinja2 import StrictUndefined
        from jinja2.sandbox import SandboxedEnvironment

        self._environment = SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
        self._strict = self._environment.overlay(undefined=StrictUndefined)
        files = sorted((root / "macros").rglob("*.sql"))
        ours = [file for file in files if file.is_relative_to(root / "macros" / "lakemill")]
        self.lakemill = SimpleNamespace(**self._functions(ours))
        self._environment.globals |= self._functions(file for file in files if file not in ours) | {
            "lakemill": vars(self.lakemill),
            "target": SimpleNamespace(type=engine),
            "modules": SimpleNamespace(re=re),
            "exceptions": SimpleNamespace(raise_compiler_error=_refuse),
            "return": _return,
        }

    def render(self, source: str, **context: Any) -> str:
        return self._strict.from_string(source).render(context)

    def _functions(self, files: Iterable[Path]) -> dict[str, Any]:
        found = (match for file in files for match in _MACRO.finditer(file.read_text("utf-8", "replace")))
        return {match[1]: self._function(match[1], match[0]) for match in found}

    def _function(self, name: str, source: str) -> Callable[..., Any]:
        compiled: list[Any] = []

        def call(*arguments: Any, **named: Any) -> Any:
            if not compiled:
                compiled.append(getattr(self._environment.from_string(source).module, name))
            try:
                return compiled[0](*arguments, **named)
            except _Returned as returned:
                return returned.args[0]

        return call
