"""What lets a source run in anyone's dlt pipeline, with no lakemill around it."""

import importlib
from types import ModuleType

import dlt

from lakemill_sources.contract import Reading, SourceError


def reading_or_state(reading: Reading | None) -> Reading:
    """The caller's `reading`, else one whose position is in dlt's state. Call it inside the resource.

    dlt saves that state with the load, so the position moves with the rows or not at all.
    """
    if reading is not None:
        return reading
    return Reading(position=dlt.current.resource_state().setdefault("position", {}))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a connector's SDK, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SourceError(
            f'This source needs {module} ({error}). Install it with: pip install "lakemill[{extra}]"'
        ) from None
