"""The checksums of the seeds that a domain's plans were compiled from. The macros compare them with dbt's."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import PurePosixPath

from lakemill.seeds import layout

TAG = "lakemill_seeds"
HEADING = (
    "# Written by `lakemill sync`. dbt reads these seeds only for their checksums, and does not load them."
)
SHARED_STAMP = "models/_seeds.yml"
Contents = Mapping[str, bytes | None]
"""Seed files by their path from the project's root. None for one that is absent."""


def stamp_file(domain: str) -> str:
    return f"models/{domain}/_seeds.yml"


def seed_files(domain: str) -> list[str]:
    return [file.path(domain) for file in layout.DOMAIN_FILES] + [file.path() for file in layout.SHARED_FILES]


def stamp(domain: str, contents: Contents, problems: str = "") -> bytes:
    """With `problems`, the domain's models stop and say them."""
    files = seed_files(domain)
    lines = [
        f"          {PurePosixPath(file).stem}: {json.dumps(_checksums(contents[file]))}" for file in files
    ]
    # dbt renders its YAML as Jinja.
    said = [f"        problems: {json.dumps(problems.replace('{', '{ '))}"] * bool(problems)
    holder = [f"  - name: {domain}_tables", "    config:", f"      tags: [{TAG}]", "      meta:"]
    return _seeds(
        [*holder, *said, "        compiled_from:", *lines], files[1 : len(layout.DOMAIN_FILES)], contents
    )


def shared_stamp(contents: Contents) -> bytes:
    return _seeds([], [file.path() for file in layout.SHARED_FILES], contents)


def _seeds(lines: list[str], files: list[str], contents: Contents) -> bytes:
    names = (PurePosixPath(file).stem for file in files if contents[file] is not None)
    lines = [*lines, *(f"  - {{name: {name}, config: {{tags: [{TAG}]}}}}" for name in names)]
    return "\n".join([HEADING, "seeds:" if lines else "seeds: []", *lines, ""]).encode()


def _checksums(content: bytes | None) -> list[str]:
    """With either line ending, since git may change it, and only some versions of dbt ignore it."""
    if content is None:
        return ["absent"]
    text = content.decode("utf-8", "replace")
    plain = text.replace("\r\n", "\n")
    forms = dict.fromkeys(form.strip() for form in (plain, plain.replace("\n", "\r\n"), text))
    return [hashlib.sha256(form.encode()).hexdigest() for form in forms]
