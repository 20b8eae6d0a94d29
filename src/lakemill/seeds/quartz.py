"""Five-field cron, as users write it, in the Quartz form that Databricks takes."""

from itertools import groupby
from typing import Any

from lakemill.seeds.cells import CellError
from lakemill.seeds.options import VALUES

DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def quartz(cron: str) -> str:
    """Days are written as names, since Quartz numbers Sunday 1 and cron numbers it 0."""
    from croniter import croniter

    VALUES["schedule"](cron)
    parsed = croniter(cron)
    minute, hour, day, month, weekday = (["*"] if "*" in field else field for field in parsed.expanded[:5])
    if (
        parsed.nth_weekday_of_month
        or "W" in "".join(cron.upper().split()[2:3])
        or ("l" in day and day != ["l"])
    ):
        raise CellError(f'"{cron}" uses #, L or W in a way that cannot be deployed. List the days instead.')
    if day != ["*"] and weekday != ["*"]:
        raise CellError(f'"{cron}" names days of both the month and the week. Databricks takes only one.')
    if weekday == ["*"]:
        return f"0 {_field(minute)} {_field(hour)} {_field(day)} {_field(month)} ?"
    names = ",".join(DAYS[int(number) % 7] for number in weekday)
    return f"0 {_field(minute)} {_field(hour)} ? {_field(month)} {names}"


def _field(values: list[Any]) -> str:
    if isinstance(values[0], str):
        return values[0].upper()
    runs = [[n for _, n in run] for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
