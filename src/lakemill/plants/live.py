"""How each site is doing now, read from where its records land and not from silver, which waits for a run."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import Any

from lakemill.plants.landing import LONGEST_WINDOW, LOOK_BACK, Landing, folder_landing, table_landing
from lakemill.plants.seeds import Site, read_sites
from lakemill.project import Project
from lakemill.warehouse import connect, traits
from lakemill_sources.edge.config import FolderSink
from lakemill_sources.edge.records import SECOND

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
POINTS = 60
GAPS_SHOWN = 50
ALERTS = ("silent", "disconnected", "stalled")


@dataclass(frozen=True)
class TagView:
    tag: str
    unit: str
    description: str
    time: datetime | None = None
    value: float | None = None
    text: str | None = None
    quality: str | None = None
    series: tuple[tuple[datetime, float], ...] = ()
    """Averages of good readings, in up to `POINTS` equal steps of the window."""
    breaks: tuple[datetime, ...] = ()
    """The times in `series` that follow an outage, to which no line should be drawn."""


@dataclass(frozen=True)
class GapView:
    tag: str
    start: datetime
    end: datetime
    reason: str
    filled: bool
    recovered: int


@dataclass(frozen=True)
class SiteView:
    site: str
    description: str
    state: str
    """`live`, one of `ALERTS`, or `unknown` when this target cannot see the site's sink."""
    note: str = ""
    """Why it is not live, or what its agent complains of."""
    last_heard: datetime | None = None
    last_reading: datetime | None = None
    silent_seconds: float | None = None
    """Since `last_heard`."""
    rate: float = 0
    """Readings a second, over the last minute or so. Zero unless it is live."""
    unfilled_gaps: int = 0
    gaps: tuple[GapView, ...] = ()
    """Of the last two days: the unfilled ones first, then the newest."""
    tags: tuple[TagView, ...] = ()
    now: datetime | None = None


