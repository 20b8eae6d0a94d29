"""`onboard`: from a connection to a domain's seed rows."""

from collections.abc import Callable, Mapping, Sequence

from lakemill.errors import UsageError
from lakemill.kinds import kind
from lakemill.onboard.drafts import draft
from lakemill.onboard.links import seeds_around
from lakemill.onboard.merge import Merge, Onboarded
from lakemill.onboard.rows import Writer
from lakemill.onboard.sample import Exploder
from lakemill.onboard.survey import Survey
from lakemill.project import Project
from lakemill.secrets import Secrets
from lakemill.seeds import read_seeds
from lakemill.seeds.names import suggest
from lakemill.seeds.options import TABLE_OPTIONS
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Feed
from lakemill_sources.contract import SourceError


def onboard(
    project: Project,
    connection: str,
    domain: str,
    tables: Sequence[str] = (),
    *,
    options: Mapping[str, str] | None = None,
    keys: Sequence[str] = (),
    exploder: Callable[[Feed], Exploder] | None = None,
    dry_run: bool = False,
    progress: Callable[[str], None] = lambda name: None,
) -> Onboarded:
    """Add rows for the connection's objects that match `tables`, by default all.

    `options` and `keys` go in each new table's row, and the options apply to the sampling. `explode` among
    them needs `exploder`, which the command takes from the loader. `progress` is told each object's name.
    """
    connection, domain, options = connection.lower(), domain.lower(), options or {}
    merge = Merge(project, domain, f"connection {connection}")
    seeds = read_seeds(project, [domain] if domain in domain_names(project) else [])
    if not (found := seeds.connections.get(connection)):
        advice = suggest(connection, seeds.connections, "Add it to seeds/connections.csv.")
        raise UsageError(f'No connection named "{connection}". {advice}')
    known = [*TABLE_OPTIONS, *kind(found.kind).table_options]
    for name in options:
        if name not in known:
            raise UsageError(f'No option named "{name}" for a {found.kind} table. {suggest(name, known)}')
    if "explode" not in options:
        exploder = None
    elif not exploder:
        raise UsageError("To look inside arrays, run `lakemill onboard --options explode=...` in a terminal.")

    survey = Survey(project, found, domain, tables, options, progress, Secrets(project), exploder, merge)
    drafts = []
    for sample in survey.samples():
        try:
            drafts.append(draft(sample, kind(found.kind), keys))
        except SourceError as error:
            survey.fail(sample, error)
    merge.result.notes += survey.notes
    has_links = any(each.foreign_keys for each in drafts)
    around = seeds_around(project, domain, connection, merge.result.notes) if has_links else []
    Writer(merge, connection, [seeds, *around]).write(drafts, options, tables)
    merge.result.failures = survey.failures
    if not dry_run:
        merge.save()
    return merge.result
