"""The change feed's records as rows."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from lakemill_sources.contract import DELETE, MESSAGE, OPERATION, SEQUENCE
from lakemill_sources.records import as_record, to_json

KeyPaths = Sequence[tuple[str, ...]]

_BOOKKEEPING = ("_rid", "_self", "_etag", "_attachments", "_lsn")


def document_row(document: dict[str, Any], paths: KeyPaths, lsn: int | None = None) -> dict[str, Any]:
    """A version of a document. It gets the same id whichever mode of the feed shows it."""
    row = as_record(document)
    version = row.get("_etag")
    lsn = row.get("_lsn", 0) if lsn is None else lsn
    for name in _BOOKKEEPING:
        row.pop(name, None)
    return _stamped(row, paths, row.get("_ts", 0), lsn, version or lsn)


def change_row(change: Mapping[str, Any], paths: KeyPaths, keep_expired: bool) -> dict[str, Any] | None:
    """A record of the feed of all versions and deletes. None for an expiry that is to be ignored."""
    metadata = change["metadata"]
    if metadata["operationType"].lower() != "delete":
        return document_row(change["current"], paths, metadata["lsn"])
    if keep_expired and metadata.get("timeToLiveExpired"):
        return None
    # The service used to name the deleted document in `previous`, and now does so in the metadata.
    previous = change.get("previous") or {}
    row: dict[str, Any] = {"id": metadata.get("id", previous.get("id")), OPERATION: DELETE}
    given = metadata.get("partitionKey") or {}
    for place, path in enumerate(paths):
        value = _key_part(given, path, place, len(paths)) if given else _at(previous, path)
        if value is not None:
            parent = row
            for name in path[:-1]:
                parent = parent.setdefault(name, {})
            parent[path[-1]] = value
    return _stamped(row, paths, metadata["crts"], metadata["lsn"], f"deleted {metadata['lsn']}")


def identity(row: Mapping[str, Any], paths: KeyPaths) -> str:
    """Names a document, as `id` alone does not. A digest, since a key may be a column that silver hides."""
    key = to_json([row.get("id"), *(_at(row, path) for path in paths)])
    return hashlib.blake2b(key.encode(), digest_size=12).hexdigest()


def _stamped(row: dict[str, Any], paths: KeyPaths, second: int, lsn: int, version: object) -> dict[str, Any]:
    row["_ts"] = datetime.fromtimestamp(second, UTC)
    # Seconds are too coarse alone, and log numbers start again when a container is made anew.
    row[SEQUENCE] = f"{second:011d}-{lsn:019d}"
    row[MESSAGE] = identity(row, paths) + "/" + str(version).strip('"')
    return row


def _key_part(given: Mapping[str, Any], path: tuple[str, ...], place: int, parts: int) -> Any:
    """How the service spells a nested key's name is not documented, so take any spelling, then the order."""
    for name in ("/".join(path), "/" + "/".join(path), ".".join(path)):
        if name in given:
            return _scalar(given[name])
    if (nested := _at(given, path)) is not None:
        return nested
    return _scalar(list(given.values())[place] if len(given) == parts else given.get(path[-1]))


def _at(document: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        document = document.get(name) if isinstance(document, Mapping) else None
    return _scalar(document)


def _scalar(value: Any) -> Any:
    # The service writes an absent partition key as an empty object.
    return None if isinstance(value, Mapping) else value
