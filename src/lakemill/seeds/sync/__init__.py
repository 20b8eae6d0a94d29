"""Brings the generated files of a project up to date with its seeds."""

from lakemill.project import Project
from lakemill.seeds.records import Selection
from lakemill.seeds.sync.changes import Change, Wanted, apply
from lakemill.seeds.sync.macros import wanted_macros
from lakemill.seeds.sync.models import wanted_models
from lakemill.seeds.sync.suites import wanted_suites
from lakemill.seeds.sync.tags import wanted_tags

__all__ = ["Change", "refresh_macros", "sync"]


def sync(project: Project, selection: Selection, *, dry_run: bool = False) -> list[Change]:
    """Write what differs, for the selected domains and those that they depend on."""
    wanted: Wanted = {file: text.encode() for file, text in selection.seeds.rewrites.items()}
    wanted |= wanted_macros(project)
    wanted |= wanted_models(project, selection.seeds)
    wanted |= wanted_suites(project, selection.seeds)
    wanted |= wanted_tags(project, selection.seeds)
    return apply(project.root, wanted, dry_run=dry_run)


def refresh_macros(project: Project) -> list[Change]:
    """The part of `sync` that must come before reading the seeds, which may use a rule that is new."""
    return apply(project.root, wanted_macros(project), dry_run=False)
