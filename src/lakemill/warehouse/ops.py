"""Every bookkeeping table, and what retention, erasure, backup and a rename must know of it.

`docs/warehouse.md` says what each column means. To add a table or a column, declare it here: `prepare` and
`ensure` bring it into older warehouses. `FORMAT` rises only when an older lakemill would misread the tables.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from lakemill.warehouse.base import Warehouse, WarehouseError

FORMAT = 1
# Unity Catalog has no way to withhold one table from those who may read its schema.
PRIVATE = "ops_private"


@dataclass(frozen=True)
class OpsTable:
    columns: Mapping[str, str]
    about: Literal["", "table", "model"] = ""
    """How a row names its table: in `domain` and `table_name`, or in `model`. A rename moves such rows."""
    time: str = ""
    """The column that says when a row was written."""
    expires: str = ""
    """The condition of the rows that retention removes once they are old. Blank for a lasting record."""
    keeps_latest: str = ""
    """The groups whose latest rows never expire, since the next run goes on from them."""
    quotes: Mapping[str, str] = field(default_factory=dict)
    """The columns that may quote values, each with the condition of the rows in which it may."""
    apart_by: str = ""
    """For a table whose rows many jobs change at once: the column in which they differ."""
    is_core: bool = False
    """`prepare` makes it. The others wait for their writer's `ensure`."""
    schema: str = "ops"

    @property
    def model(self) -> str:
        """SQL for the model that a row is about, if rows are about one."""
        return {"table": "domain || '__' || table_name", "model": "model", "": ""}[self.about]

    def is_about(self, warehouse: Warehouse, models: Iterable[str]) -> str:
        return f"{self.model} in ({', '.join(map(warehouse.literal, sorted(models))) or 'null'})"


