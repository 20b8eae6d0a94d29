"""`ops.publications`: one row for each attempt to write a copy."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from lakemill.pipeline.publish.outcome import Published
from lakemill.project import Project
from lakemill.warehouse import Warehouse, ops

Key = tuple[str, str, str]
"""A copy's domain, mart and location."""


def last_published(warehouse: Warehouse, domains: Collection[str]) -> dict[Key, dict[str, Any]]:
    ops.prepare(warehouse)
    ops.ensure(warehouse, "publications")
    return _latest(warehouse, _among(warehouse, domains))


def every_copy(warehouse: Warehouse) -> dict[Key, dict[str, Any]]:
    return _latest(warehouse, "true") if warehouse.columns("ops", "publications") else {}


def may_remain(project: Project, copy: Mapping[str, Any]) -> bool:
    """Only a copy on disk can be seen to be gone, once the seeds no longer say how to reach it."""
    is_on_disk = copy["format"] != "sql" and "://" not in copy["location"]
    return not is_on_disk or (project.root / copy["location"]).exists()


def _latest(warehouse: Warehouse, condition: str) -> dict[Key, dict[str, Any]]:
    rows = warehouse.rows(
        "select domain, table_name, location, format, version from ("
        " select *, row_number() over (partition by domain, table_name, location"
        " order by published_at desc) as age"
        f" from ops.publications where status = 'published' and {condition}"
        ") as copies where age = 1 order by domain, table_name, location"
    )
    return {(row["domain"], row["table_name"], row["location"]): row for row in rows}


def build_marks(warehouse: Warehouse, domains: Collection[str]) -> dict[str, str]:
    """By model, a text that changes with each build that had work."""
    rows = warehouse.rows(
        "select domain, table_name, count(*) as builds, cast(max(built_at) as string) as built_at"
        f" from ops.builds where status <> 'failed' and {_among(warehouse, domains)}"
        " group by domain, table_name"
    )
    return {f"{row['domain']}__{row['table_name']}": f"{row['builds']} {row['built_at']}" for row in rows}


def record(
    warehouse: Warehouse, copies: Sequence[Published], versions: Mapping[str, str], run_id: str
) -> None:
    rows = []
    for copy in copies:
        version = versions[f"{copy.domain}__{copy.table}"]
        facts = (copy.format, copy.location, copy.status, copy.rows, version, copy.message or None)
        values = (copy.domain, copy.table, run_id, datetime.now(UTC), *facts)
        rows.append(dict(zip(ops.TABLES["publications"].columns, values, strict=True)))
    warehouse.insert("ops", "publications", rows)


def _among(warehouse: Warehouse, domains: Collection[str]) -> str:
    return f"domain in ({', '.join(map(warehouse.literal, sorted(domains)))})"
