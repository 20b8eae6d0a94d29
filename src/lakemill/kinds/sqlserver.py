"""SQL Server and Azure SQL."""

from lakemill.kinds import Kind, _managed, sql

KIND = Kind(
    loads=("full", "incremental", "cdc"),
    open=sql.open_table,
    connection_options=_managed.CONNECTION_OPTIONS,
    table_options={
        **_managed.TABLE_OPTIONS,
        "feed": "`cdc` or `tracking` (Change Tracking). By default the one that the table has, CDC first.",
    },
    check=_managed.check,
    extra="sqlserver",
    is_database=True,
    about="SQL Server or Azure SQL.",
    location="The login and database, such as `reader@erp.example.com:1433/erp`.",
)
