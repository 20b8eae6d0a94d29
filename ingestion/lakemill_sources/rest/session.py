"""The HTTP session of an API: it stays on one host, retries, and reads JSON without rounding a number."""

from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from lakemill_sources.contract import SourceError
from lakemill_sources.records import BadJson, parse_json

TIMEOUT_SECONDS = (20, 300)
RETRIES = 5
LONGEST_WAIT_SECONDS = 300
QUOTED_CHARACTERS = 300
ADVICE = {
    401: " Check the connection's option auth, and its secrets.",
    403: " Check the rights of the connection's user.",
    404: " Check the connection's location, and the object.",
}


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        return min(super().parse_retry_after(retry_after), LONGEST_WAIT_SECONDS)


class _Page(requests.Response):
    def json(self, **options: Any) -> Any:
        return self._document

    @cached_property
    def _document(self) -> Any:
        if self.status_code == requests.codes.no_content:
            return []
        declares_charset = "charset=" in self.headers.get("Content-Type", "").lower()
        try:
            if declares_charset and (self.encoding or "").lower() not in ("utf-8", "utf8"):
                return parse_json(self.content.decode(self.encoding or ""))
            return parse_json(self.content)
        except (BadJson, UnicodeError, LookupError) as error:
            kind = self.headers.get("Content-Type", "no content type")
            why = error if isinstance(error, BadJson) else "it is not text in that character set"
            raise SourceError(f"{path_of(self.url)} did not answer with JSON ({kind}): {why}.") from None


class ApiSession(requests.Session):
    def __init__(self, location: str = "") -> None:
        super().__init__()
        self.origin = _origin(location)
        retry = _Retry(
            total=RETRIES,
            connect=2,
            backoff_factor=0.5,
            status_forcelist=(429, 500, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        url = request.url or ""
        if _origin(url) != self.origin:
            raise SourceError(
                f"The server redirects to {_origin(url)[0]}://{urlsplit(url).hostname}, which must not get"
                " this connection's secrets. If that is the API, make it the location. If it is a sign-in"
                " page, check the option auth."
            )
        try:
            response = super().send(request, **options | {"timeout": TIMEOUT_SECONDS})
            response.raise_for_status()
        except requests.HTTPError as error:
            raise SourceError(_refusal(request, error.response)) from None
        except requests.RequestException as error:
            raise SourceError(f"{path_of(url)} at {self.origin[1]} cannot be read: {_cause(error)}") from None
        page = _Page()
        vars(page).update(vars(response))
        return page


def path_of(url: str) -> str:
    """For messages. The query may hold a key, or a value of someone's."""
    return urlsplit(url).path or "/"


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _refusal(request: requests.PreparedRequest, response: Any) -> str:
    said = " ".join(response.text.split())
    if credentials := str(request.headers.get("Authorization", "")).rpartition(" ")[2]:
        said = said.replace(credentials, "***")
    is_page = "html" in response.headers.get("Content-Type", "")
    quoted = f": {said[:QUOTED_CHARACTERS]}" if said and not is_page else ""
    status = response.status_code
    return f"{path_of(response.url)} answered {status} {response.reason}{quoted}.{ADVICE.get(status, '')}"


def _cause(error: BaseException) -> str:
    """The innermost error, since the outer ones quote the whole address."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error) or type(error).__name__
