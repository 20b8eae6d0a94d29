"""Oracle Database through python-oracledb's Arrow fetch.

That fetch rounds a NUMBER with no precision to a double and discards a time's offset, so both are
converted in SQL first. So are times finer than microseconds, which it cannot give past the year 2262.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from lakemill_sources.contract import SourceError
from lakemill_sources.sql.columns import INSTANT, TIMESTAMP, Column, decimal_type, from_arrow
from lakemill_sources.sql.database import BUSY_SECONDS, Database, Split, Table, cuts, ranges
from lakemill_sources.sql.login import Login
from lakemill_sources.sql.names import matching
from lakemill_sources.sql.oracle_client import connect
from lakemill_sources.standalone import import_extra

_BIG_TABLE_ROWS = 1_000_000
_BATCH_ROWS = 20_000
_LOB_BATCH_ROWS = 100
_EXACT = "to_char({0}, 'TM9', 'NLS_NUMERIC_CHARACTERS=''.,''')"
_ROW_SCN = Column("ORA_ROWSCN", pa.int64(), "SCN", _EXACT)
_MICROSECONDS = "YYYY-MM-DD HH24:MI:SS.FF6"
_TYPES = [
    (r"TIMESTAMP\([789]\).* ZONE", INSTANT, f"""to_char(sys_extract_utc({{0}}), '{_MICROSECONDS}"Z"')"""),
    (r"TIMESTAMP\([789]\)", TIMESTAMP, f"to_char({{0}}, '{_MICROSECONDS}')"),
    (r"TIMESTAMP.* TIME ZONE", INSTANT, "sys_extract_utc({0})"),
    (r"TIMESTAMP.*|DATE", TIMESTAMP, "{0}"),
    (r"BINARY_(FLOAT|DOUBLE)", pa.float64(), "{0}"),
    (r"N?(VAR)?CHAR2?|N?CLOB|LONG", pa.string(), "{0}"),
    (r"(LONG )?RAW|BLOB", pa.binary(), "{0}"),
    (r"BOOLEAN", pa.bool_(), "{0}"),
    (r"INTERVAL.*", pa.string(), "to_char({0})"),
    (r"U?ROWID", pa.string(), "cast({0} as varchar2(4000))"),
    (r"XMLTYPE", pa.string(), "xmlserialize(content {0} as clob)"),
    (r"VECTOR", pa.string(), "from_vector({0} returning clob)"),
    (r"JSON", pa.string(), "json_serialize({0} returning clob)"),
    (r".*", pa.string(), "case when {0} is not null then json_array({0} returning clob) end"),
]
_OWN_SCHEMA = "sys_context('USERENV', 'CURRENT_SCHEMA')"


class Oracle(Database):
    folds_names = "oracle"

    def __init__(self, login: Login) -> None:
        super().__init__(login)
        self.driver = import_extra("oracledb", "oracle")
        self.connection = connect(self.driver, _connect_arguments(login))

    @staticmethod
    def patience(error: str) -> float:
        # Out of sessions or handlers, starting up, or a connection closed while it was being made.
        passing = r"ORA-(00018|00020|01033|12516|12519|12520|12528)|DPY-4011"
        return BUSY_SECONDS if re.search(passing, error) else 0

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def batches(self, sql: str, columns: Sequence[Column]) -> Iterator[pa.Table]:
        is_large = any(re.search("LOB|LONG|XML|JSON", column.declared) for column in columns)
        size = _LOB_BATCH_ROWS if is_large else min(_BATCH_ROWS, 20 * _BATCH_ROWS // len(columns))
        for frame in self.connection.fetch_df_batches(sql, size=size):
            yield from_arrow(columns, pa.table(frame))

    def schemas(self) -> list[str]:
        return [name for (name,) in self.rows("select username from all_users")]

    def tables(self, schema: str) -> dict[str, str]:
        owner = self.literal(schema) if schema else _OWN_SCHEMA
        return dict(
            self.rows(
                f"select object_name, owner from all_objects where owner = {owner} "
                "and object_type in ('TABLE', 'VIEW') and object_name not like 'BIN$%' "
                # Oracle makes tables of its own for text indexes, nested tables and overflow.
                "and secondary = 'N' and generated = 'N' "
                f"union select s.synonym_name, s.owner from all_synonyms s where s.owner = {owner} "
                "and exists (select 1 from all_objects o where o.owner in (s.table_owner, 'PUBLIC') "
                "and o.object_name = s.table_name and o.object_type in ('TABLE', 'VIEW', 'SYNONYM'))"
            )
        )

    def alias(self, schema: str, wanted: str) -> Table | None:
        """Follows synonyms as Oracle does: a schema's own before the public ones, and one to another."""
        owner, seen = self.literal(schema) if schema else _OWN_SCHEMA, set()
        owners = owner if schema else f"{owner}, 'PUBLIC'"
        while (owners, wanted) not in seen:
            seen.add((owners, wanted))
            synonyms = {
                name: target
                for name, *target in self.rows(
                    "select synonym_name, table_owner, table_name, db_link from all_synonyms "
                    f"where owner in ({owners}) and upper(synonym_name) = upper({self.literal(wanted)}) "
                    "order by case when owner = 'PUBLIC' then 0 else 1 end"
                )
            }
            if not (name := matching(wanted, synonyms)):
                break
            schema, wanted, link = synonyms[name]
            if link:
                raise SourceError(
                    f"{name} is a synonym for a table behind the link {link}. Connect to that database."
                )
            if columns := self.columns(schema, wanted):
                return Table(schema, wanted, tuple(columns))
            # One that points to a public synonym names its own creator as that one's owner.
            owners = f"{self.literal(schema)}, 'PUBLIC'"
        return None

    def columns(self, schema: str, table: str) -> list[Column]:
        listed = self.rows(
            "select column_name, data_type, data_precision, data_scale from all_tab_columns "
            f"where owner = {self.literal(schema)} and table_name = {self.literal(table)} order by column_id"
        )
        return [_column(*row) for row in listed]

    def cursor(self, table: Table, name: str) -> tuple[Table, Column]:
        if name.upper() != _ROW_SCN.name:
            return super().cursor(table, name)
        return replace(table, columns=(*table.columns, _ROW_SCN)), _ROW_SCN

    def greatest(self, table: Table, column: Column, *conditions: str) -> Any:
        # The result of max() has no precision, even where its column has.
        exact = replace(column, sql=_EXACT) if column.type == pa.int64() else column
        return super().greatest(table, exact, *conditions)

    def commit_mark(self, table: Table, column: Column, where: str) -> int | None:
        # A row gets its number when it commits, so no later commit can fall below those seen.
        return (self.greatest(table, column, where) or 0) if column is _ROW_SCN else None

    def split(self, table: Table, parts: int, always: bool) -> Split | None:
        # A flashback query shows every session the same moment, but has no ORA_ROWSCN.
        if _ROW_SCN in table.columns:
            return None
        found = self.rows(
            "select k.column_name, t.num_rows from all_tables t "
            "join all_constraints c on c.owner = t.owner and c.table_name = t.table_name "
            "join all_cons_columns k on k.owner = c.owner and k.constraint_name = c.constraint_name "
            f"where t.owner = {self.literal(table.schema)} and t.table_name = {self.literal(table.name)} "
            "and c.constraint_type = 'P' and c.status = 'ENABLED' and k.position = 1"
        )
        if not found or table.column(found[0][0]).declared != "NUMBER":
            return None
        if not always and (found[0][1] or 0) < _BIG_TABLE_ROWS:
            return None
        key = self.quote(found[0][0])
        try:
            moment = (
                f"as of scn {self.rows('select dbms_flashback.get_system_change_number from dual')[0][0]}"
            )
            ends = [
                self.rows(f"select {end}({key}) from {self.reference(table)} {moment}")[0][0]
                for end in ("min", "max")
            ]
        except self.driver.DatabaseError:
            # The user may not look back in time, so one session reads it all.
            return None
        if ends[0] is None:
            return None
        return Split(
            ranges(key, [str(cut) for cut in cuts(int(ends[0]), int(ends[1]), parts)]), suffix=moment
        )

    def quote(self, name: str) -> str:
        return name if name == _ROW_SCN.name else super().quote(name)

    def literal(self, value: Any, column: Column | None = None) -> str:
        if not isinstance(value, datetime):
            return super().literal(value)
        if value.tzinfo:
            return f"timestamp '{value.astimezone(UTC).replace(tzinfo=None)} +00:00'"
        if column and column.declared == "DATE":
            # A TIMESTAMP would make Oracle convert the column, and pass over its index.
            return f"to_date('{value.isoformat(' ', 'seconds')}', 'YYYY-MM-DD HH24:MI:SS')"
        return f"timestamp '{value}'"

    def limited(self, sql: str, rows: int) -> str:
        return f"{sql} fetch first {rows} rows only"

    def begin(self) -> None:
        # Each statement sees one moment by itself. These settings make '2026-01-31' a date in a filter.
        self.rows(
            "alter session set time_zone = '+00:00' nls_date_format = 'YYYY-MM-DD HH24:MI:SS' "
            "nls_timestamp_format = 'YYYY-MM-DD HH24:MI:SS.FF' "
            "nls_timestamp_tz_format = 'YYYY-MM-DD HH24:MI:SS.FF TZH:TZM' nls_sort = binary nls_comp = binary"
        )

    def end(self) -> None:
        self.connection.rollback()

    def close(self) -> None:
        self.connection.close()


def _connect_arguments(login: Login) -> dict[str, Any]:
    """A host with no service is an alias in tnsnames.ora."""
    url, given = login.url, login.parameters
    address: dict[str, Any] = {"dsn": url.host}
    if url.database or "sid" in given or "service_name" in given:
        address = {"host": url.host, "port": url.port or 1521, "service_name": url.database or None}
    return {"user": url.username, "password": url.password} | address | given


def _column(name: str, declared: str, precision: int | None, scale: int | None) -> Column:
    if declared == "NUMBER" and scale == 0 and precision and precision <= 18:
        return Column(name, pa.int64(), declared)
    if declared in ("NUMBER", "FLOAT"):
        # FLOAT is a NUMBER too, whose precision is counted in bits.
        type_ = decimal_type(precision, scale) if declared == "NUMBER" else decimal_type(None, None)
        return Column(name, type_, declared, _EXACT)
    type_, sql = next((type_, sql) for pattern, type_, sql in _TYPES if re.fullmatch(pattern, declared))
    return Column(name, type_, declared, sql, is_json="json_" in sql)
