"""The newest quarantined rows of each reason. Many tables share one statement."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from lakemill.seeds.records import Seeds
from lakemill.seeds.usage import is_masked
from lakemill.ui.protection import HIDDEN, Protection
from lakemill.ui.report.sheets import Ops, TableSheet, clipped

TABLES_A_STATEMENT = 100
SAMPLES_A_REASON = 3
SAMPLED_REASONS = 10
SAMPLED_TABLES = 200
SAMPLED_COLUMNS = 40
LONGEST_CELL = 120
PERSONAL_TAGS = ("pii", "phi", "sensitive", "secret")


def read_samples(ops: Ops, protection: Protection, *, wanted: bool) -> None:
    troubled = [sheet for sheet in ops.sheets.values() if sheet.health.quarantined]
    sampled: list[TableSheet] = []
    for sheet in sorted(troubled, key=lambda sheet: -sheet.health.quarantined):
        if not wanted:
            sheet.shown["unsampled"] = "This report was made without samples."
        elif len(sampled) == SAMPLED_TABLES:
            sheet.shown["unsampled"] = "Only the tables with most rows in quarantine have samples."
        elif not protection.quarantine(sheet.model).is_whole:
            sheet.shown["unsampled"] = "Samples are left out: not every reader may see this table's values."
        else:
            sampled.append(sheet)
    for part in _parts(sampled):
        _read_samples(ops, part, _newest(ops, part), protection.seeds)


def _parts(sheets: Sequence[TableSheet]) -> Iterator[Sequence[TableSheet]]:
    return (sheets[start : start + TABLES_A_STATEMENT] for start in range(0, len(sheets), TABLES_A_STATEMENT))


def _table(ops: Ops, sheet: TableSheet) -> str:
    return ops.warehouse.table(f"{sheet.health.domain}_quarantine", sheet.health.name)


def _newest(ops: Ops, sheets: Sequence[TableSheet]) -> dict[tuple[str, str], list[int]]:
    """The ids of the newest rows, by model and reason."""
    rows = " union all ".join(
        f"select {position} as position, _row, _errors from {_table(ops, sheet)}"
        for position, sheet in enumerate(sheets)
    )
    reason = "case when label like 'unreadable:%' then 'unreadable' else label end"
    newest = defaultdict(list)
    for row in ops.warehouse.rows(
        "select * from (select *, row_number() over (partition by position, reason order by _row desc) as nth"
        f" from (select position, _row, {reason} as reason from"
        f" (select position, _row, {ops.warehouse.sql_explode('_errors')} as label from ({rows}) as held)"
        f" as exploded) as named) as ranked where nth <= {SAMPLES_A_REASON} order by nth"
    ):
        newest[sheets[row["position"]].model, row["reason"]].append(row["_row"])
    return newest


def _read_samples(
    ops: Ops, sheets: Sequence[TableSheet], chosen: dict[tuple[str, str], list[int]], seeds: Seeds
) -> None:
    wanted = [
        {reason: chosen[sheet.model, reason] for reason in list(sheet.shown["reasons"])[:SAMPLED_REASONS]}
        for sheet in sheets
    ]
    found: dict[int, dict[int, dict[str, Any]]] = defaultdict(dict)
    for row in ops.warehouse.rows(
        " union all ".join(
            f"select {position} as position, _row, {ops.warehouse.sql_row_json('_sampled')} as cells"
            f" from {_table(ops, sheet)} as _sampled"
            f" where _row in ({', '.join(str(row) for rows in wanted[position].values() for row in rows)})"
            for position, sheet in enumerate(sheets)
        )
    ):
        found[row["position"]][row["_row"]] = json.loads(row["cells"])
    for position, records in found.items():
        sheet = sheets[position]
        defined = sheet.health.defined
        names = list(dict.fromkeys(name for record in records.values() for name in record if name[0] != "_"))
        masked = {name for name in names if defined and is_masked(defined, name, seeds.catalogue)}
        personal = _personal(sheet.model, seeds) - masked
        blamed = {reason.partition(":")[0] for reason in wanted[position]}
        kept = set(sorted(names, key=lambda name: name not in blamed)[:SAMPLED_COLUMNS])
        columns = [name for name in names if name in kept] + ["_origin"]
        sheet.shown["columns"] = columns
        for reason, rows in wanted[position].items():
            sheet.shown["reasons"][reason] += [
                [_cell(records[row].get(name), name in personal) for name in columns]
                for row in rows
                if row in records
            ]


def _personal(model: str, seeds: Seeds) -> set[str]:
    """The names that are tagged as personal in a table, or for a mart in what it is made of."""
    found, models = set(), [model]
    for each in models:
        domain, _, name = each.partition("__")
        if (known := seeds.domains.get(domain)) and (
            table := known.tables.get(name) or known.marts.get(name)
        ):
            found |= {column.name for column in table.columns if set(column.tags) & set(PERSONAL_TAGS)}
            models += [parent for parent in table.depends_on if name in known.marts and parent not in models]
    return found


def _cell(value: object, is_personal: bool) -> str | None:
    return None if value is None else HIDDEN if is_personal else clipped(str(value), LONGEST_CELL)
