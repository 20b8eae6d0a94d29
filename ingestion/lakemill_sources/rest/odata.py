"""OData's JSON, versions 2 to 4: its pages, its values and its filters."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urljoin

from dlt.sources.helpers.rest_client.paginators import BasePaginator
from requests import Request, Response

from lakemill_sources.contract import SourceError

RECORDS = "(d.results)|value"
# Servers disagree on what another offset than zero means, so such a value stays text.
_DATE = re.compile(r"/Date\((-?\d{1,15})([+-]0+)?\)/")


class ODataPaginator(BasePaginator):
    """Follows the server's links. With a `limit` it also asks for one `$top` and `$skip` after another."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.limit = limit
        self.first_url = self.link = ""
        self.rows = self.skipped = 0
        self.goes_on = True

    @property
    def has_next_page(self) -> bool:
        return self.goes_on

    def init_request(self, request: Request) -> None:
        self.first_url = str(request.url)
        request.params = {"$top": self.limit} if self.limit else {}

    def update_state(self, response: Response, data: list[Any] | None = None) -> None:
        document = response.json()
        page = document.get("d", document) if isinstance(document, dict) else {}
        page = page if isinstance(page, dict) else {}
        link = page.get("__next") or page.get("@odata.nextLink") or page.get("odata.nextLink")
        self.link = urljoin(response.url, link) if link else ""
        self.rows += len(data or ())
        self.goes_on = bool(self.link or (self.limit and self.rows > self.skipped))

    def update_request(self, request: Request) -> None:
        if self.link:
            request.url, request.params = self.link, {}
        else:
            self.skipped = self.rows
            request.url, request.params = self.first_url, {"$top": self.limit, "$skip": self.rows}


def plain(value: Any) -> Any:
    """Without the protocol's annotations and unexpanded links, and with version 2's dates as times."""
    match value:
        case str() if found := _DATE.fullmatch(value):
            try:
                return datetime(1970, 1, 1, tzinfo=UTC if found[2] else None) + timedelta(
                    milliseconds=int(found[1])
                )
            except OverflowError:
                return value
        case list():
            return [plain(item) for item in value]
        case dict():
            if any(name == "__next" or name.endswith("odata.nextLink") for name in value):
                raise SourceError(
                    "The server sent only part of a list that $expand asks for. Read it as its own table."
                )
            if isinstance(value.get("results"), list) and value.keys() <= {"results", "__count"}:
                return plain(value["results"])
            return {
                name: plain(item)
                for name, item in value.items()
                if not (name == "__metadata" or "@odata." in name or name.startswith("odata."))
                and not (isinstance(item, dict) and "__deferred" in item)
            }
    return value


def literal(form: str, text: str) -> str:
    """A cursor's value in a filter. Times come typed only from version 2, and as ISO text from version 4."""
    match form:
        case "datetime":
            return f"datetimeoffset'{text}'" if text.endswith("Z") else f"datetime'{text}'"
        case "number" | "iso":
            return text
    return "'" + text.replace("'", "''") + "'"
