"""Reads a hand-written suite, within limits that keep a small file from growing large in memory."""

import json
from pathlib import Path
from typing import Any

import yaml

from lakemill.seeds.suites import Expectation
from lakemill_sources.text import best_reading

MOST_BYTES = 4 * 2**20
MOST_LEVELS = 32
MOST_EXPECTATIONS = 10_000
PARTS = {"type", "kwargs", "meta", "severity", "description", "notes", "id"}
TOO_DEEP = f"it is nested more than {MOST_LEVELS} levels deep."
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_suite(path: Path) -> list[Expectation] | str:
    """Its expectations, or why it cannot be read."""
    if path.stat().st_size > MOST_BYTES:
        return f"the file is larger than {MOST_BYTES >> 20} MiB. Split it."
    if (reading := best_reading(path.read_bytes())) is None:
        return "the file is not text."
    try:
        suite = (json.loads if path.suffix.lower() == ".json" else _from_yaml)(str(reading))
        _check_depth(suite)
    except RecursionError:
        return f"the file cannot be read: {TOO_DEEP}"
    except (ValueError, yaml.YAMLError) as error:
        return f"the file cannot be read: {' '.join(str(error).split())[:500]}"
    listed = suite.get("expectations") if isinstance(suite, dict) else None
    if not isinstance(listed, list):
        return 'the file needs a list named "expectations".'
    if len(listed) > MOST_EXPECTATIONS:
        return f"the file has more than {MOST_EXPECTATIONS:,} expectations. Split it."
    for number, expectation in enumerate(listed, 1):
        if not isinstance(expectation, dict) or not isinstance(expectation.get("type"), str):
            return f'expectation {number} needs a "type", such as expect_column_values_to_be_unique.'
        if stray := expectation.keys() - PARTS:
            return f'expectation {number} has "{min(map(str, stray))[:100]}", which belongs under "kwargs".'
        for part in ("kwargs", "meta"):
            expectation[part] = expectation.get(part) or {}
            if not isinstance(expectation[part], dict):
                return f'the "{part}" of expectation {number} must be names with values.'
    return listed


def _from_yaml(text: str) -> Any:
    """Measured as a stream first. Loading would follow each alias, and recurse in C."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in opened):
                raise ValueError(f"*{event.anchor} is inside what it stands for.")
            size += sizes.get(event.anchor, 0)
        if len(opened) > MOST_LEVELS:
            raise ValueError(TOO_DEEP)
        if size > MOST_BYTES:
            raise ValueError(f"with its aliases written out it is larger than {MOST_BYTES >> 20} MiB.")
    return yaml.load(text, _Loader)


def _check_depth(suite: Any) -> None:
    level = [suite]
    for _ in range(MOST_LEVELS):
        inner = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        level = [value for values in inner for value in values]
    if any(isinstance(each, dict | list) for each in level):
        raise ValueError(TOO_DEEP)
