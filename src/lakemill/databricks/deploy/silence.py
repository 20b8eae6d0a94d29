"""The query behind a domain's alert: which of its tables have not been heard from in time."""

from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise

from lakemill.databricks.deploy.layout import Layout, active_feeds
from lakemill.kinds import kind_of
from lakemill.seeds.cells import duration
from lakemill.seeds.deployment import CONTINUOUS, MANUAL, Deployment
from lakemill.seeds.names import matches
from lakemill.seeds.records import Domain, Table

SHORTEST = timedelta(hours=1)
QUIET_STREAM = timedelta(days=1)


def silence_query(catalog: str, domain: Domain, layout: Layout, settings: Deployment) -> str:
    """Blank when no table is watched. A table that has never loaded is silent too."""
    watched = [
        f"('{table.name}', {int(limit[0].total_seconds())}, {str(limit[1]).lower()})"
        for table in domain.tables.values()
        if table.active and (limit := _limit(table, layout.schedules[table.model], settings))
    ]
    if not watched:
        return ""
    listed = ",\n    ".join(watched)
    return f"""\
select watched.table_name, max(loads.loaded_at) as last_heard
from (values
    {listed}
) as watched (table_name, seconds, needs_rows)
left join `{catalog.replace("`", "``")}`.ops.loads as loads
    on loads.domain = '{domain.name}' and loads.table_name = watched.table_name
    and loads.status in ('loaded', 'unchanged')
    and (not watched.needs_rows or loads.rows_added + loads.rows_retracted > 0)
group by watched.table_name, watched.seconds
having coalesce(unix_seconds(max(loads.loaded_at)), 0)
    < unix_timestamp(current_timestamp()) - watched.seconds
"""


def _limit(table: Table, schedule: str, settings: Deployment) -> tuple[timedelta, bool] | None:
    """How long it may be silent, and whether only new rows count. A list of countries rarely has any."""
    name = f"{table.domain}.{table.name}"
    if given := [value for pattern, value in settings.silence.items() if matches(pattern, name)]:
        return None if given[-1] == "never" else (duration(given[-1]), True)
    if schedule == MANUAL:
        return None
    span = max(SHORTEST, timedelta() if schedule == CONTINUOUS else 2 * _longest_gap(schedule))
    is_stream = any(kind_of(feed).is_stream for feed in active_feeds(table))
    return (max(span, QUIET_STREAM), True) if is_stream else (span, False)


@cache
def _longest_gap(cron: str) -> timedelta:
    """From a fixed day, so that the alert does not change from one deployment to the next."""
    from croniter import croniter

    start = datetime(2024, 1, 1, tzinfo=UTC)
    clock = croniter(cron, start)
    gaps = [later - first for first, later in pairwise(clock.get_next(datetime) for _ in range(200))]
    # A schedule that fires every minute of office hours has its long gaps far past those 200.
    for days in range(0, 62):
        clock.set_current(start + timedelta(days=days, seconds=-1), force=True)
        following = clock.get_next(datetime)
        gaps.append(following - clock.get_prev(datetime))
    return max(gaps)
