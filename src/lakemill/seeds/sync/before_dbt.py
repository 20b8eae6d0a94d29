"""Refreshes stale plans when dbt is started by itself. A domain's mistake stops only that domain's models."""

from contextlib import suppress
from pathlib import Path

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.seeds.editing import write_file
from lakemill.seeds.plans.sources import read_sources
from lakemill.seeds.reading import domain_names, read_seeds
from lakemill.seeds.sync.changes import apply
from lakemill.seeds.sync.freshness import Freshness
from lakemill.seeds.sync.package import link_package
from lakemill.seeds.sync.plans import on_disk, refresh_plans
from lakemill.seeds.sync.stamps import seed_files, stamp, stamp_file
from lakemill_sources.text import best_reading

LARGEST_CHECKSUMMED = 2**20
MARK = "models/_refreshed.generated.yml"


def refresh_before_dbt(project: Project, invocation: str, *, will_build: bool) -> None:
    """Only a command that builds asks the warehouse for the sources' columns."""
    link_package(project)
    names = domain_names(project)
    files = dict.fromkeys(file for name in names for file in seed_files(name))
    for file, content in on_disk(project, files).items():
        _make_parsable(project.root / file, content or b"")
    contents, warehouse_of = on_disk(project, files), project if will_build else None
    stale = names
    with suppress(LakemillError):  # then each domain says what is wrong
        freshness = Freshness(project, contents, read_sources(project, names, warehouse_of))
        stale = [name for name in names if not freshness.is_fresh(name)]
    for name in stale if stale and _problems(project, stale, warehouse_of) else ():
        # A mistake in a domain that this one reads leaves its plans in force, if they fit its own seeds.
        if problems := _problems(project, [name], warehouse_of):
            is_edited = apply(project.root, {stamp_file(name): stamp(name, contents)}, dry_run=True)
            if is_edited or f"/{name}/" in problems:
                apply(project.root, {stamp_file(name): stamp(name, contents, problems)}, dry_run=False)
    is_large = any(len(content or b"") > LARGEST_CHECKSUMMED for content in contents.values())
    mark = f"groups: [{{name: lakemill_{invocation.replace('-', '')}, owner: {{name: lakemill}}}}]\n"
    apply(project.root, {MARK: mark.encode() if is_large else None}, dry_run=False)


def _problems(project: Project, domains: list[str], warehouse_of: Project | None) -> str:
    try:
        refresh_plans(project, read_seeds(project, domains), warehouse_of)
    except LakemillError as error:
        return str(error)
    return ""


def _make_parsable(path: Path, content: bytes) -> None:
    """One seed in another encoding would stop dbt from parsing any domain."""
    try:
        content.decode()
    except UnicodeDecodeError:
        if (decoded := best_reading(content)) is not None:
            write_file(path, str(decoded).encode())
