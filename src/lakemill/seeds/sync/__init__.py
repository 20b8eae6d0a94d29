"""Brings the generated files of a project up to date with its seeds."""

from lakemill.project import Project
from lakemill.seeds.plans.checking import checked_compiler
from lakemill.seeds.records import Selection
from lakemill.seeds.sync.changes import Change, Wanted, apply
from lakemill.seeds.sync.macros import wanted_macros
from lakemill.seeds.sync.package import link_package, wanted_settings
from lakemill.seeds.sync.plans import refresh_plans, wanted_plans
from lakemill.seeds.sync.suites import wanted_suites
from lakemill.seeds.sync.tags import wanted_tags

__all__ = ["Change", "checked_sync", "refresh_macros", "refresh_plans", "sync"]


def sync(project: Project, selection: Selection, warehouse_of: Project | None = None) -> list[Change]:
    """Write what differs, for the selected domains and those that they depend on.

    A rule that does not fit its table's columns stops only that table, since a load may yet bring them.
    """
    changes = apply(project.root, _wanted_beside_plans(project, selection), dry_run=False)
    return changes + refresh_plans(project, selection.seeds, warehouse_of or project)


def checked_sync(
    project: Project, selection: Selection, *, dry_run: bool = False, ask_warehouse: bool = True
) -> list[Change]:
    """The same, but every plan is compiled, and any mistake stops it before it writes."""
    seeds = selection.seeds
    wanted = _wanted_beside_plans(project, selection)
    compiler = checked_compiler(project, seeds, project if ask_warehouse else None)
    contents = {**seeds.contents, **{file: text.encode() for file, text in seeds.rewrites.items()}}
    changes = apply(project.root, wanted | wanted_plans(compiler, seeds.domains, contents), dry_run=dry_run)
    if not dry_run:
        link_package(project)
    return changes


def refresh_macros(project: Project) -> list[Change]:
    """The part of `sync` that must come before reading the seeds, which may use a rule that is new."""
    return apply(project.root, wanted_macros(project), dry_run=False)


def _wanted_beside_plans(project: Project, selection: Selection) -> Wanted:
    wanted: Wanted = {file: text.encode() for file, text in selection.seeds.rewrites.items()}
    wanted |= wanted_macros(project) | wanted_settings(project) | wanted_suites(project, selection.seeds)
    return wanted | wanted_tags(project, selection.seeds, wanted.get("dbt_project.yml"))
