"""A task's Spark SQL, bound to the tables before it, and tried on DuckDB before anything is written."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import duckdb
import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from lakemill.authoring.importing.config import NotCarried
from lakemill.authoring.importing.dialects import for_databricks, for_duckdb
from lakemill.authoring.importing.schema import Field, column_name

MAX_LENGTH = 200_000
SYNONYMS = {"to_unix_timestamp": "unix_timestamp", "approx_percentile": "percentile_approx"}
SAME_ON_BOTH = frozenset(
    """abs and approx_quantile avg case cast ceil coalesce concat concat_ws count
    count_if datediff day day_of_week dense_rank floor greatest hour if lag lead
    least length lower max min minute month nullif or quarter rank regexp_like
    replace round row_number second str_to_time str_to_unix substring sum
    time_str_to_time time_to_str timestamp_trunc trim try_cast ts_or_ds_add
    ts_or_ds_to_date unix_to_str upper year""".split()  # noqa: SIM905
)
"""The functions whose results the tests compare with Spark's, by sqlglot's names."""


@dataclass(frozen=True)
class Query:
    tree: exp.Expr
    """With `*` spelled out and each column's table named. Its tables have their names in the domain."""
    duckdb: exp.Expr
    databricks: exp.Expr
    notes: list[str]


def parse(sql: str) -> exp.Expr:
    if len(sql) > MAX_LENGTH:
        raise NotCarried(f"its SQL is longer than {MAX_LENGTH:,} characters.")
    with _explained():
        tokens = sqlglot.tokenize(sql, "spark")
        for token, following in reversed(list(pairwise(tokens))):
            if token.text.lower() in SYNONYMS and following.text == "(":
                sql = sql[: token.start] + SYNONYMS[token.text.lower()] + sql[token.end + 1 :]
        statements = [s for s in sqlglot.parse(sql, "spark") if s and not isinstance(s, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise NotCarried("its SQL is not one select.")
    for hint in list(statements[0].find_all(exp.Hint)):
        hint.pop()
    return statements[0].unnest()


def tables_read(tree: exp.Expr) -> list[exp.Table]:
    with _explained():
        return [
            table
            for scope in traverse_scope(tree)
            for table in scope.tables
            if table.db or table.name.lower() not in map(str.lower, scope.cte_sources)
        ]


@contextmanager
def _explained() -> Iterator[None]:
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        yield
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        near = f' near "{first["highlight"]}" on line {first["line"]}' if first.get("line") else ""
        raise NotCarried(f"its SQL cannot be read{near}.") from None
    except (SqlglotError, duckdb.Error) as error:
        raise NotCarried(f"its SQL does not translate: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise NotCarried("its SQL is nested too deeply.") from None


class Catalogue:
    """The domain's tables so far, each empty in a DuckDB that can reach nothing else."""

    def __init__(self) -> None:
        self.database = duckdb.connect(config={"enable_external_access": False})
        self.types: dict[str, dict[str, str]] = {}
        self._members: dict[str, dict[tuple[str, ...], Field]] = {}
        words = "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'"
        self._keywords = {word for (word,) in self.database.execute(words).fetchall()}

    def add(self, table: str, fields: Sequence[Field]) -> None:
        self.types[table] = {field.name: field.type for field in fields if not field.path}
        self._members[table] = {field.path: field for field in fields if field.path}
        declared = ", ".join(f'"{field.name}" {field.type}' for field in fields)
        self.database.execute(f'create table "{table}" ({declared})')

    def bind(self, table: str, tree: exp.Expr) -> Query:
        """Translate a query whose tables are all known, and add its result as `table`."""
        notes: list[str] = []
        with _explained():
            read = {source.name: self.types[source.name] for source in tables_read(tree)}
            schema = {
                name: {column: exp.DataType.build(type_, "duckdb") for column, type_ in types.items()}
                for name, types in read.items()
            }
            tree = _plainly_named(tree, notes)
            tree = qualify(tree, dialect="spark", schema=schema, quote_identifiers=False)  # type: ignore[arg-type]
            for name in read:
                members = self._members.get(name, {}).values()
                schema[name] |= {field.name: exp.DataType.build(field.type, "duckdb") for field in members}
            self._use_members(tree)
            tree = annotate_types(tree, schema=schema, dialect="spark")  # type: ignore[arg-type]
            _refuse_nested(tree)
            self._tidy(tree)
            query = Query(tree, for_duckdb(tree), for_databricks(tree), notes)
            query.databricks.sql("databricks", unsupported_level=ErrorLevel.RAISE)
            local = query.duckdb.sql("duckdb", unsupported_level=ErrorLevel.RAISE, comments=False)
            self.database.execute(f'create table "{table}" as select * from ({local}) limit 0')
            described = self.database.execute(f'describe "{table}"').fetchall()
        self.types[table] = {name: type_ for name, type_, *_ in described}
        if list(self.types[table]) != tree.named_selects:  # type: ignore[attr-defined]
            del self.types[table]
            raise NotCarried("two columns of its result have one name. Rename one.")
        if doubtful := sorted(set(map(function_name, tree.find_all(exp.Func))) - SAME_ON_BOTH):
            notes.append(
                f"the translation of these functions is untested: {', '.join(doubtful)}. Compare the result."
            )
        return query

    def _use_members(self, tree: exp.Expr) -> None:
        """`address.city` becomes the column that the staging table has for it."""
        for scope in traverse_scope(tree):
            for column in scope.columns:
                source, path = scope.sources.get(column.table), [column.name]
                node: exp.Expr = column
                while isinstance(node.parent, exp.Dot) and node.arg_key == "this":
                    node = node.parent
                    path.append(node.name)
                if isinstance(source, exp.Table) and (
                    field := self._members.get(source.name, {}).get(tuple(path))
                ):
                    node.replace(exp.column(field.name, column.table))

    def _tidy(self, tree: exp.Expr) -> None:
        """Undo what only `qualify` needed, so that people can read and edit the result."""
        for name in tree.find_all(exp.Identifier):
            name.set(
                "quoted", name.name in self._keywords or not re.fullmatch(r"[a-z_][a-z0-9_]*", name.name)
            )
        for alias in list(tree.find_all(exp.Alias)):
            if isinstance(alias.this, exp.Column) and alias.this.name == alias.alias:
                alias.replace(alias.this)


def _plainly_named(tree: exp.Expr, notes: list[str]) -> exp.Expr:
    """Columns get the names that the seeds give them, which Delta also takes."""
    renamed = {}
    for name in tree.find_all(exp.Identifier):
        if column_name(name.name) != name.name.lower():
            renamed[name.name] = column_name(name.name)
        name.set("this", column_name(name.name))
    first = _leftmost(tree)
    for number, selected in enumerate(first.expressions, 1):
        if not isinstance(selected, exp.Alias | exp.Column | exp.Star | exp.Dot):
            said = selected.sql("spark")
            made = (
                selected.this.name
                if isinstance(selected, exp.Cast) and isinstance(selected.this, exp.Column)
                else said
            )
            renamed[said] = column_name(made)[:60] if made[:1].isalpha() else f"column_{number}"
            selected.replace(exp.alias_(selected.copy(), renamed[said]))
    if renamed:
        notes.append(f"renamed {', '.join(f'{old} to {new}' for old, new in renamed.items())}.")
    return tree


def _leftmost(tree: exp.Expr) -> exp.Expr:
    while not isinstance(tree, exp.Select):
        tree = tree.this
    return tree


def _refuse_nested(tree: exp.Expr) -> None:
    for column in tree.find_all(exp.Column):
        if column.is_type(exp.DataType.Type.JSON) and not isinstance(column.parent, exp.Alias | exp.Is):
            raise NotCarried(
                f"it looks inside {column.name}, which is JSON text here. Give the table the option explode, "
                "or columns with a path as their source_column."
            )


def function_name(node: exp.Func) -> str:
    return (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()


def renamed_tables(tree: exp.Expr, names: Mapping[str, str]) -> exp.Expr:
    """A copy in which each table that it reads has another name, and keeps its alias."""
    tree = tree.copy()
    for table in tables_read(tree):
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        table.set("this", exp.to_identifier(names[table.name.lower()], quoted=False))
        table.set("db", None)
    return tree
