"""Tells a statement that only reads from one that writes."""

import logging
import re

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.warehouse.traits import DUCKDB, traits

ONLY_READS = "`query` takes one statement that only reads, such as a select."


def refuse_writes(project: Project, sql: str) -> None:
    (_refuse_duckdb_writes if traits(project) is DUCKDB else _refuse_databricks_writes)(sql)


def _refuse_duckdb_writes(sql: str) -> None:
    """A read-only connection guards the tables, but would still let `copy` overwrite a file."""
    import duckdb

    try:
        kinds = [statement.type.name for statement in duckdb.extract_statements(sql)]
    except duckdb.Error as error:
        raise UsageError(str(error)) from error
    if kinds[:1] == ["EXPLAIN"]:
        return _refuse_duckdb_writes(_explained(sql))
    # DuckDB turns a query with a `pivot` into several statements of its own.
    is_pivot = kinds == ["MULTI"] and re.match(r"[\s(]*(pivot|select|with|from)\b", sql, re.IGNORECASE)
    if kinds != ["SELECT"] and not is_pivot:
        raise UsageError(ONLY_READS)
    return None


def _explained(sql: str) -> str:
    words = sql.split(None, 2)
    if words[0].lower() != "explain":
        raise UsageError(ONLY_READS)
    return " ".join(words[2:] if words[1].lower() == "analyze" else words[1:])


def _refuse_databricks_writes(sql: str) -> None:
    import sqlglot
    from sqlglot import exp

    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        statements = [statement for statement in sqlglot.parse(sql, read="databricks") if statement]
    except sqlglot.errors.SqlglotError as error:
        raise UsageError(f"{ONLY_READS} This one could not be read: {error}") from error
    if len(statements) != 1:
        raise UsageError(ONLY_READS)
    only = statements[0]
    shows = isinstance(only, exp.Command) and only.name.lower() in ("show", "explain")
    if not (shows or isinstance(only, exp.Query | exp.Describe | exp.Values)) or only.find(exp.DML, exp.Into):
        raise UsageError(ONLY_READS)
