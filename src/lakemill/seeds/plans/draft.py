"""One table as it is compiled: its columns at the step reached, and the other tables that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lakemill.seeds.catalogue import Entry
from lakemill.seeds.cells import CellError
from lakemill.seeds.plans.shapes import ROW_COLUMNS, Field, Findings, Plan, Shape, value_of
from lakemill.seeds.records import Column, Mart, Rule, Table
from lakemill.seeds.sql.casts import require
from lakemill.seeds.sql.values import Value

OF_A_CHANGE = {**ROW_COLUMNS, "_sequence": "text", "_load": "integer", "_op": "text"}


@dataclass(eq=False)
class Working(Field):
    """`type` is the column's at the step reached."""

    arrives_as: str = ""
    """Blank for a column that a rule derives."""
    picks: list[Plan] = field(default_factory=list)
    """Where it is in bronze."""
    fields: list[tuple[str, str, tuple[str | int, ...]]] = field(default_factory=list)
    """The source, the field and the path into it that it is read from."""
    is_copy: bool = True
    """It shows those fields as they are, so that its mask is a mask on them."""
    rows: list[Column] = field(default_factory=list)
    """What the columns seed says of it."""
    declared: str = ""
    wanted: str = ""
    """The type that its next conversion gives it."""
    formats: dict[str, str] = field(default_factory=dict)
    is_published: bool = True
    has_value: bool = True
    is_marker: bool = False
    """It says whether the value of its picks came with a type."""
    is_masked_by_lineage: bool = False
    roots: set[str] = field(default_factory=set)
    """The arriving columns that it is made from."""

    def describe(self, rows: list[Column]) -> "Working":
        self.rows = rows
        self.declared = next((row.type for row in rows if row.type), "")
        self.wanted = self.declared or self.wanted or self.type
        self.formats = {row.connection: row.format for row in rows if row.format}
        self.is_loose &= not self.declared
        self.is_sure |= bool(self.declared)
        return self

    @property
    def is_exact(self) -> bool:
        return any(row.exact for row in self.rows)


@dataclass
class Draft:
    table: Table | Mart
    rules: list[Rule]
    catalogue: Mapping[str, Entry]
    shape_of: Callable[[str], Shape]
    findings: Findings
    columns: dict[str, Working] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    is_sketch: bool = False
    """Not all its columns are known yet."""
    reads: dict[str, Plan] = field(default_factory=dict)
    """By model, what the plan counts on in it."""
    applied: list[Rule] = field(default_factory=list)
    """The rules that found a column here."""
    notices: list[str] = field(default_factory=list)

    @property
    def published(self) -> dict[str, Working]:
        return {name: column for name, column in self.columns.items() if column.is_published}

    def find(self, typed: str, *, must_be_published: bool = False) -> Working:
        columns = self.published if must_be_published else self.columns
        renamed = [c.name for c in self.table.columns if c.source_column.lower() == typed.lower()]
        advice = f'It is published as "{renamed[0]}".' if renamed else ""
        found = self.findings.find(Shape(self.table.name, dict(columns), self.is_sketch), typed, advice)
        return self.columns[found.name]

    def other(self, model: str, typed: str) -> Field:
        """A column of another table. The build stops if that table was built with another."""
        column = self.findings.find(self.shape_of(model), typed)
        self.reading(model)["columns"][column.name] = column.type
        return column

    def reading(self, model: str) -> Plan:
        shape = self.shape_of(model)
        about: dict[str, Any] = {"columns": {}, "has_history": shape.has_history}
        return self.reads.setdefault(model, about | {"is_generated": shape.is_generated})

    def value(self, cell: str, *, zero_as_one: bool = False) -> Value:
        """A SQL cell, over the columns as they are at this step."""
        from lakemill.seeds.sql.cells import Compiler

        return Compiler(self._lookup, zero_as_one=zero_as_one).cell(cell)

    def condition(self, cell: str) -> Value:
        return require(self.value(cell), "boolean", "a condition")

    def columns_read(self, *values: Value | None) -> list[Working]:
        read = {each for value in values if value for each in value.reads}
        return [column for name, column in self.columns.items() if ("", name) in read]

    def _lookup(self, qualifier: str, name: str) -> Value:
        if qualifier:
            raise CellError(f'a rule sees only its own table. Write "{name}" without "{qualifier}."')
        if name.lower() in OF_A_CHANGE:
            return value_of(Field(name.lower(), OF_A_CHANGE[name.lower()]))
        try:
            column = self.find(name)
        except CellError as error:
            is_word = name.isupper() or "Did you mean" not in str(error)
            raise CellError(
                f"{error} Text goes in single quotes: '{name}'." if is_word else str(error)
            ) from None
        if not column.has_value:
            raise CellError(
                f'"{column.name}" is derived further down. Move this rule below the one that makes it.'
            )
        return value_of(column, is_secret=bool(column.masks))
