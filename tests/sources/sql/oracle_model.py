"""A stand-in for python-oracledb's connection, over a SQLite file.

Its Arrow fetch has the real one's flaws: a NUMBER with no precision becomes a double, a time loses its
offset, and the finest times are counted in nanoseconds. Numbers and times are stored as text, so only what
is converted in SQL arrives whole. Each table keeps its old rows, for flashback queries.
"""

import os
import re
import sqlite3
import threading
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import oracledb
import pyarrow as pa
import sqlglot

PASSWORD = "tiger-and-more"
FILE_VARIABLE = "ORACLE_MODEL_FILE"

_CATALOGUE = """
create table all_users as select 'ERP' as username union select 'APPS';
create table all_tab_columns
    (owner, table_name, column_id, column_name, data_type, data_precision, data_scale, nullable);
create table all_synonyms (owner, synonym_name, table_owner, table_name, db_link);
create view all_tables as select distinct owner, table_name, null as num_rows from all_tab_columns;
create view all_objects (owner, object_name, object_type, secondary, generated) as
    select owner, table_name, 'TABLE', iif(table_name like 'DR$%', 'Y', 'N'), 'N' from all_tables
    union select owner, synonym_name, 'SYNONYM', 'N', 'N' from all_synonyms;
create table all_constraints (table_name, constraint_name, constraint_type, search_condition,
    r_constraint_name, validated default 'VALIDATED', status default 'ENABLED', owner default 'ERP',
    r_owner default 'ERP');
create table all_cons_columns (table_name, constraint_name, column_name, position, owner default 'ERP');
create table all_indexes (table_name, index_name, uniqueness default 'UNIQUE', index_type default 'NORMAL',
    owner default 'ERP', table_owner default 'ERP');
create table all_ind_columns (index_name, column_name, column_position, index_owner default 'ERP');
create table all_tab_comments (owner, table_name, comments);
create table all_col_comments (owner, table_name, column_name, comments);
create table dual as select 0 as scn, 0 as dropping, 1 as flashback, 0 as encrypting, 0 as undo_from;
create table statements (sql);
"""
_REWRITES = [
    (r'"ERP"\.', ""),
    (r'"(\w+)" as of scn (\d+)', r'(select * from "\1$PAST" where ORA_ROWSCN <= \2 and gone_at > \2)'),
    (r"sys_context\(.*?\)", "current_schema()"),
    (r"dbms_flashback\.\w+", "scn"),
    (r"timestamp '|to_date(?=\()", lambda found: "'" if "'" in found[0] else "coalesce"),
    (r"fetch first (\d+) rows only", r"limit \1"),
]


class OracleModel:
    def __init__(self, folder, monkeypatch):
        self.file = folder / "oracle.db"
        monkeypatch.setenv(FILE_VARIABLE, str(self.file))
        self.process = _Process()
        for name, stand_in in self.process.functions().items():
            monkeypatch.setattr(oracledb, name, stand_in)
        with closing(sqlite3.connect(self.file)) as db:
            db.executescript(_CATALOGUE)

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.file)) as db, db:
            db.execute("pragma synchronous = off")
            return db.execute(statement, parameters).fetchall()

    def create(self, table, **columns):
        """The first column is the primary key. A type is `(name, precision, scale)`."""
        listed = ", ".join(f'"{name}"' for name in columns)
        self.sql(f'create table "{table}" ({listed}, ORA_ROWSCN, primary key ("{next(iter(columns))}"))')
        self.sql(f'create table "{table}$PAST" ({listed}, ORA_ROWSCN, gone_at)')
        for place, (name, type_) in enumerate(columns.items(), 1):
            row = (table, place, name, *type_, None, None)[:6]
            self.sql("insert into all_tab_columns values ('ERP', ?, ?, ?, ?, ?, ?, ?)", *row, "NY"[place > 1])
        self.constrain(table, f"{table}_PK", "P", next(iter(columns)))

    def constrain(self, table, name, type_, column, **more):
        row = {"table_name": table, "constraint_name": name, "constraint_type": type_} | more
        self.sql(
            f"insert into all_constraints ({', '.join(row)}) values ({', '.join('?' * len(row))})",
            *row.values(),
        )
        self.sql("insert into all_cons_columns values (?, ?, ?, 1, 'ERP')", table, name, column)

    def put(self, table, *values):
        self.delete(table, values[0])
        row = "?, " * len(values)
        self.sql(f'insert into "{table}" select {row}scn from dual', *values)
        self.sql(f'insert into "{table}$PAST" select {row}scn, 1e18 from dual', *values)

    def delete(self, table, key):
        self.sql("update dual set scn = scn + 1")
        ((name,),) = self.sql(
            "select column_name from all_cons_columns where constraint_name = ?", f"{table}_PK"
        )
        self.sql(f'delete from "{table}" where "{name}" = ?', key)
        self.sql(
            f'update "{table}$PAST" set gone_at = min(gone_at, (select scn from dual)) where "{name}" = ?',
            key,
        )


