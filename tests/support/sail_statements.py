"""Runs Databricks statements on Sail, spelling out the ones that Sail lacks."""

import json
import re
import threading
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from databricks.sql.exc import ServerOperationError

from lakemill.warehouse.databricks import PIECE
from tests.support import volumes

NAME = r"((?:`[^`]+`|\w+)(?:\.(?:`[^`]+`|\w+))*)"
TEXT = r"'(?:[^'\\]|\\.)*'"
STORAGE = rf"(?: using delta)?(?: cluster by \(\w+\))?(?: tblproperties\s*\((?:{TEXT}|[^)'])*\))?"
LEADING_COMMENTS = re.compile(r"(?:\s+|/\*.*?\*/|--[^\n]*)*", re.S)
INFORMATION = re.compile(r"(?:`?\w+`?\.)?`?information_schema`?\.`?(schemata|tables|columns)\b`?", re.I)
NOTHING = pa.table({})
STATEMENTS = []


def statement(pattern):
    def register(method):
        STATEMENTS.append(
            (
                re.compile(
                    pattern.replace("STORAGE", STORAGE).replace(" ", r"\s+").replace("NAME", NAME),
                    re.I | re.S,
                ),
                method,
            )
        )
        return method

    return register


def _size(type_):
    return tuple(map(int, re.findall(r"\d+", type_))) if type_.startswith("decimal") else (0, 0)


def _delta(storage):
    """Of a table's properties, Sail is given the columns that have statistics."""
    statistics = re.search(r"'delta.dataSkippingStatsColumns' = '[^']*'", storage)
    return f"using delta tblproperties ({statistics[0]})" if statistics else "using delta"


def _plain(name):
    return ".".join(name.replace("`", "").split(".")[-2:])


def _steps(query):
    """The names and bodies of a query's leading CTEs, and what follows them."""
    steps, depth, start = [], 0, 0
    for mark in re.finditer(rf"{PIECE.pattern}|[()]", query, re.S):
        if mark[0] == "(" and not depth:
            head = re.fullmatch(r"\s*(?:with|,)\s*(?:--.*\s*)*(\w+) as ", query[start : mark.start()])
            if not head:
                break
            opened = mark.end()
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if mark[0] == ")" and not depth:
            steps.append((head[1], query[opened : mark.start()]))
            start = mark.end()
    return steps, query[start:]


