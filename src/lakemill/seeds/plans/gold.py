"""The plan of a mart."""

from lakemill.seeds.cells import CellError
from lakemill.seeds.columns import find_column
from lakemill.seeds.plans.arrivals import derived_column
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.mart_query import MartQuery
from lakemill.seeds.plans.rules import published_fields, row_rules, table_checks
from lakemill.seeds.plans.shapes import HISTORY_COLUMNS, Plan, Shape, without_blanks
from lakemill.seeds.records import Mart
from lakemill.seeds.sql.values import NOT, Value
from lakemill.seeds.usage import is_pattern, is_view

SOURCE = "mart"


def gold_plan(draft: Draft, mart: Mart) -> tuple[Plan, Shape]:
    """A mart with rules or types goes through the steps of a silver table, as one load with no keys."""
    query = MartQuery(draft, mart)
    # Silver has applied a pattern's cleansing and masks, and scaling or hashing twice would change a value.
    stages = ("table",) if is_view(mart) else ("table", "check")
    draft.rules = [
        rule for rule in draft.rules if not rule.is_broad or draft.catalogue[rule.name].stage in stages
    ]
    draft.is_sketch = query.is_open or bool(draft.findings.problems or draft.findings.doubts)
    _fill_columns(draft, mart, query)
    rules, about_the_table = row_rules(draft)
    is_checked = any(part in rules for part in ("cleansing", "checks", "masks"))
    if is_checked and is_view(mart):
        with draft.findings.at(next(row.place for row in mart.rows if row.kind == "from")):
            raise CellError(f"{mart.name} is a view, which cannot change or hold back rows. Make it a table.")
    timezone = query.inputs[0].shape.timezone
    checks = table_checks(draft, about_the_table, {})
    plan = without_blanks(
        is_view=is_view(mart),
        feeds=[{"source": SOURCE, "timezone": timezone}],
        tables=query.tables,
        filters=[value.within(NOT).sql for value in query.filters],
        outputs=[
            without_blanks(
                name=name,
                type=value.type,
                sql=value.sql,
                is_grouped=query.is_grouped and name in query.groups,
            )
            for name, value in query.outputs.items()
        ],
        follows_rows=not (is_checked or is_view(mart)) and _follows_rows(query),
        **(rules if is_checked else {}),
        table_checks=[] if is_view(mart) else checks,
        notes=query.notes,
    )
    columns = published_fields(draft)
    for name, value in query.outputs.items():
        # A copy of a hashed column can be matched like its original.
        if [column.masks for _, column in query.fields_read(value)] == [{"hash"}] and value.duckdb[0] == '"':
            columns[name].masks = columns[name].masks or {"hash"}
    return plan, Shape(mart.name, columns, draft.is_sketch, timezone=timezone)


def _fill_columns(draft: Draft, mart: Mart, query: MartQuery) -> None:
    for name, value in query.outputs.items():
        draft.columns[name] = _arriving(name, value, query)
    for rule in draft.rules:
        is_new = not (is_pattern(rule.column) or find_column(rule.column, draft.columns))
        if is_new and draft.catalogue[rule.name].column == "creates":
            draft.columns[rule.column] = derived_column(rule.column)
    for column in draft.columns.values():
        column.describe([row for row in mart.columns if row.name == column.name])
    for row in mart.columns:
        with draft.findings.at(row.place):
            draft.find(row.name)


def _arriving(name: str, value: Value, query: MartQuery) -> Working:
    read = query.fields_read(value)
    is_copy = len(read) == 1 and value.duckdb[0] == value.duckdb[-1] == '"'
    return Working(
        name,
        value.type,
        origins={(each.model, column.name) for each, column in read},
        is_loose=bool(value.loose),
        is_sure=all(column.is_sure for _, column in read),
        arrives_as=value.type,
        picks=[{"source": SOURCE, "column": name, "type": value.type}],
        fields=[(each.model, column.name, ()) for each, column in read],
        is_copy=is_copy,
        roots={name},
    )


def _follows_rows(query: MartQuery) -> bool:
    """Whether each row is a function of one row of each silver table, so that their `_row`s show a change."""
    values = [*query.outputs.values(), *query.filters]
    changing = {*HISTORY_COLUMNS, "_warnings"}
    return (
        not query.is_grouped
        and all(each.shape.has_steady_rows for each in query.inputs)
        and not any(value.windows for value in values)
        and changing.isdisjoint(column.name for value in values for _, column in query.fields_read(value))
        and {"_row", "_joined"}.isdisjoint(query.outputs)
    )
