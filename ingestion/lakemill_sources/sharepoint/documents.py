"""Documents that are not tables: a row of metadata each, with the content stored under its checksum."""

import hashlib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from lakemill_sources.contract import ORIGIN
from lakemill_sources.sharepoint.downloads import Downloads
from lakemill_sources.sharepoint.graph import Item

SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "name", "path", "mime_type")),
        ("size", pa.int64()),
        *((name, pa.timestamp("us", "UTC")) for name in ("created_at", "modified_at")),
        *(
            (name, pa.string())
            for name in ("created_by", "modified_by", "web_url", "sha256", "content", ORIGIN)
        ),
    ]
)


def read_documents(downloads: Downloads, due: dict[str, Item], store: Path | None) -> Iterator[pa.Table]:
    """`content` is the stored file's path within `store`."""
    records = [
        _metadata(path, item) | stored
        for path, item in due.items()
        if (stored := _stored(downloads, path, item, store) if store else {}) is not None
    ]
    yield pa.Table.from_pylist(records, SCHEMA)


def _metadata(path: str, item: Item) -> dict[str, Any]:
    record = {
        "id": item["id"],
        "name": item["name"],
        "path": path,
        "size": item.get("size"),
        "web_url": item.get("webUrl"),
        ORIGIN: path,
    }
    for ours, theirs in {"created": "created", "modified": "lastModified"}.items():
        moment, who = item.get(f"{theirs}DateTime"), item.get(f"{theirs}By", {})
        record[f"{ours}_at"] = moment and datetime.fromisoformat(moment)
        record[f"{ours}_by"] = (who.get("user") or who.get("application") or {}).get("displayName")
    return record | {"mime_type": item["file"].get("mimeType")}


def _stored(downloads: Downloads, path: str, item: Item, store: Path) -> dict[str, Any] | None:
    store.mkdir(parents=True, exist_ok=True)
    unfinished = store / "download.part"
    with unfinished.open("w+b") as file:
        is_whole = downloads.fetch(path, item, file)
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
        os.fsync(file.fileno())
    if not is_whole:
        unfinished.unlink()
        return None
    # Of the document's name, only a plain extension reaches the disk.
    extension = re.search(r"\.[a-z0-9]{1,10}$", item["name"].lower())
    content = f"{checksum[:2]}/{checksum}{extension[0] if extension else ''}"
    (store / content).parent.mkdir(exist_ok=True)
    size = unfinished.replace(store / content).stat().st_size
    return {"sha256": checksum, "content": content, "size": size}
