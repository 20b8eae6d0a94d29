"""A bound query as rows of the marts seed where those mean the same, and else as a dbt model."""

import hashlib
import re

from sqlglot import exp

from lakemill.authoring.importing.queries import Query, renamed_tables, tables_read
from lakemill.seeds.cells import CellError
from lakemill.seeds.sql import read_expression

Row = dict[str, str]
PORTABLE = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Alias, exp.Paren, exp.Star),
    *(exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.Case, exp.Coalesce, exp.Distinct),
    *(exp.Sum, exp.Count, exp.Min, exp.Max, exp.Avg, exp.Abs),
)
"""What both engines spell and mean alike."""
MART_CLAUSES = {"expressions", "from_", "from", "where", "group", "order"}


def mart_rows(query: Query) -> list[Row] | None:
    """A mart's join refuses to multiply rows, and Spark's does not. So only a query of one table fits."""
    tree = query.tree
    if not isinstance(tree, exp.Select) or {key for key, value in tree.args.items() if value} - MART_CLAUSES:
        return None
    start, where, group = tree.find(exp.From), tree.args.get("where"), tree.args.get("group")
    if (
        not start
        or not isinstance(start.this, exp.Table)
        or not re.fullmatch(r"[a-z]\w*", start.this.alias, re.A)
    ):
        return None
    parts = [*tree.expressions, *([where.this] if where else [])]
    is_portable = all(
        isinstance(node, PORTABLE) or (isinstance(node, exp.If) and isinstance(node.parent, exp.Case))
        for part in parts
        for node in part.walk()
    )
    # Text that is used as a number needs a cast, which a mart's cell would lack.
    if (
        not is_portable
        or query.databricks != tree
        or any(key != "expressions" and value for key, value in (group.args if group else {}).items())
    ):
        return None
    plain = {selected.unalias() for selected in tree.expressions if not selected.find(exp.AggFunc)}
    has_measures = any(selected.find(exp.AggFunc) for selected in tree.expressions)
    if (set(group.expressions) if group else set()) != (plain if has_measures else set()):
        return None
    rows = [{"kind": "from", "name": start.this.alias, "expression": start.this.name}]
    rows += [{"kind": "filter", "expression": _cell(where.this)}] if where else []
    for selected in tree.expressions:
        kind = "measure" if selected.find(exp.AggFunc) else "column"
        rows.append({"kind": kind, "name": selected.alias_or_name, "expression": _cell(selected.unalias())})
    return rows if all(_fits_a_cell(row["expression"]) for row in rows[1:]) else None


def _fits_a_cell(sql: str) -> bool:
    try:
        read_expression(sql)
    except CellError:
        return False
    # A spreadsheet would take such a cell for a formula, and a seed's cell is one line.
    return not re.search(r"^[-+]|[\r\n]", sql)


def _cell(node: exp.Expr) -> str:
    return node.sql("duckdb", normalize_functions="lower", comments=False)


def model_text(query: Query, domain: str, about: str, *, is_view: bool) -> str:
    read = sorted({table.name for table in tables_read(query.tree)})
    # A mark that the query cannot hold by chance stands for each table until its text is escaped.
    mark = "t" + hashlib.sha256(query.tree.sql().encode()).hexdigest()[:12]
    names = {name: f"{mark}_{number}" for number, name in enumerate(read)}

    def written(tree: exp.Expr, dialect: str) -> str:
        sql = renamed_tables(tree, names).sql(
            dialect, pretty=True, normalize_functions="lower", comments=False
        )
        return re.sub(rf"{mark}_(\d+)", lambda found: _ref(domain, read[int(found[1])]), _inert(sql))

    local, remote = written(query.duckdb, "duckdb"), written(query.databricks, "databricks")
    lines = [f"-- {_inert(' '.join(about.split()))}", *["{{ config(materialized='view') }}"] * is_view, ""]
    if local == remote:
        return "\n".join([*lines, local, ""])
    return "\n".join(
        [*lines, "{% if target.type == 'duckdb' %}", local, "{% else %}", remote, "{% endif %}", ""]
    )


def _ref(domain: str, table: str) -> str:
    return f"{{{{ ref('{domain}__{table}') }}}}"


def _inert(text: str) -> str:
    """Text in which Jinja finds nothing to run. dbt counts the tags of a file, so none is spelled out."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
