"""The domains that must be built to test a change."""

import subprocess
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.records import Seeds

DOMAIN_FOLDERS = ("seeds", "models", "expectations")
NO_EFFECT = ("docs", "tests", "benchmarks", "assets", ".gitignore")


def touched_domains(project: Project, seeds: Seeds, base: str) -> list[str]:
    """Those changed since `base`, those that read them, and all that these need in an empty warehouse."""
    changed = set()
    for path in map(PurePosixPath, _changed_files(project, base)):
        folder, name, *rest = (*path.parts, "")
        if folder in DOMAIN_FOLDERS and rest and name in seeds.domains:
            changed.add(name)
        elif folder not in NO_EFFECT and path.suffix != ".md":
            return sorted(seeds.domains)
    reads = {name: seeds.domains.keys() & domain.reads for name, domain in seeds.domains.items()}
    read_by = {name: {other for other in reads if name in reads[other]} for name in reads}
    return sorted(_reachable(_reachable(changed, read_by), reads))


def _changed_files(project: Project, base: str) -> list[str]:
    def git(*arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=project.root, capture_output=True, encoding="utf-8"
            )
        except FileNotFoundError as error:
            raise UsageError(
                "git is not installed. Install it, or name the domains with --select."
            ) from error
        if done.returncode:
            raise UsageError(
                f'Cannot compare with "{base}". Fetch it with its history.\n{done.stderr.strip()}'
            )
        return done.stdout

    fork = git("merge-base", "--end-of-options", base, "HEAD").strip()
    listed = git("diff", "--name-only", "--no-renames", "--relative", "-z", fork)
    return [
        name
        for name in (listed + git("ls-files", "--others", "--exclude-standard", "-z")).split("\0")
        if name
    ]


def _reachable(start: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set(), set(start)
    while waiting:
        found.add(name := waiting.pop())
        waiting |= edges[name] - found
    return found
