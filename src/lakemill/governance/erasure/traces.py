"""The places where values turn up in passing: messages and samples in `ops`, logs, and scratch files."""

import json
import shutil
from collections.abc import Collection, Iterable

from lakemill.errors import LakemillError
from lakemill.governance.erasure.registry import Key
from lakemill.governance.erasure.registry.positions import without_mentions
from lakemill.project import Project
from lakemill.warehouse import Warehouse

REMOVED = "Removed by an erasure, since it may have quoted values."


def clear_ops(warehouse: Warehouse, key: Key, mentions: Collection[str], models: Iterable[str]) -> list[str]:
    """A sample may be any value of the person's, so all of these models' go. Gives the tables searched."""
    chosen = f"domain || '__' || table_name in ({', '.join(map(warehouse.literal, models)) or 'null'})"
    counted = "(rule like 'row_count%' or rule like 'freshness%')"
    removed = warehouse.literal(REMOVED)
    updates = {
        "loads": f"message = {removed} where {chosen} and status = 'failed'",
        "outcomes": f"message = {removed} where {chosen} and status = 'failed'",
        "publications": f"message = {removed} where {chosen} and status = 'failed'",
        "validations": f"observed = '', message = case when message = '' then '' else {removed} end"
        f" where {chosen} and not {counted}",
    }
    existing = warehouse.tables("ops")
    for table in updates.keys() & existing:
        warehouse.execute(f"update ops.{table} set {updates[table]}")
    with_messages = [t for t in existing if t != "rule_counts" and "message" in warehouse.columns("ops", t)]
    for table in (warehouse.table("ops", name) for name in with_messages):
        for row in warehouse.rows(f"select distinct message from {table} where message <> ''"):
            if key.is_mentioned(mentions, row["message"]):
                digest = key.digest_sql(warehouse, ["message"])
                warehouse.execute(
                    f"update {table} set message = {removed}"
                    f" where {digest} = '{key.digest([row['message']])}'"
                )
    _clear_positions(warehouse, key, mentions, chosen)
    return with_messages


def _clear_positions(warehouse: Warehouse, key: Key, mentions: Collection[str], chosen: str) -> None:
    query = "select domain, table_name, source, max(load) as load, max_by(position, load) as position"
    for row in warehouse.rows(
        f"{query} from ops.loads where {chosen} and position is not null group by 1, 2, 3"
    ):
        own = "domain = ? and table_name = ? and source = ? and position is not null"
        names = [row["domain"], row["table_name"], row["source"]]
        warehouse.execute(f"update ops.loads set position = null where {own} and load < {row['load']}", names)
        saved = json.loads(row["position"])
        if "at" in saved and (at := without_mentions(saved["at"], key, mentions)) != saved["at"]:
            cleared = json.dumps(saved | {"at": at}, sort_keys=True)
            warehouse.execute(f"update ops.loads set position = ? where {own}", [cleared, *names])


def clear_scratch(project: Project) -> None:
    """dlt's working files, and what dbt logs and compiles. An engine's error quotes the value that it met."""
    for folder in (project.work / name for name in ("landing", "preview", "publish", "dbt", "backup")):
        if folder.exists():
            shutil.rmtree(folder)
    # The web app reads copies of the warehouse, and takes a new one when the warehouse changes.
    for file in list((project.work / "serve").rglob(f"{project.database.name}*")):
        try:
            file.unlink(missing_ok=True)
        except PermissionError:  # Windows deletes no open file
            raise LakemillError(
                "The web app has a copy of the warehouse open. Stop it, then run `lakemill erase --finish`."
            ) from None
    for file in (project.root / "logs").glob("dbt.log*"):
        # dbt may still have it open, and Windows would then refuse to delete it.
        file.write_bytes(b"")
    (project.root / "target" / "run_results.json").unlink(missing_ok=True)
