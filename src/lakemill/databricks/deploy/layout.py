"""Which job loads which table, and when."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from lakemill.errors import UsageError
from lakemill.kinds import kind_of
from lakemill.kinds._managed import is_managed
from lakemill.seeds.cells import CellError
from lakemill.seeds.deployment import CONTINUOUS, FILE, MANUAL, Deployment
from lakemill.seeds.names import matches, suggest
from lakemill.seeds.quartz import quartz
from lakemill.seeds.records import Feed, Seeds, Table


@dataclass
class SourceJob:
    """The tables of one connection that share a schedule."""

    key: str
    connection: str
    schedule: str
    tables: list[Table] = field(default_factory=list)

    @property
    def domains(self) -> list[str]:
        return sorted({table.domain for table in self.tables})


@dataclass(frozen=True)
class Layout:
    sources: list[SourceJob]
    domains: dict[str, str]
    """Each domain's own schedule. `manual` where its sources' jobs start it."""
    outside: list[SourceJob]
    """What a machine of the team's own loads."""
    keeping: set[str]
    """The connections of `outside` that keep files on that machine."""
    waiting: set[str]
    """The domains that are built when a source has loaded."""
    schedules: dict[str, str]
    """By model, for every active table."""

    def started_by(self, job: SourceJob) -> list[str]:
        return [name for name in job.domains if name in self.waiting and job.schedule != CONTINUOUS]


def active_feeds(table: Table) -> list[Feed]:
    return [feed for feed in table.feeds if feed.active]


def lay_out(seeds: Seeds, settings: Deployment) -> Layout:
    _check_names(seeds, settings)
    jobs: dict[str, SourceJob] = {}
    outside: dict[str, SourceJob] = {}
    keeping, schedules = set(), {}
    tables = [table for domain in seeds.domains.values() for table in domain.tables.values() if table.active]
    readers = Counter(_object(feed) for table in tables for feed in active_feeds(table))
    for table in tables:
        # Loads are numbered per table, so all the feeds of one table run in one job.
        feeds = active_feeds(table)
        first = feeds[0].connection.name
        usual = settings.schedules.get(first, settings.schedule)
        schedule = schedules[table.model] = _own_schedule(feeds) or usual
        suffix = "" if schedule == usual else "_" + hashlib.sha256(schedule.encode()).hexdigest()[:6]
        job = SourceJob(f"source_{first}{suffix}", first, schedule)
        if keeps := any(kind_of(feed).needs_store(feed, readers[_object(feed)]) for feed in feeds):
            keeping.add(first)
        if keeps or any(feed.connection.name in settings.outside for feed in feeds):
            if managed := next(filter(is_managed, feeds), None):
                raise UsageError(
                    f"{managed.place}: Databricks reads this feed, so it cannot also be outside."
                )
            outside.setdefault(job.key, job).tables.append(table)
            continue
        if schedule == CONTINUOUS and any(map(is_managed, feeds)):
            raise UsageError(
                f"{FILE}: Lakeflow reads a database on a schedule. Give {first} a cron expression."
            )
        jobs.setdefault(job.key, job).tables.append(table)
    sources, others = ([each[key] for key in sorted(each)] for each in (jobs, outside))
    domains = {name: _domain_schedule(name, sources, others, settings) for name in seeds.domains}
    waiting = {
        name
        for name, schedule in domains.items()
        if schedule == MANUAL or (schedule != CONTINUOUS and f"domain_{name}" not in settings.schedules)
    }
    return Layout(sources, domains, others, keeping, waiting, schedules)


def _object(feed: Feed) -> tuple[str, str]:
    return feed.connection.name, feed.object.lower()


def _own_schedule(feeds: list[Feed]) -> str:
    given = {" ".join(feed.options["schedule"].split()) for feed in feeds if "schedule" in feed.options}
    try:
        if len(given) > 1:
            raise CellError("the rows of one table load together. Give them one schedule.")
        for schedule in given:
            quartz(schedule)
    except CellError as error:
        raise UsageError(f"{feeds[0].place}: option schedule: {error}") from None
    return next(iter(given), "")


def _domain_schedule(
    name: str, sources: list[SourceJob], outside: list[SourceJob], settings: Deployment
) -> str:
    feeding = [job.schedule for job in sources if name in job.domains]
    unseen = [job.schedule for job in outside if name in job.domains]
    if own := settings.schedules.get(f"domain_{name}"):
        return own
    if CONTINUOUS in feeding + unseen:
        return CONTINUOUS
    return unseen[0] if unseen else MANUAL if feeding else settings.schedule


def _check_names(seeds: Seeds, settings: Deployment) -> None:
    jobs = [*seeds.connections, *(f"domain_{name}" for name in seeds.domains)]
    tables = [f"{domain.name}.{name}" for domain in seeds.domains.values() for name in domain.tables]
    for setting, given, known in (
        ("outside", settings.outside, list(seeds.connections)),
        ("schedules", list(settings.schedules), jobs),
        ("silence", list(settings.silence), tables),
    ):
        for name in given:
            if not any(matches(name, each) for each in known) if setting == "silence" else name not in known:
                raise UsageError(f'{FILE}: {setting}: nothing is named "{name}". {suggest(name, known)}')
