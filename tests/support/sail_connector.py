"""The part of databricks-sql-connector's connection and cursor that its clients use, over Sail."""

import re
import uuid

import pyarrow as pa
from databricks.sql.exc import ServerOperationError
from databricks.sql.types import Row
from databricks.sql.utils import ParamEscaper, inject_parameters

from lakemill.warehouse.databricks import DatabricksWarehouse
from tests.support import volumes

MOST_PARAMETERS = 256
LONGEST_STATEMENT = 16 * 2**20
WRITER = object.__new__(DatabricksWarehouse)
TYPE_NAMES = {
    "int64": "bigint",
    "int32": "int",
    "bool": "boolean",
    "date32": "date",
    "decimal128": "decimal",
    "list": "array",
}


class Connection:
    def __init__(self, workspace, log, options):
        self.workspace, self.log = workspace, log
        self.inline = bool(options.get("use_inline_params"))
        self.open = True
        self._id = uuid.uuid4().hex

    def cursor(self, *_, **__):
        return Cursor(self)

    def get_session_id_hex(self):
        return self._id

    def close(self):
        self.open = False

    def commit(self):
        pass

    rollback = commit


class Cursor:
    active_command_id = query_id = None
    rowcount = -1
    arraysize = 100_000

    def __init__(self, connection):
        self.connection = connection
        self._table = pa.table({})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def close(self):
        pass

    cancel = close

    def execute(self, sql, parameters=None, input_stream=None):
        # As in system.query.history, which keeps what was bound too.
        self.connection.log.append(f"{sql}\n-- bound: {parameters!r}" if parameters else sql)
        if streamed := re.fullmatch(r"put '__input_stream__' into '/([^']+)' overwrite", sql, re.I):
            path = self.connection.workspace.folder / streamed[1]
            if not self.connection.workspace.folder.joinpath(*streamed[1].split("/")[:4]).is_dir():
                raise ServerOperationError("[UC_VOLUME_NOT_FOUND]")
            volumes.check_size(len(content := input_stream.read()))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            return self
        if len(sql.encode()) > LONGEST_STATEMENT:
            raise ServerOperationError("Query text size exceeds limit.")
        self._table = self.connection.workspace.run(self._bound(sql, parameters) if parameters else sql)
        return self

    def _bound(self, sql, parameters):
        if self.connection.inline:
            return inject_parameters(sql, ParamEscaper().escape_args(parameters))
        if len(parameters) > MOST_PARAMETERS:
            raise ServerOperationError(f"A statement takes at most {MOST_PARAMETERS} parameters.")
        return WRITER._inlined(sql, parameters)

    def schemas(self, catalog_name=None, schema_name=None):
        names = [name for name in self.connection.workspace.schemas() if schema_name in (None, name)]
        self._table = pa.table({"TABLE_SCHEM": names, "TABLE_CATALOG": [catalog_name] * len(names)})
        return self

    @property
    def description(self):
        kinds = [re.match(r"\w+", str(field.type))[0] for field in self._table.schema]
        names = self._table.column_names
        return [
            (name, TYPE_NAMES.get(kind, kind), *[None] * 5) for name, kind in zip(names, kinds, strict=True)
        ]

    def fetchmany_arrow(self, size):
        size = min(size, self._table.num_rows)  # a table with no columns would slice to any length
        taken, self._table = self._table.slice(0, size), self._table.slice(size)
        return taken

    def fetchall_arrow(self):
        return self.fetchmany_arrow(self._table.num_rows)

    def fetchmany(self, size=1):
        table = self.fetchmany_arrow(size)
        row = Row(*table.column_names)
        return [
            row(*values) for values in zip(*(column.to_pylist() for column in table.columns), strict=True)
        ]

    def fetchall(self):
        return self.fetchmany(self._table.num_rows)

    def fetchone(self):
        return next(iter(self.fetchmany(1)), None)
