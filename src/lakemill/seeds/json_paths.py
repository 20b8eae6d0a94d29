"""Paths into JSON, such as `items[0].sku`."""

import re
from typing import Any

from lakemill.seeds.cells import CellError

STEP = re.compile(r'\[([0-9]{1,9})\]|(?:^|\.)(?:"([^"]+)"|([^].["]+))')

Path = list[str | int]


def steps_of(path: str) -> Path:
    return [int(index) if index else quoted or plain for index, quoted, plain in STEP.findall(path)]


def value_at(value: Any, steps: Path) -> Any:
    for step in steps:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def read_path(cell: str) -> Path:
    """The steps of a path that both engines can follow."""
    rest = re.sub(r"^\$(?=[.\[]|$)", "", cell)
    if STEP.sub("", rest) or re.search(r"['\\]", rest) or "*" in rest.split("."):
        raise CellError(f'"{cell}" is not a path into JSON. Write one such as items[0].sku.')
    return steps_of(rest)
