"""A container's change feed, through the SDK."""

import binascii
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime
from typing import Any, Literal

from lakemill_sources.contract import SourceError
from lakemill_sources.cosmos.changes import identity
from lakemill_sources.cosmos.progress import Progress
from lakemill_sources.entra import Entra
from lakemill_sources.standalone import import_extra

PAGE_SIZE = 1_000
THROTTLE_SECONDS = 300

Start = Literal["beginning", "now"] | datetime

# The SDK probes the account's regions on a thread that closing the client does not stop. After a quick read
# the probe finds the transport closed, and logs a traceback about a load that went well.
logging.getLogger("azure.cosmos._GlobalEndpointManager").addFilter(
    lambda record: "transport has already been closed" not in record.getMessage()
)


class PositionExpired(Exception):
    """The feed no longer reaches back to the saved token."""


@dataclass(frozen=True)
class Account:
    url: str
    credential: str | Entra = field(repr=False)
    """The account's key, or an identity."""
    discovery: bool = True
    """Whether to follow the regional addresses that the account announces."""


class ChangeFeed:
    """One reader of a container."""

    def __init__(self, container: Any) -> None:
        self._container = container
        properties = container.read(response_hook=self._keep_headers)
        date = self._headers.get("Date")
        self._opened_at = parsedate_to_datetime(date).timestamp() if date else int(time.time())
        self.container_id: str = properties["_rid"]
        self.has_ttl = properties.get("defaultTtl") is not None
        self.key_paths = [
            tuple(part.strip('"') for part in path.strip("/").split("/"))
            for path in properties.get("partitionKey", {}).get("paths", [])
        ]
        self.key_names = list(dict.fromkeys(["id", *map(".".join, self.key_paths)]))
        self.token = ""
        """Where to go on from, after the last page given."""
        self.has_ended = False
        """Whether the last pages went to the end of every range, and not only up to the read's start."""
        self._fresh: set[str] = set()

    def pages(self, start: Start | None, token: str = "", versions: bool = False) -> Iterator[list[Any]]:
        """Pages from `token`, else from `start`, until every range is up to date."""
        errors = import_extra("azure.cosmos.exceptions", "cosmos")
        mode = "AllVersionsAndDeletes" if versions else "LatestVersion"
        first = {"start_time": "Now" if start == "now" else "Beginning", "mode": mode}
        # The SDK cannot resume a token that began at a time (it reads its own milliseconds as seconds), so
        # the time goes in the header that the SDK would have sent.
        headers = {}
        if isinstance(start, datetime):
            headers["If-Modified-Since"] = format_datetime(start.astimezone(UTC), usegmt=True)
        try:
            yield from self._until_current({"continuation": token} if token else first, headers)
        except errors.CosmosHttpResponseError as error:
            if token and error.status_code in (400, 410) and "retention" in str(error).lower():
                raise PositionExpired from None
            if versions and error.status_code == 400:
                raise SourceError(
                    f"Cosmos DB refused the feed of all versions and deletes: {_reason(error)} It needs"
                    " continuous backup and must be enabled on the account. Without it, use load=incremental."
                ) from None
            raise

    def written_meanwhile(self) -> Iterator[list[Any]]:
        """The documents written since the feed was opened, less those that its pages gave since then.

        A write moves a document to the end of the feed, so a read that stops short of the end may never
        meet it. A query's order does not move.
        """
        documents = self._container.query_items(
            "select * from c where c._ts >= @second",
            parameters=[{"name": "@second", "value": int(self._opened_at)}],
            enable_cross_partition_query=True,
            max_item_count=PAGE_SIZE,
        )
        for page in documents.by_page():
            yield [document for document in page if identity(document, self.key_paths) not in self._fresh]

    def _until_current(self, position: dict[str, str], headers: dict[str, str]) -> Iterator[list[Any]]:
        progress = Progress(lambda: len(list(self._container.read_feed_ranges())))
        while True:
            changes = self._container.query_items_change_feed(
                max_item_count=PAGE_SIZE,
                response_hook=self._keep_headers,
                raw_response_hook=progress.observe,
                headers=dict(headers),
                **position,
            )
            is_current = False
            for page in changes.by_page():
                items = list(page)
                self._note_token()
                self._fresh.update(
                    identity(item, self.key_paths) for item in items if item.get("_ts", 0) >= self._opened_at
                )
                last = items[-1]
                second = last["_ts"] if "_ts" in last else last["metadata"]["crts"]
                progress.page(is_recent=second > self._opened_at)
                yield items
                if is_current := progress.is_current():
                    break
            self._note_token()
            if is_current or progress.is_current(all_asked=True):
                self.has_ended = progress.has_ended()
                return
            position = {"continuation": self.token}

    def _note_token(self) -> None:
        # The pager's own token is None after an idle poll, and resuming from None would skip to now.
        self.token = self._headers["etag"]

    def _keep_headers(self, headers: Mapping[str, str], _: object) -> None:
        """The client's `last_response_headers` will not do: the account's refresh thread sets it too."""
        self._headers = headers


@contextmanager
def open_feed(account: Account, database: str, container: str) -> Iterator[ChangeFeed]:
    """The container's feed. The SDK's errors come out as SourceError."""
    cosmos = import_extra("azure.cosmos", "cosmos")
    azure = import_extra("azure.core.exceptions", "cosmos")
    credential = account.credential
    try:
        with cosmos.CosmosClient(
            account.url,
            credential.credential("cosmos") if isinstance(credential, Entra) else credential,
            enable_endpoint_discovery=account.discovery,
            retry_throttle_total=1_000,
            retry_throttle_backoff_max=THROTTLE_SECONDS,
        ) as client:
            yield ChangeFeed(client.get_database_client(database).get_container_client(container))
    except azure.AzureError as error:
        advice = {
            401: "Check the connection's key or identity.",
            403: "Check the firewall, and that the identity has the role Cosmos DB Built-in Data Reader.",
            404: "Check the names of the database and the container, letter case included.",
            429: "It stayed throttled. The next run goes on from the same place.",
        }.get(getattr(error, "status_code", None) or 0, "The next run goes on from the same place.")
        raise SourceError(
            f"Cosmos DB cannot read {database}/{container}: {_reason(error)} {advice}"
        ) from None
    except binascii.Error:
        raise SourceError("The Cosmos DB key is not base64. Copy it again from the account's keys.") from None


def _reason(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300].rstrip(".") + "."
