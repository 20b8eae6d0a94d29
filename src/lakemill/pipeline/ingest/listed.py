"""The source columns that the seeds name, and whether a read has them."""

import difflib
import re
from collections.abc import Sequence

from lakemill.pipeline.ingest.columns import Entry, fold
from lakemill.seeds.records import Feed, Table
from lakemill_sources.contract import SourceError


def listed_columns(table: Table, feed: Feed, creating_rules: frozenset[str]) -> tuple[str, ...]:
    """Fields or JSON paths. A column that a rule derives is not the source's to give."""
    derived = {rule.column for rule in table.rules if rule.name in creating_rules}
    columns = {column.name: column for column in table.columns if not column.connection}
    columns |= {column.name: column for column in table.columns if column.connection == feed.source}
    names = [
        column.source_column or column.name
        for column in columns.values()
        if column.source_column or column.name not in derived
    ]
    ordering = [name for name in (*feed.keys, *feed.order_by, feed.cursor) if name.lower() != "_origin"]
    return tuple(dict.fromkeys(name for name in (*names, *ordering) if name))


def require(listed: Sequence[str], entries: Sequence[Entry]) -> None:
    """Fail unless every listed column, or the root of its path, is among these."""
    offered = {fold(name) for entry in entries for name in (entry.field, entry.name)}
    missing = [name for name in listed if offered.isdisjoint(map(fold, _roots(name)))]
    if not missing:
        return
    fields = list(dict.fromkeys(entry.field for entry in entries))
    nearest = difflib.get_close_matches(missing[0], fields, 1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    names = ", ".join(f'"{name}"' for name in missing)
    shown = ", ".join(fields[:20]) + (", ..." if len(fields) > 20 else "")
    raise SourceError(
        f"The source has no column {names}, which the seeds name.{hint}"
        f" Restore it at the source, or correct the seeds. The source has: {shown}."
    )


def _roots(path: str) -> list[str]:
    """A field's name may itself hold dots, so any start of the path may be the field."""
    bare = path.removeprefix("$.")
    return [path, bare, *(bare[: step.start()] for step in re.finditer(r"[.\[]", bare))]
