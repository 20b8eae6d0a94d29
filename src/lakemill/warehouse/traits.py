"""How the engines differ, known without connecting to one."""

from dataclasses import dataclass

from lakemill.project import LOCAL, Project


@dataclass(frozen=True, slots=True)
class Traits:
    dialect: str
    """sqlglot's name for its SQL."""
    has_transactions: bool
    """Several statements can commit as one. Without that, order writes so that they are safe to repeat."""
    is_embedded: bool
    """It runs in this process, on one file: it reads this machine's files, a statement costs no round trip,
    and no other process can write while it is open."""
    has_workspace: bool
    """Jobs, volumes, grants, masks and Lakeflow are there, behind a REST API."""


DUCKDB = Traits("duckdb", has_transactions=True, is_embedded=True, has_workspace=False)
DATABRICKS = Traits("databricks", has_transactions=False, is_embedded=False, has_workspace=True)

# The canonical types that an engine spells otherwise.
DUCKDB_TYPES = {
    "text": "varchar",
    "json": "varchar",
    "integer": "bigint",
    "binary": "blob",
    "list": "varchar[]",
}
DATABRICKS_TYPES = {
    "text": "string",
    "json": "string",
    "integer": "bigint",
    "list": "array<string>",
    "timestamp": "timestamp_ntz",
    "timestamptz": "timestamp",
}


def traits(project: Project) -> Traits:
    return DUCKDB if project.target == LOCAL else DATABRICKS


def warehouse_exists(project: Project) -> bool:
    """False where connecting would make one."""
    return not traits(project).is_embedded or project.database.exists()
