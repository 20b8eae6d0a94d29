"""Follows hidden values into other columns. It goes by names, and so errs on the side of hiding."""

import re
from collections.abc import Collection, Iterable, Mapping

from lakemill.seeds.catalogue import Entry
from lakemill.seeds.marts import output_name
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Mart, Rule, Table
from lakemill.seeds.usage import applies


def carried(
    table: Table | Mart,
    rules: Iterable[Rule],
    catalogue: Mapping[str, Entry],
    own: set[str],
    inherited: set[str],
) -> set[str]:
    """Its columns that are, or are made from, `own` ones or its parents' `inherited` ones."""
    found = set(own)
    if isinstance(table, Mart):
        outputs = [row for row in table.rows if row.kind in ("column", "measure")]
        if not outputs or any(output_name(row) == "*" for row in outputs):
            found |= inherited
        found |= {output_name(row) for row in outputs if mentions(row.expression, inherited)} - {"*"}
    paths = {column.name: _path(column.source_column or column.name) for column in table.columns}
    secret = [paths.get(name) or _path(name) for name in found]
    # A field of JSON holds all that a path leads to inside it.
    found |= {name for name, path in paths.items() if any(path[: len(s)] == s[: len(path)] for s in secret)}
    found |= {path[0] for path in secret} - paths.keys()
    for rule in rules:
        entry = catalogue.get(rule.name)
        reads_columns = not entry or (
            entry.stage in ("text", "typed")
            and entry.argument.kind in ("sql", "column", "columns", "reference")
        )
        if reads_columns and mentions(rule.argument, found | inherited):
            found.add(rule.column)
            found |= {column.name for column in table.columns if applies(rule, column.name, table.columns)}
    return found


def _path(source_column: str) -> list[str]:
    return [snake_case(part) or part for part in re.split(r"[.\[]", source_column)]


def mentions(text: str, names: Collection[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) for name in names)
