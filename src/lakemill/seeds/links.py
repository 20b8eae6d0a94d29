"""Mistakes that show only between rows: names of other tables and their columns, tags, and cycles."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.marts import alias, model_of
from lakemill.seeds.names import nearest, suggest
from lakemill.seeds.records import Mart, MartRow, Place, Problem, Rule, Seeds, Table
from lakemill.seeds.rules import references
from lakemill.seeds.sql import read_expression
from lakemill.seeds.usage import Shape, applies, usage_problems


def link_problems(seeds: Seeds, domains: Collection[str], unreadable: Collection[str]) -> list[Problem]:
    """`domains` are all the project's. In the `unreadable` ones, a missing name proves nothing."""
    return list(_Links(seeds, domains, unreadable).problems())


class _Links:
    def __init__(self, seeds: Seeds, domains: Collection[str], unreadable: Collection[str]) -> None:
        self.seeds, self.domains, self.unreadable = seeds, domains, unreadable
        self.shapes = {
            table.model: Shape.of(table, seeds.catalogue)
            for name, domain in seeds.domains.items()
            if name not in unreadable
            for table in (*domain.defined, *domain.described.values())
        }
        self.edges: dict[str, dict[str, Place]] = {model: {} for model in self.shapes}

    def problems(self) -> Iterator[Problem]:
        for shape in self.shapes.values():
            yield from usage_problems(shape, self.seeds.catalogue)
            for rule in shape.table.rules:
                if "." in rule.argument:
                    yield from self._reference_problems(shape, rule)
            if isinstance(shape.table, Mart):
                yield from self._mart_problems(shape.table)
        yield from self._tag_problems()
        yield from self._former_names()
        yield from self._cycles()

    def _missing(self, model: str, place: Place) -> Iterator[Problem]:
        name, _, table = model.partition("__")
        if name not in self.domains:
            yield Problem(place, f'no domain named "{name}". {suggest(name, self.domains)}')
        elif model not in self.shapes and name not in self.unreadable:
            domain = self.seeds.domains[name]
            if table not in (known := [*domain.tables, *domain.marts, *domain.hand_written]):
                yield Problem(
                    place, f'no table named "{table}" in the domain {name}. {suggest(table, known)}'
                )

    def _reference_problems(self, shape: Shape, rule: Rule) -> Iterator[Problem]:
        entry = self.seeds.catalogue[rule.name]
        for model, column in references(rule, entry, shape.table.domain):
            yield from self._missing(model, rule.place)
            matched = [column]
            if rule.name == "lookup":
                pairs = [pair.partition("=") for pair in cells.items(rule.value)]
                matched = [theirs.strip() for theirs, _, _ in pairs]
                for theirs, _, ours in pairs:
                    yield from shape.lacks(ours.strip() or theirs.strip(), rule.place)
            if not (other := self.shapes.get(model)):
                continue
            if entry.stage != "table" and other is not shape:
                self.edges[shape.table.model].setdefault(model, rule.place)
            for name in dict.fromkeys([column, *matched]):
                yield from other.lacks(name, rule.place)
            for mask in (mask for mask in other.table.rules if mask.name == "mask"):
                for name in (name for name in matched if applies(mask, name, other.table.columns)):
                    yield Problem(
                        mask.place,
                        f'"{name}" is referenced by {rule.place}, so it cannot be masked. Remove the mask.',
                    )

    def _mart_problems(self, mart: Mart) -> Iterator[Problem]:
        sources = [row for row in mart.rows if row.kind in ("from", "join") and row.expression]
        shapes = {alias(row): self.shapes.get(model_of(row.expression, mart.domain)) for row in sources}
        for row in sources:
            model = model_of(row.expression, mart.domain)
            yield from self._missing(model, row.place)
            if other := self.shapes.get(model):
                self.edges[mart.model].setdefault(model, row.place)
                has_history = isinstance(other.table, Table) and other.table.history == "scd2"
                if row.as_of and not row.valid_from and not has_history:
                    yield Problem(
                        row.place,
                        f"as_of needs history, and {other.table.name} keeps none. "
                        "Make it scd2, or fill in valid_from and valid_to.",
                    )
        for row in mart.rows if any(row.kind == "from" for row in sources) else ():
            for qualifier, name in _columns_read(row):
                if qualifier and qualifier not in shapes:
                    message = (
                        f'{mart.name} has no from or join named "{qualifier}". {suggest(qualifier, shapes)}'
                    )
                    yield Problem(row.place, message)
                elif qualifier and (shape := shapes[qualifier]):
                    yield from shape.lacks(name, row.place)

    def _tag_problems(self) -> Iterator[Problem]:
        """A rule may wait for a tag that no column has yet, but a misspelt `tag:pii` must not pass."""
        for name, domain in self.seeds.domains.items():
            tables = () if name in self.unreadable else domain.defined
            tagged = {
                rule.place: rule.column for t in tables for rule in t.rules if rule.column.startswith("tag:")
            }
            tags = {tag for t in tables for column in t.columns for tag in column.tags} if tagged else set()
            for place, column in tagged.items():
                if (tag := column[4:].strip()) not in tags and (meant := nearest(tag, tags)):
                    yield Problem(place, f'no column has the tag "{tag}". Did you mean "{meant}"?')

    def _former_names(self) -> Iterator[Problem]:
        heirs: dict[tuple[str, str], Table] = {}
        for table in (table for domain in self.seeds.domains.values() for table in domain.tables.values()):
            if table.formerly and (first := heirs.setdefault(table.formerly, table)) is not table:
                message = f"{first.domain}.{first.name} has this formerly too. Only one table can take over."
                yield Problem(table.feeds[0].place, message)

    def _cycles(self) -> Iterator[Problem]:
        while True:
            try:
                return TopologicalSorter(
                    {model: edges for model, edges in self.edges.items() if edges}
                ).prepare()
            except CycleError as error:
                cycle = error.args[1][::-1]
                path = " -> ".join(model.replace("__", ".") for model in cycle)
                place = self.edges[cycle[0]].pop(cycle[1])
                yield Problem(place, f"these tables wait for each other: {path}. Remove one of the links.")


def _columns_read(row: MartRow) -> Iterator[tuple[str, str]]:
    for cell in (row.on, row.as_of, "" if row.kind in ("from", "join") else row.expression):
        try:
            yield from read_expression(cell).columns if cell else ()
        except CellError:  # reported where the cell was read
            continue
