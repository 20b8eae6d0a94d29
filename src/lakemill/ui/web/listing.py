"""The project's tables, from the seeds, and how each stands, from the warehouse."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lakemill.project import Project
from lakemill.seeds.layout import MARTS, TABLES
from lakemill.seeds.models import model_files
from lakemill.seeds.reading import domain_names
from lakemill.seeds.sheet import read_sheet
from lakemill.warehouse import Warehouse

COUNTS_A_STATEMENT = 100
Key = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Listed:
    domain: str
    name: str
    kind: str
    """`table`, `mart`, or `model` for a hand-written one."""
    source: str
    description: str

    @property
    def schema(self) -> str:
        return f"{self.domain}_{'silver' if self.kind == 'table' else 'gold'}"


class Listing:
    """It reads the rows as typed, so that a domain with a mistake can still be opened and mended."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._known: dict[str, tuple[object, dict[str, Listed]]] = {}

    def all(self) -> list[Listed]:
        return [table for domain in domain_names(self.project) for table in self.of(domain).values()]

    def of(self, domain: str) -> dict[str, Listed]:
        root = self.project.root
        paths = root / TABLES.path(domain), root / MARTS.path(domain), root / "models" / domain
        stamp = [
            (found.st_mtime_ns, found.st_size) for path in paths if path.exists() and (found := path.stat())
        ]
        if domain not in self._known or self._known[domain][0] != stamp:
            self._known[domain] = (
                stamp,
                dict(sorted({table.name: table for table in self._read(domain)}.items())),
            )
        return self._known[domain][1]

    def _read(self, domain: str) -> Iterable[Listed]:
        root = self.project.root
        for file, is_generated in model_files(root, domain):
            if not is_generated:
                name = file.rpartition("/")[2].rpartition(".")[0].removeprefix(f"{domain}__")
                yield Listed(domain, name, "model", file, "")
        for row in read_sheet(root, MARTS.path(domain), MARTS).rows:
            if row["kind"].lower() == "from":
                yield Listed(domain, row["mart"].lower(), "mart", row["expression"], row["description"])
        for row in reversed(read_sheet(root, TABLES.path(domain), TABLES).rows):
            source = f"{row['connection']}: {row['object']}"
            yield Listed(domain, row["table"].lower(), "table", source, row["description"])


def states(warehouse: Warehouse | None) -> dict[Key, dict[str, Any]]:
    """By domain and table: `status`, `message`, `built_at` and `quarantined`."""
    if warehouse is None or "builds" not in (present := warehouse.tables("ops")):
        return {}
    found: dict[Key, dict[str, Any]] = {}

    def note(sql: str) -> None:
        for row in warehouse.rows(sql):
            found.setdefault((row.pop("domain"), row.pop("table_name")), {}).update(row)

    def latest(table: str, order: str, more: str = "") -> str:
        rank = f"rank() over (partition by domain, table_name{more} order by {order} desc)"
        return f"from (select *, {rank} as age from ops.{table}) as entries where age = 1"

    note(f"select domain, table_name, built_at, 'ok' as status {latest('builds', 'build')}")
    if "validations" in present:
        note(
            f"select domain, table_name, 'invalid' as status, min(concat(rule, ': ', message)) as message"
            f" {latest('validations', 'validated_at')}"
            " and (outcome = 'error' or outcome = 'failed' and action = 'fail') group by domain, table_name"
        )
    failed = "select domain, table_name, status, message"
    note(f"{failed} {latest('builds', 'build')} and status = 'failed'")
    note(f"{failed} {latest('loads', 'load', ', source')} and status in ('failed', 'held') order by source")
    for (schema, name), count in count_rows(warehouse, _quarantines(warehouse)).items():
        found.setdefault((schema.removesuffix("_quarantine"), name), {})["quarantined"] = count
    return found


def _quarantines(warehouse: Warehouse) -> list[Key]:
    return warehouse.may_hold_rows(key for key in every_table(warehouse) if key[0].endswith("_quarantine"))


def every_table(warehouse: Warehouse | None) -> set[Key]:
    """In one statement. DuckDB reads its whole catalogue to list any one schema."""
    query = "select table_schema, table_name from information_schema.tables"
    return {(row["table_schema"], row["table_name"]) for row in (warehouse.rows(query) if warehouse else ())}


def count_rows(warehouse: Warehouse, tables: Sequence[Key]) -> dict[Key, int]:
    counts: dict[Key, int] = {}
    for start in range(0, len(tables), COUNTS_A_STATEMENT):
        selects = [
            f"select {start + number} as position, count(*) as n from {warehouse.table(*table)}"
            for number, table in enumerate(tables[start : start + COUNTS_A_STATEMENT])
        ]
        counts |= {tables[row["position"]]: row["n"] for row in warehouse.rows(" union all ".join(selects))}
    return counts


def past_runs(warehouse: Warehouse | None) -> list[dict[str, Any]]:
    if warehouse is None or not warehouse.columns("ops", "runs"):
        return []
    return warehouse.rows("select * from ops.runs order by started_at desc, run_id limit 50")
