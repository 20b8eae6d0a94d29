"""Lays cleansing out as steps, one CTE each: text rules, conversion, then typed rules.

Rules on different columns share a step, unless one reads another's column.
"""

from collections.abc import Iterator, Sequence

from lakemill.seeds import cells
from lakemill.seeds.formats import read_format
from lakemill.seeds.plans.binding import Bound, line_of
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.masks import inherit
from lakemill.seeds.plans.shapes import Plan, without_blanks


def cleansing(draft: Draft, rules: Sequence[Bound]) -> list[Plan]:
    """Leaves each column's final type in the draft."""
    steps = _Steps(draft)
    for bound in rules:
        if bound.entry.stage == "text" and (column := bound.column) and column.arrives_as:
            steps.apply(bound, column)
            # `currency` and its like give a type to a column that declares none.
            if cells.type_family(column.type) != "text":
                column.wanted = column.declared or column.type

    steps.begin("typed")
    for column in list(draft.columns.values()):
        if column.arrives_as:
            steps.convert(column)

    steps.begin("adjusted")
    for bound in _later_rules(draft, rules):
        column = bound.column
        assert column
        before = column.type
        steps.apply(bound, column)
        is_restored = bound.entry.stage == "text" and column.type == "text"
        column.wanted, column.formats = column.declared or (before if is_restored else column.type), {}
        steps.convert(column)
    return [{"step": name} | line for name, lines in steps.steps for line in lines]


def _later_rules(draft: Draft, rules: Sequence[Bound]) -> Iterator[Bound]:
    """Typed rules in file order. A rule that stands above the one that derives its column waits for it."""
    waiting: dict[str, list[Bound]] = {name: [] for name, c in draft.columns.items() if not c.arrives_as}
    for bound in rules:
        if not (column := bound.column) or bound.rule.name == "declassify":
            continue
        if bound.entry.column == "creates":
            yield from [bound, *waiting.pop(column.name, [])]
        elif bound.entry.stage == "typed" or (bound.entry.stage == "text" and not column.arrives_as):
            if column.name in waiting:
                waiting[column.name].append(bound)
            else:
                yield bound


class _Steps:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.steps: list[tuple[str, list[Plan]]] = []
        self.depth: dict[str, int] = {}
        self.floor, self.phase = 0, "cleansed"

    def begin(self, phase: str) -> None:
        self.floor, self.phase = len(self.steps), phase

    def apply(self, bound: Bound, column: Working) -> None:
        rule = bound.rule
        if bound.entry.stage == "text" and cells.type_family(column.type) != "text":
            self._add(column, self._conversion(column, "text", f"{column.name}: as text"))
            column.type, column.formats = "text", {}
        has_value, column.has_value = column.has_value, column.has_value or bound.entry.column != "creates"
        if bound.entry.column == "creates":
            column.is_sure = False  # until it is compiled, so that its mistake is not reported twice
        with self.draft.findings.at(rule.place):
            line = line_of(self.draft, bound)
            type_ = line.plan.get("gives", column.type)
            if rule.when and has_value and type_ != column.type:
                # Rows that the rule leaves alone must share a type with the rest. Text loses nothing.
                column.declared = column.declared or (column.type if line.result else type_)
                line.plan["is_mixed"], type_ = True, "text"
            elif rule.when and not has_value:
                line.plan["is_new"] = True
            self._add(column, line.plan, reads_others=bool(line.depends_on) or bound.entry.is_own)
            if line.result:
                column.origins = set(column.origins if rule.when or column in line.values_from else ())
                column.is_loose = bool(line.result.loose) and not column.declared
                column.is_sure = all(other.is_sure or other is column for other in line.values_from)
            for other in line.values_from:
                column.origins |= other.origins
            column.roots |= {root for other in line.depends_on for root in other.roots}
            column.type = type_
            inherit(self.draft, column, line.values_from)
        column.has_value = True

    def convert(self, column: Working) -> None:
        if column.wanted == column.type:
            return
        line = self._conversion(column, column.wanted, f"{column.name}: type {column.wanted}")
        for row in column.rows:
            if row.format and column.formats and column.type == "text":
                with self.draft.findings.at(row.place, "format"):
                    read = read_format(cells.text(row.format), column.wanted)
                    line.setdefault("formats", {})[row.connection] = read
        if "formats" in line and any(pick["type"] not in ("text", "json", "null") for pick in column.picks):
            line["came_typed"] = name = f"_came_typed_{len(self.draft.columns)}"
            marker = Working(name, "boolean", arrives_as="boolean", picks=column.picks, is_marker=True)
            self.draft.columns[name], marker.is_published = marker, False
        self._add(column, line | without_blanks(is_exact=column.is_exact and column.wanted != "text"))
        column.type = column.wanted

    def _conversion(self, column: Working, type_: str, label: str) -> Plan:
        return {"label": label, "column": column.name, "type": column.type, "gives": type_}

    def _add(self, column: Working, line: Plan, *, reads_others: bool = False) -> None:
        index = max(self.floor, self.depth.get(column.name, -1) + 1)
        if reads_others:
            index = self.floor = max(index, max(self.depth.values(), default=-1) + 1)
        if index == len(self.steps):
            self.steps.append((f"{self.phase}_{index + 1}", []))
        self.steps[index][1].append(line)
        self.depth[column.name] = index
