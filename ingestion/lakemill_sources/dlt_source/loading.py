"""Finds a source's function, calls it with its arguments, and picks one resource of what it gives."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import dlt
from dlt.sources import DltResource, DltSource

from lakemill_sources.contract import SourceError
from lakemill_sources.dlt_source.source import Call

_PLAIN: dict[Any, Callable[[str], Any]] = {
    int: int,
    float: float,
    bool: lambda text: bool(("false", "true").index(text.lower())),
}


def selected(call: Call) -> tuple[DltSource | DltResource, DltResource]:
    """What to iterate, and the resource whose rows that gives."""
    where, _, name = call.function.rpartition(":")
    function = getattr(_module(where, call.root), name, None)
    if function is None:
        raise SourceError(f'{where} has no "{name}". Check the connection\'s location.')
    is_ready = isinstance(function, DltSource) or (isinstance(function, DltResource) and function.args_bound)
    made = function if is_ready or not callable(function) else function(**_arguments(function, call))
    listed = made.resources.values() if isinstance(made, DltSource) else made
    resources = list(listed) if isinstance(made, DltSource | list | tuple) else [made]
    if not all(isinstance(each, DltResource) for each in resources):
        raise SourceError(
            f"{call.function} gives a {type(made).__name__}, and no dlt source."
            " Decorate it with @dlt.source or @dlt.resource."
        )
    by_name = {each.name: each for each in resources}
    if call.resource not in by_name:
        raise SourceError(
            f'{call.function} has no resource named "{call.resource}". Use one of: {", ".join(by_name)}.'
        )
    if not isinstance(made, DltSource):
        return by_name[call.resource], by_name[call.resource]
    source = made.with_resources(call.resource)
    return source, source.resources[call.resource]


def _module(where: str, root: Path) -> ModuleType:
    if not where.endswith(".py"):
        sys.path += [str(root / "ingestion"), str(root)]
        return importlib.import_module(where)
    path = (root / where).resolve()
    if not path.is_file():
        raise SourceError(f"There is no file {where} in the project. Check the connection's location.")
    # A file in a package is imported as part of it, so that its relative imports work.
    folder, names = path.parent, [path.stem] * (path.stem != "__init__")
    while (folder / "__init__.py").is_file():
        folder, names = folder.parent, [folder.name, *names]
    sys.path[:0] = [str(folder), str(root)]
    module = importlib.import_module(".".join(names))
    if Path(module.__file__ or "").resolve() != path:
        raise SourceError(f'Python has its own module named "{names[0]}". Rename {where}.')
    return module


def _arguments(function: Callable[..., Any], call: Call) -> dict[str, Any]:
    """The connection's own. dlt fills in the others, from where it always looks."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if not takes_any and (unknown := call.arguments.keys() - parameters.keys()):
        raise SourceError(
            f'{call.function} has no argument "{min(unknown)}". It has: {", ".join(parameters) or "none"}.'
        )
    found: dict[str, Any] = dict(call.arguments)
    for name, parameter in parameters.items():
        if (value := _configured(name, call)) is not None:
            found[name] = value
        if isinstance(found.get(name), str):
            found[name] = _typed(found[name], parameter)
    return found


def _configured(name: str, call: Call) -> Any:
    # That is the connection's own setting, which names the function.
    for target in (call.target, "") if name != "location" else ():
        for provider in dlt.config.config_providers:
            value, _ = provider.get_value(name, str, target, "sources", call.section)
            if value is not None:
                return value
    return None


def _typed(text: str, parameter: inspect.Parameter) -> Any:
    hint = parameter.annotation
    hints = (
        hint,
        *(arguments if type(None) in (arguments := get_args(hint)) else ()),
        type(parameter.default),
    )
    for type_, parse in _PLAIN.items():
        if str not in hints and (type_ in hints or hint == type_.__name__):
            try:
                return parse(text)
            except ValueError:
                raise SourceError(
                    f'The argument "{parameter.name}" must be of type {type_.__name__}.'
                ) from None
    return text
