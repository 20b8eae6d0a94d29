"""Renames catalogs in SQL. The parser finds the names, and only those characters of the text change."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

PART = r"(?:`(?:[^`]|``)+`|\w+)"
Name = tuple[str, ...]

# sqlglot warns of each statement that it keeps as plain text. Here that is reported as unreadable.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class Unreadable(Exception):
    """The SQL does not parse."""


@dataclass
class Renamed:
    text: str
    tables: set[Name] = field(default_factory=set)
    """As written, so with one to three parts, and with the new catalog."""
    functions: set[Name] = field(default_factory=set)
    computed: bool = False
    """A table's name is put together when the query runs."""


def spell(part: str) -> str:
    return part if re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) else "`" + part.replace("`", "``") + "`"


def parts(name: str) -> Name:
    found = re.findall(r"`(?:[^`]|``)+`|[^.`]+", name)
    return tuple(part[1:-1].replace("``", "`") if part[0] == "`" else part for part in found)


def rename_catalogs(sql: str, catalogs: Mapping[str, str]) -> Renamed:
    """`catalogs` has lower-case keys."""
    try:
        trees = [tree for tree in sqlglot.parse(sql, "databricks") if tree]
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise Unreadable(str(error).splitlines()[0]) from error
    result, edits = Renamed(sql), {}
    for tree in trees:
        if tree.find(exp.Command):
            raise Unreadable("it is not a query")
        for first, name, found in _names(tree, result):
            new = catalogs.get(name[0].lower()) if first else None
            if first and new:
                start, end = first.meta["start"], first.meta["end"] + 1
                edits[start, end] = _respelled(first, sql[start:end], new)
                name = (new, *name[1:])
            if found is not None:
                found.add(name)
    pieces, position = [], 0
    for (start, end), text in sorted(edits.items()):
        pieces += [sql[position:start], text]
        position = end
    result.text = "".join(pieces) + sql[position:]
    return result


def _respelled(node: exp.Expr, written: str, catalog: str) -> str:
    if isinstance(node, exp.Literal):
        return re.sub(r"`[^`]+`|[\w-]+", lambda _: spell(catalog), written, count=1)
    return f"`{catalog.replace('`', '``')}`" if written.startswith("`") else spell(catalog)


def _names(tree: exp.Expr, result: Renamed) -> Iterator[tuple[exp.Expr | None, Name, set[Name] | None]]:
    """Each name: the node that spells its catalog if it has one, its parts, and where to note it."""
    local = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    aliases = {table.alias_or_name.lower() for table in tree.find_all(exp.Table, exp.Subquery)}
    for node in tree.walk():
        if isinstance(node, exp.Table) and isinstance(node.parent, exp.Use):
            first = node.parts[0]
            is_catalog = node.parent.text("kind").upper() == "CATALOG" or node.db
            yield first if is_catalog else None, (first.name,), None
        elif isinstance(node, exp.Table) and node.catalog:
            found = result.functions if isinstance(node.this, exp.Func) else result.tables
            yield node.args["catalog"], (node.catalog, node.db, node.this.name), found
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            if node.db or node.name.lower() not in local:
                yield None, tuple(part.name for part in node.parts), result.tables
        elif isinstance(node, exp.Column) and node.catalog and node.catalog.lower() not in aliases:
            # Where the first part is a table's alias, the others are the fields of a struct.
            yield node.args["catalog"], (node.catalog,), None
        elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
            home = node.this
            if isinstance(home, exp.Dot) and isinstance(home.this, exp.Identifier):
                yield home.this, (home.this.name, home.name, node.expression.name), result.functions
        elif isinstance(node, exp.Anonymous) and node.name.lower() == "identifier" and node.expressions:
            yield from _identifier_clause(node, result)


def _identifier_clause(
    node: exp.Anonymous, result: Renamed
) -> Iterator[tuple[exp.Expr | None, Name, set[Name] | None]]:
    """`IDENTIFIER('dev.gold.sales')` is the one place where a string names a table."""
    if not isinstance(node.parent, exp.Table):
        return
    first = node.expressions[0]
    while isinstance(first, exp.DPipe):
        first = first.this
    name = parts(first.name) if first.is_string else ()
    if first is node.expressions[0] and name:
        yield first if len(name) == 3 else None, name, result.tables
        return
    result.computed = True
    if name and "." in first.name:
        yield first, name, None
