"""Finds the scripts of `migrations/` that apply to an engine, in the order in which they run."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill_sources.text import best_reading

MAX_BYTES = 64 * 2**20
NUMBER = r"[0-9]+(?:[._][0-9]+)*"
NAME = re.compile(
    rf"(?:V(?P<number>{NUMBER})|R)__(?P<title>.+?)(?:\.(?P<engine>duckdb|databricks))?\.sql", re.IGNORECASE
)

Version = tuple[int, ...]


@dataclass(frozen=True)
class Script:
    key: str
    """What the ledger knows it by: `V12` or `R__views`. Renaming or moving a file keeps its version."""
    file: str
    version: Version | None
    """None for a repeatable script."""
    text: str


def parse_version(number: str) -> Version:
    digits = re.fullmatch(rf"[Vv]?({NUMBER})", number)
    if not digits:
        raise UsageError(f'"{number}" is not a version. Write it as 12 or 12.1.')
    parts = [int(part) for part in re.split("[._]", digits[1])]
    while len(parts) > 1 and parts[-1] == 0:
        parts.pop()
    return tuple(parts)


def version_key(version: Version) -> str:
    return "V" + ".".join(map(str, version))


def checksum(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()


def read_scripts(project: Project, engine: str) -> list[Script]:
    """Versioned scripts by number, then repeatable ones by name. An engine's own file beats a shared one."""
    found: dict[tuple[str, str], tuple[Path, Version | None]] = {}
    problems = []
    for path in sorted((project.root / "migrations").rglob("*")):
        if path.suffix.lower() != ".sql" or path.name.startswith(".") or not path.is_file():
            continue
        name = NAME.fullmatch(path.name)
        if not name:
            problems.append(
                f"{_shown(project, path)}: this script would never run."
                " Name it V<number>__name.sql or R__name.sql, with two underscores."
            )
            continue
        version = parse_version(name["number"]) if name["number"] else None
        key = version_key(version) if version else f"R__{name['title'].lower()}"
        slot = (key, (name["engine"] or "").lower())
        if slot in found:
            other = _shown(project, found[slot][0])
            problems.append(f"{_shown(project, path)}: {other} is {key} too. Rename or remove one.")
        found[slot] = (path, version)
    if problems:
        raise UsageError("\n".join(problems))
    scripts = [
        Script(key, _shown(project, path), version, _text(project, path))
        for (key, made_for), (path, version) in found.items()
        if made_for == engine or (not made_for and (key, engine) not in found)
    ]
    return sorted(scripts, key=lambda script: (script.version is None, script.version or (), script.key))


def _shown(project: Project, path: Path) -> str:
    return path.relative_to(project.root).as_posix()


def _text(project: Project, path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{_shown(project, path)}: a script may hold 64 MiB. Load data with a connection.")
    decoded = best_reading(path.read_bytes())
    if decoded is None or "\0" in str(decoded):
        raise UsageError(f"{_shown(project, path)}: this is not text. Save it as UTF-8.")
    # Git on Windows changes line endings, which must change neither a checksum nor a literal.
    return re.sub(r"\r\n?", "\n", str(decoded))
