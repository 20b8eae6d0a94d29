"""Whether a table's rules and options suit the columns that it has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lakemill import kinds
from lakemill.seeds import cells
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.cells import CellError
from lakemill.seeds.columns import OWN_COLUMNS, find_column, published_name, source_name
from lakemill.seeds.marts import output_name
from lakemill.seeds.names import matches, snake_case, suggest
from lakemill.seeds.records import Column, Mart, Place, Problem, Rule, Table
from lakemill.seeds.sql import read_row_expression


@dataclass(frozen=True)
class Shape:
    """The columns of a table, as far as the seeds tell."""

    table: Table | Mart
    types: Mapping[str, str]
    is_closed: bool
    """It has no other columns."""

    @classmethod
    def of(cls, table: Table | Mart, catalogue: Mapping[str, Entry]) -> "Shape":
        types: dict[str, str] = {}
        if isinstance(table, Table):
            is_closed = table.option("columns") == "listed"
        else:
            types = {output_name(row): "" for row in table.rows if row.kind in ("column", "measure")}
            is_closed = bool(types) and "*" not in types
        for column in table.columns:
            types[column.name] = column.type or types.get(column.name, "")
        for rule in table.rules:
            if catalogue[rule.name].column == "creates" and not is_pattern(rule.column):
                types.setdefault(find_column(rule.column, types) or rule.column, "")
        return cls(table, types, is_closed)

    def lacks(self, name: str, place: Place) -> Iterator[Problem]:
        if not self.is_closed or name in OWN_COLUMNS or name == "*" or find_column(name, self.types):
            return
        renamed = [c.name for c in self.table.columns if c.source_column.lower() == name.lower()]
        advice = f'It is published as "{renamed[0]}".' if renamed else suggest(name, self.types)
        yield Problem(place, f'{self.table.name} has no column named "{name}". {advice}')


def is_view(table: Table | Mart) -> bool:
    return isinstance(table, Mart) and table.options.get("materialized") == "view"


def is_pattern(column: str) -> bool:
    return "*" in column or column.startswith("tag:")


def applies(rule: Rule, name: str, columns: tuple[Column, ...]) -> bool:
    """Whether the rule's `column` takes in a published name."""
    if rule.column.startswith("tag:"):
        return any(column.name == name and rule.column[4:].strip() in column.tags for column in columns)
    if "*" in rule.column:
        return matches(rule.column, name)
    return find_column(rule.column, (name,)) is not None


def is_masked(table: Table | Mart, name: str, catalogue: Mapping[str, Entry]) -> bool:
    return any(
        catalogue[rule.name].stage == "mask" and applies(rule, name, table.columns) for rule in table.rules
    )


def key_names(table: Table) -> tuple[str, ...]:
    """The published names of the table's keys."""
    feed = table.feeds[0]
    return tuple(published_name(key, table.columns, feed.source) for key in feed.keys)


def usage_problems(shape: Shape, catalogue: Mapping[str, Entry]) -> Iterator[Problem]:
    for rule in shape.table.rules:
        entry = catalogue[rule.name]
        if (
            rule.is_broad
            and shape.is_closed
            and rule.column
            and not any(applies(rule, n, shape.table.columns) for n in shape.types)
        ):
            continue
        if rule.column and not is_pattern(rule.column):
            yield from _column_problems(shape, rule, entry)
        if rule.when:
            yield from _sql_problems(shape, rule.when, rule.place)
        for parameter, cell in ((entry.argument, rule.argument), (entry.value, rule.value)):
            if parameter.kind == "sql" and cell:
                yield from _sql_problems(shape, cell, rule.place)
            elif parameter.kind in ("column", "columns") and cell:
                for name in cells.items(cell):
                    yield from shape.lacks(name, rule.place)
        if entry.stage != "table" and not rule.is_broad and is_view(shape.table):
            yield Problem(
                rule.place,
                f"{shape.table.name} is a view, which cannot change or hold back rows. Make it a table.",
            )
        if entry.stage == "mask" and isinstance(shape.table, Table):
            yield from _mask_problems(shape.table, rule)
    yield from _swap_problems(shape.table)
    if isinstance(shape.table, Table):
        yield from _option_problems(shape, shape.table)
        yield from _key_problems(shape.table)


