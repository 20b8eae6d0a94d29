"""Files in a folder, on disk or at any fsspec location."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lakemill.errors import LakemillError
from lakemill.kinds import Kind, Request
from lakemill.kinds._layout import LAYOUT, LAYOUT_OPTIONS, Parsers, layout_of, parsed, refusals
from lakemill.seeds.cells import duration
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

SETTLE_HELP = "How long a file must lie still before it is read, such as `5m`, for slow writers on a share."
SETTLE: Parsers = {"settle": (lambda text: duration(text).total_seconds(), "a duration such as 30s or 5m")}
_MISSING: Parsers = {"missing": (lambda text: ("delete", "keep").index(text.lower()), "delete or keep")}
# fsspec's own names for what S3, Azure, Google Cloud Storage, SFTP, FTP and SMB need.
_STORAGE_SECRETS = (
    *("key", "secret", "token", "endpoint_url"),
    *(
        "account_name",
        "account_key",
        "sas_token",
        "connection_string",
        "tenant_id",
        "client_id",
        "client_secret",
    ),
    *("username", "password", "key_filename"),
)


def location_of(request: Request) -> str:
    """A URL as it is, and a path from the project's root."""
    if "://" in request.location:
        return request.location
    return str(request.project.root / Path(request.location.replace("\\", "/")).expanduser())


def storage_of(request: Request) -> dict[str, Any]:
    return storage_options(request.secret) if "://" in request.location else {}


def storage_options(secret: Callable[[str], str | None]) -> dict[str, Any]:
    storage = {name: value for name in _STORAGE_SECRETS if (value := secret(name))}
    try:
        return storage | dict(json.loads(secret("storage_options") or "{}"))
    except (ValueError, TypeError):
        raise LakemillError(
            'The secret storage_options must be a JSON object, such as {"anon": true}.'
        ) from None


def _open(request: Request) -> "DltResource":
    from lakemill_sources.files import files

    return files(
        location_of(request),
        request.feed.object,
        incremental=request.feed.load == "incremental",
        layout=layout_of(request),
        where=request.where,
        storage=storage_of(request),
        one_of=request.renamed,
        reading=request.reading,
        **parsed(request.feed, SETTLE),
    )


def _check(feed: Feed) -> Iterator[str]:
    yield from refusals(feed, {**LAYOUT, **SETTLE, **_MISSING})


_OPTIONS = {**LAYOUT_OPTIONS, "settle": SETTLE_HELP}
_MISSING_HELP = "`keep` to keep the rows that a changed or removed file no longer has. By default `delete`."
KIND = Kind(
    ("full", "incremental"),
    _open,
    _OPTIONS,
    {**_OPTIONS, "missing": _MISSING_HELP},
    _check,
    reads_folder=True,
    holds=("parquet", "delta", "csv"),
    about="Files in a folder or a bucket, such as CSV, Excel, JSON or Parquet.",
    location="A folder such as `exports/erp`, or a URL such as `s3://bucket/erp`.",
)
