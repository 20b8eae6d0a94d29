"""Unity Catalog for the workspace fake: DuckDB holds the data; this keeps grants, tags, masks and filters.

It follows Databricks' documents. Replacing a table keeps its grants, its filter, and the masks of the columns
that remain. Replacing a view loses its grants. No promise was found about tags, so here both lose them.
"""

import re
import threading
from collections import defaultdict

import duckdb
import pyarrow as pa
import sqlglot
from databricks.sql.exc import ServerOperationError

from tests.support import volumes

TYPES = {"VARCHAR": "string", "INTEGER": "int"}


def _blank_item(found):
    fields = (f"'{name}', cast(null as {type_})" for name, type_ in re.findall(r"(\w+): (\w+)", found[1]))
    return f"named_struct({', '.join(fields)})"


class UnityCatalog:
    def __init__(self, name, user, folder=None):
        self.name, self.user, self.folder = name, user, folder
        self.duck = duckdb.connect(config={"threads": 1})
        self.duck.execute("set timezone = 'UTC'")
        self.grants, self.tags = defaultdict(set), defaultdict(dict)
        self.functions, self.masks, self.filters = {}, {}, {}
        self.after_statement = lambda: None
        self._lock = threading.RLock()

    def query(self, sql, *parameters):
        with self._lock:
            return self.duck.execute(sql, parameters).fetchall()

    def schemas(self):
        return [name for (name,) in self.query("select schema_name from duckdb_schemas()")]

    def tables(self, schema):
        return dict(
            self.query(
                "select table_name, table_type from information_schema.tables where table_schema = ?", schema
            )
        )

    def columns(self, table):
        found = self.query(
            "select column_name, data_type from duckdb_columns() where schema_name || '.' || table_name = ?",
            table,
        )
        return {name: TYPES.get(type_, type_.lower()) for name, type_ in found}

    def may_read(self, principal, table):
        schema = table.partition(".")[0]
        reaches = (principal, "USE_CATALOG") in self.grants[""] and (principal, "USE_SCHEMA") in self.grants[
            schema
        ]
        return reaches and any((principal, "SELECT") in self.grants[each] for each in ("", schema, table))

    def read(self, table, user, groups=()):
        """The table as that user sees it, through the very functions that were sent."""

        def call(function, arguments):
            parameters, body = self.functions[function]
            body = re.sub(
                r"is_account_group_member\('([^']*)'\)", lambda found: str(found[1] in groups), body
            )
            given = ", ".join(f"t.`{a}` as `{p}`" for a, p in zip(arguments, parameters, strict=True)) or "1"
            return f"(select {body.replace('current_user()', repr(user))} from (select {given}) as given)"

        masked = {name: call(mask, [name]) for (of, name), mask in self.masks.items() if of == table}
        cells = [f"{masked.get(name, f'`{name}`')} as `{name}`" for name in self.columns(table)]
        where = call(*self.filters[table]) if table in self.filters else "true"
        return self._duck(f"select {', '.join(cells)} from {table} as t where {where} order by 1")

    def run(self, sql):
        with self._lock:
            result = self._run(sql.replace(f"`{self.name}`.", ""), sql.replace("`", ""))
            self.after_statement()
        return pa.table({}) if result is None else result

    def _run(self, sql, plain):
        if plain == "show schemas":
            return pa.table({"databaseName": sorted(set(self.schemas()))})
        if found := re.fullmatch(r"show tables in (\S+)", plain):
            names = list(self.tables(found[1]))
            return pa.table({"tableName": names, "isTemporary": [False] * len(names)})
        if found := re.fullmatch(r"describe table (\S+)", plain):
            columns = self.columns(found[1])
            if not columns:
                raise ServerOperationError("[TABLE_OR_VIEW_NOT_FOUND]")
            return pa.table({"col_name": list(columns), "data_type": list(columns.values())})
        if found := re.fullmatch(
            r"create function (?:if not exists )?([\w.]+)\((.*?)\) returns \S+ return (.*)", sql, re.S
        ):
            assert found[1].partition(".")[0] in self.schemas(), f"no schema for {found[1]}"
            names = [each.split()[0].strip("`") for each in re.split(r",(?![^(]*\))", found[2]) if each]
            self.functions.setdefault(found[1], (names, found[3]))
        elif found := re.fullmatch(
            r"alter table (\S+) alter column (.+) (?:set mask (\S+)|drop mask)", plain
        ):
            assert found[2] in self.columns(found[1]) and found[3] in (None, *self.functions), sql
            self.masks.pop((found[1], found[2]), None)
            self.masks.update({(found[1], found[2]): found[3]} if found[3] else {})
        elif found := re.fullmatch(
            r"alter table (\S+) (?:set row filter (\S+) on \((.*)\)|drop row filter)", plain
        ):
            self.filters.pop(found[1], None)
            self.filters.update(
                {found[1]: (found[2], list(filter(None, found[3].split(", "))))} if found[2] else {}
            )
        elif (found := re.fullmatch(r"select (\w+) from (\S+)", plain)) and found[2] in self.filters:
            return self.read(found[2], self.user).select([found[1]])
        elif found := re.fullmatch(r"create volume if not exists (\S+)", plain):
            volumes.create(self.folder, self.name, found[1])
        elif found := re.fullmatch(r"copy into (\S+) from '/([^']+)' fileformat = parquet(.*)", sql):
            self.duck.from_arrow(volumes.copied(self.folder / found[2], found[3])).insert_into(found[1])
        elif found := re.fullmatch(r"list '/([^']+)'", sql):
            return volumes.listing(self.folder / found[1])
        else:
            sql = re.sub(r" using delta( tblproperties \([^)]*\))?", "", sql)
            result = self._duck(sql.replace("current_user()", repr(self.user)))
            if found := re.match(r"create or replace (table|view) (\S+)", plain):
                self._replaced(*found.groups())
            return result
        return None

    def _replaced(self, kind, table):
        columns = self.columns(table)
        self.masks = {key: mask for key, mask in self.masks.items() if key[0] != table or key[1] in columns}
        for name in [name for name in self.tags if f"{name}.".startswith(f"{table}.")]:
            del self.tags[name]
        if kind == "view":
            self.grants[table].clear()

    def _duck(self, sql):
        sql = re.sub(r"unix_timestamp\(current_timestamp\(\)\)", "unix_seconds(current_timestamp())", sql)
        sql = re.sub(r"explode\(from_json\(\w+, 'array<struct<(.*?)>>'\)\)", _blank_item, sql)
        try:
            with self._lock:
                sql = sqlglot.transpile(sql, "databricks", "duckdb")[0]
                if sql.startswith("UPDATE"):
                    return pa.table({"num_affected_rows": self.duck.execute(sql).fetchone()})
                result = self.duck.sql(sql)
                return pa.table({}) if result is None else result.to_arrow_table()
        except duckdb.Error as error:
            if re.match(r"Catalog Error: Table with name .* does not exist", str(error)):
                raise ServerOperationError(f"[TABLE_OR_VIEW_NOT_FOUND] {error}") from error
            raise ServerOperationError(str(error)) from None
