"""Run-time values in a feed's `where`, such as `${today - 30d}`."""

import re
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from lakemill.seeds.cells import duration
from lakemill.seeds.records import Feed
from lakemill_sources.contract import SourceError

_VALUE = re.compile(r"\$\{([^}]*)\}")
_MOMENT = re.compile(r"\s*(today|now)\s*(?:([-+])\s*(\w+)\s*)?", re.IGNORECASE)


def filled_in(feed: Feed) -> str:
    """The filter, with each value as a quoted date or time in the connection's zone."""
    if "${" not in feed.where:
        return feed.where
    now = datetime.now(UTC).astimezone(ZoneInfo(feed.connection.options.get("timezone", "UTC")))

    def fill(found: re.Match[str]) -> str:
        text = _moment(found[1], now)
        in_quotes = feed.where.count("'", 0, found.start()) % 2
        return text if in_quotes else f"'{text}'"

    return _VALUE.sub(fill, feed.where)


def _moment(text: str, now: datetime) -> str:
    parts = _MOMENT.fullmatch(text)
    if not parts:
        raise SourceError(f"`where` holds ${{{text}}}. Write ${{today}}, ${{now}} or, say, ${{today - 30d}}.")
    shift = duration(parts[3]) if parts[3] else timedelta()
    shift = -shift if parts[2] == "-" else shift
    if parts[1].lower() == "now":
        return f"{(now.astimezone(UTC) + shift).astimezone(now.tzinfo):%Y-%m-%d %H:%M:%S}"
    moment = datetime.combine(now.date(), time()) + shift
    return str(moment.date() if moment.time() == time() else moment)
