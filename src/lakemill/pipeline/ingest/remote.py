"""Landing on Databricks, through dlt's destination."""

import re
from typing import Any

from dlt.destinations import databricks
from dlt.destinations.exceptions import DatabaseException
from dlt.destinations.impl.databricks.databricks import DatabricksClient
from dlt.destinations.impl.databricks.sql_client import DatabricksSqlClient

from lakemill.project import Project
from lakemill.warehouse.databricks import settings

VOLUME = "files"
_PUT = re.compile(r"PUT '(.*)' INTO ('[^']*' OVERWRITE)", re.S)


class _SqlClient(DatabricksSqlClient):
    def execute_sql(self, sql: Any, *arguments: Any, **options: Any) -> Any:
        """dlt pastes the local path into its PUT as it is, so O'Brien's folder would end the literal."""
        if put := _PUT.fullmatch(sql):
            path = put[1].replace("\\", "\\\\").replace("'", "\\'")
            sql = f"PUT '{path}' INTO {put[2]}"
        return super().execute_sql(sql, *arguments, **options)


class _Client(DatabricksClient):
    """The schema is new and lasts for one load, so dlt need not look into it, or keep its records there."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.sql_client.__class__ = _SqlClient

    def is_storage_initialized(self) -> bool:
        return True

    def update_stored_schema(
        self, only_tables: Any = None, expected_update: Any = None, force: bool = False
    ) -> Any:
        for name in sorted(set(only_tables) - set(self.schema.dlt_table_names())):
            table = self.prepare_load_table(name)
            columns = ", ".join(
                f"`{column}` {self.type_mapper.to_destination_type(hints, table)}"
                for column, hints in table["columns"].items()
            )
            self.sql_client.execute_sql(
                f"create table {self.sql_client.make_qualified_table_name(name)} ({columns})"
            )
        return expected_update

    def complete_load(self, load_id: str) -> None:
        """`ops.loads` has the record."""


class Destination(databricks):
    @property
    def client_class(self) -> type[DatabricksClient]:
        return _Client


def destination(project: Project, schema: str) -> Destination:
    target = settings(project)
    return Destination(
        credentials=target.dlt_credentials(),
        staging_volume_name=f"{target.catalog}.{schema}.{VOLUME}",
        destination_name="databricks",
    )


def load(pipeline: Any) -> dict[str, str]:
    """Load what was extracted into a fresh schema. Gives the reason for each table that was refused."""
    with pipeline.sql_client() as client:
        schema = client.fully_qualified_dataset_name()
        try:
            client.execute_sql(f"create schema {schema}")
        except DatabaseException:  # as when a killed run left it
            client.execute_sql(f"drop schema if exists {schema} cascade")
            client.execute_sql(f"create schema {schema}")
        # dlt would make one from each of its threads at once, and not quote a catalog such as seeds-dev.
        client.execute_sql(f"create volume if not exists {schema}.{VOLUME}")
    pipeline.normalize()
    packages = pipeline.load(raise_on_failed_jobs=False).load_packages
    failed = [job for package in packages for job in package.jobs["failed_jobs"]]
    return {job.job_file_info.table_name: job.failed_message for job in failed}
