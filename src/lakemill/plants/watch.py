"""The query behind the Databricks alert on plant sites. It judges them as `live.py` does."""

from collections import defaultdict

from lakemill.plants.seeds import read_sites
from lakemill.project import Project
from lakemill_sources.edge.config import ZerobusSink

NOW = "unix_timestamp(current_timestamp())"


def trouble_query(project: Project) -> str:
    """One row for each site in trouble. Blank when no site sends to Databricks."""
    tables: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for site in read_sites(project).values():
        if isinstance(sink := site.agent.sink, ZerobusSink):
            # The configuration allows only letters, digits, _ and - in these names.
            tables[sink.table].append((site.name, int(site.silent_after.total_seconds())))
    return "union all\n".join(_of_table(table, sites) for table, sites in sorted(tables.items()))


def _of_table(table: str, sites: list[tuple[str, int]]) -> str:
    listed = ", ".join(f"('{name}', {seconds})" for name, seconds in sites)
    name = ".".join(f"`{part}`" for part in table.split("."))
    # The constant bound lets Delta skip old files. A device whose clock runs ahead proves no life.
    return f"""\
select site, state from (
    select watched.site, case
        when count(latest.kind) = 0 then 'silent'
        when count(case when latest.kind = 'heartbeat' and latest.quality = 'bad' then 1 end) > 0
            then 'disconnected'
        when count(case when latest.kind = 'reading' then 1 end) = 0 then 'stalled'
    end as state
    from (values {listed}) as watched (site, seconds)
    left join (
        select site, kind, max(source_time) as heard, max_by(quality, source_time) as quality
        from {name}
        where kind in ('reading', 'heartbeat')
            and source_time >= current_timestamp() - interval {max(s for _, s in sites)} second
            and source_time <= current_timestamp() + interval 60 second
        group by site, kind, server
    ) as latest on latest.site = watched.site and unix_seconds(latest.heard) >= {NOW} - watched.seconds
    group by watched.site
) as states where state is not null
"""
