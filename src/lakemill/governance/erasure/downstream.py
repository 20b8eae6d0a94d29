"""What an erasure does to the models and copies that were made from the person's rows."""

import contextlib
import io
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from lakemill.errors import LakemillError
from lakemill.governance.access import guarded
from lakemill.governance.erasure.unlisted_tables import Name, Remains
from lakemill.pipeline.publish import FORMER, ledger, publish
from lakemill.pipeline.run.progress import Show
from lakemill.project import Project
from lakemill.seeds.records import Seeds, Selection
from lakemill.warehouse import Warehouse, connect

UNNAMED = "is a copy that the seeds no longer name, so it was not replaced. Delete it."


@dataclass(frozen=True)
class Rebuilt:
    models: dict[Name, str]
    """The model of each table downstream. One that failed still holds what it was built from."""
    sound: set[str]
    troubles: list[str]
    remains: Remains


def rebuild(
    project: Project, selection: Selection, models: Collection[str], run_id: str, show: Show
) -> Rebuilt:
    """Build the models and all that read them from scratch, and write their copies again."""
    from lakemill.pipeline.build.tracing import rebuild_onward
    from lakemill.pipeline.run.steps import only

    show("Rebuilding", 0, 0)
    with guarded(project, selection.seeds, selection.domains):
        built = rebuild_onward(project, selection, models, run_id)
    failed = {
        name: found for name, found in sorted(built.items()) if found.status in ("failed", "held", "skipped")
    }
    with connect(project) as warehouse:
        troubles = [
            f"{'.'.join(name)} could not be rebuilt: {found.message}"
            for name, found in failed.items()
            if warehouse.columns(*name)
        ]
        copied = {
            f"{domain}__{mart}" for domain, mart, _ in ledger.last_published(warehouse, selection.domains)
        }
    sound = {found.model for name, found in built.items() if name not in failed}
    copies = publish(project, only(selection, sound & copied), run_id, purge=True, progress=show)
    troubles += [str(copy) for copy in copies if not copy.ok and copy.message != FORMER]
    remains = {copy.location: UNNAMED for copy in copies if copy.message == FORMER}
    return Rebuilt({name: found.model for name, found in built.items()}, sound, troubles, remains)


def former_copies(project: Project, warehouse: Warehouse, seeds: Seeds) -> Remains:
    """The copies of marts that have left the seeds. Nothing says any more what those were made from."""
    marts = {(name, mart) for name, domain in seeds.domains.items() for mart in domain.marts}
    return {
        location: UNNAMED
        for (domain, mart, location), row in ledger.every_copy(warehouse).items()
        if (domain, mart) not in marts and ledger.may_remain(project, row)
    }


def tables_of(project: Project, selection: Selection, selector: str) -> Callable[[], set[Name]]:
    """The tables of the dbt nodes that a selector picks, in lower case. It asks dbt once, if called."""

    @cache
    def listed() -> set[Name]:
        from lakemill.pipeline.build.dbt import invoke

        command = ["list", "--select", selector, "--output", "json", "--output-keys", "schema alias"]
        with contextlib.redirect_stdout(io.StringIO()):
            outcome = invoke(project, selection, [*command, "--indirect-selection", "empty"], {})
        if outcome.exception:
            raise LakemillError(f"dbt could not list {selector}: {outcome.exception}")
        return {
            (node["schema"].lower(), node["alias"].lower()) for node in map(json.loads, outcome.result or ())
        }

    return listed
