"""Oracle Database."""

from lakemill.kinds import Kind, _managed, sql

KIND = Kind(
    loads=("full", "incremental"),
    open=sql.open_table,
    connection_options=_managed.CONNECTION_OPTIONS,
    table_options=_managed.TABLE_OPTIONS,
    check=_managed.check,
    extra="oracle",
    is_database=True,
    about="An Oracle database.",
    location="The login and service, such as `reader@mes.example.com:1521/mesprod`.",
)
