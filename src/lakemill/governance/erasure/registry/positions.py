"""A saved position may hold an erased value: as its cursor, or in the name of a file."""

import json
from collections.abc import Collection
from typing import Any

from lakemill.governance.erasure.registry.key import Key


def without_mentions(at: dict[str, Any], key: Key, mentions: Collection[str]) -> dict[str, Any]:
    """A source with no cursor compares its whole table, and a file that is not listed is read again."""

    def is_named(value: Any) -> bool:
        return key.is_mentioned(mentions, json.dumps(value, ensure_ascii=False))

    cleared = at | {name: None for name in ("cursor", "since") if at.get(name) and is_named(at[name])}
    if isinstance(files := at.get("files"), dict):
        # A folder lists files by name, and a library by id with the path as the value.
        cleared["files"] = {
            name: about
            for name, about in files.items()
            if not is_named(about if type(about) is list else name)
        }
    return cleared
