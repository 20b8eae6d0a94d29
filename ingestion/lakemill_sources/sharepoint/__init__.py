"""SharePoint lists and libraries, by Microsoft Graph's delta queries."""

import posixpath
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import dlt
import pyarrow as pa
import pyarrow.compute as pc
from dlt.extract import DltResource

from lakemill_sources.contract import DELIVERY, ORIGIN, Reading, SourceError
from lakemill_sources.files.batches import coalesce
from lakemill_sources.files.layout import Layout
from lakemill_sources.files.reader import Reader
from lakemill_sources.files.where import Where
from lakemill_sources.sharepoint.documents import read_documents
from lakemill_sources.sharepoint.downloads import Downloads
from lakemill_sources.sharepoint.graph import Application, Graph, Item, NotFound
from lakemill_sources.sharepoint.library import Library
from lakemill_sources.sharepoint.lists import read_list
from lakemill_sources.standalone import reading_or_state

__all__ = ["Application", "Layout", "sharepoint"]


def sharepoint(
    site: str,
    path: str,
    application: Application,
    *,
    layout: Layout | None = None,
    where: str = "",
    documents: bool | None = None,
    store: Path | None = Path("documents"),
    deletes: bool = True,
    reading: Reading | None = None,
) -> DltResource:
    """The items of a list, or what is in a library: `Lists/Samples`, `Documents/Prices/*.xlsx`, `Contracts`.

    Files are read as tables when the pattern ends like one. Else, or with `documents`, each file is a row
    and its content goes in `store`, if there is one. Without `deletes`, what is removed keeps its rows.
    """

    def rows() -> Iterator[pa.Table]:
        state, condition, given = reading_or_state(reading), Where(where), layout or Layout()
        reader = Reader(replace(given, required=given.required + condition.columns), state)
        with Graph(application) as graph:
            address, found, pattern = _resolve(graph, site, path)
            if not found.get("list", {}).get("template", "").endswith("Library") and not pattern:
                yield from condition.apply(read_list(graph, address, found["name"], state, deletes), state)
                return
            library = Library(graph, graph.get(f"{address}/drive")["id"], pattern, state, deletes)
            tabular = given.format or (posixpath.splitext(pattern)[1] and reader.format_of(pattern))
            as_tables = bool(tabular) if documents is None else not documents
            is_first, downloads = not state.position, Downloads(graph, library.drive)
            due = library.changes(by_content=as_tables)
            if as_tables:
                tables = coalesce(_read_files(downloads, due, reader))
            else:
                tables = read_documents(downloads, due, store)
            if reading is not None and not deletes:
                tables = _with_deliveries(
                    tables, {path: library.delivery(item) for path, item in due.items()}
                )
            yield from condition.apply(tables, state)
            state.notes += downloads.notes(is_first=is_first)
            library.finish(due, downloads.unread)

    if reading is not None:
        return dlt.resource(rows, name="sharepoint")()
    return dlt.resource(rows, name="sharepoint", write_disposition="merge", merge_key=ORIGIN)()


def _resolve(graph: Graph, site: str, path: str) -> tuple[str, Item, str]:
    """The list or library that a path starts with: its address in Graph, itself, and the rest of the path."""
    url = urlsplit(site)
    within = quote(unquote(url.path).rstrip("/"))
    try:
        site_id = graph.get(f"/sites/{url.hostname}{f':{within}' if within else ''}")["id"]
    except NotFound:
        raise SourceError(
            f"There is no site {site}. Give the address of its home page, up to its name."
        ) from None
    steps = [step for step in path.replace("\\", "/").split("/") if step] or [""]
    name, *rest = steps[1:] if len(steps) > 1 and steps[0].lower() == "lists" else steps
    lists = graph.all(f"/sites/{site_id}/lists")
    # The library that people see as Documents is Shared Documents in its address.
    for key in ("displayName", "name"):
        for found in lists:
            if found.get(key, "").casefold() == name.casefold():
                return f"/sites/{site_id}/lists/{found['id']}", found, "/".join(rest)
    names = ", ".join(
        sorted(found["displayName"] for found in lists if not found.get("list", {}).get("hidden"))
    )
    raise SourceError(f'The site has no list or library "{name}". It has: {names}.')


def _with_deliveries(tables: Iterator[pa.Table], by_path: dict[str, str]) -> Iterator[pa.Table]:
    paths, deliveries = pa.array(list(by_path), pa.string()), pa.array(list(by_path.values()), pa.string())
    for table in tables:
        places = pc.index_in(table[ORIGIN].cast(pa.string()), paths)
        yield table.append_column(DELIVERY, deliveries.take(places))


def _read_files(downloads: Downloads, due: dict[str, Item], reader: Reader) -> Iterator[pa.Table]:
    for path, item in due.items():
        with tempfile.TemporaryFile() as file:
            if downloads.fetch(path, item, file):
                yield from reader.tables(file, path)
