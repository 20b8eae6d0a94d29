"""What a database declares about its tables beyond their columns: keys, constraints and comments."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from lakemill_sources.sql.database import Database, Table
from lakemill_sources.sql.oracle import Oracle
from lakemill_sources.sql.portable import Portable, engine_for
from lakemill_sources.sql.sqlite import SQLite
from lakemill_sources.sql.sqlserver import SqlServer
from lakemill_sources.sql.sqlserver_changes import capture_instance, uncaptured


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    schema: str
    """Blank when the catalogue leaves it out, as it does for the default schema."""
    table: str
    referred: tuple[str, ...]


@dataclass
class Declared:
    """Names may differ in letter case from those of the table's columns."""

    primary_key: list[str] = field(default_factory=list)
    unique: list[list[str]] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    dialect: str = ""
    """That of `checks`, by sqlglot's name."""
    enums: dict[str, list[str]] = field(default_factory=dict)
    """The labels of each column whose type lists them."""
    comments: dict[str, str] = field(default_factory=dict)
    """By column. The table's own is under the empty name."""
    has_change_feed: bool = False
    """Whether a feed can follow the table by its primary key."""
    uncaptured: list[str] = field(default_factory=list)
    """The columns that this feed lacks."""
    rowversion: str = ""


@contextmanager
def catalogue(database: Database) -> Iterator[Callable[[Table], Declared]]:
    if isinstance(database, SqlServer):
        yield lambda table: _from_sql_server(database, table)
    elif isinstance(database, Oracle):
        yield lambda table: _from_oracle(database, table)
    elif isinstance(database, Portable):
        inspector = sa.inspect(database.connection)
        yield lambda table: _reflected(inspector, table)
    else:
        with _engine(database).connect() as connection:
            inspector = sa.inspect(connection)
            yield lambda table: _reflected(inspector, table)


def _engine(database: Database) -> sa.Engine:
    if isinstance(database, SQLite):
        connect = lambda: SQLite(database.login).connection  # noqa: E731
        return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    return engine_for(database.login)


def _reflected(inspector: sa.Inspector, table: Table) -> Declared:
    def ask(question: Callable[..., Any], otherwise: Any) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return question(table.name, table.schema or None)
        except (NotImplementedError, sa.exc.NoSuchTableError, sa.exc.ProgrammingError):
            # Dialects that are built on another inherit questions that their database cannot answer.
            return otherwise
        finally:
            inspector.bind.rollback()  # type: ignore[union-attr]

    columns = ask(inspector.get_columns, [])
    unique = [found["column_names"] for found in ask(inspector.get_unique_constraints, [])]
    for index in ask(inspector.get_indexes, []):
        is_partial = any(name.endswith("_where") for name in index.get("dialect_options", ()))
        if index["unique"] and all(index["column_names"]) and not is_partial:
            unique.append(index["column_names"])
    return Declared(
        primary_key=ask(inspector.get_pk_constraint, {}).get("constrained_columns") or [],
        unique=unique,
        required=[column["name"] for column in columns if not column["nullable"]],
        foreign_keys=[
            ForeignKey(
                tuple(key["constrained_columns"]),
                key["referred_schema"] or "",
                key["referred_table"],
                tuple(key["referred_columns"]),
            )
            for key in ask(inspector.get_foreign_keys, [])
        ],
        checks=[check["sqltext"] for check in ask(inspector.get_check_constraints, [])],
        dialect={"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}.get(
            inspector.dialect.name, inspector.dialect.name
        ),
        enums={column["name"]: labels for column in columns if (labels := _labels(column["type"]))},
        comments={"": ask(inspector.get_table_comment, {}).get("text") or ""}
        | {column["name"]: column.get("comment") or "" for column in columns},
    )


def _labels(type_: Any) -> list[str]:
    """A domain of PostgreSQL has the labels of the type that it is built on."""
    if isinstance(type_, postgresql.DOMAIN):
        return _labels(type_.data_type)
    return list(type_.enums) if isinstance(type_, sa.Enum) else []