class Workspace:
    """One Sail session. Its catalog lives as long as it does, so all connections share it."""

    def __init__(self, port, folder, watchers):
        from pyspark.sql.connect.session import SparkSession

        self.folder, self.watchers = folder, watchers
        self.session = SparkSession(f"sc://127.0.0.1:{port}/;user_id=test;session_id={uuid.uuid4()}")
        self.session.conf.set("spark.sql.warehouse.dir", str(folder))
        self.session.conf.set("spark.sql.session.timeZone", "UTC")
        self.session.conf.set("spark.sql.ansi.enabled", "true")
        self.session.client.disable_reattachable_execute()
        self._lock = threading.RLock()
        self.grants, self.functions, self.masks = {}, {}, {}
        """By view, who may read it. By function, its parameter's type. By table and column, its mask."""

    def close(self):
        self.session.client.close()

    def run(self, sql):
        sql = sql[LEADING_COMMENTS.match(sql).end() :].rstrip().removesuffix(";")
        with self._lock:
            for watch in self.watchers:
                watch(self, sql)
            sql = sql.replace("parquet.`/Volumes/", f"parquet.`{self.folder}/Volumes/")
            if self.masks:
                sql = re.sub(rf"\b(from|join) {NAME}", self._through_masks, sql)
            for pattern, method in STATEMENTS:
                if found := pattern.fullmatch(sql):
                    result = method(self, *found.groups())
                    return NOTHING if result is None else result
            return self.sail(INFORMATION.sub(lambda found: self._information(found[1].lower()), sql))

    def sail(self, sql):
        from pyspark.errors import PySparkException
        from pyspark.sql.connect.plan import SQL
        from pyspark.sql.pandas.types import to_arrow_schema

        client = self.session.client
        # Sail's patterns have no atomic groups. These only matter for empty matches, which JVM Spark judges.
        sql = re.sub(r"r'\(\?>([^']*)\)\(\?:\(\?!\\G\)\|\\A\)'", r"r'\1'", sql)
        try:
            # One request, where `session.sql(...).toArrow()` makes three and plans a query each time.
            table, schema, _ = client.to_table(SQL(sql).to_proto(client), {})
        except PySparkException as error:
            message = str(error).replace("Database not found", "[SCHEMA_NOT_FOUND] Schema not found")
            raise ServerOperationError(message) from None
        return table.cast(to_arrow_schema(schema, timezone="UTC"))

    def _through_masks(self, found):
        """Even for those who see through it, a value is cast to the type that its mask takes."""
        if not (masks := self.masks.get(_plain(found[2]))):
            return found[0]
        cells = [
            f"cast(cast(`{name}` as {self.functions[masks[name]]}) as {type_}) as `{name}`"
            if name in masks
            else f"`{name}`"
            for name, type_ in self.columns(found[2]).items()
        ]
        return f"{found[1]} (select {', '.join(cells)} from {found[2]})"

    def schemas(self):
        return self.sail("show schemas")["name"].to_pylist()

    def columns(self, table):
        return {row["col_name"]: row["data_type"] for row in self.sail(f"describe table {table}").to_pylist()}

    def _information(self, view):
        """A view of `information_schema`, as a subquery."""
        rows = [("main", schema) for schema in self.schemas()]
        names = "catalog_name, schema_name"
        if view != "schemata":
            listed = [row for _, schema in rows for row in self._listed(schema)]
            names = "table_catalog, table_schema, table_name, "
            if view == "tables":
                names += "table_type, data_source_format, table_owner"
                rows = [("main", *row[:3], "DELTA", "test") for row in listed]
            else:
                names += "column_name, full_data_type, data_type, is_nullable, ordinal_position"
                names += ", numeric_precision, numeric_scale"
                rows = [
                    (
                        "main",
                        schema,
                        table,
                        name,
                        type_,
                        re.match(r"\w+", type_)[0].upper(),
                        "YES",
                        place,
                        *_size(type_),
                    )
                    for schema, table, _, columns in listed
                    for place, (name, type_) in enumerate(columns)
                ]
        values = ", ".join(map(repr, rows or [("",) * len(names.split(","))]))
        query = f"select * from (values {values}) as listed ({names}) where {bool(rows)}"
        self.sail(f"create or replace temporary view information_{view} as {query}")
        return f"information_{view}"

    def _listed(self, schema):
        for row in self.sail(f"show table extended in `{schema}` like '*'").to_pylist():
            if not row["isTemporary"]:
                kind = "VIEW" if "\nType: VIEW" in row["information"] else "MANAGED"
                yield (
                    schema,
                    row["tableName"],
                    kind,
                    re.findall(r"\n \|-- (.+): (\S+) \(null", row["information"]),
                )

    def _store(self, table, query, storage=""):
        """Replace a table. Sail would keep its old columns, and make a column of literals `not null`."""
        fields = self._definitions(query)
        staged = f"default.staged_{uuid.uuid4().hex}"
        self.sail(f"create table {staged} ({fields}) using delta")
        try:
            self._fill(staged, query)
            self.sail(f"drop table if exists {table}")
            self.sail(f"create table {table} ({fields}) {_delta(storage)}")
            self.sail(f"insert into {table} select * from {staged}")
        finally:
            self.sail(f"drop table {staged}")

    def _fill(self, table, query):
        try:
            self.sail(f"insert into {table} select * from ({query}\n) as query")
        except ServerOperationError as error:
            steps, last = _steps(query)
            if "field nullability" not in str(error) or not steps:
                raise
            # Sail's planner can lose track of which columns may be null. A stored step has no doubt.
            views = []
            for name, step in steps:
                self._store(
                    f"default.step_{name}",
                    f"with {', '.join(views)} select * from ({step}) as step" if views else step,
                )
                views.append(f"{name} as (select * from default.step_{name})")
            self.sail(f"insert into {table} select * from (with {', '.join(views)} {last}\n) as query")

    def _definitions(self, query):
        # Sail reports `case when a then 0 else <bigint> end` as an int, and would store nulls in one.
        return ", ".join(
            f"`{name}` {'bigint' if type_ == 'int' else type_}" for name, type_ in self._query_columns(query)
        )

    def _query_columns(self, query):
        from pyspark.sql.pandas.types import from_arrow_schema

        empty = self.sail(f"select * from ({query}\n) as query limit 0")
        fields = from_arrow_schema(empty.schema, prefer_timestamp_ntz=True)
        return [(field.name, field.dataType.simpleString()) for field in fields]

    @statement(r"create (or replace )?table (if not exists )?NAME(STORAGE) as\b(.*)")
    def _create_as(self, replace, if_absent, table, storage, query):
        if "columnMapping" not in storage and any(
            re.search(r"[ ,;{}()\n\t=]", name) for name, _ in self._query_columns(query)
        ):
            raise ServerOperationError("[DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES]")
        if not replace:
            self.sail(f"create table {if_absent or ''} {table} ({self._definitions(query)}) using delta")
            if if_absent and self.sail(f"select 1 from {table} limit 1").num_rows:
                return None
            return self.sail(f"insert into {table} select * from ({query}\n) as query")
        return self._store(table, query, storage)

    @statement(
        r"create (or replace )?table (if not exists )?NAME\s*(\(.*?\))(STORAGE)(?: partitioned by \S+)?"
    )
    def _create(self, replace, if_absent, table, columns, storage):
        if replace:
            self.sail(f"drop table if exists {table}")
        self.sail(f"create table {if_absent or ''} {table} {columns} {_delta(storage)}")

    @statement(
        r"insert into (?:table )?NAME\s*\(((?:\s*(?:`[^`]+`|\w+)\s*,?)+)\)\s*((?:values|select|with|\().*)"
    )
    def _insert_some_columns(self, table, listed, query):
        given = [name.strip().strip("`").lower() for name in listed.split(",")]
        cells = [
            f"cast({f'c{given.index(name.lower())}' if name.lower() in given else 'null'} as {type_})"
            f" as `{name}`"
            for name, type_ in self.columns(table).items()
        ]
        names = ", ".join(f"c{place}" for place in range(len(given)))
        return self.sail(f"insert into {table} select {', '.join(cells)} from ({query}\n) as given ({names})")

    @statement(r"alter table NAME add columns?\s*(.*)")
    def _add_columns(self, table, added):
        added = added[1:-1] if added.startswith("(") else added
        columns = re.findall(r"(`[^`]+`|\w+)\s+(\w+(?:\([^)]*\)|<[^>]*>)?)[^,]*", added)
        nulls = ", ".join(f"cast(null as {type_}) as {name}" for name, type_ in columns)
        self._store(table, f"select *, {nulls} from {table}")

    @statement(r"alter table NAME rename to NAME")
    def _rename(self, old, new):
        self._store(new, f"select * from {old}")
        self.sail(f"drop table {old}")

    @statement(r"(update NAME set .*)")
    def _update(self, sql, _table):
        return self.sail(sql).rename_columns(["num_affected_rows"])

    @statement(r"((?:merge into \S+ as old using \(\s*)?)(with _judged as .*)")
    def _small_change(self, head, query):
        try:
            return self.sail(head + query)
        except ServerOperationError as error:
            if "field nullability" not in str(error):
                raise
        # As in `_fill`.
        steps, last = _steps(query)
        for name, step in steps:
            self._store(f"default.step{name}", step)
        views = ", ".join(f"{name} as (select * from default.step{name})" for name, _ in steps)
        return self.sail(f"{head}with {views} {last}")

    @statement(r"truncate table NAME")
    def _truncate(self, table):
        self.sail(f"delete from {table}")

    @statement(r"describe query (.*)")
    def _describe_query(self, query):
        columns = self._query_columns(query)
        return pa.table(
            {"col_name": [name for name, _ in columns], "data_type": [type_ for _, type_ in columns]}
        )

    @statement(r"create function if not exists NAME\(cell (\S+)\) returns .*")
    def _function(self, name, type_):
        self.functions.setdefault(_plain(name), type_)

    @statement(r"alter table NAME alter column NAME set mask NAME")
    def _mask(self, table, column, function):
        self.masks.setdefault(_plain(table), {})[_plain(column)] = _plain(function)

    @statement(r"select lower.column_name.*\.column_masks\b.*table_schema = '(\w+)'.*table_name = '(\w+)'")
    def _column_masks(self, schema, table):
        masks = self.masks.get(f"{schema}.{table}", {})
        return pa.table({"column": list(masks), "mask": list(masks.values()), "user": ["test"] * len(masks)})

    @statement(r"(create or replace|alter|drop) view NAME(.*)")
    def _view(self, verb, name, rest):
        """Only `alter view` keeps the grants."""
        if verb.lower() == "alter":
            self.columns(name)
            verb = "create or replace"
        else:
            self.grants.pop(_plain(name), None)
        self.sail(f"{verb} view {name}{rest}")

    @statement(r"select\b.*information_schema`?\.`?(row_filters|column_masks|\w+_tags|\w+_constraints)\b.*")
    def _governance(self, _view):
        """No table has any of these."""

    @statement(r"(?:vacuum|reorg table) NAME(?: lite| apply \(purge\))?")
    @statement(r"alter table NAME (?:un)?set tblproperties.*RetentionDuration.*")
    def _housekeeping(self, table):
        """Sail has none of these."""

    @statement(r"show tblproperties NAME")
    def _properties(self, table):
        self.columns(table)
        return pa.table({"key": pa.array([], pa.string()), "value": pa.array([], pa.string())})

    @statement(r"describe (?:table )?extended NAME as json")
    def _describe_as_json(self, table):
        def described(type_):
            if type_.startswith("decimal"):
                return dict(zip(("name", "precision", "scale"), ("decimal", *_size(type_)), strict=True))
            if element := re.fullmatch(r"array<(.*)>", type_):
                return {"name": "array", "element_type": described(element[1])}
            return {"name": "timestamp_ltz" if type_ == "timestamp" else type_}

        columns = [{"name": name, "type": described(type_)} for name, type_ in self.columns(table).items()]
        return pa.table({"json_metadata": [json.dumps({"columns": columns})]})

    @statement(r"comment on (?:table|column) NAME is .*")
    @statement(r"alter table NAME (?:alter|change) column \S+ comment .*")
    def _comment(self, _name):
        """Sail keeps no comments."""

    @statement(r"create volume if not exists NAME")
    def _volume(self, name):
        volumes.create(self.folder, "main", name)

    @statement(r"list '/([^']+)'")
    def _list(self, remote):
        return volumes.listing(self.folder / remote)

    @statement(r"remove '/([^']+)'")
    def _remove(self, remote):
        path = self.folder / remote
        path.rmdir() if path.is_dir() else path.unlink()

    @statement(r"copy into NAME from '/([^']+)' fileformat = parquet\b(.*)")
    def _copy(self, table, remote, options):
        read = self.folder / f"copied_{uuid.uuid4().hex}.parquet"
        rows = volumes.copied(self.folder / remote, options)
        pq.write_table(rows, read)
        self._insert_some_columns(table, ", ".join(rows.column_names), f"select * from parquet.`{read}`")
        read.unlink()
