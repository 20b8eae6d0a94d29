"""dlt's paginators, guarded against the ways in which a read could end early, skip rows or never end."""

import hashlib
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from dlt.common.jsonpath import find_values
from dlt.sources.helpers.rest_client import paginators
from requests import Request, Response

from lakemill_sources.contract import SourceError
from lakemill_sources.records import to_json
from lakemill_sources.rest.odata import ODataPaginator
from lakemill_sources.rest.session import path_of

_MORE = re.compile(r"(__|@?odata\.)?next_?(url|link|page|cursor|page_?token)?|has_?more", re.IGNORECASE)


class _OffsetPaginator(paginators.OffsetPaginator):
    def update_state(self, response: Response, data: list[Any] | None = None) -> None:
        """A server may send fewer rows than `limit`, and a step of `limit` would skip the rest."""
        self.value_step = len(data or ())
        super().update_state(response, data)


PAGINATORS: dict[str, tuple[type[paginators.BasePaginator], dict[str, Any]]] = {
    "odata": (ODataPaginator, {}),
    "json_link": (paginators.JSONLinkPaginator, {}),
    "header_link": (paginators.HeaderLinkPaginator, {}),
    "cursor": (paginators.JSONResponseCursorPaginator, {}),
    "header_cursor": (paginators.HeaderCursorPaginator, {}),
    "offset": (_OffsetPaginator, {"limit": 100, "total_path": None}),
    "page_number": (paginators.PageNumberPaginator, {"total_path": None}),
    "single_page": (paginators.SinglePagePaginator, {}),
}


class Guarded(paginators.BasePaginator):
    def __init__(self, name: str, settings: dict[str, Any], location: str, selector: str) -> None:
        super().__init__()
        paginator, defaults = PAGINATORS[name]
        self.inner = paginator(**defaults | settings)
        self.location, self.selector = urlsplit(location), selector
        # These ends are the API's own word, or there is one record and no page.
        self.is_end_sure = "has_more_path" in settings or selector == "$"
        self.requested: set[str] = set()
        self.last_page = b""

    @property
    def has_next_page(self) -> bool:
        return self.inner.has_next_page

    def init_request(self, request: Request) -> None:
        self.inner.init_request(request)

    def update_state(self, response: Response, data: list[Any] | None = None) -> None:
        self._check_records(response)
        try:
            self.inner.update_state(response, data)
        except ValueError:
            # dlt's own message quotes the whole answer.
            raise SourceError(
                f"{path_of(response.url)} sent no number at total_path, or no flag at has_more_path."
                " Correct that option, or remove it."
            ) from None
        page = hashlib.sha256(to_json(data).encode()).digest()
        if self.has_next_page and (response.url in self.requested or (data and page == self.last_page)):
            raise SourceError(
                f"{path_of(response.url)} sent the same page twice, so its pages would never end."
                " Check the option paginator, and the names of its parameters."
            )
        self.requested.add(response.url)
        self.last_page = page
        ends_early = data and len(self.requested) == 1 and not (self.has_next_page or self.is_end_sure)
        if ends_early and (hint := _sign_of_more(response)):
            raise SourceError(
                f"{path_of(response.url)} has more pages ({hint}), which the paginator did not find."
                " Check the option paginator, and its paths."
            )

    def update_request(self, request: Request) -> None:
        """Behind a proxy, a server's links name its inner host. They may also drop sap-client."""
        self.inner.update_request(request)
        if self.has_next_page:
            link, own = urlsplit(str(request.url)), self.location
            given = {name for name, _ in parse_qsl(link.query, keep_blank_values=True)}
            lost = [
                pair for pair in own.query.split("&") if pair and parse_qsl(f"{pair} ")[0][0] not in given
            ]
            query = "&".join(filter(None, [link.query, *lost]))
            request.url = link._replace(scheme=own.scheme, netloc=own.netloc, query=query).geturl()

    def _check_records(self, response: Response) -> None:
        """An error with the status 200 must not pass for a page with no rows."""
        document = response.json()
        if document in ([], {}) or (
            find_values(self.selector, document) if self.selector else isinstance(document, list)
        ):
            return
        names = ", ".join(list(document)[:20]) if isinstance(document, dict) else "no fields"
        raise SourceError(
            f"{path_of(response.url)} sent no records"
            + (f" at {self.selector}" if self.selector else " in a plain list")
            + f". Its answer has: {names}. Set the option data_selector to the path of its records."
        )


def _sign_of_more(response: Response) -> str:
    if "next" in response.links:
        return "a Link header"
    document = response.json()
    for part in [document, *document.values()] if isinstance(document, dict) else ():
        for name, value in part.items() if isinstance(part, dict) else ():
            if value and _MORE.fullmatch(name):
                return f'the field "{name}"'
    return ""
