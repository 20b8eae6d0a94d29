"""From what a person types to the cleansed value that it means. Values travel as secret parameters."""

from collections.abc import Sequence

from lakemill.errors import UsageError
from lakemill.governance.erasure.registry import Key, Probe, Registry
from lakemill.governance.erasure.traced import Traced
from lakemill.seeds.names import snake_case, suggest
from lakemill.warehouse import Warehouse
from lakemill.warehouse.base import Secret


def column_meant(traced: Traced, typed: str) -> str:
    """By its name in silver, else by the source's."""
    columns = traced.trace["columns"]
    by_field = {
        snake_case(".".join(filter(None, place))): name
        for name, column in columns.items()
        for place in column["fields"].values()
    }
    for name in (typed.lower(), snake_case(typed), by_field.get(snake_case(typed))):
        if name in columns or name == "_source":
            return str(name)
    table = f"{traced.table.domain}.{traced.table.name}"
    raise UsageError(
        f'{table} has no column "{typed}". {suggest(typed, columns, "It has: " + ", ".join(columns))}'
    )


class Given:
    def __init__(self, warehouse: Warehouse, key: Key, registry: Registry, traced: Traced) -> None:
        self.warehouse, self.key, self.registry, self.traced = warehouse, key, registry, traced

    def meaning(self, column: str, typed: str) -> str:
        """As silver shows it if any row has that, else as its hash, else as the source spells it."""
        if column == "_source":
            return typed.lower()
        about = self.traced.trace["columns"][column]
        converted = self._value(f"select {about['given']} as found from (select ? as _given) as given", typed)
        plain = converted or typed.strip()
        if self.is_known((column,), [plain]):
            return plain
        if about["hashed"]:
            matcher = self.traced.matcher(
                self.warehouse, self.key, self.traced.erasure_filter(_hash=about["hashed"])
            )
            clean, hashed = matcher.text("clean", column), matcher.text("clean", "_hash")
            if found := self._value(
                f"select max({clean}) as found from {matcher.values} where {hashed} = ?", plain
            ):
                return found
        cleansed = self._cleansed(column, typed)
        # A rule such as `default` gives any nonsense the value that it gives a blank.
        return cleansed if cleansed and cleansed != self._cleansed(column, "") else plain

    def is_known(self, columns: tuple[str, ...], values: Sequence[str]) -> bool:
        """Whether bronze has it, or had it before an earlier erasure."""
        probe, digest, table = Probe("clean", columns), self.key.digest(values), self.traced.table
        earlier = [s for s in self.registry.filters if (s.domain, s.table) == (table.domain, table.name)]
        if any(digest in erasure_filter.digests.get(probe, ()) for erasure_filter in earlier):
            return True
        matcher = self.traced.matcher(self.warehouse, self.key, self.traced.erasure_filter())
        return bool(matcher.distinct("'yes'", f"{matcher.digest(probe)} = '{digest}'"))

    def _cleansed(self, column: str, typed: str) -> str | None:
        erasure_filter, warehouse = self.traced.erasure_filter(), self.warehouse
        cells = [
            f"try_cast({'_given' if name == column else 'null'} as {about['arrives_as']})"
            f" as {warehouse.quote(name)}"
            for name, about in self.traced.trace["columns"].items()
        ]
        own = "_row, _op, _load, _loaded_at, _source, _origin, _sequence, _fault"
        rows = f"(select {own} from {self.traced.bronze.relation} limit 1) as one"
        return self._value(
            f"with changes as (select {own}, {', '.join(cells)} from (select ? as _given) as given"
            f" left join {rows} on true), {erasure_filter.cleansing}"
            f" select {erasure_filter.columns[column]['clean']} as found from ready",
            typed,
        )

    def _value(self, query: str, typed: str) -> str | None:
        found: str | None = self.warehouse.rows(query, [Secret(typed)])[0]["found"]
        return found
