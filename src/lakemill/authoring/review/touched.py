"""The domains that must be built to test a change."""

import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.models import model_files
from lakemill.seeds.records import Seeds
from lakemill.seeds.rules import references

DOMAIN_FOLDERS = ("seeds", "models", "expectations")
NO_EFFECT = ("docs", "tests", "benchmarks", "assets", ".gitignore")
_REF = re.compile(r"""ref\(\s*["'](\w+?)__""")


def touched_domains(project: Project, seeds: Seeds, base: str) -> list[str]:
    """Those changed since `base`, those that read them, and all that these need in an empty warehouse."""
    changed = set()
    for path in map(PurePosixPath, _changed_files(project, base)):
        folder, name, *rest = (*path.parts, "")
        if folder in DOMAIN_FOLDERS and rest and name in seeds.domains:
            changed.add(name)
        elif folder not in NO_EFFECT and path.suffix != ".md":
            return sorted(seeds.domains)
    reads = {name: _domains_read(project, seeds, name) for name in seeds.domains}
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


def _domains_read(project: Project, seeds: Seeds, name: str) -> set[str]:
    domain = seeds.domains[name]
    models = {model for table in domain.defined for model in table.depends_on}
    for table in (*domain.defined, *domain.described.values()):
        models |= {model for r in table.rules for model, _ in references(r, seeds.catalogue[r.name], name)}
    found = {model.partition("__")[0] for model in models}
    for file, is_generated in model_files(project.root, name):
        if not is_generated:
            found.update(_REF.findall((project.root / file).read_text("utf-8", "replace")))
    return found.intersection(seeds.domains)


def _reachable(start: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set(), set(start)
    while waiting:
        found.add(name := waiting.pop())
        waiting |= edges[name] - found
    return found
