"""The part of a plan that silver tables and marts share: columns, cleansing, checks and masks."""

from collections.abc import Sequence
from dataclasses import replace

from lakemill.seeds import cells
from lakemill.seeds.plans.binding import Bound, bind, limit_of, line_of
from lakemill.seeds.plans.cleansing import cleansing
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.masks import mark_masks, mask_lines
from lakemill.seeds.plans.shapes import Field, Plan, without_blanks

AGGREGATES = {"row_count": "count", "row_count_change": "count", "null_rate": "null_rate"}
AGGREGATES |= {f"{name}_between": name for name in ("sum", "avg", "min", "max")}
"""The table-level rules that a build holds its table to before it publishes. Validation runs the others."""


def row_rules(draft: Draft) -> tuple[Plan, list[Bound]]:
    """Leaves each column's final type and masks in the draft. Gives the table-level rules too."""
    bound = bind(draft)
    mark_masks(draft, bound)
    steps = cleansing(draft, bound)
    checks, masks = _checks(draft, bound), mask_lines(draft, bound)
    plan = without_blanks(
        columns=[_column(column) for column in draft.columns.values()],
        cleansing=steps,
        checks=checks,
        masks=masks,
        hashes=any(line["rule"] == "hash" for line in masks)
        or any(match.get("is_hashed") for line in steps + checks for match in line.get("matches", ())),
        notices=list(dict.fromkeys(draft.notices)),
    )
    return plan, [each for each in bound if each.entry.stage == "table"]


def published_fields(draft: Draft) -> dict[str, Field]:
    return {
        name: Field(
            name, "text" if c.masks else c.type, c.origins, c.is_loose and not c.masks, c.is_sure, c.masks
        )
        for name, c in draft.published.items()
    }


def table_checks(draft: Draft, rules: Sequence[Bound], own: dict[str, str]) -> list[Plan]:
    """These see the table as it is published, with the columns `own` that lakemill adds."""
    columns = {
        name: replace(c, type="text" if c.masks else c.type, masks=set())
        for name, c in draft.published.items()
    }
    draft = replace(draft, columns=columns | {name: Working(name, type_) for name, type_ in own.items()})
    lines = []
    for bound in rules:
        rule, column = bound.rule, bound.column and columns[bound.column.name]
        is_matched = column and column.name != rule.column and bound.entry.types
        if column and is_matched and cells.type_family(column.type) not in bound.entry.types:
            continue
        with draft.findings.at(rule.place):
            line = line_of(draft, replace(bound, column=column)).plan
            if rule.name in AGGREGATES and rule.action != "warn":
                allowed = limit_of(line.pop("argument").replace(" ", "")) if "argument" in line else {}
                lines.append(line | without_blanks(aggregate=AGGREGATES[rule.name], allowed=allowed))
    return lines


def _column(column: Working) -> Plan:
    return without_blanks(
        name=column.name,
        type=column.type,
        arrives_as=column.arrives_as,
        picks=column.picks,
        is_marker=column.is_marker,
        is_hidden=not column.is_published,
    )


def _checks(draft: Draft, rules: Sequence[Bound]) -> list[Plan]:
    lines: dict[tuple[str, ...], Plan] = {}
    for bound in (bound for bound in rules if bound.entry.stage == "check"):
        with draft.findings.at(bound.rule.place):
            line = line_of(draft, bound)
            own = [bound.column] if bound.column else []
            if (
                bound.rule.name == "unique"
                and draft.key
                and set(draft.key) <= {c.name for c in own + line.values_from}
            ):
                continue  # Silver has one current row a key.
            roots = sorted({root for column in own + line.depends_on for root in column.roots})
            needs = {"needs": roots} if roots != [column.name for column in own] else {}
            lines.setdefault((bound.label, bound.rule.action, bound.rule.limit), line.plan | needs)
    return list(lines.values())
