"""A typed SQL expression, in the spelling of each engine."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from lakemill.seeds.cells import CellError, type_family
from lakemill.warehouse.traits import DATABRICKS_TYPES, DUCKDB_TYPES

# How tightly an expression's outermost operator binds.
OR, AND, NOT, COMPARISON, CONCATENATION, SUM, PRODUCT, ATOM = range(8)
MAX_SQL = 200_000
# Line breaks would be indented; the rest is Jinja, Spark's variables and the connector's parameters.
_RISKY = re.compile(r"([\x00-\x1f\x7f-\xa0\u2028\u2029]|(?<=[{$])\{|\{(?=[%#])|%(?=[(s]))")
_RAISED = re.compile(r"then error\('A [^']+'\) end\)")
_SLOT = re.compile(
    r"(\(|, |\b(?:when|then|else|distinct) )?\{(\d+)\}(?=(\)|,| (?:when|then|else|end|as)\b)?)"
)


@dataclass(frozen=True)
class Value:
    duckdb: str
    databricks: str
    type: str
    """Canonical, or `null`, `days` (an interval up to days long) or `months`."""
    rank: int = ATOM
    constant: str | None = None
    """The text or the digits of a literal."""
    reads: frozenset[Hashable] = frozenset()
    ungrouped: frozenset[str] = frozenset()
    """The columns that it reads outside any aggregate or grouped expression."""
    loose: str = ""
    """The untyped column that this text comes from, which may really hold numbers or dates."""
    is_secret: bool = False
    """It is made from a masked column, so no error of the engine may quote it."""
    aggregates: bool = False
    windows: bool = False

    @property
    def sql(self) -> dict[str, str]:
        return {"duckdb": self.duckdb, "databricks": self.databricks}

    @property
    def family(self) -> str:
        return type_family(self.type)

    def within(self, rank: int) -> "Value":
        """In brackets, if it binds less tightly than that."""
        if self.rank >= rank:
            return self
        return replace(self, duckdb=f"({self.duckdb})", databricks=f"({self.databricks})", rank=ATOM)


def column(name: str, type_: str, table: str = "") -> Value:
    def quoted(mark: str) -> str:
        return ".".join(mark + part.replace(mark, mark * 2) + mark for part in (table, name) if part)

    return Value(quoted('"'), quoted("`"), type_, ungrouped=frozenset([f"{table}.{name}" if table else name]))


def text(content: str) -> Value:
    """A literal that no layer between here and the engine reads as code."""
    duck, spark = [], []
    for index, part in enumerate(_RISKY.split(content)):
        if index % 2:
            duck.append(f"chr({ord(part)})")
            spark.append(f"\\u{ord(part):04x}")
        elif part or not content:
            duck.append("'" + part.replace("'", "''") + "'")
            spark.append(part.replace("\\", "\\\\").replace("'", "\\'"))
    joined = duck[0] if len(duck) == 1 else f"({' || '.join(duck)})"
    return Value(joined, f"'{''.join(spark)}'", "text", constant=content)


def word(sql: str, type_: str = "null") -> Value:
    return Value(sql, sql, type_)


def made(type_: str, duckdb: str, databricks: str, *parts: Value, rank: int = ATOM) -> Value:
    """Fills each `{0}` of the templates, with brackets where needed. A blank `databricks` is the same."""

    def filled(template: str, engine: str) -> str:
        def fill(slot: re.Match[str]) -> str:
            part = parts[int(slot[2])]
            return (slot[1] or "") + getattr(part if slot[1] and slot[3] else part.within(ATOM), engine)

        return _SLOT.sub(fill, template)

    ours = filled(duckdb, "duckdb")
    if duckdb.startswith("try("):
        # DuckDB takes no error() inside try(). An `or_error` around this one still raises it.
        ours = _RAISED.sub("then null end)", ours)
    return combined(type_, ours, filled(databricks or duckdb, "databricks"), parts, rank)


def joined(type_: str, separator: str, parts: Iterable[Value], rank: int = ATOM) -> Value:
    """The parts as they are, with the separator between them."""
    parts = list(parts)
    duckdb, databricks = (separator.join(part.sql[engine] for part in parts) for engine in parts[0].sql)
    return combined(type_, duckdb, databricks, parts, rank)


def combined(type_: str, duckdb: str, databricks: str, parts: Iterable[Value], rank: int) -> Value:
    if len(duckdb) + len(databricks) > MAX_SQL:
        raise CellError("it nests too deep. Work it out in steps, each in a column of its own.")
    parts = list(parts)
    return Value(
        duckdb,
        databricks,
        type_,
        rank,
        reads=frozenset().union(*(part.reads for part in parts)),
        ungrouped=frozenset().union(*(part.ungrouped for part in parts)),
        loose=next((part.loose for part in parts if part.loose), "") if type_ == "text" else "",
        is_secret=any(part.is_secret for part in parts),
        aggregates=any(part.aggregates for part in parts),
        windows=any(part.windows for part in parts),
    )


def cast(value: Value, type_: str, function: str = "cast") -> Value:
    """The engines' own cast, for pairs of types on which they agree."""
    duckdb, databricks = (
        f"{function}({{0}} as {names.get(type_, type_)})" for names in (DUCKDB_TYPES, DATABRICKS_TYPES)
    )
    return made(type_, duckdb, databricks, value)


def or_error(attempt: Value, given: Iterable[Value], message: str) -> Value:
    """`attempt`, which is null where it fails. Then the statement stops, quoting no value."""
    present = joined("boolean", " and ", (made("boolean", "{0} is not null", "", part) for part in given))
    template = "coalesce({0}, case when {1} then %s({2}) end)"
    return made(attempt.type, template % "error", template % "raise_error", attempt, present, text(message))
