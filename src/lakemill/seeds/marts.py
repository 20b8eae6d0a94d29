"""`<domain>_marts.csv`."""

import re

from lakemill.seeds import cells, excel
from lakemill.seeds.arguments import read_limit
from lakemill.seeds.cells import CellError
from lakemill.seeds.names import identifier_advice, is_identifier, suggest
from lakemill.seeds.options import JOIN_OPTIONS, MART_OPTIONS, read_options
from lakemill.seeds.records import Mart, MartRow
from lakemill.seeds.sheet import Row, Sheet
from lakemill.seeds.sql import read_expression, read_row_expression

KINDS = ("from", "join", "filter", "column", "measure")
JOIN_CELLS = ("on", "as_of", "valid_from", "valid_to")


def read_marts(sheet: Sheet, domain: str) -> dict[str, Mart]:
    """Marts as yet without columns and rules."""
    grouped: dict[str, list[tuple[Row, MartRow]]] = {}
    for row in sheet.rows:
        if not (name := row["mart"].lower()):
            row.refuse("mart is blank. Repeat its name on each of its rows.")
            continue
        if name not in grouped and not is_identifier(name):
            row.refuse(identifier_advice("mart", row["mart"]))
        grouped.setdefault(name, []).append((row, _mart_row(row)))
    return {name: _mart(domain, name, rows) for name, rows in grouped.items()}


def model_of(reference: str, domain: str) -> str:
    """The dbt model that `[domain.]table` means."""
    other, _, table = reference.lower().rpartition(".")
    return f"{other.strip() or domain}__{table.strip()}"


def _mart_row(row: Row) -> MartRow:
    kind = row["kind"].lower()
    if kind not in KINDS:
        problem = f'no kind named "{kind}"' if kind else "kind is blank"
        row.refuse(f"{problem}. {suggest(kind, KINDS)}")
    elif kind != "join" and (stray := [header for header in (*JOIN_CELLS, "limit") if row[header]]):
        row.refuse(f"only a join takes {' and '.join(stray)}. Clear it, or make this row a join.")
    if not row["expression"]:
        row.refuse("expression is blank. Give the table of a from or a join, or else the SQL.")
    excel.refuse_damage(row, "expression", "on")
    if kind == "join" and not row["on"]:
        row.refuse("a join needs on, such as l.variety_code = v.code.")
    if (row["valid_from"] or row["valid_to"]) and not row["as_of"]:
        row.refuse("valid_from and valid_to need as_of, the time at which to take the row.")
    if row["valid_to"] and not row["valid_from"]:
        row.refuse("valid_to needs valid_from. Fill it in.")
    if kind == "measure" and not row["name"]:
        row.refuse("a measure needs a name. Fill it in.")
    _check_sql(row, kind)
    known = {"from": MART_OPTIONS, "join": JOIN_OPTIONS}.get(kind, {})
    return MartRow(
        place=row.place,
        kind=kind,
        name=cells.text(row["name"]).lower(),
        expression=row["expression"],
        on=row["on"],
        as_of=row["as_of"],
        valid_from=row["valid_from"],
        valid_to=row["valid_to"],
        options=read_options(row, known, {}),
        description=cells.text(row["description"]),
        limit=read_limit(row),
    )


def _check_sql(row: Row, kind: str) -> None:
    for header in JOIN_CELLS:
        if not (header == "on" and shared_columns(row[header])):
            row.check(header, read_row_expression)
    if kind in ("from", "join"):
        if row["expression"] and not re.fullmatch(r"\w+(\.\w+)?", row["expression"]):
            row.refuse(f"the expression of a {kind} is a table. Write table or domain.table.")
        if row["name"] and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", row["name"]):
            row.refuse(identifier_advice(kind, row["name"]))
    elif kind == "column":
        row.check("expression", _column_expression)
        if not row["name"] and not re.fullmatch(r'(\w+\.)?(\w+|"[^"]+"|\*)?', row["expression"]):
            row.refuse("a computed column needs a name. Fill it in.")
    else:
        row.check("expression", read_row_expression if kind == "filter" else read_expression)


def _column_expression(cell: str) -> None:
    if read_expression(cell).aggregates:
        raise CellError("it aggregates, which a column cannot. Make this row a measure.")


def shared_columns(on: str) -> tuple[str, ...]:
    """The names in a join's `on` that only lists columns which both sides have."""
    return cells.items(on) if re.fullmatch(r"\w+(\s*\|\s*\w+)*", on) and on.lower() != "true" else ()


def alias(row: MartRow) -> str:
    return row.name or row.expression.lower().rpartition(".")[2]


def output_name(row: MartRow) -> str:
    """A column with no name is named after the column that it selects."""
    return row.name or row.expression.rpartition(".")[2].strip('"`').lower()


def _mart(domain: str, name: str, rows: list[tuple[Row, MartRow]]) -> Mart:
    starts = [(row, part) for row, part in rows if part.kind == "from"]
    if not starts and all(part.kind in KINDS for _, part in rows):
        rows[0][0].refuse(f"the mart {name} has no row of kind from. Add one that names its main table.")
    for row, _ in starts[1:]:
        row.refuse(f"the mart {name} already has a from on line {starts[0][1].place.line}. Make this a join.")
    tables = [(row, part) for row, part in rows if part.kind in ("from", "join")]
    outputs = [(row, part) for row, part in rows if part.kind in ("column", "measure")]
    for named, name_of in ((tables, alias), (outputs, output_name)):
        lines: dict[str, int] = {}
        for row, part in named:
            if lines.setdefault(name_of(part), part.place.line) != part.place.line and name_of(part) != "*":
                row.refuse(
                    f'line {lines[name_of(part)]} also has the name "{name_of(part)}". Choose another.'
                )
    return Mart(
        domain=domain,
        name=name,
        rows=tuple(part for _, part in rows),
        options=starts[0][1].options if starts else {},
        description=starts[0][1].description if starts else "",
        columns=(),
        rules=(),
        depends_on=tuple(model_of(part.expression, domain) for _, part in tables if part.expression),
    )
