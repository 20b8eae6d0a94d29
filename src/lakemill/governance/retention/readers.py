"""How far back the marts and models that read a table's history look."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from lakemill.project import Project
from lakemill.seeds.records import Mart, MartRow, Seeds, Table
from lakemill.warehouse import Warehouse

ALWAYS = datetime(1, 1, 2, tzinfo=UTC)
# A fact's time may have no zone, and is then placed in its connection's.
ANY_ZONE = timedelta(days=1)


@dataclass(frozen=True)
class Readers:
    names: tuple[str, ...]
    since: datetime
    """They may use any version that was valid at this time or later."""


def history_readers(project: Project, warehouse: Warehouse, seeds: Seeds, table: Table) -> Readers | None:
    """`seeds` must hold every domain."""
    if table.history != "scd2":
        return None
    found = dict.fromkeys(_hand_written(project, seeds, table), ALWAYS)
    for mart in (mart for domain in seeds.domains.values() for mart in domain.marts.values()):
        for row in (row for row in mart.rows if _model(mart, row) == table.model):
            name = f"{mart.domain}.{mart.name}"
            if row.options.get("history", "").lower() == "all":
                found[name] = ALWAYS
            elif row.as_of and not row.valid_from:
                since = _earliest_fact(warehouse, seeds, mart, row.as_of)
                found[name] = min(since, found.get(name, since))
    return Readers(tuple(sorted(found)), min(found.values())) if found else None


def _model(mart: Mart, row: MartRow) -> str:
    domain, _, name = row.expression.strip().lower().rpartition(".")
    return f"{domain or mart.domain}__{name}" if row.kind in ("from", "join", "union") else ""


def _earliest_fact(warehouse: Warehouse, seeds: Seeds, mart: Mart, as_of: str) -> datetime:
    """Known when `as_of` is a time column of a silver table that is up to date."""
    alias, _, column = as_of.strip().lower().rpartition(".")
    rows = [row for row in mart.rows if _model(mart, row) and (not alias or row.name.lower() == alias)]
    times = []
    for domain, _, name in (_model(mart, row).partition("__") for row in rows):
        if domain not in seeds.domains or name not in seeds.domains[domain].tables:
            return ALWAYS
        if not (type_ := warehouse.columns(f"{domain}_silver", name).get(column)):
            continue
        if type_ not in ("date", "timestamp", "timestamptz") or _has_unbuilt_loads(warehouse, domain, name):
            return ALWAYS
        facts = warehouse.table(f"{domain}_silver", name)
        times.append(
            warehouse.rows(f"select min({warehouse.quote(column)}) as first from {facts}")[0]["first"]
        )
    if not times or None in times or any(row.kind == "union" for row in mart.rows):
        return ALWAYS
    return max(min(map(_instant, times)), ALWAYS + ANY_ZONE) - ANY_ZONE


def _instant(moment: date) -> datetime:
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _has_unbuilt_loads(warehouse: Warehouse, domain: str, name: str) -> bool:
    own = "domain = ? and table_name = ?"
    return bool(
        warehouse.rows(
            f"select load from ops.loads where {own} and status = 'loaded' and not coalesce(loaded_at <="
            f" (select max(built_at) from ops.builds where {own} and status = 'built'), false) limit 1",
            [domain, name] * 2,
        )
    )


def _hand_written(project: Project, seeds: Seeds, table: Table) -> list[str]:
    """The models that name the table, unless they plainly want only its current rows."""
    generated = {each.model for domain in seeds.domains.values() for each in domain.defined}
    named = re.compile(rf"""["']{table.model}["']""")
    found = []
    for file in sorted((project.root / "models").rglob("*")):
        if file.suffix in (".sql", ".py") and file.stem not in generated:
            text = file.read_text("utf-8", "replace").lower()
            is_current = re.search(r"(where|and)\s+(\w+\.)?_is_current", text) and "_valid_" not in text
            if named.search(text) and not is_current:
                found.append(file.stem.replace("__", ".", 1))
    return found
