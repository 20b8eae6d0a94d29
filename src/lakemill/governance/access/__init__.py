"""Applies `seeds/access.csv`, in an order that never leaves protected data readable.

Replacing a table keeps its grants, its filter and the masks of its columns. What is left is a table or a
column that does not exist yet. So where anything is protected, readers are granted table by table, and a
table is granted only while all its masks and its filter are in place.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lakemill.databricks.changes import Report
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.access import ACCESS, Access, read_access
from lakemill.seeds.deployment import read_deployment
from lakemill.seeds.records import Seeds
from lakemill.warehouse import connect, traits
from lakemill.warehouse.workspace import open_workspace


def apply_access(
    project: Project, seeds: Seeds, domains: Sequence[str], report: Report, *, unmask: bool = False
) -> Report:
    """Only a deployment may `unmask`: a job that began before it still has the older seeds."""
    access = read_access(project, seeds)
    builder = exempt_identity(project, access)
    with connect(project) as warehouse:
        from lakemill.governance.access.ledger import Ledger

        ledger = Ledger(warehouse)
        if access == Access() and not ledger.domains:
            return report
        with open_workspace(project) as workspace:
            from lakemill.governance.access.reconcile import Reconciler

            reconciler = Reconciler(workspace, warehouse, seeds, access, builder, ledger, report)
            for domain in domains:
                reconciler.reconcile(domain, unmask)
    return report


def exempt_identity(project: Project, access: Access) -> str:
    builder = read_deployment(project).run_as
    if (access.masks or access.filters) and not builder:
        raise UsageError(
            "seeds/access.csv masks or filters data, so the identity that builds must be exempt, or it would"
            " build from masked values. Name it as run_as in deploy.toml."
        )
    return builder


@contextmanager
def guarded(
    project: Project, seeds: Seeds, domains: Sequence[str], *, always: bool = False
) -> Iterator[Report]:
    """Wrap a build in this. Before, it withholds what the build could expose; after, it protects and grants.

    With no access seed there are only columns' tags to set, and those are left to jobs, which say `always`.
    """
    report = Report()
    if not traits(project).has_workspace or not (always or (project.root / ACCESS.path()).exists()):
        yield report
        return
    access = read_access(project, seeds)
    if access.masks or access.filters:
        builder = exempt_identity(project, access)
        with open_workspace(project) as workspace:
            if workspace.me.lower() != builder.lower():
                raise UsageError(
                    f"{workspace.me} would build from masked or filtered data. Only {builder} may build"
                    f" {project.target}. Start its job with `lakemill deploy start`."
                )
        apply_access(project, seeds, domains, report)
        report.notes.clear()
    try:
        yield report
    finally:
        if access != Access():
            apply_access(project, seeds, domains, report)
