"""Pairs each rule with each column that it means, and writes it as a line of the plan."""

from dataclasses import dataclass

from lakemill.seeds import cells
from lakemill.seeds.catalogue import Entry
from lakemill.seeds.cells import CellError
from lakemill.seeds.columns import OWN_COLUMNS, find_column
from lakemill.seeds.plans.arguments import require_family, rule_parts
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.links import lookup_parts, reference_parts
from lakemill.seeds.plans.shapes import Plan, storable, without_blanks
from lakemill.seeds.records import Rule
from lakemill.seeds.sql.values import Value
from lakemill.seeds.usage import applies, is_pattern

MACROS = {"text": "clean", "typed": "adjust", "check": "check", "mask": "hide"}


@dataclass(frozen=True)
class Bound:
    rule: Rule
    entry: Entry
    column: Working | None

    @property
    def label(self) -> str:
        """How quarantine, the counts and the rendered SQL name it."""
        rule = self.rule
        is_typed = self.entry.argument.kind in ("list", "values", "columns", "sql", "range")
        argument = cells.text(rule.argument) if is_typed else rule.argument
        detail = " ".join(filter(None, (rule.name, argument, rule.value, rule.when and f"when {rule.when}")))
        return f"{self.column.name}: {detail}" if self.column else detail


@dataclass
class Line:
    plan: Plan
    values_from: list[Working]
    """The other columns that its result is made from."""
    depends_on: list[Working]
    """With those that only decide whether it applies."""
    result: Value | None = None


def bind(draft: Draft) -> list[Bound]:
    bound = []
    for rule in draft.rules:
        entry = draft.catalogue[rule.name]
        with draft.findings.at(rule.place):
            columns = _columns(draft, rule, entry)
            bound += [Bound(rule, entry, column) for column in columns]
            draft.applied += [rule] * bool(columns)
    return bound


def _columns(draft: Draft, rule: Rule, entry: Entry) -> list[Working | None]:
    published = draft.published
    if not rule.column or (entry.stage == "table" and rule.column in OWN_COLUMNS):
        return [None]
    if rule.column in published or not is_pattern(rule.column):
        if rule.is_broad and not find_column(rule.column, published):
            return []
        return [draft.find(rule.column, must_be_published=True)]
    found = [column for name, column in published.items() if applies(rule, name, draft.table.columns)]
    if not (found or rule.is_broad or draft.is_sketch):
        draft.notices.append(f'"{rule.column}" matches no column, so its rule {rule.name} does nothing')
    # `trim` on `*` means the text columns.
    return [c for c in found if entry.stage != "text" or c.arrives_as == "text"]


def line_of(draft: Draft, bound: Bound, type_: str = "") -> Line:
    """The rule, for the columns as they now are. `type_` is the column's, where its macro sees another."""
    rule, entry, column = bound.rule, bound.entry, bound.column
    if column and not column.is_sure and entry.column != "creates":
        draft.findings.doubt()
    line = Line({}, [], [])
    parts = rule_parts(rule, entry, column)
    for header, parameter, cell in (
        ("argument", entry.argument, rule.argument),
        ("value", entry.value, rule.value),
    ):
        try:
            if cell and parameter.kind == "sql":
                del parts[header]
                parts |= _sql_parts(draft, bound, cell, line)
            elif cell and parameter.kind in ("column", "columns"):
                named = [draft.find(name) for name in cells.items(cell)]
                line.values_from += named
                parts |= {"others": [{"name": other.name, "type": other.type} for other in named]}
        except CellError as error:
            raise CellError(f"the {header} of {rule.name}: {error}") from None
    if column and rule.name == "compare":
        _check_comparable(rule, column, line.values_from[0])
    elif column and rule.name == "references":
        parts |= reference_parts(draft, rule, column, line.values_from)
    elif column and rule.name == "lookup":
        parts |= lookup_parts(draft, rule, column, line.depends_on)
    try:
        when = draft.condition(rule.when) if rule.when else None
    except CellError as error:
        raise CellError(f"when: {error}") from None
    line.depends_on += line.values_from + draft.columns_read(when)
    line.plan = without_blanks(
        label=bound.label,
        column=column and column.name,
        type=type_ or (column and column.type),
        rule=rule.name,
        macro=entry.stage in MACROS and f"{MACROS[entry.stage]}_{rule.name}",
        action=rule.action != "quarantine" and rule.action,
        limit=limit_of(rule.limit),
        when=when and when.sql,
    )
    line.plan |= parts
    return line


def limit_of(cell: str) -> Plan:
    if not cell:
        return {}
    return {"text": cell, "percent" if cell.endswith("%") else "rows": float(cell.rstrip("%"))}


def _sql_parts(draft: Draft, bound: Bound, cell: str, line: Line) -> Plan:
    if bound.entry.stage == "check" and not bound.entry.is_own:
        value = draft.condition(cell)
    else:
        value = storable(draft.value(cell))
    line.values_from += draft.columns_read(value)
    if bound.rule.name != "expression":
        return {"sql": value.sql}
    line.result = value
    # A null that another divisor would not have given is a value lost to a division by zero.
    otherwise = storable(draft.value(cell, zero_as_one=True))
    return without_blanks(sql=value.sql, gives=value.type, by_one=otherwise != value and otherwise.sql)


def _check_comparable(rule: Rule, column: Working, other: Working) -> None:
    # Texts have an order too, but dates and numbers left as text would be compared by it without a word.
    if rule.argument not in ("=", "<>", "!="):
        require_family(rule, column, ("number", "time"))
    require_family(rule, other, (cells.type_family(column.type),))
