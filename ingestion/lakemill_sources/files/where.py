"""A SQL filter over rows that no database can filter for us."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlglot
from sqlglot import exp

from lakemill_sources.contract import DELETE, FAULT, OPERATION, Reading, SourceError
from lakemill_sources.files.batches import field_name
from lakemill_sources.files.header import missing

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_SEALED: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}


class Where:
    def __init__(self, sql: str) -> None:
        try:
            self._condition = sqlglot.condition(sql, dialect="duckdb") if sql.strip() else None
        except sqlglot.errors.SqlglotError:
            raise SourceError(f"`where` is not one SQL condition: {sql}") from None
        found = self._condition.find_all(exp.Column) if self._condition else ()
        self.columns = tuple(dict.fromkeys(column.parts[0].name for column in found))

    def apply(self, tables: Iterable[pa.Table], reading: Reading) -> Iterator[pa.Table]:
        """Rows that pass, and those that cannot be evaluated: faults, deletes, text that is no number."""
        if self._condition is None:
            yield from tables
            return
        import duckdb

        absent, rows, undecided = list(self.columns), 0, 0
        with duckdb.connect(config=_SEALED) as database:
            database.execute("set TimeZone = 'UTC'; set lock_configuration = true")
            for table in tables:
                absent = missing(absent, map(field_name, table.schema))
                inputs = pa.table(
                    [pa.nulls(len(table)), *(_values(table, name) for name in self.columns)],
                    names=["_", *map(str, range(len(self.columns)))],
                )
                database.register("batch", inputs)
                try:
                    passes, unclear = (
                        database.sql(self._query(self._condition, inputs)).to_arrow_table().columns
                    )
                except duckdb.Error as error:
                    # Errors that arise from the data quote it.
                    about_sql = isinstance(error, duckdb.ProgrammingError | duckdb.PermissionException)
                    cause = (
                        str(error).split("\n")[0] if about_sql else "a value does not convert. Use try_cast."
                    )
                    raise SourceError(f"`where` cannot be applied: {cause}") from None
                keep = pc.or_(passes, unclear)
                if FAULT in table.column_names:
                    keep = pc.or_(keep, pc.is_valid(table[FAULT]))
                if OPERATION in table.column_names:
                    keep = pc.or_(keep, pc.fill_null(pc.equal(table[OPERATION], DELETE), False))
                rows, undecided = rows + len(table), undecided + (pc.sum(unclear).as_py() or 0)
                yield table.filter(keep)
        if rows and absent and (reading.whole or not reading.position.get("filtered")):
            raise SourceError(f'`where` names "{absent[0]}", which no record has.')
        if rows:
            reading.position["filtered"] = True
        if undecided:
            reading.notes.append(
                f"`where` kept {undecided:,} rows whose text is not the number or ISO date "
                "that it compares with."
            )

    def _query(self, condition: Any, inputs: pa.Table) -> str:
        """Text that is compared with a number or a date is read as one, which DuckDB would refuse."""
        condition, unclear = exp.paren(condition), ["false"]
        for column in list(condition.find_all(exp.Column)):
            number = str(self.columns.index(column.parts[0].name))
            value: Any = exp.column(number, quoted=True)
            for step in column.parts[1:]:
                value = exp.func("json_extract_string", value, exp.Literal.string(f'$."{step.name}"'))
            if pa.types.is_string(inputs[number].type) and (wanted := _compared_as(column)):
                text = f"nullif(trim({value.sql('duckdb')}), '')"
                value = sqlglot.condition(f"try_cast({text} as {wanted})", dialect="duckdb")
                unclear.append(f"({text} is not null and {value.sql('duckdb')} is null)")
            column.replace(value)
        return (
            f"select coalesce({condition.sql('duckdb')}::boolean, false), {' or '.join(unclear)} from batch"
        )


def _compared_as(column: exp.Column) -> str | None:
    parent = column.parent
    if isinstance(parent, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod):
        return "double"
    if isinstance(parent, _COMPARISONS):
        for other in parent.iter_expressions():
            if other.is_number:
                return "decimal(38,10)"
            cast = other.find(exp.Cast)
            if (cast and cast.to.is_type(*exp.DataType.TEMPORAL_TYPES)) or other.find(exp.CurrentDate):
                return "timestamptz"
    return None


def _values(table: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    """A field by its exact name, else in any case or spacing. Values of several types are read as text."""
    fields = [field for field in table.schema if field_name(field) == name]
    fields = fields or [field for field in table.schema if not missing([name], [field_name(field)])]
    if len(fields) == 1 and not pa.types.is_null(fields[0].type):
        return table[fields[0].name]
    return pc.coalesce(pa.nulls(len(table), pa.string()), *(table[f.name].cast(pa.string()) for f in fields))
