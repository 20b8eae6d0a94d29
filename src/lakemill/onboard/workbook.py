"""Seed rows from a data architect's workbook, which has sheets for tables, columns and rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lakemill.errors import UsageError
from lakemill.onboard.merge import SEEDS, Merge, Onboarded, Row
from lakemill.onboard.naming import column_name, table_name
from lakemill.onboard.sheets import Line, read_sheets
from lakemill.project import Project
from lakemill.seeds import SeedProblems, cells, read_seeds
from lakemill.seeds.layout import BY_NAME
from lakemill.seeds.names import is_identifier, snake_case
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Place, Problem

# What makes two rows the same row.
_IDENTITY = {
    "tables": ("table", "connection"),
    "columns": ("table", "column", "connection"),
    "rules": ("table", "column", "rule", "argument", "when"),
}
_Offer = tuple[str, Row, Place]


def import_workbook(project: Project, path: Path, domain: str, *, connection: str = "") -> Onboarded:
    """`connection` is for tables that name none; by default the project's only one.

    Importing again applies the workbook's changes to the cells that nobody has edited in the seeds.
    """
    domain = domain.lower()
    merge = Merge(project, domain, "workbook")
    connections = read_seeds(project, [domain] if domain in domain_names(project) else []).connections
    sheets = read_sheets(path, merge.result.notes)
    default = connection or (next(iter(connections)) if len(connections) == 1 else "")
    present = {seed: merge.index(seed, lambda row, seed=seed: _identity(seed, row)) for seed in SEEDS}  # type: ignore[misc]
    places: dict[int, Place] = {}
    offered: dict[tuple[str, str], Place] = {}
    tables = {row["table"].lower() for row in merge.rows["tables"]}
    gone: set[str | tuple[str, str | None]] = set()
    for seed, row, place in _offers(sheets, default):
        id_ = _identity(seed, row)
        if (first := offered.setdefault((seed, id_), place)) != place:
            if seed == "rules":
                continue
            raise SeedProblems([Problem(place, f"this repeats row {first.line}. Keep one.")])
        if (row["table"] in gone and row["table"] not in tables) or (
            seed == "rules" and (row["table"], row.get("column")) in gone
        ):
            continue
        if kept := merge.offer(seed, id_, row, present[seed].get(id_), follow=True):
            places[id(kept)] = place
        elif seed != "rules":
            # What hangs on a row that someone deleted or renamed has nowhere to go.
            gone.add(row["table"] if seed == "tables" else (row["table"], row["column"]))
    _withdraw_rules(merge, present["rules"], offered, {id_.split("\t")[0] for _, id_ in offered})
    try:
        merge.save()
    except SeedProblems as error:
        raise SeedProblems(_in_workbook(problem, merge, places) for problem in error.problems) from None
    return merge.result


def _offers(sheets: dict[str, list[Line]], connection: str) -> Iterator[_Offer]:
    columns: defaultdict[str, list[Line]] = defaultdict(list)
    for line in sheets["columns"]:
        columns[_table(line)].append(line)
    for line in sheets["tables"]:
        own = columns[_table(line)]
        row = _cells("tables", line) | {"table": _table(line)}
        row["connection"] = line["connection"] or connection
        if not row["connection"]:
            raise UsageError(f"{line.place}: no connection is named. Fill it in, or give --connection.")
        row["object"] = line["object"] or line["table"]
        keys = [c["source_column"] or c["column"] for c in own if _is_marked(c, "key")]
        row["keys"] = re.sub(r"\s*[,;\n]\s*", "|", line["keys"]) if line["keys"] else cells.spell_items(keys)
        if own and not re.search(r"(?i)(^|;)\s*columns\s*=", line["options"]):
            row["options"] = "; ".join(filter(None, ["columns=listed", line["options"]]))
        yield "tables", row, line.place
    for line in sheets["columns"]:
        name = column_name(line["column"]) if line["column"] else ""
        row = _cells("columns", line) | {"table": _table(line), "column": name}
        row["source_column"] = line["source_column"] or (line["column"] if line["column"] != name else "")
        tags = [*cells.items(line["tags"].replace(",", "|")), *["pii"] * _is_marked(line, "pii")]
        yield "columns", row | {"tags": cells.spell_items(dict.fromkeys(tags))}, line.place
        rule = {"table": row["table"], "column": name, "description": "From the workbook's columns."}
        if _is_marked(line, "required") or (line["nullable"] and not _is_marked(line, "nullable")):
            yield "rules", rule | {"rule": "not_null"}, line.place
        if line["references"]:
            yield (
                "rules",
                rule | {"rule": "references", "argument": _reference(line["references"])},
                line.place,
            )
    for line in sheets["rules"]:
        row = _cells("rules", line) | {"table": _table(line), "rule": snake_case(line["rule"])}
        if line["column"] and not re.search("[*:]", line["column"]):
            row["column"] = column_name(line["column"])
        if row["rule"] in ("references", "lookup"):
            row["argument"] = _reference(line["argument"])
        yield "rules", row, line.place


def _withdraw_rules(
    merge: Merge, present: dict, offered: dict[tuple[str, str], Place], tables: set[str]
) -> None:
    """A rule that the workbook no longer has goes too, unless someone has edited it."""
    remembered = merge.offered["rules"]
    for id_ in [id_ for id_ in remembered if ("rules", id_) not in offered and id_.split("\t")[0] in tables]:
        row = present.get(id_, {})
        if remembered.pop(id_) == {header: cell for header, cell in row.items() if cell}:
            merge.rows["rules"].remove(row)
            merge.result.changed += 1


def _in_workbook(problem: Problem, merge: Merge, places: dict[int, Place]) -> Problem:
    """The problem at the workbook's row, since the seed that has it was not kept."""
    for seed in SEEDS:
        line = 2
        for row in merge.rows[seed] if problem.place.file == BY_NAME[seed].path(merge.domain) else ():
            if line == problem.place.line and id(row) in places:
                return Problem(places[id(row)], problem.message)
            line += 1 + sum(cell.count("\n") for cell in row.values())
    return problem


def _cells(seed: str, line: Line) -> Row:
    return {header: line[header] for header in BY_NAME[seed].known if line[header]}


def _table(line: Line) -> str:
    name = line["table"]
    return name.lower() if not name or "*" in name or is_identifier(name) else table_name(name)


def _reference(text: str) -> str:
    *owners, column = text.split(".")
    return ".".join([*map(table_name, owners), column_name(column)])


def _is_marked(line: Line, header: str) -> bool:
    word = line[header].lower()
    if word in ("", "-", "not null", "fk", *cells.NO):
        return False
    if word in (*cells.YES, header, "pk", "null", "✓", "✔") or (header == "key" and word.isdecimal()):
        return True
    raise SeedProblems([Problem(line.place, f'{header} is "{line[header]}". Write yes or no.')])


def _identity(seed: str, row: Row) -> str:
    parts = [row.get(header, "") for header in _IDENTITY[seed]]
    if seed == "tables":
        parts += re.findall(r"(?i)(?:^|;)\s*source\s*=\s*([^;]*)", row.get("options", ""))
    # An argument is data, where letter case counts.
    return "\t".join([*(part.lower() for part in parts[:3]), *parts[3:]]).rstrip("\t")
