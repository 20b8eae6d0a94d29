"""`<domain>_columns.csv`."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from lakemill.seeds import cells, excel
from lakemill.seeds.formats import read_format
from lakemill.seeds.names import snake_case, suggest
from lakemill.seeds.records import Column, Table
from lakemill.seeds.sheet import Row, Sheet

MAX_COLUMN_NAME = 255
OWN_COLUMNS = {
    *("_source", "_origin", "_row", "_op", "_load", "_loaded_at", "_sequence", "_message", "_fault"),
    *("_warnings", "_errors", "_valid_from", "_valid_to", "_is_current", "_start_unknown"),
}


def read_columns(
    sheet: Sheet, tables: Mapping[str, Table], marts: Collection[str], *, names_known: bool
) -> dict[str, list[Column]]:
    """Each table's columns. `names_known` is false when a file that names tables was unreadable."""
    columns: dict[str, list[Column]] = {}
    seen: dict[tuple[str, str], list[Column]] = {}
    for row in sheet.rows:
        table = row["table"].lower()
        if table not in tables and table not in marts:
            if not table:
                row.refuse("table is blank. Repeat its name on each of its rows.")
            elif names_known:
                row.refuse(f'no table named "{table}" in this domain. {suggest(table, [*tables, *marts])}')
            continue
        column = _column(row)
        if column.connection and table in tables:
            sources = [feed.source.lower() for feed in tables[table].feeds]
            if column.connection not in sources:
                row.refuse(
                    f'{table} has no source "{column.connection}". {suggest(column.connection, sources)}'
                )
        namesakes = seen.setdefault((table, column.name), [])
        for other in namesakes:
            if other.connection == column.connection:
                row.refuse(f'{table} also has "{column.name}" on line {other.place.line}. Keep one.')
            elif column.type and other.type and column.type != other.type:
                row.refuse(
                    f'line {other.place.line} makes "{column.name}" {other.type}. A column has one type.'
                )
        namesakes.append(column)
        columns.setdefault(table, []).append(column)
    return columns


def _column(row: Row) -> Column:
    name = cells.text(row["column"]).lower()
    if not name:
        row.refuse("column is blank. Give the name to publish.")
    elif name in OWN_COLUMNS:
        row.refuse(f'"{name}" is a column that lakemill adds itself. Choose another name.')
    elif len(name) > MAX_COLUMN_NAME or not name.isprintable() or "*" in name:
        row.refuse(
            f"a column's name has up to {MAX_COLUMN_NAME} characters, on one line, and no *. Rename it."
        )
    type_ = row.parse("type", cells.canonical_type, "")
    if row["format"] and not excel.refuse_damage(row, "format"):
        row.check("format", lambda cell: read_format(cells.text(cell), type_))
    return Column(
        row.place,
        name,
        cells.text(row["source_column"]),
        type_,
        row["format"],
        cells.items(row["tags"].lower()) if row["tags"] else (),
        cells.text(row["description"]),
        row["connection"].lower(),
        cells.items(row["formerly"]),
        bool(row["exact"]) and row.parse("exact", cells.flag, False),
    )


def published_name(field: str, columns: Iterable[Column], source: str = "") -> str:
    """The name in silver of a source's column, such as a key."""
    wanted = snake_case(field) or field.lower()
    own = [column for column in columns if column.connection in ("", source.lower())]
    for spelling in (str.lower, _letters):
        for column in own:
            if spelling(column.source_column or column.name) == (spelling(field) or wanted):
                return column.name
    return wanted


def source_name(name: str, columns: Iterable[Column], source: str) -> str | None:
    """What the source calls the column that is published as `name`, unless it has a column of that name."""
    own = sorted((c for c in columns if c.connection in ("", source.lower())), key=lambda c: c.connection)
    fields = {column.name: column.source_column or column.name for column in own}
    published = find_column(name, fields)
    if not published or _letters(name) in map(_letters, fields.values()):
        return None
    return fields[published]


@lru_cache(maxsize=65536)
def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def find_column(name: str, published: Collection[str]) -> str | None:
    """The published name that a person means, whatever its case, spaces and underscores."""
    if name.lower() in published:
        return name.lower()
    wanted = _letters(name)
    found = [known for known in published if _letters(known) == wanted]
    return found[0] if wanted and len(found) == 1 else None
