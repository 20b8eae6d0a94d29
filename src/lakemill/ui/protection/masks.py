"""The mask rules that are saved, and that some table or copy has not been built with yet."""

from datetime import datetime

from lakemill.seeds.records import Mart, Rule, Table
from lakemill.seeds.usage import applies
from lakemill.ui.protection.builds import Builds
from lakemill.ui.protection.columns import carried
from lakemill.ui.protection.view import EVERY_COLUMN


class PendingMasks:
    def __init__(self, builds: Builds) -> None:
        self.builds, self.catalogue = builds, builds.seeds.catalogue
        self._clear: dict[tuple[str, datetime | None], set[str]] = {}

    def rules(self, table: Table | Mart | None) -> list[Rule]:
        masks = [
            r
            for r in (table.rules if table else ())
            if (e := self.catalogue.get(r.name)) and e.stage == "mask"
        ]
        return [rule for rule in masks if not (rule.is_broad and isinstance(table, Mart))]

    def are_upstream(self, model: str) -> bool:
        """Whether it, or anything that it reads, has a mask rule."""
        return any(self.rules(self.builds.defined(each)) for each in self.builds.lineage.sources(model))

    def in_clear(self, model: str, at: datetime | None) -> set[str]:
        """The columns that show what the seeds now mask."""
        if (model, at) not in self._clear:
            self._clear[model, at] = set()
            if self.are_upstream(model):
                self._clear[model, at] = self._find(model, at)
        return self._clear[model, at]

    def _find(self, model: str, at: datetime | None) -> set[str]:
        defined, build = self.builds.defined(model), self.builds.last(model, at)
        if not build.columns:  # only a copy can have outlived it
            return {EVERY_COLUMN} if at else set()
        inherited = {name for parent in self.builds.parents(model, at) for name in self.in_clear(*parent)}
        if defined is None or EVERY_COLUMN in inherited:
            return {EVERY_COLUMN} if inherited else set()
        if not (rules := self.rules(defined)) and not inherited:
            return set()
        had = set(map(_wording, build.rules))
        own = {
            name
            for rule in rules
            for name in {*build.columns, *(column.name for column in defined.columns)}
            if name[0] != "_"
            and applies(rule, name, defined.columns)
            # A mask that has been made stricter is not there either.
            and (name not in build.masked or (had and _wording(rule) not in had))
        }
        if not (own or inherited):
            return set()
        if not (earlier := self.builds.as_built(defined, at)):
            return {EVERY_COLUMN}
        return carried(defined, (*earlier.rules, *defined.rules), self.catalogue, own, inherited)


def _wording(rule: Rule) -> tuple[str, ...]:
    return rule.column, rule.name, rule.argument, rule.when