class _Process:
    """The driver's mode belongs to the process, and the first connection that succeeds fixes it."""

    def __init__(self):
        self.mode, self.has_client, self.client_folder = None, False, None
        self.before_read = []
        """Functions, of which one is called before each query for a table's rows."""
        self.turn = threading.Lock()

    def functions(self):
        return {"connect": self.connect, "init_oracle_client": self.load, "is_thin_mode": self.is_thin}

    def is_thin(self):
        return self.mode != "thick"

    def load(self, lib_dir=None):
        if self.mode == "thin":
            raise oracledb.ProgrammingError("DPY-2019: python-oracledb thick mode cannot be used")
        if not self.has_client:
            raise oracledb.DatabaseError("DPI-1047: Cannot locate a 64-bit Oracle Client library")
        self.mode, self.client_folder = "thick", lib_dir

    def connect(self, **settings):
        connection = _Connection(self, **settings)
        if self.is_thin() and connection.setting("encrypting"):
            connection.close()
            raise oracledb.OperationalError(
                "DPY-6005: cannot connect to database.\nDPY-3001: Native Network Encryption and Data"
                " Integrity is only supported in python-oracledb thick mode"
            )
        self.mode = self.mode or "thin"
        return connection


def install():
    vars(oracledb).update(_Process().functions())


class _Connection:
    def __init__(self, process, password, dsn=None, **settings):
        self.process = process
        # The driver's own parser, so that a setting that it would refuse or ignore is treated so here.
        given = oracledb.ConnectParams(**settings)
        if dsn:
            given.parse_connect_string(dsn)
        if (given.host, given.port, given.service_name) != ("127.0.0.1", 1521, "orcl"):
            raise oracledb.DatabaseError("DPY-6005: cannot connect to database")
        if password != PASSWORD:
            raise oracledb.DatabaseError("ORA-01017: invalid credential or not authorized; logon denied")
        self.db = sqlite3.connect(
            Path(os.environ[FILE_VARIABLE]), isolation_level=None, check_same_thread=False
        )
        self.db.execute("pragma synchronous = off")
        self.db.create_function("current_schema", 0, given.user.upper)
        self.db.create_function("to_char", -1, _to_char)
        self.db.create_function("sys_extract_utc", 1, _in_utc)
        self.close, self.rollback = self.db.close, self.db.rollback

    def cursor(self):
        return nullcontext(self)

    def execute(self, sql):
        self.description = self.result = None
        if sql.startswith("alter session"):
            return
        sqlglot.parse_one(re.sub(r" as of scn \d+", "", sql), read="oracle")
        if "as of scn" in sql and ("ORA_ROWSCN" in sql or not self.setting("flashback")):
            raise oracledb.DatabaseError("ORA-01031: insufficient privileges")
        if " as c1" in sql:
            with self.process.turn:
                if self.process.before_read:
                    self.process.before_read.pop(0)()
        if (moment := re.search(r"as of scn (\d+)", sql)) and int(moment[1]) < self.setting("undo_from"):
            raise oracledb.DatabaseError("ORA-01555: snapshot too old")
        self.db.execute("insert into statements values (?)", [sql])
        for pattern, replacement in _REWRITES:
            sql = re.sub(pattern, replacement, sql)
        cursor = self.db.execute(sql)
        self.description, self.result = cursor.description, cursor.fetchall()

    def fetchall(self):
        return self.result

    def fetch_df_batches(self, statement, size):
        self.execute(statement)
        listed = statement.removeprefix("select ").partition(" from ")[0]
        expressions = re.split(r" as c\d+(?:, )?", listed)[:-1]
        types = {name: rest for name, *rest in self.db.execute(_TYPES)}
        for start in range(0, len(self.result) or 1, size):
            rows = self.result[start : start + size]
            columns = [
                _fetched(sql, types, [row[place] for row in rows]) for place, sql in enumerate(expressions)
            ]
            yield pa.table(columns, names=[f"C{place}" for place in range(len(columns))])
            if self.setting("dropping") and len(expressions) > 1:
                raise oracledb.DatabaseError("DPY-4011: the database or network closed the connection")

    def setting(self, name):
        return self.db.execute(f"select {name} from dual").fetchone()[0]


_TYPES = "select column_name, data_type, data_precision, data_scale from all_tab_columns"


def _fetched(expression, types, values):
    if expression.startswith("to_char"):
        return pa.array(values, pa.large_string())
    declared, precision, scale = types[re.search(r'"(.*?)"', expression)[1]]
    if declared == "NUMBER":
        is_integer = scale == 0 and (precision or 99) <= 18 and "max" not in expression
        return pa.array(values if is_integer else [None if v is None else float(v) for v in values])
    if declared.startswith(("DATE", "TIMESTAMP")):
        times = [value and datetime.fromisoformat(value).replace(tzinfo=None) for value in values]
        return pa.array(
            times, pa.timestamp("s" if declared == "DATE" else "ns" if "(9)" in declared else "us")
        )
    return pa.array([value or None for value in values], pa.large_string())


def _to_char(value, format_, *settings):
    if value is None:
        return None
    if format_ == "TM9":
        return re.sub(r"^(-?)0\.", r"\1.", f"{Decimal(value):f}")
    literal = re.fullmatch(r'YYYY-MM-DD HH24:MI:SS\.FF6(?:"(.*)")?', format_)[1] or ""
    return datetime.fromisoformat(value).isoformat(" ", "microseconds") + literal


def _in_utc(value):
    return value and str(datetime.fromisoformat(value).astimezone(UTC).replace(tzinfo=None))
