"""What is masked stays masked in all that is made from it, unless a `declassify` rule says otherwise."""

from collections.abc import Iterable, Sequence

from lakemill.seeds.cells import CellError
from lakemill.seeds.plans.binding import Bound, line_of
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.shapes import Plan
from lakemill.seeds.usage import applies


def mark_masks(draft: Draft, rules: Sequence[Bound]) -> None:
    """Marks the columns that rules hide, and those that are read from the same field, or a part of it."""
    for bound in rules:
        if bound.entry.stage == "mask" and bound.column:
            bound.column.masks.add("hash" if bound.rule.name == "hash" and not bound.rule.when else "mask")
    masked = [column for column in draft.columns.values() if column.masks and column.is_copy]
    for column in draft.columns.values() if masked else ():
        inherit(draft, column, [other for other in masked if _overlap(column, other)])


def inherit(draft: Draft, column: Working, sources: Iterable[Working]) -> None:
    masks = {mask for source in sources if source is not column for mask in source.masks}
    if masks and not _has_rule(draft, column):
        column.masks |= masks
        column.is_masked_by_lineage = True


def mask_lines(draft: Draft, rules: Sequence[Bound]) -> list[Plan]:
    lines = []
    for bound in rules:
        with draft.findings.at(bound.rule.place):
            if bound.rule.name == "declassify" and bound.rule.when:
                raise CellError("declassify is about the whole column. Clear its when.")
            if bound.entry.stage == "mask" and bound.column:
                if bound.column.name in draft.key and "mask" in bound.column.masks:
                    raise CellError(
                        f'"{bound.column.name}" is a key of {draft.table.name}, '
                        "and masked keys all look alike. Use hash, with no when."
                    )
                lines.append(line_of(draft, bound, "text").plan)
    for name, column in draft.published.items():
        if column.is_masked_by_lineage:
            # A key must keep its rows apart.
            column.masks = {"hash"} if name in draft.key or column.masks == {"hash"} else {"mask"}
            [rule] = column.masks
            label = f"{name}: {rule}, as it is made from a masked column"
            lines.append(
                {"label": label, "column": name, "type": "text", "rule": rule, "macro": f"hide_{rule}"}
            )
    return lines


def _has_rule(draft: Draft, column: Working) -> bool:
    """Whether the seeds say themselves how to publish it."""
    return any(
        (rule.name == "declassify" or (draft.catalogue[rule.name].stage == "mask" and not rule.when))
        and applies(rule, column.name, draft.table.columns)
        for rule in draft.rules
    )


def _overlap(column: Working, masked: Working) -> bool:
    return any(
        mine[:2] == theirs[:2] and mine[2][: len(theirs[2])] == theirs[2][: len(mine[2])]
        for mine in column.fields
        for theirs in masked.fields
    )
