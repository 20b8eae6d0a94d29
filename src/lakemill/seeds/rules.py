"""`<domain>_rules.csv` and `seeds/blueprints.csv`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from lakemill.seeds import cells, excel
from lakemill.seeds.arguments import read_action, read_limit, read_parameters
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.columns import find_column
from lakemill.seeds.names import matches, suggest
from lakemill.seeds.records import Column, Rule
from lakemill.seeds.sheet import Row, Sheet
from lakemill.seeds.sql import read_row_expression

MAX_DEPTH = 10
MAX_BLUEPRINT = 500
NO_RULE = "rule is blank. Name a rule or a blueprint, or remove the row."
LISTED = "macros/lakemill/rules/catalogue.toml lists them."


@dataclass(frozen=True)
class Vocabulary:
    catalogue: Mapping[str, Entry]
    blueprints: Mapping[str, list[Rule]] | None
    """None when their file is unreadable."""


@dataclass
class TableRules:
    active: list[Rule] = field(default_factory=list)
    anywhere: list[Rule] = field(default_factory=list)
    """Active on some target. Dependencies come from these, so generated models are the same on all."""


def _rule_name(row: Row) -> str:
    return row["rule"].lower().replace(" ", "_")


def read_blueprints(sheet: Sheet, catalogue: Mapping[str, Entry]) -> dict[str, list[Rule]]:
    """Each blueprint's rules, with the blueprints inside it written out."""
    grouped: dict[str, list[Row]] = {}
    for row in sheet.rows:
        if not (name := row["blueprint"].lower()):
            row.refuse("blueprint is blank. Repeat its name on each of its rows.")
        elif name in catalogue:
            row.refuse(f'"{name}" is already the name of a rule. Give the blueprint another.')
        else:
            grouped.setdefault(name, []).append(row)
    blueprints: dict[str, list[Rule]] = {}

    def expand(name: str, inside: tuple[str, ...]) -> list[Rule]:
        if name in blueprints:
            return blueprints[name]
        rules = []
        for row in grouped[name]:
            if _rule_name(row) in catalogue:
                rules.append(_rule(row, catalogue[_rule_name(row)], ""))
            elif not (inner := row["rule"].lower()):
                row.refuse(NO_RULE)
            elif inner not in grouped:
                row.refuse(f'no rule named "{inner}". {suggest(inner, [*catalogue, *grouped], LISTED)}')
            elif inner in inside:
                row.refuse(f'the blueprint "{inner}" contains itself. Remove this row.')
            elif len(inside) >= MAX_DEPTH or len(rules) > MAX_BLUEPRINT:
                row.refuse(
                    f"a blueprint nests up to {MAX_DEPTH} deep and has up to {MAX_BLUEPRINT} rules. Split it."
                )
            else:
                rules += _from_blueprint(row, expand(inner, (*inside, inner)))
        return blueprints.setdefault(name, rules)

    return {name: expand(name, (name,)) for name in grouped}


def read_rules(
    sheet: Sheet,
    vocabulary: Vocabulary,
    columns: Mapping[str, list[Column]],
    tables: Collection[str],
    hand_written: Collection[str],
    target: str,
    *,
    names_known: bool,
) -> dict[str, TableRules]:
    found = {table: TableRules() for table in (*tables, *hand_written)}
    types = {table: {c.name: c.type for c in listed if c.type} for table, listed in columns.items()}
    for row in sheet.rows:
        active = excel.read_active(row, target)
        if row["active"].lower() in cells.NO:
            continue
        pattern = row["table"].lower()
        named = [pattern] if pattern in found else [table for table in tables if matches(pattern, table)]
        if not named and pattern != "*" and names_known:
            row.refuse(
                f'no table named "{pattern}" in this domain. {suggest(pattern, tables)}'
                if pattern
                else "table is blank. Repeat its name on each of its rows, or write * for all."
            )
        declared = types.get(pattern, {})
        type_ = declared.get(find_column(cells.text(row["column"]), declared) or "", "") if declared else ""
        rules = _column_by_column(row, _expand(row, vocabulary, type_))
        if "*" in pattern or row["active"]:
            rules = [
                replace(rule, is_broad="*" in pattern, targets=cells.targets(row["active"])) for rule in rules
            ]
        if pattern in hand_written and any(
            vocabulary.catalogue[rule.name].stage != "table" for rule in rules
        ):
            row.refuse(f"{pattern} is hand-written, and takes only table-level rules. Put this in a suite.")
        for table in named:
            found[table].anywhere += rules
            if active:
                found[table].active += rules
    return found