def operations(
    project: Project, *, window: timedelta = timedelta(minutes=10), now: datetime | None = None
) -> list[SiteView]:
    """Every active site. `window` is the length of each tag's series, from a minute to an hour."""
    moment = ((now or datetime.now(UTC)) - EPOCH) // MICROSECOND
    span = min(max(window // MICROSECOND, 60 * SECOND), LONGEST_WINDOW)
    views, warehouse = [], None
    with ExitStack() as stack:
        for site in read_sites(project).values():
            sink = site.agent.sink
            if isinstance(sink, FolderSink):
                with folder_landing(sink.path / site.name, moment) as landing:
                    views.append(view(site, landing, moment, span))
            elif not traits(project).has_workspace:
                note = "its records are in Databricks. Choose that target"
                views.append(SiteView(site.name, site.description, "unknown", note))
            else:
                warehouse = warehouse or stack.enter_context(connect(project, read_only=True))
                views.append(view(site, table_landing(warehouse, sink.table, site.name), moment, span))
    return views


def view(site: Site, landing: Landing, now: int, span: int) -> SiteView:
    def rows(sql: str) -> list[dict[str, Any]]:
        return landing.rows(f"with records as ({landing.records}) {sql}")

    latest = rows(
        """
        select * from (
            select *, row_number() over (partition by kind, tag, server order by source_time desc, id) as n
            from records where kind in ('reading', 'heartbeat')
        ) as ranked where n = 1
        """
    )
    step = span // POINTS
    steps = rows(
        f"""
        select tag, source_time - source_time % {step} as step, count(distinct id) as readings,
            avg(case when quality = 'good' then value end) as value
        from records where kind = 'reading' and source_time > {now - span} and source_time <= {now}
        group by 1, 2 order by 1, 2
        """
    )
    gaps = rows(
        f"""
        select *, sum(case when filled then 0 else 1 end) over () as unfilled from (
            select distinct * from records where kind = 'gap' and end_time >= {now - LOOK_BACK}
        ) as gaps order by filled, end_time desc, tag limit {GAPS_SHOWN}
        """
    )
    readings = {row["tag"]: row for row in latest if row["kind"] == "reading"}
    servers = {server.name for server in site.agent.servers}
    beats = [row for row in latest if row["kind"] == "heartbeat" and row["server"] in servers]
    # A device whose clock runs ahead must not keep a dead site looking alive.
    times = [row["source_time"] for row in readings.values() if row["source_time"] <= now + 60 * SECOND]
    times += [step["step"] for step in steps]
    read = max(times, default=None)
    heard = max([*times, *(beat["source_time"] for beat in beats)], default=None)
    state, note = _state(site, beats, heard, read, now)
    since = now - int((60 + site.agent.sink.flush_seconds) * SECOND)
    return SiteView(
        site.name,
        site.description,
        state,
        note,
        last_heard=None if heard is None else _instant(heard),
        last_reading=None if read is None else _instant(read),
        silent_seconds=None if heard is None else max(0, now - heard) / SECOND,
        rate=_rate(steps, since, heard or now) if state == "live" else 0,
        unfilled_gaps=int(gaps[0]["unfilled"]) if gaps else 0,
        gaps=tuple(map(_gap, gaps)),
        tags=_tags(site, readings, steps, gaps, step),
        now=_instant(now),
    )


def _instant(time: int) -> datetime:
    return EPOCH + time * MICROSECOND


def _state(site: Site, beats: list[dict], heard: int | None, read: int | None, now: int) -> tuple[str, str]:
    since = now - site.silent_after // MICROSECOND
    complaints = "; ".join(dict.fromkeys(beat["value_text"] for beat in beats if beat["value_text"]))
    if heard is None:
        return "silent", "nothing has ever arrived"
    if heard < since:
        return "silent", "nothing arrives. The agent, its machine or its uplink is down"
    if any(beat["quality"] == "bad" for beat in beats):
        return "disconnected", complaints or "the agent cannot reach its server"
    if read is None or read < since:
        return "stalled", complaints or "the agent is connected, but no tag changes"
    return "live", complaints


def _rate(steps: list[dict], since: int, heard: int) -> float:
    recent = [step for step in steps if step["step"] >= since]
    if not recent:
        return 0
    seconds = (heard - min(step["step"] for step in recent)) / SECOND
    return round(sum(step["readings"] for step in recent) / max(seconds, 1), 2)


def _gap(row: dict) -> GapView:
    start, end = _instant(row["source_time"]), _instant(row["end_time"])
    return GapView(row["tag"], start, end, row["status"], row["filled"], int(row["value"]))


def _tags(
    site: Site, readings: dict[str, dict], steps: list[dict], gaps: list[dict], width: int
) -> tuple[TagView, ...]:
    series: dict[str, list[dict]] = {}
    for step in steps:
        series.setdefault(step["tag"], []).append(step)
    # A tag that does not change sends nothing, so only the whole site's silence is an outage.
    heard = sorted({step["step"] for step in steps})
    usual = median_low([after - before for before, after in pairwise(heard)] or [width])
    longest = max(min(site.silent_after // MICROSECOND, 3 * usual), width)
    silences = [(before, after) for before, after in pairwise(heard) if after - before > longest]
    views = []
    for tag, label in site.labels.items():
        points = [step for step in series.get(tag, ()) if step["value"] is not None]
        outages = silences + [
            (g["source_time"], g["end_time"]) for g in gaps if g["tag"] == tag and not g["filled"]
        ]
        outages += [(step["step"], step["step"]) for step in series.get(tag, ()) if step["value"] is None]
        breaks = tuple(
            _instant(after["step"])
            for before, after in pairwise(points)
            if any(start < after["step"] and end > before["step"] for start, end in outages)
        )
        shown = TagView(
            tag, *label, series=tuple((_instant(p["step"]), p["value"]) for p in points), breaks=breaks
        )
        if last := readings.get(tag):
            time = _instant(last["source_time"])
            shown = replace(
                shown, time=time, value=last["value"], text=last["value_text"], quality=last["quality"]
            )
        views.append(shown)
    return tuple(views)
