"""Writes each table's plan as its model, and beside them what they were compiled from."""

from collections.abc import Collection, Iterable

from lakemill.project import Project
from lakemill.seeds.models import model_files
from lakemill.seeds.plans.binding import MACROS
from lakemill.seeds.plans.compiler import Compiler
from lakemill.seeds.plans.sources import read_sources, sources_file
from lakemill.seeds.plans.text import model_text
from lakemill.seeds.reading import domain_names, read_seeds
from lakemill.seeds.records import Seeds, Table
from lakemill.seeds.sync.changes import Change, Wanted, apply
from lakemill.seeds.sync.freshness import Freshness
from lakemill.seeds.sync.package import link_package
from lakemill.seeds.sync.stamps import SHARED_STAMP, Contents, shared_stamp, stamp, stamp_file

DESCRIPTIONS = "models/_descriptions.generated.yml"
"""Written by `lakemill docs` for one run, and left behind if that run is killed."""


def refresh_plans(project: Project, seeds: Seeds, warehouse_of: Project | None) -> list[Change]:
    """Compile the domains whose seeds or source columns have changed. A mistake stops only its own table."""
    contents = on_disk(project, seeds.contents)
    if any(
        now not in (seeds.contents[file], seeds.rewrites.get(file, "").encode())
        for file, now in contents.items()
    ):
        seeds = read_seeds(project, seeds.domains)
        contents = seeds.contents
    link_package(project)
    sources = read_sources(project, seeds.domains, warehouse_of)
    freshness = Freshness(project, contents, sources)
    stale = [name for name in seeds.domains if not freshness.is_fresh(name)]
    compiler = Compiler(project, seeds, sources, warehouse_of)
    changes = apply(project.root, wanted_plans(compiler, stale, contents), dry_run=False)
    untraced = {model.partition("__")[0] for model in compiler.untraced}
    closures = {name: _read_by(seeds, name) for name in stale}
    if stale:
        freshness.remember({name: () if read & untraced else read for name, read in closures.items()})
    return changes


def on_disk(project: Project, files: Iterable[str]) -> Contents:
    return {file: path.read_bytes() if (path := project.root / file).is_file() else None for file in files}


def wanted_plans(compiler: Compiler, domains: Collection[str], contents: Contents) -> Wanted:
    project, seeds = compiler.project, compiler.seeds
    folders = {path.name for path in (project.root / "models").glob("*") if path.is_dir()}
    wanted: Wanted = {SHARED_STAMP: shared_stamp(contents), DESCRIPTIONS: None}
    for name in [*domains, *sorted(folders.difference(domain_names(project)))]:
        wanted |= {file: None for file, is_generated in model_files(project.root, name) if is_generated}
        wanted |= {sources_file(name): None, stamp_file(name): None}
    for name in domains:
        wanted[stamp_file(name)] = stamp(name, contents)
        for table in seeds.domains[name].defined:
            entries = (seeds.catalogue[rule.name] for rule in table.all_rules)
            own = {
                f"{MACROS[each.stage]}_{each.name}"
                for each in entries
                if each.is_own and each.stage in MACROS
            }
            layer = "silver" if isinstance(table, Table) else "gold"
            text = model_text(layer, table.model, compiler.plan(table.model), own, table.depends_on)
            wanted[f"models/{name}/{table.model}.sql"] = text.encode()
    for name in domains:
        domain, known = seeds.domains[name], compiler.sources[name]
        wanted[sources_file(name)] = known.text(domain.tables, domain.hand_written)
    return wanted


def _read_by(seeds: Seeds, domain: str) -> set[str]:
    """The domain, and those that it reads at any remove."""
    found = [domain]
    for name in found:
        found += [
            other for other in seeds.domains[name].reads if other not in found and other in seeds.domains
        ]
    return set(found)
