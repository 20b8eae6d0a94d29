"""SharePoint lists and libraries."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lakemill.errors import LakemillError
from lakemill.kinds import Kind, Request
from lakemill.kinds._feeds import no_secret
from lakemill.kinds._layout import LAYOUT, LAYOUT_OPTIONS, Parsers, layout_of, parsed, refusals
from lakemill.project import Project
from lakemill.seeds.cells import flag
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

    from lakemill.warehouse import Warehouse

_DOCUMENTS: Parsers = {"documents": (flag, "true or false")}


def documents_folder(project: Project, feed: Feed) -> Path:
    """Where the paths in a table's `content` column start."""
    return project.store / "documents" / feed.domain / feed.table


def sweep_documents(project: Project, warehouse: "Warehouse", feed: Feed) -> None:
    """Delete the stored documents that no row of bronze names any more."""
    folder, schema = documents_folder(project, feed), f"{feed.domain}_bronze"
    if folder.is_dir() and "content" in warehouse.columns(schema, feed.table):
        rows = warehouse.rows(f"select distinct content from {warehouse.table(schema, feed.table)}")
        named = {folder / row["content"] for row in rows if row["content"]}
        for file in [file for file in folder.rglob("*") if file.is_file() and file not in named]:
            file.unlink()


def peek(request: Request) -> "DltResource":
    """Documents are listed, and not downloaded."""
    return _read(request, None)


def _open(request: Request) -> "DltResource":
    return _read(request, documents_folder(request.project, request.feed))


def _read(request: Request, store: Path | None) -> "DltResource":
    from lakemill_sources.sharepoint import Application, sharepoint

    feed, options = request.feed, request.feed.connection.options
    # The two addresses are not options: whoever edits a seed must not be able to send the secret elsewhere.
    names = ("tenant_id", "client_id", "client_secret", "certificate", "passphrase", "login_url", "graph_url")
    given = {name: value for name in names if (value := request.secret(name) or options.get(name))}
    for name in ("tenant_id", "client_id", "certificate" if "certificate" in given else "client_secret"):
        if name not in given:
            raise LakemillError(no_secret(feed, name))
    if "certificate" in given:
        given["certificate"] = str(request.project.root / given["certificate"])
    if not request.location.startswith("https://"):
        raise LakemillError(
            "The location must be a site's address, such as https://contoso.sharepoint.com/sites/lab."
        )
    return sharepoint(
        request.location,
        feed.object,
        Application(**given),
        layout=layout_of(request),
        where=request.where,
        store=store,
        deletes=feed.load != "incremental",
        reading=request.reading,
        **parsed(feed, _DOCUMENTS),
    )


def _check(feed: Feed) -> Iterator[str]:
    yield from refusals(feed, {**LAYOUT, **_DOCUMENTS})
    if feed.cursor:
        yield "SharePoint keeps its own position. Remove the cursor; to order rows by a column, use order_by."


def _stores_documents(feed: Feed) -> bool:
    if "documents" in feed.options:
        return flag(feed.options["documents"])
    from lakemill_sources.files.reader import format_of

    is_data_file = feed.options.get("format") or (
        PurePosixPath(feed.object).suffix and format_of(feed.object)
    )
    return not (is_data_file or feed.object.lower().lstrip("/").startswith("lists/"))


KIND = Kind(
    ("cdc", "incremental", "full"),
    _open,
    {"tenant_id": "The Microsoft Entra tenant.", "client_id": "The application that signs in."},
    {
        **LAYOUT_OPTIONS,
        "documents": "`true` makes each file a row and stores it. `false` reads each as a table.",
    },
    _check,
    sparse=True,
    extra="sharepoint",
    keeps_copies=True,
    needs_store=lambda feed, readers: _stores_documents(feed),
    about="The lists and document libraries of a SharePoint site.",
    location="The site, such as `https://contoso.sharepoint.com/sites/lab`.",
    peek=peek,
    names_paths=True,
)
