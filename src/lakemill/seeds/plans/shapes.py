"""A table's columns while it is being compiled, and as its readers see them afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from lakemill.seeds.cells import CellError
from lakemill.seeds.columns import find_column
from lakemill.seeds.names import suggest
from lakemill.seeds.records import Place, Problem
from lakemill.seeds.sql import values

Plan = dict[str, Any]
Origin = tuple[str, str]
"""A column that another is made from: a model and its column, or `connection:object` and a field."""

ROW_COLUMNS = {"_source": "text", "_row": "integer", "_loaded_at": "timestamptz"}
HISTORY_COLUMNS = {
    "_valid_from": "timestamptz",
    "_valid_to": "timestamptz",
    "_is_current": "boolean",
    "_start_unknown": "boolean",
}


@dataclass(eq=False)
class Field:
    name: str
    type: str
    origins: set[Origin] = field(default_factory=set)
    is_loose: bool = False
    """It is text only because no one gave it a type."""
    is_sure: bool = True
    """False while its source has not shown it, and the seeds give no type."""
    masks: set[str] = field(default_factory=set)
    """The rules that hide it: its own, or those of what it is made from."""


@dataclass
class Shape:
    name: str
    columns: dict[str, Field]
    is_open: bool = False
    """It may have more columns than are known yet."""
    has_history: bool = False
    has_steady_rows: bool = False
    """A row's values never change while its `_row` stays."""
    is_generated: bool = True
    timezone: str = "UTC"

    @property
    def published(self) -> list[Field]:
        return [column for name, column in self.columns.items() if name[0] != "_"]


class Findings:
    """What is wrong with one table. A fault that may be due to columns not known yet is only a doubt."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.doubts: list[Problem] = []
        self._is_unsure = False

    @contextmanager
    def at(self, place: Place, header: str = "") -> Iterator[None]:
        """Notes a `CellError`, and goes on after the block."""
        self._is_unsure = False
        try:
            yield
        except CellError as error:
            problem = Problem(place, f"{header}: {error}" if header else str(error))
            (self.doubts if self._is_unsure else self.problems).append(problem)

    def doubt(self) -> None:
        self._is_unsure = True

    def find(self, shape: Shape, typed: str, advice: str = "") -> Field:
        """The column that a person means."""
        if not (name := find_column(typed, shape.columns)):
            self._is_unsure |= shape.is_open
            names = [column.name for column in shape.published]
            raise CellError(
                f'{shape.name} has no column named "{typed}". {advice or suggest(typed.lower(), names)}'
            )
        self._is_unsure |= not shape.columns[name].is_sure
        return shape.columns[name]


def value_of(column: Field, table: str = "", *, is_secret: bool = False) -> values.Value:
    return replace(
        values.column(column.name, column.type, table),
        reads=frozenset([(table, column.name)]),
        loose=column.name if column.is_loose and column.type == "text" else "",
        is_secret=is_secret,
    )


def storable(value: values.Value) -> values.Value:
    """The value as a column, whose type is the same on both engines."""
    if value.type in ("days", "months"):
        raise CellError("a column cannot hold an interval. Count a unit, as in date_diff('hour', a, b).")
    if value.type == "null":
        return values.cast(value, "text")
    is_column = len(value.reads) == 1 and value.duckdb[0] == '"' and value.rank == values.ATOM
    is_cast = (
        value.duckdb.startswith("cast(") and value.rank == values.ATOM and value.databricks[:5] == "cast("
    )
    return value if value.family != "number" or is_column or is_cast else values.cast(value, value.type)


def without_blanks(**parts: Any) -> Plan:
    """A part of a plan says only what is not the default."""
    return {
        key: part for key, part in parts.items() if part not in ("", None, [], {}, ()) and part is not False
    }