def _column_by_column(row: Row, rules: list[Rule]) -> list[Rule]:
    """A rule on `a|b` is that rule on each, but `unique` is about their combination."""
    cell = row["column"].lower()
    if "|" not in cell or '"' in cell or not (names := cells.items(cell)):
        return rules
    if _rule_name(row) == "unique":
        others = "|".join(filter(None, (*names[1:], row["argument"])))
        return [replace(rule, column=names[0], argument=others) for rule in rules]
    return [replace(rule, column=name) for name in names if name for rule in rules]


def _expand(row: Row, vocabulary: Vocabulary, type_: str) -> list[Rule]:
    name = row["rule"].lower()
    if entry := vocabulary.catalogue.get(_rule_name(row)):
        rules = [_rule(row, entry, type_)]
    elif not name:
        row.refuse(NO_RULE)
        return []
    elif vocabulary.blueprints is None:
        return []
    elif name in vocabulary.blueprints:
        rules = _from_blueprint(row, vocabulary.blueprints[name])
    else:
        advice = suggest(name, [*vocabulary.catalogue, *vocabulary.blueprints], LISTED)
        row.refuse(f'no rule named "{name}". {advice}')
        return []
    for rule in rules:
        needs = vocabulary.catalogue[rule.name].column
        if not rule.column and needs in ("required", "creates"):
            row.refuse(f"{rule.name} needs a column. Name one, or write * for all.")
        elif vocabulary.catalogue[rule.name].stage == "table" and (rule.limit or rule.action == "drop"):
            row.refuse(f"{rule.name} judges the whole table, so it takes no limit, and only warn or fail.")
        elif rule.column and needs == "none":
            row.refuse(f"{rule.name} is about the whole table. Clear the column.")
    return rules


def _from_blueprint(row: Row, rules: list[Rule]) -> list[Rule]:
    if row["argument"] or row["value"]:
        row.refuse("a blueprint takes no argument or value. Put those in seeds/blueprints.csv.")
    row.check("when", read_row_expression)
    action, limit, when = read_action(row), read_limit(row), row["when"]
    return [
        replace(
            rule,
            place=row.place,
            column=cells.text(row["column"]).lower(),
            action=action or rule.action,
            limit=limit or rule.limit,
            when=f"({when}) and ({rule.when})" if when and rule.when else when or rule.when,
            description=cells.text(row["description"]) or rule.description,
        )
        for rule in rules
    ]


def _rule(row: Row, entry: Entry, type_: str) -> Rule:
    argument, value = read_parameters(row, entry, type_)
    row.check("when", read_row_expression)
    return Rule(
        row.place,
        cells.text(row["column"]).lower(),
        entry.name,
        argument,
        value,
        read_action(row) or "quarantine",
        read_limit(row),
        row["when"],
        cells.text(row["description"]),
    )


def reference(cell: str, domain: str) -> tuple[str, str]:
    """The model and the column that `[domain.]table.column` means."""
    *owner, column = [part.strip() for part in cell.lower().split(".", 2)]
    return "__".join(owner if len(owner) == 2 else [domain, *owner]), column


def references(rule: Rule, entry: Entry, domain: str) -> list[tuple[str, str]]:
    """The columns of other tables that a rule reads."""
    given = ((entry.argument, rule.argument), (entry.value, rule.value))
    return [
        reference(cell, domain) for parameter, cell in given if parameter.kind == "reference" and "." in cell
    ]
