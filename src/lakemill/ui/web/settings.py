"""How one server was started."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lakemill.project import Project

Auth = Literal["none", "token", "databricks"]


@dataclass(frozen=True)
class Settings:
    project: Project
    auth: Auth = "none"
    editors: tuple[str, ...] = ()
    """For Databricks: addresses, patterns and groups, each perhaps after `DOMAIN=`. So are the next two."""
    admins: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()
    """With none, everyone reads every domain."""
    review: bool = False
    """Saving makes a git branch, and leaves the project's files as they are."""
    remote: str = ""
    sql_folders: tuple[Path, ...] = ()
    """Where the project's hand-written models may read files, in a run that the app starts."""

    @property
    def is_hosted(self) -> bool:
        """It runs as a Databricks App, whose disk does not last."""
        return self.auth == "databricks"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
