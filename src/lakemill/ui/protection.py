"""What a person may be shown of a table. The app and the report read with rights that are not the viewer's.

Two things hide values: `seeds/access.csv`, and a mask rule that is saved but that the rows do not have yet.
Both follow values into all that is made from them.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from lakemill.pipeline.run.lineage import Lineage
from lakemill.project import Project
from lakemill.seeds.access import ACCESS, Access, Key, Policy
from lakemill.seeds.exposure import key_of
from lakemill.seeds.layout import BLUEPRINTS, RULES
from lakemill.seeds.marts import output_name
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Mart, Rule, Table
from lakemill.seeds.sheet import read_sheet
from lakemill.seeds.usage import applies, is_view
from lakemill.warehouse import Warehouse
from lakemill.warehouse.health.steps import WROTE_ROWS

HIDDEN = "(hidden)"
EVERY_COLUMN = "*"
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
NO_GRANT = "The access rules do not grant you this table."
NO_ROWS = "The access rules give you none of this table's rows."
MADE_FROM = "Its rows come from data that the access rules keep from you."
UNFILTERED = "The access rules give you only some of this table's rows, and quarantine cannot be filtered so."
NOT_RUN = "Its rows are left out until a run has applied a new mask."
UNREADABLE = "Its rows are left out while the seeds have a mistake, since what they hide is not known."

Ask = Callable[[object, Callable[[Warehouse | None], Any]], Any]
"""Runs some work on the warehouse. It may remember the answer by the key that comes first."""


@dataclass(frozen=True)
class View:
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Columns, each with the text that stands in. Blank for null."""
    condition: str = ""
    """A SQL cell. Only the rows in which it holds are shown."""
    withheld: str = ""
    """Why no row is shown."""

    @property
    def is_whole(self) -> bool:
        return not (self.hidden or self.condition or self.withheld)


