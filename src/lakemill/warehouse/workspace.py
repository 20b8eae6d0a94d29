"""The REST side of a Databricks target: the SDK's client, and its failures as messages."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.warehouse.databricks import settings
from lakemill.warehouse.traits import traits

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient

RETRY_SECONDS = 120


class WorkspaceError(LakemillError):
    """The workspace refused a request, or did not answer."""


@dataclass
class Workspace:
    client: "WorkspaceClient"
    catalog: str
    warehouse_id: str

    @cached_property
    def me(self) -> str:
        """An address, or a service principal's application id."""
        return self.client.current_user.me().user_name or ""


def require_sdk() -> None:
    try:
        import_module("databricks.sdk")
    except ImportError as error:
        raise UsageError('Databricks needs its extra: pip install "lakemill[databricks]"') from error


def require_databricks(project: Project) -> None:
    if not traits(project).has_workspace:
        raise UsageError("This works on Databricks. Name the target, as in --target prod.")


def warehouse_id(http_path: str) -> str:
    found = re.search(r"/(?:warehouses|endpoints)/(\w+)", http_path)
    if not found:
        raise UsageError(
            f'"{http_path}" is not the HTTP path of a SQL warehouse, as /sql/1.0/warehouses/ID is.'
        )
    return found[1]


@contextmanager
def open_workspace(project: Project, patience: int = RETRY_SECONDS) -> Iterator[Workspace]:
    """The SDK waits and retries by itself, for `patience` seconds, when it is throttled."""
    require_databricks(project)
    found = settings(project)
    require_sdk()
    from databricks.sdk import WorkspaceClient

    with reported():
        try:
            config = found.sdk_config(retry_timeout_seconds=patience)
        except ValueError as error:
            raise WorkspaceError(f"Cannot sign in to {found.host}: {error}") from None
        yield Workspace(WorkspaceClient(config=config), found.catalog, warehouse_id(found.http_path))


@contextmanager
def reported() -> Iterator[None]:
    from databricks.sdk.errors import DatabricksError
    from requests import RequestException

    try:
        yield
    except DatabricksError as error:
        # After a refused sign-in the SDK appends its whole configuration.
        raise WorkspaceError(f"Databricks refused: {str(error).partition('. Config: ')[0]}") from error
    except (RequestException, TimeoutError) as error:
        raise WorkspaceError(f"The workspace did not answer: {error.__cause__ or error}") from error


def pages(call: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """For the calls that the SDK does not page by itself. An empty page need not be the last."""
    page = call(*arguments, **options)
    yield page
    while page.next_page_token:
        page = call(*arguments, **options, page_token=page.next_page_token)
        yield page


def principal_field(principal: str) -> str:
    """Which kind of principal a name is, as the API spells it."""
    if re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", principal):
        return "service_principal_name"
    return "user_name" if "@" in principal else "group_name"