TABLES = {
    "loads": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "source": "text",
            "load": "integer",
            "run_id": "text",
            "loaded_at": "timestamptz",
            "status": "text",
            "rows_read": "integer",
            "rows_added": "integer",
            "rows_retracted": "integer",
            "position": "json",
            "columns": "json",
            "message": "text",
        },
        about="table",
        time="loaded_at",
        # The others say what bronze holds.
        expires="status in ('unchanged', 'held', 'failed') and columns is null",
        keeps_latest="domain, table_name, source, status, position is null",
        quotes={"message": "status in ('held', 'failed')"},
        apart_by="domain",
        is_core=True,
    ),
    "drift": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "source": "text",
            "load": "integer",
            "run_id": "text",
            "seen_at": "timestamptz",
            "column_name": "text",
            "change": "text",
            "old_type": "text",
            "new_type": "text",
        },
        about="table",
        time="seen_at",
        # Rules do not apply to rows from before their column came.
        expires="change = 'retyped'",
        is_core=True,
    ),
    "builds": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "build": "integer",
            "run_id": "text",
            "built_at": "timestamptz",
            "layer": "text",
            "status": "text",
            "reason": "text",
            "rows_read": "integer",
            "applied": "integer",
            "quarantined": "integer",
            "dropped": "integer",
            "duplicate": "integer",
            "superseded": "integer",
            "rules": "json",
            "state": "json",
            "message": "text",
        },
        about="table",
        time="built_at",
        expires="true",
        keeps_latest="domain, table_name, status",
        quotes={"message": "status <> 'built'"},
        is_core=True,
    ),
    "rule_sets": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "build": "integer",
            "recorded_at": "timestamptz",
            "version": "text",
            "rules": "json",
        },
        about="table",
        time="recorded_at",
        is_core=True,
    ),
    "violations": OpsTable(
        {
            "model": "text",
            "_row": "integer",
            "rules": "list",
            "is_latest": "boolean",
            "is_unpublished": "boolean",
        },
        about="model",
        apart_by="model",
        is_core=True,
    ),
    "validations": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "run_id": "text",
            "validated_at": "timestamptz",
            "suite": "text",
            "rule": "text",
            "expectation": "text",
            "column_name": "text",
            "action": "text",
            "outcome": "text",
            "observed": "text",
            "message": "text",
            "fingerprint": "text",
            "build": "integer",
        },
        about="table",
        time="validated_at",
        expires="true",
        # The last count that passed is the baseline of `row_count_change`.
        keeps_latest="domain, table_name,"
        " case when rule like 'row_count_change %' and outcome = 'passed' then rule end",
        quotes=dict.fromkeys(
            ("observed", "message"), "not (rule like 'row_count%' or rule like 'freshness%')"
        ),
    ),
    "publications": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "run_id": "text",
            "published_at": "timestamptz",
            "format": "text",
            "location": "text",
            "status": "text",
            "row_count": "integer",
            "version": "text",
            "message": "text",
        },
        about="table",
        time="published_at",
        expires="true",
        keeps_latest="domain, table_name, location, status",
        quotes={"message": "status = 'failed'"},
    ),
    "outcomes": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "run_id": "text",
            "seen_at": "timestamptz",
            "status": "text",
            "message": "text",
        },
        about="table",
        time="seen_at",
        expires="true",
        keeps_latest="domain, table_name",
        quotes={"message": "status = 'failed'"},
    ),
    "runs": OpsTable(
        {
            "run_id": "text",
            "started_at": "timestamptz",
            "finished_at": "timestamptz",
            "status": "text",
            "domains": "text",
            "rows_read": "integer",
            "tables_built": "integer",
            "tables_failed": "integer",
            "message": "text",
        },
        time="finished_at",
        expires="true",
        quotes={"message": "true"},
    ),
    "migrations": OpsTable(
        {
            "entry": "integer",
            "script": "text",
            "file": "text",
            "statement": "integer",
            "status": "text",
            "checksum": "text",
            "run_by": "text",
            "run_at": "timestamptz",
            "duration_ms": "integer",
            "sql": "text",
            "message": "text",
            "format": "integer",
        },
        time="run_at",
        quotes={"message": "true", "sql": "true"},
    ),
    "asset_log": OpsTable(
        {
            "entry": "integer",
            "asset": "text",
            "kind": "text",
            "action": "text",
            "status": "text",
            "remote_id": "text",
            "sent": "text",
            "seen": "text",
            "changes": "text",
            "run_by": "text",
            "run_at": "timestamptz",
            "format": "integer",
            "definition": "text",
        },
        time="run_at",
    ),
    "access_log": OpsTable(
        {"domain": "text", "entry": "integer", "at": "timestamptz", "made": "json", "format": "integer"},
        time="at",
    ),
    "backups": OpsTable(
        {"location": "text", "status": "text", "logged_at": "timestamptz", "owner": "text"}, time="logged_at"
    ),
    "masks": OpsTable(
        {
            "domain": "text",
            "table_name": "text",
            "run_id": "text",
            "logged_at": "timestamptz",
            "masks": "json",
        },
        about="table",
        time="logged_at",
        expires="true",
        keeps_latest="domain, table_name",
    ),
    "orderings": OpsTable(
        {"domain": "text", "table_name": "text", "seen_at": "timestamptz", "digest": "text"},
        about="table",
        time="seen_at",
    ),
    "erasures": OpsTable(
        {
            "erasure": "text",
            "step": "integer",
            "status": "text",
            "domain": "text",
            "table_name": "text",
            "columns": "text",
            "left_in": "text",
            "logged_by": "text",
            "logged_at": "timestamptz",
        },
        about="table",
        time="logged_at",
    ),
    "erasure_key": OpsTable({"secret": "text"}, schema=PRIVATE),
    "sieves": OpsTable({"sieve": "text", "format": "integer", "body": "json"}, schema=PRIVATE),
    "tombstones": OpsTable(dict.fromkeys(("erasure", "sieve", "probe", "digest"), "text"), schema=PRIVATE),
    "hash_key": OpsTable(
        {"id": "text", "is_generated": "boolean", "inner_pad": "text", "outer_pad": "text"}, schema=PRIVATE
    ),
    "format": OpsTable({"version": "integer", "layout": "text"}, is_core=True),
}
# Each lease is a table of one row, named by this and its purpose.
LOCK_PREFIX = "lock_"
LOCK_COLUMNS = {"holder": "text", "expires": "integer"}
VIEWS = ("rule_counts", "rules")

RULE_CELLS = ("column_name", "rule", "argument", "value", "action", "max_violations", "condition")


def known_format(warehouse: Warehouse) -> int | None:
    """None for a new warehouse. A newer format is refused."""
    return max((version for version, _ in _formats(warehouse)), default=None)


def prepare(warehouse: Warehouse, domains: Iterable[str] = ()) -> None:
    """Create what is missing of `ops` and of the domains' schemas. Refuse a newer format."""
    declared = [(name, dict(table.columns), table.is_core) for name, table in TABLES.items()]
    layout = hashlib.sha256(repr(declared).encode()).hexdigest()[:16]
    if (FORMAT, layout) not in _formats(warehouse):
        with warehouse.transaction():
            there = existing(warehouse)
            ensure(warehouse, *(name for name, table in TABLES.items() if table.is_core or name in there))
            _create_views(warehouse)
            warehouse.insert("ops", "format", [{"version": FORMAT, "layout": layout}])
    create_schemas(warehouse, domains)


def ensure(warehouse: Warehouse, *names: str) -> None:
    """Create these tables, or the columns that they lack."""
    schemas: set[str] = set()
    for name in names:
        table = TABLES[name]
        if not (present := warehouse.columns(table.schema, name)):
            if table.schema not in schemas:
                warehouse.execute(f"create schema if not exists {table.schema}")
                schemas.add(table.schema)
            warehouse.create(table.schema, name, table.columns, table.apart_by)
        elif missing := {column: type_ for column, type_ in table.columns.items() if column not in present}:
            try:
                warehouse.add_columns(table.schema, name, missing)
            except WarehouseError:
                # Another job may have added them just now.
                if missing.keys() - warehouse.columns(table.schema, name).keys():
                    raise


