"""A domain's models and suites: which are generated, and which are the project's own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

GENERATED_SUITE = ".generated.json"
HEADING = "{# Written by `lakemill sync`. Edit the seeds, not this file. #}"
# The second form is that of version 0.1.
_GENERATED = re.compile(
    re.escape(HEADING).encode()
    + rb"|\s*\{\{ (silver|gold)\('\w+', '\w+'\) \}\}(\s*-- depends_on: \{\{ ref\('\w+'\) \}\})*\s*\Z"
)
_REF = re.compile(r"""ref\(\s*["'](\w+?__\w+)["']""")
_MOVED = re.compile(
    rb"""\{\{-?\s*config\s*\([^}]*?(\b(?:schema|alias|database)(?=\s*=)|(?<=["'])ephemeral)"""
)


def model_files(root: Path, domain: str) -> Iterator[tuple[str, bool]]:
    """Each model's path from the root, and whether it is generated."""
    for folder, _, names in os.walk(root / "models" / domain):
        relative = Path(folder).relative_to(root).as_posix()
        for name in sorted(names):
            if name.endswith((".sql", ".py")):
                with open(f"{folder}/{name}", "rb", buffering=0) as stream:  # noqa: PTH123 - 5,000 times over
                    yield f"{relative}/{name}", _GENERATED.match(stream.read(4096)) is not None


def model_source(root: Path, model: str) -> str:
    files = (file for file, _ in model_files(root, model.partition("__")[0]))
    file = next(file for file in files if file.rpartition("/")[2].partition(".")[0] == model)
    return (root / file).read_text("utf-8-sig", "replace")


def parents_of(source: str) -> list[str]:
    """The domains' models that a model's text refers to."""
    return list(dict.fromkeys(_REF.findall(source)))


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
