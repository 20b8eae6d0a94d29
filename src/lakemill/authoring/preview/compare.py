"""Builds each edited table into temporary relations, parents first, and compares it with the real one."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from lakemill.authoring.preview.difference import Difference
from lakemill.authoring.preview.effect import Effect
from lakemill.warehouse import Warehouse, WarehouseError

WITHHELD = "The engine's message may quote a masked value, so read it in the warehouse's query history."


def compare(
    warehouse: Warehouse,
    models: Mapping[str, Mapping[str, Any]],
    samples: int,
    attempt: Callable[[Callable[[], Effect]], Effect],
) -> list[Effect]:
    """`models` holds what the macro `preview_of` gives for each. `attempt` runs one table's work."""
    read = {parent for queries in models.values() for parent in queries["parents"]}
    stand_ins: dict[str, tuple[str, str]] = {}
    exposed: set[str] = set()
    effects = []
    for model, queries in models.items():
        # Once a mask comes or goes, the tables below hold its values in the clear, before or after.
        is_exposed = not exposed.isdisjoint(queries["parents"])
        if is_exposed or queries["masks_differ"]:
            exposed.add(model)
        trial = _Trial(
            warehouse, model, queries, [stand_ins[p] for p in queries["parents"] if p in stand_ins]
        )
        effect = trial.blank()
        if "published" in queries:
            try:
                effect = attempt(partial(trial.run, 0 if is_exposed else samples))
                stand_ins[model] = (queries["relation"], trial.new)
            except WarehouseError as error:
                may_quote = warehouse.traits.has_workspace and (queries["hidden"] or is_exposed)
                effect.failures.append(WITHHELD if may_quote else str(error).splitlines()[0])
        if model not in read:
            trial.release()
        effects.append(effect)
    return effects


class _Trial:
    """One table's build. As in a real one, only the judged rows are held: the rest are views of them."""

    def __init__(
        self, warehouse: Warehouse, model: str, queries: Mapping[str, Any], parents: list[tuple[str, str]]
    ) -> None:
        self.warehouse, self.model, self.queries, self.parents = warehouse, model, queries, parents
        self.new = f"_preview_{model}"
        self.tables: list[str] = []

    def blank(self) -> Effect:
        return Effect(self.model.replace("__", ".", 1), self.queries["reason"])

    def run(self, samples: int) -> Effect:
        effect, queries = self.blank(), self.queries
        for name, query in queries["steps"]:
            self._hold(name, self._redirected(query))
        define = self._view if queries["is_row_by_row"] else self._hold
        define(self.new, self._redirected(queries["published"]))
        for query in queries["breaches"]:
            [found] = self.warehouse.rows(query)
            effect.failures += [said for name, said in found.items() if said and name.startswith("breach")]

        domain, _, name = self.model.partition("__")
        is_silver = "quarantined" in queries
        exists = bool(self.warehouse.columns(f"{domain}_{'silver' if is_silver else 'gold'}", name))
        old = queries["relation"] if exists else None
        difference = Difference(self.warehouse, old, self.new, self._hold, samples)
        difference.hide(queries["hidden"], and_renamed=queries["masks_differ"])
        difference.measure(effect)
        if is_silver:
            self._view(held := f"{self.new}_held", self._redirected(queries["quarantined"]))
            was_held = self.warehouse.table(f"{domain}_quarantine", name)
            difference.by_row(effect, held, was_held, queries["key"])
        else:
            difference.by_values(effect)
        return effect

    def release(self) -> None:
        for name in self.tables:
            self.warehouse.execute(f"drop table if exists {name}")

    def _hold(self, name: str, query: str) -> None:
        if self.warehouse.traits.is_embedded:
            self.warehouse.execute(f"create or replace temporary table {name} as\n{query}")
            self.tables.append(name)
        else:
            self._view(name, query)

    def _view(self, name: str, query: str) -> None:
        self.warehouse.execute(f"create or replace temporary view {name} as\n{query}")

    def _redirected(self, query: str) -> str:
        """The query, reading the previews of its parents in place of their tables."""
        for relation, stand_in in self.parents:
            query = query.replace(relation, stand_in)
        return query
