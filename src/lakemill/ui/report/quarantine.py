"""Why rows are in quarantine now, with a few of them. Many tables share one statement."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from lakemill.seeds.records import Seeds
from lakemill.seeds.usage import is_masked
from lakemill.ui.report.sheets import TableSheet, clipped
from lakemill.ui.report.standing import Ops

TABLES_A_STATEMENT = 100
SAMPLES_A_REASON = 3
SAMPLED_REASONS = 10
SAMPLED_TABLES = 200
SAMPLED_COLUMNS = 40
LONGEST_CELL = 120
HIDDEN = "(hidden)"
PERSONAL_TAGS = ("pii", "phi", "sensitive", "secret")


def read_quarantine(ops: Ops, seeds: Seeds, *, samples: bool) -> None:
    candidates = [sheet for sheet in ops.sheets.values() if sheet.may_hold_quarantine]
    if not candidates:
        return
    existing = {
        (row["table_schema"], row["table_name"])
        for row in ops.warehouse.rows(
            "select table_schema, table_name from information_schema.tables"
            " where table_schema like '%quarantine'"
        )
    }
    sheets = [sheet for sheet in candidates if (f"{sheet.domain}_quarantine", sheet.name) in existing]
    chosen = _count_reasons(ops, sheets)
    troubled = sorted((s for s in sheets if s.shown.get("held")), key=lambda sheet: -sheet.shown["held"])
    sampled: list[TableSheet] = []
    for sheet in troubled:
        if not samples:
            sheet.shown["unsampled"] = "This report was made without samples."
        elif sheet.is_protected:
            sheet.shown["unsampled"] = "Samples are left out: not every reader may see this table's values."
        elif len(sampled) == SAMPLED_TABLES:
            sheet.shown["unsampled"] = f"For samples, run: lakemill report --select {sheet.shown['id']}"
        else:
            sampled.append(sheet)
    for part in _parts(sampled):
        _read_samples(ops, part, chosen, seeds)


def _parts(sheets: Sequence[TableSheet]) -> Iterator[Sequence[TableSheet]]:
    return (sheets[start : start + TABLES_A_STATEMENT] for start in range(0, len(sheets), TABLES_A_STATEMENT))


def _table(ops: Ops, sheet: TableSheet) -> str:
    return ops.warehouse.table(f"{sheet.domain}_quarantine", sheet.name)


def _count_reasons(ops: Ops, sheets: Sequence[TableSheet]) -> dict[tuple[str, str], list[int]]:
    """Returns the ids of the newest rows, by model and reason. The blank reason counts every row."""
    newest = defaultdict(list)
    for part in _parts(sheets):
        rows = " union all ".join(
            f"select {place} as place, _row, _errors from {_table(ops, sheet)}"
            for place, sheet in enumerate(part)
        )
        each = ops.warehouse.sql_explode("array_append(_errors, '')")
        # What follows `unreadable:` differs from row to row, and may quote the record.
        reason = "case when said like 'unreadable:%' then 'unreadable' else said end"
        for row in ops.warehouse.rows(
            "select * from (select *, count(*) over (partition by place, reason) as n,"
            " row_number() over (partition by place, reason order by _row desc) as nth"
            f" from (select place, _row, {reason} as reason from (select place, _row, {each} as said"
            f" from ({rows}) as held) as exploded) as named) as ranked where nth <= {SAMPLES_A_REASON}"
            " order by n desc, reason, nth"
        ):
            sheet = part[row["place"]]
            if not row["reason"]:
                sheet.shown["held"] = row["n"]
            else:
                sheet.shown.setdefault("reasons", {})[row["reason"]] = [row["n"]]
                newest[sheet.model, row["reason"]].append(row["_row"])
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
            f"select {place} as place, _row, {ops.warehouse.sql_row_json('_sampled')} as cells"
            f" from {_table(ops, sheet)} as _sampled"
            f" where _row in ({', '.join(str(row) for rows in wanted[place].values() for row in rows)})"
            for place, sheet in enumerate(sheets)
        )
    ):
        found[row["place"]][row["_row"]] = json.loads(row["cells"])
    for place, records in found.items():
        sheet = sheets[place]
        assert sheet.defined is not None
        names = list(dict.fromkeys(name for record in records.values() for name in record if name[0] != "_"))
        masked = {name for name in names if is_masked(sheet.defined, name, seeds.catalogue)}
        if not masked <= set(sheet.built_masks):
            sheet.shown["unsampled"] = "Samples are left out until a run has applied this table's masks."
            continue
        personal = _personal(sheet.model, seeds) - masked
        blamed = {reason.partition(":")[0] for reason in wanted[place]}
        kept = set(sorted(names, key=lambda name: name not in blamed)[:SAMPLED_COLUMNS])
        columns = [name for name in names if name in kept] + ["_origin"]
        sheet.shown["columns"] = columns
        for reason, rows in wanted[place].items():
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
