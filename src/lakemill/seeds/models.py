"""A domain's models and suites: which are generated, and which are the project's own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lakemill.seeds.records import Mart, Table

GENERATED_SUITE = ".generated.json"
_GENERATED = re.compile(
    rb"\s*\{\{ (silver|gold)\('\w+', '\w+'\) \}\}(\s*-- depends_on: \{\{ ref\('\w+'\) \}\})*\s*"
)

_MOVED = re.compile(
    rb"""\{\{-?\s*config\s*\([^}]*?(\b(?:schema|alias|database)(?=\s*=)|(?<=["'])ephemeral)"""
)


def model_text(table: Table | Mart) -> str:
    layer = "silver" if isinstance(table, Table) else "gold"
    lines = [f"{{{{ {layer}('{table.domain}', '{table.name}') }}}}"]
    lines += [f"-- depends_on: {{{{ ref('{model}') }}}}" for model in table.depends_on]
    return "\n".join(lines) + "\n"


def model_files(root: Path, domain: str) -> Iterator[tuple[str, bool]]:
    """Each model's path from the root, and whether it is generated. Anything more makes a file the user's."""
    for folder, _, names in os.walk(root / "models" / domain):
        relative = Path(folder).relative_to(root).as_posix()
        for name in sorted(names):
            if name.endswith((".sql", ".py")):
                with open(f"{folder}/{name}", "rb", buffering=0) as stream:  # noqa: PTH123 - 5,000 times over
                    yield f"{relative}/{name}", _GENERATED.fullmatch(stream.read()) is not None


def moving_setting(model: Path) -> str | None:
    """What in a hand-written model's own `config` keeps it from being `<domain>_gold.<name>`."""
    found = _MOVED.search(model.read_bytes())
    return found[1].decode() if found else None


def suite_files(root: Path, domain: str) -> Iterator[tuple[str, str]]:
    """Each hand-written suite's path from the root, and its table: the file's name up to the first dot."""
    folder = root / "expectations" / domain
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208 - 5,000 names
        if (
            name.lower().endswith((".json", ".yml", ".yaml"))
            and not name.endswith(GENERATED_SUITE)
            and name[0] != "."
        ):
            yield f"expectations/{domain}/{name}", name.partition(".")[0].lower()