def existing(warehouse: Warehouse) -> dict[str, OpsTable]:
    """The declared tables that `ops` has so far."""
    there = warehouse.tables("ops")
    return {name: table for name, table in TABLES.items() if table.schema == "ops" and name in there}


def is_lasting(name: str) -> bool:
    """Whether a backup needs this relation of `ops`."""
    return name not in VIEWS and not name.startswith(LOCK_PREFIX)


def quoting_models(warehouse: Warehouse) -> set[str]:
    """The models of which `ops` has rows that may quote values."""
    queries = [
        f"select distinct {table.model} as model from ops.{name}"
        for name, table in existing(warehouse).items()
        if table.quotes and table.about
    ]
    return {row["model"] for row in warehouse.rows(" union all ".join(queries))}


def clear_quotes(warehouse: Warehouse, models: Collection[str], note: str, but_run: str = "") -> list[str]:
    """Put the note in place of all that may quote these models' values. Gives the tables that had any."""
    cleared = set()
    for name, table in existing(warehouse).items():
        for column, condition in table.quotes.items() if table.about else ():
            quoted = warehouse.quote(column)
            chosen = f"{table.is_about(warehouse, models)} and {quoted} not in ('', ?) and ({condition})"
            if but_run and "run_id" in table.columns:
                chosen += f" and run_id <> {warehouse.literal(but_run)}"
            if warehouse.rows(f"select 1 as one from ops.{name} where {chosen} limit 1", [note]):
                warehouse.execute(f"update ops.{name} set {quoted} = ? where {chosen}", [note, note])
                cleared.add(name)
    return sorted(cleared)


def rename(warehouse: Warehouse, old: tuple[str, str], new: tuple[str, str]) -> None:
    """Give a table's rows to its new domain and name. Safe to repeat, and `ops.loads` moves last."""
    for name, table in sorted(existing(warehouse).items(), key=lambda item: item[0] == "loads"):
        if table.about == "table":
            warehouse.execute(
                f"update ops.{name} set domain = ?, table_name = ? where domain = ? and table_name = ?",
                [*new, *old],
            )
        elif table.about:
            warehouse.execute(
                f"update ops.{name} set model = ? where model = ?", ["__".join(new), "__".join(old)]
            )


def create_schemas(warehouse: Warehouse, domains: Iterable[str]) -> None:
    """Those that dbt does not make."""
    wanted = {f"{domain}_{layer}" for domain in domains for layer in ("bronze", "quarantine")}
    if wanted and not warehouse.traits.is_embedded:
        wanted -= {name for row in warehouse.rows("show schemas") for name in list(row.values())[:1]}
    with warehouse.transaction():
        for schema in sorted(wanted):
            warehouse.execute(f"create schema if not exists {warehouse.quote(schema)}")


def _formats(warehouse: Warehouse) -> set[tuple[int, str | None]]:
    """Each format, and digest of the declared columns, that the warehouse was prepared for."""
    rows = warehouse.rows_if_there("ops", "format", "select * from ops.format")
    if (version := max((row["version"] for row in rows), default=FORMAT)) > FORMAT:
        raise WarehouseError(
            f"The warehouse has format {version}, and this lakemill reads up to {FORMAT}. Upgrade lakemill."
        )
    return {(row["version"], row.get("layout")) for row in rows}


def _create_views(warehouse: Warehouse) -> None:
    counted = _items(warehouse, "rules", {"rule": "text", "action": "text", "violations": "integer"})
    listed = _items(warehouse, "rules", dict.fromkeys(RULE_CELLS, "text"))
    later = "over (partition by domain, table_name order by recorded_at)"
    cells = ", ".join(f"listed.{name} as {name}" for name in map(warehouse.quote, RULE_CELLS))
    views = {
        "rule_counts": "select domain, table_name, build, run_id, built_at, status,"
        " counted.rule as rule, counted.action as action, counted.violations as violations"
        f" from (select *, {counted} as counted from ops.builds) as builds",
        "rules": f"select domain, table_name, {cells}, build as from_build, to_build,"
        " recorded_at as valid_from, valid_to, valid_to is null as is_current"
        f" from (select *, {listed} as listed from (select *, lead(build) {later} as to_build,"
        f" lead(recorded_at) {later} as valid_to from ops.rule_sets) as sets) as listing",
    }
    for name, query in views.items():
        # Replacing a view would drop its grants.
        if not warehouse.columns("ops", name):
            warehouse.execute(f"create or replace view ops.{name} as {query}")


def _items(warehouse: Warehouse, column: str, fields: Mapping[str, str]) -> str:
    """A row for each object of a JSON list."""
    types = {name: warehouse.sql_type(type_) for name, type_ in fields.items()}
    struct = ", ".join(f"{name}: {type_}" for name, type_ in types.items())
    shape = json.dumps([types]) if warehouse.traits.dialect == "duckdb" else f"array<struct<{struct}>>"
    return warehouse.sql_explode(f"from_json({column}, '{shape}')")