class Protection:
    def __init__(
        self,
        project: Project,
        lineage: Lineage,
        access: Access | None,
        principals: Collection[str],
        ask: Ask,
    ) -> None:
        """`access` is None when it cannot be read. `principals` are the viewer's name and groups."""
        self.project, self.lineage, self.seeds, self.access, self.ask = (
            project,
            lineage,
            lineage.seeds,
            access,
            ask,
        )
        self.principals = {name.casefold() for name in principals}
        self._by_access: dict[str, View] = {}
        self._clear: dict[tuple[str, datetime | None], set[str]] = {}

    def view(self, model: str, at: datetime | None = None) -> View:
        """Of the published rows, or of a copy that was made `at` some time."""
        return self._with_masks(
            model, self._granted(key_of(model, self.seeds)) or self._accessible(model), at
        )

    def quarantine(self, model: str) -> View:
        published = key_of(model, self.seeds)
        key = f"{model.partition('__')[0]}_quarantine", published[1]
        view = self._accessible(model)
        if self.access and "" in self.access.opened.get(key, ()):
            view = View()
        elif view.condition:
            # Its cells are text as it arrived, on which the filter would give other answers.
            view = View(withheld=UNFILTERED)
        return self._with_masks(model, self._granted(published, key) or view, None)

    def sees_all(self, model: str) -> bool:
        """Nothing is hidden in it or in what it is made from, so an engine's message about it is safe."""
        return all(self.view(each).is_whole for each in self.lineage.sources(model))

    def has_masks(self, model: str) -> bool:
        return bool(self._mask_rules(model))

    def follows_masks(self, model: str) -> bool:
        return any(map(self.has_masks, self.lineage.sources(model)))

    def _with_masks(self, model: str, view: View, at: datetime | None) -> View:
        if self.access is None or any(map(self._is_in_doubt, self.lineage.sources(model))):
            return View(withheld=UNREADABLE)
        clear = self._in_clear(model, at) if not view.withheld and self.follows_masks(model) else set()
        if EVERY_COLUMN in clear:
            return View(withheld=NOT_RUN)
        return replace(view, hidden={**dict.fromkeys(clear, HIDDEN), **view.hidden})

    def _defined(self, model: str) -> Table | Mart | None:
        domain, _, name = model.partition("__")
        known = self.seeds.domains.get(domain)
        return (known.tables.get(name) or known.marts.get(name)) if known else None

    def _parents(self, model: str) -> set[str]:
        """A hand-written model with no `ref` may name any table of its domain in plain SQL."""
        known = self.seeds.domains.get(model.partition("__")[0])
        parents = self.lineage.parents(model)
        return parents if parents or not known or self._defined(model) else {t.model for t in known.defined}

    def _is_in_doubt(self, model: str) -> bool:
        """Its domain's seeds were not read, and their text speaks of hiding something."""
        domain, root = model.partition("__")[0], self.project.root
        if domain in self.seeds.domains or not (rules := root / RULES.path(domain)).parent.is_dir():
            return False
        if (root / ACCESS.path()).exists():
            return True
        names = {name for name, entry in self.seeds.catalogue.items() if entry.stage == "mask"}
        blueprints = read_sheet(root, BLUEPRINTS.path(), BLUEPRINTS)
        for _ in blueprints.rows:
            names |= {row["blueprint"].lower() for row in blueprints.rows if row["rule"].lower() in names}
        # Without the zeros, UTF-16 reads as its letters.
        text = rules.read_bytes().replace(b"\0", b"").decode(errors="replace") if rules.exists() else ""
        return not blueprints.is_readable or _mentions(text, names)

    def _names_viewer(self, principals: Collection[str]) -> bool:
        return any(name.casefold() in (*self.principals, "account users") for name in principals)

    def _granted(self, published: Key, *more: Key) -> View | None:
        """A table that no grant covers is left to the roles."""
        grants = [
            grant for grant in (self.access.grants if self.access else ()) if "SELECT" in grant.privileges
        ]
        covering = [grant for grant in grants if any(map(grant.covers, (published, *more)))]
        is_refused = covering and not any(self._names_viewer(grant.principals) for grant in covering)
        return View(withheld=NO_GRANT) if is_refused else None

    def _accessible(self, model: str) -> View:
        if not self.access or not (self.access.masks or self.access.filters):
            return View()
        if model not in self._by_access:
            self._by_access[model] = View()  # two hand-written models may name each other
            self._by_access[model] = self._under_policies(model, self.access)
        return self._by_access[model]

    def _under_policies(self, model: str, access: Access) -> View:
        key, defined = key_of(model, self.seeds), self._defined(model)
        masks, opened = access.masks.get(key, {}), access.opened.get(key, set())
        own = {name: mask.value for name, mask in masks.items() if not self._names_viewer(mask.principals)}
        parents = [] if "" in opened else [self._accessible(parent) for parent in self._parents(model)]
        if defined is None:
            is_exposed = not access.protects(key) and not opened and not all(p.is_whole for p in parents)
            return (
                View(withheld=MADE_FROM) if is_exposed else self._filtered(View(own), access.filters.get(key))
            )
        inherited = {name for parent in parents for name in parent.hidden}
        is_partial = any(parent.condition or parent.withheld for parent in parents)
        if is_partial and key not in access.filters and isinstance(defined, Mart):
            return View(withheld=MADE_FROM)
        carried = self._carried(defined, set(own), inherited) - opened - masks.keys()
        if is_partial and isinstance(defined, Table):
            creating = (rule for rule in defined.rules if self.seeds.catalogue[rule.name].column == "creates")
            carried |= {
                r.column for r in creating if self.seeds.catalogue[r.name].argument.kind == "reference"
            } - opened
        return self._filtered(View({**dict.fromkeys(carried, ""), **own}), access.filters.get(key))

    def _filtered(self, view: View, filters: list[Policy] | None) -> View:
        conditions = [each.value for each in filters or () if self._names_viewer(each.principals)]
        if not filters or "" in conditions:
            return view
        return (
            replace(view, condition=" or ".join(map("({})".format, conditions)))
            if conditions
            else View(withheld=NO_ROWS)
        )

    def _mask_rules(self, model: str) -> list[Rule]:
        defined = self._defined(model)
        return [
            rule
            for rule in (defined.rules if defined else ())
            if self.seeds.catalogue[rule.name].stage == "mask"
            and not (rule.is_broad and isinstance(defined, Mart))
        ]

    def _in_clear(self, model: str, at: datetime | None) -> set[str]:
        """The columns that the seeds mask, and that the table has unmasked: now, or `at` a time."""
        if (model, at) not in self._clear:
            self._clear[model, at] = set()
            if self.follows_masks(model):
                self._clear[model, at] = self._unmasked(model, at)
        return self._clear[model, at]

    def _unmasked(self, model: str, at: datetime | None) -> set[str]:
        defined, key = self._defined(model), key_of(model, self.seeds)
        built_at, masked, columns = self.ask(("masks", key, at), lambda w: _as_built(w, model, key, at))
        read_at = at if defined and is_view(defined) else built_at
        inherited = {
            name for parent in self.lineage.parents(model) for name in self._in_clear(parent, read_at)
        }
        if defined is None or EVERY_COLUMN in inherited:
            return {EVERY_COLUMN} if inherited else set()
        rules = self._mask_rules(model)
        if rules and not columns:
            return {EVERY_COLUMN}

        def is_to_mask(name: str) -> bool:
            return any(applies(rule, name, defined.columns) for rule in rules)

        # The edit that masks a column may rename it too.
        earlier = {
            snake_case(name)
            for column in defined.columns
            if is_to_mask(column.name)
            for name in (column.source_column, *column.formerly)
        } - {column.name for column in defined.columns}
        own = {name for name in columns if name[0] != "_" and (is_to_mask(name) or name in earlier)} - masked
        return self._carried(defined, own, inherited)

    def _carried(self, table: Table | Mart, own: set[str], inherited: set[str]) -> set[str]:
        """Its columns that are, or are made from, `own` ones or its parents' `inherited` ones."""
        found = set(own)
        if isinstance(table, Mart):
            outputs = [row for row in table.rows if row.kind in ("column", "measure")]
            if not outputs or any(output_name(row) == "*" for row in outputs):
                found |= inherited
            found |= {output_name(row) for row in outputs if _mentions(row.expression, inherited)} - {"*"}
        sources = {snake_case(c.source_column or c.name) for c in table.columns if c.name in found} | found
        found |= {c.name for c in table.columns if snake_case(c.source_column or c.name) in sources}
        for rule in table.rules:
            entry = self.seeds.catalogue[rule.name]
            reads_columns = entry.argument.kind in ("sql", "column", "columns", "reference")
            if (
                entry.stage in ("text", "typed")
                and reads_columns
                and _mentions(rule.argument, found | inherited)
            ):
                found.add(rule.column)
                found |= {c.name for c in table.columns if applies(rule, c.name, table.columns)}
        return found


def _mentions(text: str, names: Collection[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) for name in names)


def _as_built(
    warehouse: Warehouse | None, model: str, key: Key, at: datetime | None
) -> tuple[datetime, set[str], set[str]]:
    """The time of the model's last build up to `at`, the columns that it masked, and all its columns."""
    if warehouse is None:
        return LONG_AGO, set(), set()
    present, (domain, _, name) = warehouse.tables("ops"), model.partition("__")
    columns = {*warehouse.columns(*key), *warehouse.columns(f"{domain}_quarantine", name)}
    for table, time, state, condition in (
        ("builds", "built_at", "state", f"status = 'built' and {WROTE_ROWS}"),
        ("outcomes", "seen_at", "'{}'", "status = 'built'"),
    ):
        sql = (
            f"select {time} as built_at, {state} as state from ops.{table}"
            f" where domain = ? and table_name = ? and {condition}{f' and {time} <= ?' if at else ''}"
            f" order by {time} desc limit 1"
        )
        for row in warehouse.rows(sql, [domain, name, *filter(None, [at])]) if table in present else ():
            return row["built_at"], set(json.loads(row["state"] or "{}").get("masked", ())), columns
    return LONG_AGO, set(), columns
