"""The rules that read another table: `references` and `lookup`."""

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.shapes import Field, Plan, without_blanks
from lakemill.seeds.records import Rule, Table
from lakemill.seeds.rules import reference


def reference_parts(draft: Draft, rule: Rule, column: Working, reads: list[Working]) -> Plan:
    model, name = reference(rule.argument, draft.table.domain)
    if model == draft.table.model:
        reads.append(theirs := draft.find(name))
        return {"matches": [match(column, theirs)]}
    return {"model": model, "matches": [_match_other(draft, column, draft.other(model, name))]}


def lookup_parts(draft: Draft, rule: Rule, column: Working, reads: list[Working]) -> Plan:
    model, name = reference(rule.argument, draft.table.domain)
    if model == draft.table.model:
        raise CellError("a lookup reads another table. To join a table to itself, use a mart.")
    fetched, matches = draft.other(model, name), []
    for theirs, _, ours in (pair.partition("=") for pair in cells.items(rule.value)):
        reads.append(own := draft.find(ours.strip() or theirs.strip()))
        matches.append(_match_other(draft, own, draft.other(model, theirs.strip())))
    column.origins = (column.origins if rule.when else set()) | {(model, fetched.name)}
    column.is_loose, column.is_sure = fetched.is_loose and not column.declared, fetched.is_sure
    return {"model": model, "fetch": fetched.name, "gives": fetched.type, "matches": matches}


def match(ours: Field, theirs: Field) -> Plan:
    """Two columns that are to be equal. Where only one is text, it takes the other's type."""
    families = {cells.type_family(side.type) for side in (ours, theirs)} - {"text"}
    if len(families) > 1:
        raise CellError(
            f'"{ours.name}" is {ours.type} and "{theirs.name}" is {theirs.type}, so they are never equal. '
            "Declare one type for both in the columns seed."
        )
    return {"ours": ours.name, "our_type": ours.type, "theirs": theirs.name, "their_type": theirs.type}


def _match_other(draft: Draft, ours: Working, theirs: Field) -> Plan:
    """Rules see real values, so one that meets a hashed column hashes its own side. A mart need not."""
    if "mask" in theirs.masks:
        raise CellError(
            f'"{theirs.name}" is masked in the other table, so nothing can match it. Use hash there.'
        )
    return match(ours, theirs) | without_blanks(
        is_hashed=bool(theirs.masks) and isinstance(draft.table, Table)
    )
