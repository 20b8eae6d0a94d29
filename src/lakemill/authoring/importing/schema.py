"""A staging task's columns: from its Spark schema, or else from what its files hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import duckdb
import pyarrow as pa

from lakemill.authoring.importing.config import NotCarried, Task
from lakemill.authoring.importing.landing import letters
from lakemill.seeds.cells import CellError, canonical_type
from lakemill.seeds.names import snake_case

SPARK_TYPES = {
    **dict.fromkeys(("byte", "short", "long"), "integer"),
    "float": "double",
    "decimal": "decimal(10,0)",
    "timestamp": "timestamptz",
    "timestamp_ntz": "timestamp",
}
LOOKS = {
    "integer": r"[+-]?(0|[1-9]\d{0,17})",
    "double": r"[+-]?(0|[1-9]\d{0,14})?(\.\d+)?([eE][+-]?\d+)?",
    "boolean": "(?i)true|false",
    "date": r"\d{4}-\d\d-\d\d",
    "timestamptz": r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?",
}
"""Narrowest first. A number with a leading zero is a code, and stays text."""


@dataclass(frozen=True)
class Field:
    name: str
    source: str
    type: str
    is_required: bool = False
    path: tuple[str, ...] = ()
    """For a member of a struct, the names that lead to it. Such a column is no part of `*`."""
    is_guessed: bool = False


def column_name(name: str) -> str:
    """Spark's name in lower case, so that the readers of a result keep working. Else in snake case."""
    if re.fullmatch(r"[a-z][a-z0-9_]*", name.lower()):
        return name.lower()
    return snake_case(name) or "unnamed"


def declared_fields(task: Task, schema: Any) -> list[Field]:
    if not schema:
        return []
    fields = list(_members(task, schema, ()))
    names: dict[str, Field] = {}
    for field in fields:
        if (first := names.setdefault(field.name, field)) is not field:
            raise NotCarried(f'"{first.source}" and "{field.source}" would have one name. Rename one.')
    return fields


def _members(task: Task, struct: Any, above: tuple[str, ...]) -> Iterator[Field]:
    listed = struct.get("fields") if isinstance(struct, dict) else None
    if not isinstance(listed, list) or not all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in listed
    ):
        raise NotCarried('its schema needs "fields", a list of names and types, as Spark writes it.')
    for each in listed:
        path, type_ = (*above, each["name"]), each.get("type", "string")
        if above and not all(re.fullmatch(r"\w+", name) for name in path):
            continue
        names = tuple(map(column_name, path))
        canonical = "json" if isinstance(type_, dict) else _type(each["name"], str(type_).lower())
        yield Field(
            "_".join(names),
            ".".join(path),
            canonical,
            each.get("nullable") is False and not above,
            names * bool(above),
        )
        if isinstance(type_, dict) and not above:
            task.notes.append(f"{each['name']} is a {type_.get('type')}, and becomes JSON text.")
        if isinstance(type_, dict) and type_.get("type") == "struct" and len(path) < 10:
            yield from _members(task, type_, path)


def _type(name: str, spark: str) -> str:
    try:
        return SPARK_TYPES.get(spark) or canonical_type(spark)
    except CellError:
        raise NotCarried(f'"{name}" has the type {spark}, which lakemill lacks. Make it a string.') from None


def matched_to_header(task: Task, fields: Sequence[Field], header: Sequence[str]) -> list[Field]:
    """Spark gives a CSV file's cells to a schema by position, whatever the header says."""
    spelled = {letters(name): name for name in header}
    by_name = [spelled.get(letters(field.source)) for field in fields]
    if all(by_name):
        if by_name != list(header[: len(fields)]):
            task.notes.append(
                "the header has the columns in another order. They are taken by name, not by position."
            )
        return [replace(field, source=name or "") for field, name in zip(fields, by_name, strict=True)]
    if len(header) < len(fields):
        task.notes.append(
            f"its files have {len(header)} columns and its schema {len(fields)}, so its load will fail."
        )
        return list(fields)
    pairs = list(zip(fields, header, strict=False))
    moved = [field.source for field, name in pairs if letters(name) != letters(field.source)]
    task.notes.append(f"taken by position, as the header calls them otherwise: {', '.join(moved)}.")
    return [replace(field, source=name) for field, name in pairs]


def guessed_fields(task: Task, tables: Sequence[pa.Table]) -> list[Field]:
    found: dict[str, list[pa.ChunkedArray]] = {}
    for table in tables:
        for name, values in zip(table.column_names, table.columns, strict=True):
            found.setdefault(name, []).append(values)
    if found:
        task.notes.append("it has no schema, so the types come from its first files. Check the columns seed.")
    with duckdb.connect() as engine:
        return [
            Field(column_name(name), name, _look(engine, parts), is_guessed=True)
            for name, parts in found.items()
        ]


def _look(engine: duckdb.DuckDBPyConnection, parts: Sequence[pa.ChunkedArray]) -> str:
    fitting, has_values = list(LOOKS), False
    for values in parts:
        engine.register("sample", pa.table({"cell": values}))
        tests = ", ".join("bool_and(regexp_full_match(text, ?))" for _ in LOOKS)
        cells = "select trim(cast(cell as varchar)) as text from sample"
        (fits,) = engine.execute(
            f"select {tests} from ({cells}) where text <> ''", list(LOOKS.values())
        ).fetchall()
        if fits[0] is not None:
            has_values = True
            fitting = [type_ for type_, fit in zip(LOOKS, fits, strict=True) if fit and type_ in fitting]
    return fitting[0] if has_values and fitting else "text"
