"""Edits that would give their author more than their roles do."""

import re
from collections.abc import Iterator

from lakemill.project import Project
from lakemill.seeds import cells
from lakemill.seeds.access import ACCESS
from lakemill.seeds.names import matches
from lakemill.seeds.reading import domain_names
from lakemill.seeds.sheet import read_sheet
from lakemill.ui.web.seed_edits import Applied, Cells
from lakemill.ui.web.typed_cells import escapes, exports
from lakemill.ui.web.users import User


def refusals(project: Project, applied: Applied, user: User) -> Iterator[tuple[Cells, str]]:
    """Each row with what is wrong. They go by the cells' text, so a mistake elsewhere lets nothing by."""
    seed, is_admin = applied.edit.seed, user.may("admin")
    earlier = {pair for row in applied.removed for pair in row.items()}
    closed = [name for name in domain_names(project) if not user.may("reader", name)]
    for row in applied.added:
        if seed in ("tables", "marts"):
            for message in (escapes if seed == "tables" else exports)(row, earlier, is_admin):
                yield row, message
        header = "expression" if seed == "marts" else "argument"
        is_reference = seed != "marts" or row.get("kind", "").lower() not in ("column", "measure", "filter")
        if is_reference and (header, cell := row.get(header, "")) not in earlier:
            named = set(re.findall(r"(\w+?)\W*?(?:\.|__)", cell.lower()))
            for name in sorted(named.intersection(closed)):
                yield row, f"{header}: you have no role in the domain {name}, so cannot read its tables."
    if seed == "columns" and not is_admin:
        yield from _unmasking(project, applied)


def _unmasking(project: Project, applied: Applied) -> Iterator[tuple[Cells, str]]:
    """The access rules find a column by its name or tag, so changing those would lift a mask."""
    masks = [
        row
        for row in read_sheet(project.root, ACCESS.path(), ACCESS).rows
        if row["kind"].lower() == "mask"
        and matches(row["object"].lower().partition(".")[0], applied.edit.domain)
    ]
    wanted = {mask["column"].lower().replace("tag: ", "tag:") for mask in masks}

    def marks(row: Cells) -> set[tuple[str, ...]]:
        table, column, source = (row.get(h, "").lower() for h in ("table", "column", "source_column"))
        names = {column, *(f"tag:{tag}" for tag in cells.items(row.get("tags", "").lower()))}
        return {(table, source or column, name) for name in names & wanted}

    kept = {mark for row in applied.added for mark in marks(row)}
    for row in applied.removed:
        if marks(row) - kept:
            now = next((each for each in applied.added if each.get("column") == row.get("column")), row)
            yield (
                now,
                f'the access rules mask "{row.get("column")}". Only an admin may change its name or tags.',
            )