def _from_sql_server(database: SqlServer, table: Table) -> Declared:
    def listed(sql: str) -> list[Any]:
        return [row[0] for row in database.rows(sql)]

    own = database.object_id(table)
    links: dict[tuple[int, str, str], list[tuple[str, str]]] = {}
    for number, schema, name, ours, theirs in database.rows(
        "select constraint_object_id, object_schema_name(referenced_object_id), "
        "object_name(referenced_object_id), col_name(parent_object_id, parent_column_id), "
        "col_name(referenced_object_id, referenced_column_id) from sys.foreign_key_columns "
        f"where parent_object_id = {own} order by constraint_object_id, constraint_column_id"
    ):
        links.setdefault((number, schema, name), []).append((ours, theirs))
    comments = database.rows(
        "select coalesce(col_name(major_id, minor_id), N''), convert(nvarchar(4000), value) "
        f"from sys.extended_properties where class = 1 and major_id = {own} and name = N'MS_Description'"
    )
    is_tracked = listed(f"select change_tracking_min_valid_version({own})") != [None]
    primary_key, instance = database.primary_key(table), capture_instance(database, table)
    lacking = uncaptured(database, table, instance[1]) if instance else []
    has_feed = bool(primary_key and (instance or is_tracked)) and set(primary_key).isdisjoint(lacking)
    return Declared(
        primary_key=primary_key,
        unique=[names for primary, names in database.unique_keys(table) if not primary],
        required=listed(
            f"select name from sys.columns where object_id = {own} and is_nullable = 0 order by column_id"
        ),
        foreign_keys=[
            ForeignKey(tuple(ours for ours, _ in pairs), schema, name, tuple(theirs for _, theirs in pairs))
            for (_, schema, name), pairs in links.items()
        ],
        checks=listed(
            f"select definition from sys.check_constraints where parent_object_id = {own} "
            "and is_disabled = 0 and is_not_trusted = 0 and definition is not null order by name"
        ),
        dialect="tsql",
        comments=dict(comments),
        has_change_feed=has_feed,
        uncaptured=lacking if has_feed else [],
        rowversion=next((column.name for column in table.columns if column.declared == "timestamp"), ""),
    )


def _from_oracle(database: Oracle, table: Table) -> Declared:
    def own(alias: str, owner: str = "owner") -> str:
        schema, name = database.literal(table.schema), database.literal(table.name)
        return f"{alias}.{owner} = {schema} and {alias}.table_name = {name}"

    # Rows that were there before a constraint that is not validated may break it.
    holds = f"{own('c')} and c.status = 'ENABLED' and c.validated = 'VALIDATED'"
    keys: dict[tuple[str, str, str, str], list[tuple[str, str]]] = {}
    for *key, ours, theirs in database.rows(
        "select c.constraint_type, c.constraint_name, r.owner, r.table_name, k.column_name, r.column_name "
        "from all_constraints c "
        "join all_cons_columns k on k.owner = c.owner and k.constraint_name = c.constraint_name "
        "left join all_cons_columns r on r.owner = c.r_owner and r.constraint_name = c.r_constraint_name "
        f"and r.position = k.position where {holds} and c.constraint_type in ('P', 'U', 'R') "
        "order by c.constraint_name, k.position"
    ):
        keys.setdefault(tuple(key), []).append((ours, theirs))
    declared = Declared(dialect="oracle")
    for (type_, _, schema, name), pairs in keys.items():
        columns, referred = zip(*pairs, strict=True)
        if type_ == "P":
            declared.primary_key = list(columns)
        elif type_ == "U":
            declared.unique.append(list(columns))
        elif name:
            declared.foreign_keys.append(ForeignKey(columns, schema, name, referred))
    # Many packaged schemas have unique indexes in place of constraints.
    indexes: dict[str, list[str]] = {}
    for index, column in database.rows(
        "select i.index_name, k.column_name from all_indexes i "
        "join all_ind_columns k on k.index_owner = i.owner and k.index_name = i.index_name "
        f"where {own('i', 'table_owner')} and i.uniqueness = 'UNIQUE' and i.index_type = 'NORMAL' "
        "order by i.index_name, k.column_position"
    ):
        indexes.setdefault(index, []).append(column)
    declared.unique += indexes.values()
    declared.required = [
        name
        for (name,) in database.rows(
            f"select column_name from all_tab_columns t where {own('t')} and nullable = 'N' "
            "order by column_id"
        )
    ]
    declared.checks = [
        condition
        for (condition,) in database.rows(
            f"select search_condition from all_constraints c where {holds} and c.constraint_type = 'C' "
            "order by c.constraint_name"
        )
    ]
    declared.comments = {
        name or "": text or ""
        for name, text in database.rows(
            f"select column_name, comments from all_col_comments t where {own('t')} "
            f"union all select null, comments from all_tab_comments t where {own('t')}"
        )
    }
    return declared
