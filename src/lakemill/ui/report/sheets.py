"""One record a table: its health, and what the page shows of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lakemill.seeds.records import Table
from lakemill.ui.advice import for_screen
from lakemill.ui.protection import Protection
from lakemill.warehouse import Warehouse
from lakemill.warehouse.health import Health, Problem
from lakemill.warehouse.health.steps import COUNTS

LONGEST_TEXT = 400
WITHHELD = "The message is left out, since it could quote protected values."


@dataclass
class TableSheet:
    model: str
    health: Health
    shown: dict[str, Any]
    """For the page."""


class Ops:
    """Reads the rows of `ops` that are about the report's tables."""

    def __init__(self, warehouse: Warehouse, sheets: Mapping[str, TableSheet]) -> None:
        self.warehouse, self.sheets = warehouse, sheets
        self.present = set(warehouse.tables("ops"))
        self.domains = {sheet.health.domain for sheet in sheets.values()}
        self.chosen = f"domain in ({', '.join(map(warehouse.literal, sorted(self.domains) or ['']))})"

    def about(self, table: str, sql: str, *parameters: Any) -> Iterator[tuple[TableSheet, dict[str, Any]]]:
        for row in self.warehouse.rows(sql, parameters) if table in self.present else ():
            if sheet := self.sheets.get(f"{row['domain']}__{row['table_name']}"):
                yield sheet, row


def clipped(text: str, most: int = LONGEST_TEXT) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def seconds(moment: datetime | None) -> int | None:
    return int(moment.timestamp()) if moment else None


def sheet_of(model: str, table: Health, protection: Protection) -> TableSheet:
    def said(problem: Problem) -> list[Any]:
        # A source's or an engine's message may quote a row as it was before masking.
        is_raw = problem.aspect not in ("valid", "note") and protection.has_masks(model)
        is_withheld = problem.detail and (is_raw or not protection.sees_all(model))
        detail = WITHHELD if is_withheld else clipped(for_screen(protection.project, problem.detail))
        text = f"{problem.reason} {detail}".strip()
        return [problem.state, text, seconds(problem.since), problem.cause.replace("__", ".", 1)]

    def checked(check: dict[str, Any]) -> list[str]:
        found = [clipped(check[name] or "") for name in ("observed", "message")]
        return [
            clipped(check["label"]),
            check["outcome"],
            *(found if protection.sees_all(model) else ["", ""]),
        ]

    shown = {
        "id": table.id,
        "layer": table.layer,
        "about": clipped(table.defined.description) if table.defined else "",
        "parents": sorted(parent.replace("__", ".", 1) for parent in protection.lineage.parents(model)),
        "sources": [feed.source for feed in table.defined.feeds] if isinstance(table.defined, Table) else [],
        "health": table.state,
        "problems": list(map(said, table.problems)),
        "read": seconds(table.read_at),
        "changed": seconds(table.changed_at),
        "built": seconds(table.built_at),
        "counts": [table.build[name] or 0 for name in COUNTS] if table.build else [],
        "rules": {rule["rule"]: [rule["action"]] for rule in table.build.get("rules", ())},
        "checks": list(map(checked, table.checks)),
        "validated": seconds(table.checks[0]["seen"]) if table.checks else None,
        "allowed": next((check["allowed"] for check in table.checks if "allowed" in check), ""),
        "quarantined": table.quarantined,
        "reasons": {reason: [count] for reason, count in table.reasons.items()},
        "warnings": table.warnings,
    }
    return TableSheet(model, table, shown)
