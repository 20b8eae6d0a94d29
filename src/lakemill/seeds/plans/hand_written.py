"""The columns and the lineage of a hand-written model, worked out from its SQL with no warehouse."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from lakemill.seeds.models import parents_of
from lakemill.seeds.plans.jinja import Macros
from lakemill.seeds.plans.shapes import Field, Origin, Shape
from lakemill.seeds.sql import values


class _Ref(str):
    """Stands for a relation."""

    def render(self) -> str:
        return self


def traced_columns(macros: Macros, source: str, shape_of: Callable[[str], Shape]) -> dict[str, Field] | None:
    """None for a model that needs dbt or the warehouse to be read, or that is not SQL which DuckDB takes."""
    import duckdb

    from lakemill.warehouse.duck import CANONICAL

    shapes = {parent: shape_of(parent) for parent in parents_of(source)}
    stand_ins: dict[str, Any] = {
        "ref": _Ref,
        "config": lambda *_, **__: "",
        "is_incremental": lambda: False,
        "var": lambda _, default: default,
        "target": SimpleNamespace(type="duckdb", name="local"),
    }
    try:
        sql = macros.render(source, **stand_ins)
    except Exception:  # a model's Jinja may raise anything
        return None
    with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as engine:
        try:
            for parent, shape in shapes.items():
                columns = (
                    values.cast(values.word("null"), column.type).duckdb for column in shape.columns.values()
                )
                names = ", ".join(values.column(name, "").duckdb for name in shape.columns)
                engine.execute(f"create view {parent} ({names}) as select {', '.join(columns)} from range(0)")
            if len(engine.extract_statements(sql)) != 1:
                return None
            described = engine.execute(f"describe {sql}").fetchall()
        except duckdb.Error:
            return None
    origins = _origins(sql, shapes)
    everything = {(parent, column.name) for parent, shape in shapes.items() for column in shape.published}
    found = {}
    for name, type_, *_ in described:
        column = Field(
            name.lower(), CANONICAL.get(type_.lower(), type_.lower()), origins.get(name.lower(), everything)
        )
        read = [shapes[parent].columns[each] for parent, each in column.origins]
        column.is_sure = all(each.is_sure for each in read)
        column.is_loose = column.type == "text" and len(read) == 1 and read[0].is_loose
        found[column.name] = column
    return found


def _origins(sql: str, shapes: dict[str, Shape]) -> dict[str, set[Origin]]:
    import sqlglot
    from sqlglot import exp
    from sqlglot.lineage import lineage
    from sqlglot.optimizer import build_scope, qualify

    schema: dict[str, object] = {
        parent: dict.fromkeys(shape.columns, "text") for parent, shape in shapes.items()
    }
    found: dict[str, set[Origin]] = {}
    try:
        tree = qualify.qualify(sqlglot.parse_one(sql, "duckdb"), dialect="duckdb", schema=schema)
        scope = build_scope(tree)
        for name in tree.named_selects if isinstance(tree, exp.Query) else ():
            nodes = lineage(exp.column(name, quoted=True), tree, schema, dialect="duckdb", scope=scope).walk()
            leaves = (
                (n.expression.name, exp.to_column(n.name).name)
                for n in nodes
                if isinstance(n.expression, exp.Table)
            )
            found[name.lower()] = {(t, c) for t, c in leaves if t in shapes and c in shapes[t].columns}
    except sqlglot.errors.SqlglotError:
        return {}
    return found
