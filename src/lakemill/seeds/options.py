"""The options that every kind of connection, and every mart, takes. Each has one sentence of help."""

from collections.abc import Callable, Mapping
from zoneinfo import ZoneInfo, available_timezones

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.names import suggest
from lakemill.seeds.publishing import read_copy_name, read_destinations
from lakemill.seeds.sheet import Row
from lakemill.seeds.sql import read_row_expression

CONNECTION_OPTIONS = {"timezone": "Places zoneless times when they meet instants. The default is UTC."}
TABLE_OPTIONS = {
    "source": "The value of `_source`. The default is the connection's name.",
    "columns": "`listed` publishes only the columns of the columns seed. The default is `all`.",
    "deleted_when": "SQL over published names that marks a row as deleted.",
    "untracked": "Columns whose changes open no scd2 version.",
    "partial": "When true, a null leaves the column as it was.",
    "explode": "The path of an array whose items become rows.",
    "schedule": "When to load it, as a cron expression.",
    "retention": "How long bronze keeps superseded changes, such as 2y.",
    "shrink": "`allow` lets a full load shrink the table by any amount.",
}
MART_OPTIONS = {
    "materialized": "`table` (the default) or `view`.",
    "publish": "Copies to keep: `parquet`, `delta`, `csv` or `sql`, each with an optional `:connection`.",
    "publish_as": "The name of the copies. The default is the mart's, with its domain.",
    "time": "The column that copies are sorted by, and that the report API takes windows of.",
}
"""Those of a mart's `from` row."""
JOIN_OPTIONS: dict[str, str] = {}


def choice(*allowed: str) -> Callable[[str], str]:
    def parse(cell: str) -> str:
        if cell.lower() not in allowed:
            raise CellError(f'"{cell}" is not understood. {suggest(cell.lower(), allowed)}')
        return cell.lower()

    return parse


def timezone(cell: str) -> None:
    try:
        ZoneInfo(cell)
    except (KeyError, ValueError, OSError):
        advice = suggest(cell, available_timezones(), "Use a name such as Europe/Berlin.")
        raise CellError(f'no time zone named "{cell}". {advice}') from None


def _cron(cell: str) -> None:
    from croniter import CroniterBadDateError, croniter

    if len(cell.split()) not in (1, 5) or not croniter.is_valid(cell):
        raise CellError(f'"{cell}" is not a cron expression. Write five fields, such as 0 6 * * *.')
    try:
        croniter(cell).get_next()
    except CroniterBadDateError:
        raise CellError(f'"{cell}" names a day that never comes. Check its day and month.') from None


VALUES: dict[str, Callable[[str], object]] = {
    "timezone": timezone,
    "columns": choice("listed", "all"),
    "partial": cells.flag,
    "deleted_when": read_row_expression,
    "schedule": _cron,
    "retention": cells.duration,
    "shrink": choice("allow"),
    "materialized": choice("table", "view"),
    "publish": read_destinations,
    "publish_as": read_copy_name,
}
"""How to check an option's value. A check that returns text gives the value's plain spelling."""


def read_options(row: Row, common: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """The row's options. `own` are those of its kind, which checks their values itself."""
    if not row["options"]:
        return {}
    found: dict[str, str] = row.parse("options", cells.options, {})
    for name, value in found.items():
        if name not in common and name not in own:
            row.refuse(f'no option named "{name}" here. {suggest(name, [*common, *own])}')
        elif name in common and name in VALUES:
            try:
                if isinstance(plain := VALUES[name](value), str):
                    found[name] = plain
            except CellError as error:
                row.refuse(f"option {name}: {error}")
    return found
