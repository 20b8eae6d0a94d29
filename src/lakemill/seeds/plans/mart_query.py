"""A mart's rows as the typed parts of a query: its tables, joins, filters and outputs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from lakemill.seeds.cells import CellError
from lakemill.seeds.columns import find_column
from lakemill.seeds.marts import alias, model_of, output_name, shared_columns
from lakemill.seeds.names import suggest
from lakemill.seeds.plans.binding import limit_of
from lakemill.seeds.plans.draft import Draft
from lakemill.seeds.plans.links import match
from lakemill.seeds.plans.shapes import Field, Plan, Shape, storable, value_of, without_blanks
from lakemill.seeds.records import Mart, MartRow
from lakemill.seeds.sql.casts import require
from lakemill.seeds.sql.cells import Compiler
from lakemill.seeds.sql.values import Value

STAR = re.compile(r"(?:(\w+)\.)?\*")


@dataclass
class Input:
    alias: str
    model: str
    shape: Shape


class MartQuery:
    def __init__(self, draft: Draft, mart: Mart) -> None:
        self.draft, self.findings = draft, draft.findings
        self.inputs: list[Input] = []
        self.outputs: dict[str, Value] = {}
        self.groups: dict[str, str] = {}
        self.notes: dict[str, str] = {}
        self.is_grouped = any(row.kind == "measure" for row in mart.rows)
        self.is_open = False
        start = next(row for row in mart.rows if row.kind == "from")
        self.tables = [self._table(mart, row) for row in (start, *(r for r in mart.rows if r.kind == "join"))]
        self.filters: list[Value] = []
        for row in (row for row in mart.rows if row.kind == "filter"):
            with self.findings.at(row.place, "expression"):
                self.filters.append(require(self._value(row.expression), "boolean", "a filter"))
        rows = [row for row in mart.rows if row.kind in ("column", "measure")]
        self._select(rows or [replace(start, kind="column", name="", expression="*", description="")])

    def fields_read(self, value: Value) -> list[tuple[Input, Field]]:
        return [
            (each, column)
            for each in self.inputs
            for name, column in each.shape.columns.items()
            if (each.alias, name) in value.reads
        ]

    def _table(self, mart: Mart, row: MartRow) -> Plan:
        model = model_of(row.expression, mart.domain)
        self.draft.reading(model)
        self.inputs.append(joined := Input(alias(row), model, self.draft.shape_of(model)))
        takes_versions = bool(row.as_of and not row.valid_from)
        found = without_blanks(
            alias=joined.alias,
            model=model,
            is_current=joined.shape.has_history and not takes_versions,
            limit=limit_of(row.limit),
        )
        with self.findings.at(row.place, "on"):
            found |= self._on(row, joined) if row.on else {}
        with self.findings.at(row.place, "as_of"):
            found |= {"as_of": self._as_of(row, joined)} if row.as_of else {}
        return found

    def _on(self, row: MartRow, joined: Input) -> Plan:
        """`shown` are the joined table's columns that a message about it may show."""
        if not (names := shared_columns(row.on)):
            on = require(self._value(row.on), "boolean", "a join")
            return {"on": on.sql, "shown": [c.name for each, c in self.fields_read(on) if each is joined]}
        matches = []
        for name in names:
            earlier = next((each for each in self.inputs[:-1] if find_column(name, each.shape.columns)), None)
            earlier = earlier or self.inputs[0]
            sides = (self.draft.other(each.model, name) for each in (earlier, joined))
            matches.append({"alias": earlier.alias} | match(*sides))
        return {"matches": matches, "shown": [each["theirs"] for each in matches]}

    def _as_of(self, row: MartRow, joined: Input) -> Plan:
        if not (row.valid_from or joined.shape.has_history):
            raise CellError(
                f"it needs history, and {joined.shape.name} keeps none. "
                "Make it scd2, or fill in valid_from and valid_to."
            )
        cells = {
            "time": (row.as_of, self.inputs[:-1]),
            "start": (row.valid_from or "_valid_from", [joined]),
            "end": (row.valid_to if row.valid_from else "_valid_to", [joined]),
        }
        found: Plan = {"is_scd2": not row.valid_from}
        for part, (cell, inputs) in cells.items():
            if cell:
                value = require(self._value(cell, inputs), "time", "as_of")
                zone = next((each for each, _ in self.fields_read(value)), inputs[0]).shape.timezone
                found[part] = {"sql": value.sql, "type": value.type, "timezone": zone}
        return found

    def _select(self, rows: list[MartRow]) -> None:
        """A measure may use any of the mart's columns, so those are compiled first."""
        names: dict[int, list[str]] = {}
        for index, row in sorted(enumerate(rows), key=lambda each: each[1].kind == "measure"):
            with self.findings.at(row.place, "expression"):
                star = STAR.fullmatch(row.expression.lower()) if row.kind == "column" else None
                names[index] = self._star(star[1] or "") if star else [self._output(row)]
        self.outputs = {name: self.outputs[name] for index in sorted(names) for name in names[index]}

    def _star(self, qualifier: str) -> list[str]:
        """Every published column. Where tables share a name, the first has it."""
        names = []
        for each in self._named(qualifier, self.inputs):
            self.is_open |= each.shape.is_open
            self.draft.reading(each.model)["is_whole"] = True
            for column in each.shape.published:
                value = value_of(self.draft.other(each.model, column.name), each.alias)
                if column.name not in self.outputs:
                    self.outputs[column.name], self.groups[column.name] = value, value.duckdb
                    names.append(column.name)
        return names

    def _output(self, row: MartRow) -> str:
        if (name := output_name(row)) in self.outputs:
            raise CellError(f'the mart already has a column "{name}". Choose another name.')
        value = self._value(row.expression)
        if row.kind == "measure" and not (value.aggregates or value.windows):
            raise CellError(
                "a measure must aggregate, as in sum(l.net_kg). Make this row a column, or add one."
            )
        if self.is_grouped and (row.kind == "measure" or value.windows) and value.ungrouped:
            raise CellError(
                f"{min(value.ungrouped)} is outside any aggregate, and the mart has no such column. Add it."
            )
        self.outputs[name] = storable(value)
        if row.kind == "column" and not (value.windows or value.aggregates):
            self.groups[name] = value.duckdb
        if row.description:
            self.notes[name] = row.description
        return name

    def _value(self, cell: str, inputs: list[Input] | None = None) -> Value:
        def lookup(qualifier: str, name: str) -> Value:
            named = self._named(qualifier, inputs or self.inputs)
            having = [each for each in named if find_column(name, each.shape.columns)]
            if len(having) > 1 and not inputs:
                raise CellError(
                    f'several tables have "{name}". Write {having[0].alias}.{name}, or name another.'
                )
            if not (having or qualifier) and name.lower() in self.outputs:
                return self.outputs[name.lower()]
            each = (having or sorted(named, key=lambda each: not each.shape.is_open))[0]
            return value_of(self.draft.other(each.model, name), each.alias)

        return Compiler(lookup, set(self.groups.values()) if self.is_grouped else ()).cell(cell)

    def _named(self, qualifier: str, inputs: Iterable[Input]) -> list[Input]:
        if found := [each for each in inputs if qualifier in ("", each.alias)]:
            return found
        advice = suggest(qualifier, [each.alias for each in inputs])
        raise CellError(f'{self.draft.table.name} has no from or join named "{qualifier}" above. {advice}')
