"""The places where values turn up in passing: messages and samples in `ops`, logs, and scratch files."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from lakemill.errors import LakemillError
from lakemill.governance.erasure.registry import Key
from lakemill.governance.erasure.registry.positions import without_mentions
from lakemill.project import Project
from lakemill.warehouse import Warehouse, ops

REMOVED = "Removed by an erasure, since it may have quoted values."


def clear_ops(
    warehouse: Warehouse, key: Key, mentions: Collection[str], models: Collection[str]
) -> list[str]:
    """A sample may be any value of the person's, so all of these models' go. Gives the tables searched."""
    ops.prepare(warehouse)
    ops.clear_quotes(warehouse, models, REMOVED)
    quoting = {name: table for name, table in ops.existing(warehouse).items() if table.quotes}
    for name, column in ((name, column) for name, table in quoting.items() for column in table.quotes):
        quoted = warehouse.quote(column)
        for row in warehouse.rows(f"select distinct {quoted} as said from ops.{name} where {quoted} <> ''"):
            if key.is_mentioned(mentions, row["said"]):
                warehouse.execute(
                    f"update ops.{name} set {quoted} = ? where {key.digest_sql(warehouse, [quoted])} = ?",
                    [REMOVED, key.digest([row["said"]])],
                )
    _clear_positions(warehouse, key, mentions, ops.TABLES["loads"].is_about(warehouse, models))
    return list(quoting)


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
    """dlt's working files, what dbt compiles, the web app's copies, and the logs."""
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
    clear_logs(project)


def clear_logs(project: Project) -> None:
    """What dbt logs, and the last alerts. An error may quote the value that it met."""
    for file in (project.root / "logs").glob("dbt.log*"):
        # dbt may still have it open, and Windows would then refuse to delete it.
        file.write_bytes(b"")
    for file in project.work.glob("*_alerts.json"):
        file.unlink()
    (project.root / "target" / "run_results.json").unlink(missing_ok=True)


def remove_reports(project: Project) -> list[Path]:
    """Delete this target's reports, which hold sample rows. Returns the files that there were."""
    pages = sorted(project.reports.glob("*.html"))
    for page in pages:
        page.unlink()
    return pages
