"""`seeds/access.csv` for one viewer, followed into the tables that are made from protected ones."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from lakemill.seeds.access import Access, Key
from lakemill.seeds.exposure import key_of
from lakemill.seeds.records import Mart
from lakemill.ui.protection.builds import Builds
from lakemill.ui.protection.columns import carried
from lakemill.ui.protection.view import EVERY_COLUMN, View

NO_ROWS = "The access rules give you none of this table's rows."
MADE_FROM = "Its rows come from data that the access rules keep from you."
EDITED = "Its rows are left out until a run has applied its edits, since a part of it is hidden from you."


class Policies:
    def __init__(self, access: Access, builds: Builds, principals: Collection[str]) -> None:
        self.access, self.builds, self.seeds = access, builds, builds.seeds
        self.principals = {"account users", *(name.casefold() for name in principals)}
        self._views: dict[tuple[str, datetime | None], View] = {}

    def is_granted(self, *keys: Key) -> bool:
        """A table that no grant covers is left to the roles."""
        grants = [g for g in self.access.grants if "SELECT" in g.privileges and any(map(g.covers, keys))]
        return not grants or any(self._names_viewer(grant.principals) for grant in grants)

    def view(self, model: str, at: datetime | None) -> View:
        if not (self.access.masks or self.access.filters):
            return View()
        if (model, at) not in self._views:
            self._views[model, at] = View()  # two hand-written models may name each other
            view = self._view(model, at)
            is_open = EVERY_COLUMN not in view.hidden or view.withheld
            self._views[model, at] = view if is_open else replace(view, withheld=MADE_FROM)
        return self._views[model, at]

    def _view(self, model: str, at: datetime | None) -> View:
        key, defined = key_of(model, self.seeds), self.builds.defined(model)
        masks, opened = self.access.masks.get(key, {}), self.access.opened.get(key, set())
        own = {name: mask.value for name, mask in masks.items() if not self._names_viewer(mask.principals)}
        parents = [] if "" in opened else [self.view(*parent) for parent in self.builds.parents(model, at)]
        inherited = {name for parent in parents for name in parent.hidden}
        is_partial = any(parent.condition or parent.withheld for parent in parents)
        if not (own or inherited or is_partial):
            return self._filtered(key, {})
        if defined is None:
            is_declared = self.access.protects(key) or opened
            return self._filtered(key, own if is_declared else {EVERY_COLUMN: ""})
        if not (earlier := self.builds.as_built(defined, at)):
            return View({EVERY_COLUMN: ""}, withheld=EDITED)
        rules, catalogue = (*earlier.rules, *defined.rules), self.seeds.catalogue
        hidden = carried(defined, rules, catalogue, set(own), inherited)
        if isinstance(defined, Mart):
            hidden |= inherited & {EVERY_COLUMN}
        elif is_partial:
            entries = ((rule.column, catalogue.get(rule.name)) for rule in rules)
            hidden |= {
                name for name, e in entries if e and (e.column, e.argument.kind) == ("creates", "reference")
            }
        view = self._filtered(key, dict.fromkeys(hidden - opened - masks.keys(), "") | own)
        copies_rows = is_partial and isinstance(defined, Mart) and key not in self.access.filters
        return replace(view, withheld=MADE_FROM) if copies_rows else view

    def _filtered(self, key: Key, hidden: dict[str, str]) -> View:
        filters = self.access.filters.get(key, ())
        conditions = [each.value for each in filters if self._names_viewer(each.principals)]
        if not filters or "" in conditions:
            return View(hidden)
        return View(hidden, " or ".join(map("({})".format, conditions)), "" if conditions else NO_ROWS)

    def _names_viewer(self, principals: Collection[str]) -> bool:
        return any(name.casefold() in self.principals for name in principals)
