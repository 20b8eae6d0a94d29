"""Calls a project's rule macros for either engine, with no dbt run and no connection."""

import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn
from zoneinfo import available_timezones

from jinja2.runtime import Macro
from jinja2.sandbox import SandboxedEnvironment

from lakemill.errors import UsageError


class _Returned(Exception):
    """dbt's `return` leaves a macro by raising."""


def _return(value: Any) -> NoReturn:
    raise _Returned(value)


def _refuse(message: str) -> NoReturn:
    raise UsageError(message)


def _returning(macro: Macro) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return macro(*arguments, **named)
        except _Returned as returned:
            return returned.args[0]

    return call


def load_macros(root: Path, engine: str, *more: str, **context: Any) -> SimpleNamespace:
    """The primitives and rules of the project at `root`, as functions that write SQL for `engine`.

    `more` names other folders of macros, and `context` gives what they need of dbt's.
    """
    environment = SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
    macros: dict[str, Any] = {}
    environment.globals.update(
        {
            "target": SimpleNamespace(type=engine),
            "modules": SimpleNamespace(re=re, pytz=SimpleNamespace(all_timezones_set=available_timezones())),
            "exceptions": SimpleNamespace(raise_compiler_error=_refuse),
            "return": _return,
            **context,
        }
    )
    parts = ("sql", "rules", *more)
    files = [file for part in parts for file in (root / "macros/lakemill" / part).glob("*.sql")]
    sources = [file.read_text(encoding="utf-8") for file in sorted(files)]
    for source in sources:
        for name in re.findall(r"\{%-? *macro (\w+)", source):
            environment.globals[name] = lambda *a, _name=name, **k: macros[_name](*a, **k)
    for source in sources:
        # As in dbt, a macro calls its neighbours through the globals, so that `return` ends only the callee.
        module = environment.from_string(re.sub(r"(\{%-? *macro )", r"\1macro_", source)).module
        for name, macro in vars(module).items():
            if isinstance(macro, Macro):
                macros[name.removeprefix("macro_")] = _returning(macro)
    return SimpleNamespace(**macros)