def _key_problems(table: Table) -> Iterator[Problem]:
    """Rules take published names, so people write them here too, where the source must know the name."""
    for feed in table.feeds if any(column.source_column for column in table.columns) else ():
        # Where any field may be absent, the load goes on and the build takes the published name.
        if not feed.connection.kind or kinds.kind(feed.connection.kind).sparse:
            continue
        for header, names in (("keys", feed.keys), ("cursor", [feed.cursor]), ("order_by", feed.order_by)):
            for name in filter(None, names):
                if name.lower() != "_origin" and (field := source_name(name, table.columns, feed.source)):
                    yield Problem(
                        feed.place,
                        f'{header} takes the source\'s names, and "{name}" is a published one. '
                        f'Write "{field}". If the source has a "{name}" too, list it in the columns seed.',
                    )


def _swap_problems(table: Table | Mart) -> Iterator[Problem]:
    """Maps apply one after another, so two that are meant as a swap would merge both values into one."""
    earlier: dict[tuple[str, ...], Rule] = {}
    for rule in (rule for rule in table.rules if rule.name == "map"):
        value = cells.text(rule.value)
        for item in cells.items(rule.argument):
            if item != value and (first := earlier.get((rule.column, rule.when, value, item))):
                yield Problem(
                    rule.place,
                    f'this undoes line {first.place.line}: maps apply in order, so "{item}" and '
                    f'"{value}" would both end as "{value}". To swap them, use one expression with case.',
                )
            earlier[rule.column, rule.when, item, value] = rule


def _column_problems(shape: Shape, rule: Rule, entry: Entry) -> Iterator[Problem]:
    name = find_column(rule.column, shape.types)
    if name is None:
        yield from shape.lacks(rule.column, rule.place)
    elif entry.types and shape.types[name] and cells.type_family(shape.types[name]) not in entry.types:
        yield Problem(
            rule.place,
            f'{rule.name} suits a {" or ".join(entry.types)} column, and "{name}" is {shape.types[name]}. '
            "Change the rule, or the type in the columns seed.",
        )


def _sql_problems(shape: Shape, cell: str, place: Place) -> Iterator[Problem]:
    try:
        columns = read_row_expression(cell).columns
    except CellError:  # reported where the cell was read
        return
    for qualifier, name in columns:
        if not qualifier:
            yield from shape.lacks(name, place)


def _mask_problems(table: Table, rule: Rule) -> Iterator[Problem]:
    if rule.column.startswith("tag:") and not any(
        applies(rule, c.name, table.columns) for c in table.columns
    ):
        return
    # Which columns a pattern meets is known only once the source is read.
    is_certain = not ("*" in rule.column or rule.is_broad) or any(
        applies(rule, c.name, table.columns) for c in table.columns
    )
    if is_certain and not table.option("columns"):
        yield Problem(
            table.feeds[0].place,
            f"{table.name} hides a column, so it must say whether new source columns are published unseen. "
            "Add the option columns=listed, or columns=all.",
        )
    for key in key_names(table) if rule.name == "mask" or rule.when else ():
        if applies(rule, key, table.columns):
            yield Problem(
                rule.place,
                f'"{key}" is a key of {table.name}, and masked keys all look alike. Use hash, with no when.',
            )


def _option_problems(shape: Shape, table: Table) -> Iterator[Problem]:
    for feed in table.feeds:
        if feed.options.get("deleted_when"):
            yield from _sql_problems(shape, feed.options["deleted_when"], feed.place)
        if "untracked" in feed.options and table.history != "scd2":
            yield Problem(
                feed.place, "untracked is about history. Set history to scd2, or remove the option."
            )
        for name in cells.items(feed.options["untracked"]) if "untracked" in feed.options else ():
            yield from shape.lacks(name, feed.place)
    if shape.is_closed and not shape.types:
        yield Problem(
            table.feeds[0].place, f"{table.name} has columns=listed and lists none. List its columns."
        )
    spelled: dict[str, Column] = {}
    for column in table.columns:
        other = spelled.setdefault(snake_case(column.name) or column.name, column)
        if other.name != column.name and not (column.source_column or other.source_column):
            yield Problem(
                column.place,
                f'"{column.name}" and "{other.name}" would read one source column. Fill in source_column.',
            )
