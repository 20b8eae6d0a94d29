"""The jobs of a machine outside Databricks: it loads the tables that no job can, on their own schedules."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from lakemill.databricks.deploy import steps
from lakemill.databricks.deploy.deployer import start_job
from lakemill.databricks.deploy.launcher.task import PAUSE_SECONDS
from lakemill.databricks.deploy.layout import lay_out
from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.seeds import read_seeds
from lakemill.seeds.deployment import CONTINUOUS, MANUAL, read_deployment
from lakemill.seeds.names import suggest
from lakemill.warehouse.workspace import require_databricks

LOOK_SECONDS = 5
"""A short sleep follows the clock through a suspend or a correction."""


@dataclass(frozen=True)
class Chore:
    name: str
    schedule: str
    zone: ZoneInfo
    commands: steps.Commands
    domains: Sequence[str] = ()
    """Whose jobs it starts."""

    def due_after(self, moment: datetime) -> datetime:
        from croniter import croniter

        if self.schedule == CONTINUOUS:
            return moment + timedelta(seconds=PAUSE_SECONDS)
        due: datetime = croniter(self.schedule, moment.astimezone(self.zone)).get_next(datetime)
        return due


def plan_chores(project: Project, connections: Sequence[str] = ()) -> list[Chore]:
    """Of the connections named, or of all that are outside."""
    require_databricks(project)
    settings = read_deployment(project)
    layout, zone = lay_out(read_seeds(project), settings), ZoneInfo(settings.timezone)
    known = sorted({job.connection for job in layout.outside})
    if not known:
        raise UsageError(f"Jobs load every table of {project.target}, so nothing is left to run outside.")
    for name in connections:
        if name not in known:
            raise UsageError(f'No table of "{name}" is outside. {suggest(name, known)}')
    own = [job for job in layout.outside if job.connection in (connections or known)]
    chores = [
        Chore(job.key, job.schedule, zone, steps.ingest(job.tables), layout.started_by(job)) for job in own
    ]
    if keeping := [job for job in own if job.connection in layout.keeping]:
        # Each machine's backup would replace the other's.
        has_all = {job.connection for job in keeping} == layout.keeping
        if settings.backup and not has_all:
            raise UsageError(
                f"One backup must hold the files of {', '.join(sorted(layout.keeping))}. Run them together."
            )
        chores.append(
            Chore(steps.UPKEEP, settings.upkeep, zone, steps.upkeep(settings, project.target, backup=True))
        )
    return chores


def do_chore(project: Project, chore: Chore) -> bool:
    """Each command is a process of its own, so that a crash or a leak in one does not end the schedule."""
    print(f"[{datetime.now(chore.zone):%Y-%m-%d %H:%M:%S}] {chore.name}", flush=True)
    variables = os.environ | {"LAKEMILL_TARGET": project.target}
    statuses = [
        subprocess.call([sys.executable, "-Pm", "lakemill", *command], cwd=project.root, env=variables)
        for command in chore.commands
    ]
    # One table's failure must not hold up the others.
    for domain in chore.domains:
        try:
            print(f"Started {start_job(project, f'domain_{domain}')}", flush=True)
        except LakemillError as error:
            print(error, file=sys.stderr, flush=True)
            statuses.append(1)
    return not any(statuses)


def follow_schedules(
    project: Project, chores: Sequence[Chore], now: Callable[[], datetime] = lambda: datetime.now(UTC)
) -> None:
    """Until interrupted. Loads run at once, to make up for the time that the machine was off."""
    due = {
        chore.name: (chore.due_after(now()) if chore.name == steps.UPKEEP else now(), chore)
        for chore in chores
        if chore.schedule != MANUAL
    }
    if not due:
        raise UsageError("Every schedule here is manual. Use --once.")
    while True:
        moment, chore = min(due.values(), key=lambda pair: pair[0])
        if (wait := (moment - now()).total_seconds()) > 0:
            time.sleep(min(wait, LOOK_SECONDS))
        else:
            do_chore(project, chore)
            due[chore.name] = chore.due_after(now()), chore
