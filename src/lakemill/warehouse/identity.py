"""Who is working, and in which catalog."""

import getpass
import socket

from lakemill.project import Project
from lakemill.warehouse.base import Warehouse
from lakemill.warehouse.traits import traits


def this_login() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def whoami(warehouse: Warehouse) -> str:
    if warehouse.traits.is_embedded:
        return this_login()
    return str(warehouse.rows("select current_user() as name")[0]["name"])


def catalog_name(project: Project) -> str:
    if traits(project).is_embedded:
        return project.database.stem
    from lakemill.warehouse.databricks import settings

    return settings(project).catalog
