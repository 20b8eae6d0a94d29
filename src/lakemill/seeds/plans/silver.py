"""The plan of a silver table."""

from collections.abc import Sequence

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.names import matches
from lakemill.seeds.plans.arrivals import Arrivals
from lakemill.seeds.plans.draft import Draft
from lakemill.seeds.plans.rules import published_fields, row_rules, table_checks
from lakemill.seeds.plans.shapes import HISTORY_COLUMNS, ROW_COLUMNS, Field, Plan, Shape, without_blanks
from lakemill.seeds.plans.sources import SourceField, fields_digest
from lakemill.seeds.records import Feed, Table


def silver_plan(draft: Draft, table: Table, fields: Sequence[SourceField], target: str) -> tuple[Plan, Shape]:
    """With no `fields`, it has what the seeds declare, which is enough to check much and to make it empty."""
    arrivals, first = Arrivals(draft, table, fields), table.feeds[0]
    arrivals.fill()
    key, order = arrivals.named_columns("keys"), arrivals.named_columns("order_by")
    for name in key:
        draft.columns[name].is_published = True
    draft.key = ["_source", *key] if key and len(table.feeds) > 1 else key
    rules, about_the_table = row_rules(draft)
    with draft.findings.at(first.place):
        if "masks" in rules and not table.option("columns"):
            raise CellError(
                f"{table.name} hides a column, so it must say whether new source columns are published "
                "unseen. Add the option columns=listed, or columns=all."
            )
    has_history = table.history == "scd2"
    is_partial = cells.flag(table.option("partial") or "no")
    own = ROW_COLUMNS | {"_warnings": "list"} | (HISTORY_COLUMNS if has_history else {})
    plan = without_blanks(
        bronze=fields_digest(fields) if arrivals.is_loaded else "",
        is_inactive=not any(target in feed.targets if feed.targets else feed.active for feed in table.feeds),
        feeds=[_feed(draft, feed) for feed in table.feeds],
        key=draft.key,
        # As plain text, 9 would come after 10.
        order=[{"name": name, "is_loose": _is_loose_order(draft, name)} for name in order],
        has_history=has_history,
        is_dated_by_cursor=has_history and not any(feed.order_by for feed in table.feeds),
        untracked=_untracked(draft, table, order),
        is_partial=is_partial,
        may_shrink=table.option("shrink") == "allow",
        **rules,
        table_checks=table_checks(draft, about_the_table, own),
        maybe_absent=[name for name in dict.fromkeys(arrivals.maybe_absent) if name in draft.published],
    )
    columns = published_fields(draft) | {name: Field(name, type_) for name, type_ in own.items()}
    timezone = first.connection.options.get("timezone", "UTC")
    return plan, Shape(table.name, columns, draft.is_sketch, has_history, not is_partial, timezone=timezone)


def _feed(draft: Draft, feed: Feed) -> Plan:
    found = {
        "source": feed.source.lower(),
        "timezone": feed.connection.options.get("timezone", "UTC"),
        "is_snapshot": feed.load == "full",
    }
    with draft.findings.at(feed.place, "option deleted_when"):
        if cell := feed.options.get("deleted_when"):
            return found | {"deleted_when": draft.condition(cell).sql}
    return found


def _is_loose_order(draft: Draft, name: str) -> bool:
    column = draft.columns[name]
    return column.type == "text" and not column.declared and all(at[1] != "_origin" for at in column.fields)


def _untracked(draft: Draft, table: Table, order: list[str]) -> list[str]:
    names = list(order)
    for typed in cells.items(table.option("untracked")):
        with draft.findings.at(table.feeds[0].place):
            is_pattern = "*" in typed
            names += (
                [n for n in draft.columns if matches(typed.lower(), n)]
                if is_pattern
                else [draft.find(typed).name]
            )
    return list(dict.fromkeys(names)) if table.history == "scd2" else []
