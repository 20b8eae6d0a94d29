"""Compiles each table once, after those that it reads."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from lakemill.project import Project
from lakemill.seeds.models import model_source, parents_of
from lakemill.seeds.plans.binding import bind
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.hand_written import traced_columns
from lakemill.seeds.plans.jinja import Macros
from lakemill.seeds.plans.rules import table_checks
from lakemill.seeds.plans.shapes import Field, Findings, Plan, Shape, without_blanks
from lakemill.seeds.plans.silver import silver_plan
from lakemill.seeds.plans.sources import Sources, built_columns
from lakemill.seeds.records import Feed, Mart, Problem, Rule, Seeds, Table
from lakemill.seeds.rules import references

FORMAT = 1
ANY_OTHER = ""
"""Stands for the targets that no `active` cell names."""


@dataclass
class Compiled:
    shape: Shape
    plan: Plan = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)

    @property
    def is_certain(self) -> bool:
        """Every name and type in its seeds was checked against real columns."""
        return not self.findings.doubts and ("tables" in self.plan or "bronze" in self.plan)


class Compiler:
    def __init__(
        self, project: Project, seeds: Seeds, sources: Mapping[str, Sources], warehouse_of: Project | None
    ) -> None:
        self.project, self.seeds, self.sources, self.warehouse_of = project, seeds, sources, warehouse_of
        self.tables = {table.model: table for domain in seeds.domains.values() for table in domain.defined}
        self.untraced: set[str] = set()
        """The hand-written models whose columns only the warehouse can tell."""
        self._compiled: dict[tuple[str, str], Compiled] = {}
        self._targets: dict[str, frozenset[str]] = {}

    def plan(self, model: str) -> Plan:
        """One for all targets. Those on which other rules are active have theirs in `on_target`."""
        plan = self._compile(model, ANY_OTHER).plan
        others = {target: self._compile(model, target).plan for target in sorted(self._named_targets(model))}
        return plan | without_blanks(
            on_target={target: other for target, other in others.items() if other != plan}
        )

    def compiled(self, model: str) -> Compiled:
        """For the project's target."""
        return self._compile(model, self.project.target)

    def problems(self) -> Iterator[Problem]:
        for domain in self.seeds.domains.values():
            for table in (*domain.defined, *domain.described.values()):
                yield from self.compiled(table.model).findings.problems
                yield from self._total_problems(table)

    def _total_problems(self, table: Table | Mart) -> Iterator[Problem]:
        """These set no order for the build, so the other table may itself read this one."""
        findings = Findings()
        for rule in table.rules:
            if (entry := self.seeds.catalogue[rule.name]).stage == "table":
                for model, column in references(rule, entry, table.domain):
                    with findings.at(rule.place):
                        findings.find(self.compiled(model).shape, column)
        return iter(findings.problems)

    def _named_targets(self, model: str) -> frozenset[str]:
        if model not in self._targets:
            self._targets[model] = frozenset()
            if table := self.tables.get(model):
                rows: list[Rule | Feed] = [
                    *table.all_rules,
                    *(table.feeds if isinstance(table, Table) else ()),
                ]
                own = (row.targets for row in rows)
                self._targets[model] = frozenset().union(*own, *map(self._named_targets, table.depends_on))
        return self._targets[model]

    def _compile(self, model: str, target: str) -> Compiled:
        key = model, target if target in self._named_targets(model) else ANY_OTHER
        if key not in self._compiled:
            # Stands for it meanwhile, in case hand-written models read each other in a circle.
            self._compiled[key] = Compiled(
                Shape(model.partition("__")[2], {}, is_open=True, is_generated=False)
            )
            table = self.tables.get(model)
            self._compiled[key] = self._generated(table, key[1]) if table else self._hand_written(model)
        return self._compiled[key]

    def _shape(self, target: str, model: str) -> Shape:
        return self._compile(model, target).shape

    def _draft(self, table: Table | Mart, target: str) -> Draft:
        rules = [rule for rule in table.all_rules if not rule.targets or target in rule.targets]
        return Draft(table, rules, self.seeds.catalogue, partial(self._shape, target), Findings())

    def _generated(self, table: Table | Mart, target: str) -> Compiled:
        draft = self._draft(table, target)
        is_loaded = True
        if isinstance(table, Table):
            plan, shape = silver_plan(
                draft, table, self.sources[table.domain].tables.get(table.name, []), target
            )
            is_loaded = "bronze" in plan
        else:
            from lakemill.seeds.plans.gold import gold_plan

            plan, shape = gold_plan(draft, table)
        in_force = [_in_force(rule) for rule in draft.applied]
        notes = {"": table.description} | plan.pop("notes", {})
        notes |= {
            row.name: row.description
            for row in table.columns
            if row.description and row.name in shape.columns
        }
        # A table with no rows yet is made empty, whatever its rules come to.
        if stops := draft.findings.problems + draft.findings.doubts * is_loaded:
            shape.is_open = True
            plan = {"problems": list(dict.fromkeys(map(str, stops)))}
        else:
            plan |= without_blanks(
                reads=dict(sorted(draft.reads.items())),
                notes={name: note for name, note in notes.items() if note},
                in_force=in_force,
                version=_version(table, in_force),
            )
        return Compiled(shape, {"format": FORMAT} | plan, draft.findings)

    def _hand_written(self, model: str) -> Compiled:
        name, _, own = model.partition("__")
        shape = Shape(own, {}, is_open=True, is_generated=False)
        if not (domain := self.seeds.domains.get(name)) or own not in domain.hand_written:
            return Compiled(shape)
        source, shape_of = model_source(self.project.root, model), partial(self._shape, ANY_OTHER)
        parents = {parent: shape_of(parent) for parent in parents_of(source)}
        if (traced := traced_columns(self._macros, source, shape_of)) is not None:
            shape.columns, shape.is_open = traced, any(parent.is_open for parent in parents.values())
        else:
            self.untraced.add(model)
            known = self.sources[name].models
            if built := built_columns(self.warehouse_of, model):
                known[own] = built
            everything = {
                (parent, column.name) for parent, each in parents.items() for column in each.published
            }
            shape.columns = {
                column: Field(column, type_, everything) for column, type_ in known.get(own, {}).items()
            }
        if own not in domain.described:
            return Compiled(shape)
        draft = self._draft(domain.described[own], self.project.target)
        draft.is_sketch = shape.is_open
        for column in shape.columns.values():
            draft.columns[column.name] = Working(**vars(column), arrives_as=column.type)
        table_checks(draft, bind(draft), {})
        return Compiled(shape, findings=draft.findings)

    @cached_property
    def _macros(self) -> Macros:
        return Macros(self.project.root)


def _in_force(rule: Rule) -> Plan:
    """For `ops.rules`."""
    cells = {"column_name": rule.column, "rule": rule.name, "argument": rule.argument, "value": rule.value}
    return without_blanks(**cells, action=rule.action, max_violations=rule.limit, condition=rule.when)


def _version(table: Table | Mart, in_force: list[Plan]) -> str:
    """A digest of the table's rules, in the wide sense. Its sources, keys and history are not among them."""
    parts: list[object] = [
        in_force,
        [(c.name, c.source_column, c.type, c.format, c.tags, c.exact) for c in table.columns],
    ]
    if isinstance(table, Table):
        parts += [table.option(name) for name in ("columns", "deleted_when", "untracked", "partial")]
    else:
        parts += [
            (r.kind, r.name, r.expression, r.on, r.as_of, r.valid_from, r.valid_to, r.limit)
            for r in table.rows
        ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
