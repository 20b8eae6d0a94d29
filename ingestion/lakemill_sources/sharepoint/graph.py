"""Microsoft Graph: signing in, paging, throttling and downloads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, Self, TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from lakemill_sources.contract import SourceError
from lakemill_sources.records import parse_json
from lakemill_sources.standalone import import_extra

T = TypeVar("T")
Item = dict[str, Any]

ATTEMPTS = 6
LONGEST_PAUSE = 300
FIRST_PAUSE = 0.5
# SharePoint throttles clients that do not name themselves in this form sooner than others.
_AGENT = "ISV|lakemill|lakemill/1"


@dataclass(frozen=True)
class Application:
    """An Entra application. It proves itself with a secret, or with the path of a PFX certificate."""

    tenant_id: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    certificate: str | None = None
    passphrase: str | None = field(default=None, repr=False)
    login_url: str = "https://login.microsoftonline.com"
    graph_url: str = "https://graph.microsoft.com"


class Expired(SourceError):
    """Graph no longer knows a delta link."""


class NotFound(SourceError):
    pass


class Forbidden(SourceError):
    def __init__(self, answer: str) -> None:
        super().__init__(f"{answer} Grant the application Sites.Read.All, or Sites.Selected and this site.")
        self.answer = answer


class Unreachable(SourceError):
    """Graph stayed throttled, down or silent through every try."""


class _Busy(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"status {response.status_code}")
        try:
            self.pause: float | None = float(response.headers["Retry-After"])
        except (KeyError, ValueError):
            self.pause = None


class _Client(httpx.Client):
    def post(self, url: Any, *, data: Any = None, **more: Any) -> httpx.Response:
        """MSAL gives a certificate's assertion as bytes, which httpx would send as `b'...'`."""
        form = {name: v.decode("ascii") if isinstance(v, bytes) else v for name, v in (data or {}).items()}
        return super().post(url, data=form, **more)


class Graph:
    def __init__(self, application: Application) -> None:
        self._application, self._root = application, application.graph_url.rstrip("/")
        self._identity: Any = None

    def __enter__(self) -> Self:
        self._http = _Client(timeout=httpx.Timeout(120, connect=15), headers={"User-Agent": _AGENT})
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str) -> Item:
        """`path` follows the API's version, or is a link that Graph gave."""
        found: Item = self._retried(lambda: parse_json(_checked(self._send(path)).content))
        return found

    def pages(self, path: str) -> Iterator[Item]:
        """An empty page may well have a next one."""
        link: str | None = path
        while link:
            page = self.get(link)
            yield page
            link = page.get("@odata.nextLink")

    def all(self, path: str) -> list[Item]:
        return [item for page in self.pages(path) for item in page["value"]]

    def delta(self, link: str) -> tuple[dict[str, Item], str]:
        """The last state of each item that changed, and the link to go on from."""
        items: dict[str, Item] = {}
        for page in self.pages(link):
            items.update((item["id"], item) for item in page["value"])
        if "@odata.deltaLink" not in page:
            raise SourceError("Graph ended a list of changes without a link to go on from. Run again.")
        return items, page["@odata.deltaLink"]

    def download(self, path: str, file: IO[bytes]) -> None:
        def fetch() -> None:
            file.seek(0)
            file.truncate()
            # httpx drops the token on the way to another host, whose link brings its own short-lived right.
            request = self._request(path)
            response = self._http.send(request, stream=True, follow_redirects=True)
            try:
                if not response.is_success:
                    response.read()
                file.writelines(_checked(response).iter_bytes())
            finally:
                response.close()
            file.seek(0)

        self._retried(fetch)

    def _send(self, path: str) -> httpx.Response:
        return self._http.send(self._request(path))

    def _request(self, path: str) -> httpx.Request:
        url = f"{self._root}/v1.0{path}" if path.startswith("/") else path
        if not url.startswith(f"{self._root}/"):
            raise SourceError(
                f"A link leads away from {self._root}, so it was not followed. Run with --reload."
            )
        return self._http.build_request("GET", url, headers={"Authorization": f"Bearer {self._token()}"})

    def _token(self) -> str:
        """MSAL keeps a token until it is about to expire, so this is asked for each request."""
        application = self._application
        try:
            self._identity = self._identity or import_extra(
                "msal", "sharepoint"
            ).ConfidentialClientApplication(
                application.client_id,
                _proof(application),
                authority=f"{application.login_url.rstrip('/')}/{application.tenant_id}",
                instance_discovery=False,
                http_client=self._http,
            )
            result = self._identity.acquire_token_for_client([f"{self._root}/.default"])
        except (ValueError, OSError, RuntimeError) as error:
            raise SourceError(f"Cannot sign in to the tenant {application.tenant_id}: {error}") from None
        if "access_token" not in result:
            reason = str(result.get("error_description") or result.get("error")).splitlines()[0]
            raise SourceError(f"Entra refused the application: {reason} Check client_id and client_secret.")
        return str(result["access_token"])

    def _retried(self, action: Callable[[], T]) -> T:
        retrying = Retrying(
            retry=retry_if_exception_type((_Busy, httpx.TransportError)),
            wait=_pause,
            stop=_giving_up,
            reraise=True,
        )
        try:
            return retrying(action)
        except _Busy as error:
            raise Unreachable(f"Graph is throttling or down ({error}). The next run tries again.") from None
        except httpx.HTTPError as error:
            raise Unreachable(f"Graph or Entra cannot be reached: {type(error).__name__}: {error}") from None


def _proof(application: Application) -> str | Mapping[str, str | None] | None:
    if application.certificate:
        return {"private_key_pfx_path": application.certificate, "passphrase": application.passphrase}
    return application.client_secret


def _pause(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "pause", None)
    return max(asked, 0) if asked is not None else FIRST_PAUSE * 2 ** (state.attempt_number - 1)


def _giving_up(state: RetryCallState) -> bool:
    return state.attempt_number >= ATTEMPTS or not _pause(state) <= LONGEST_PAUSE


def _checked(response: httpx.Response) -> httpx.Response:
    status = response.status_code
    if response.is_success:
        return response
    if status in (408, 429) or status >= 500:
        raise _Busy(response)
    # The address stays out of the message, since a download's holds a token.
    try:
        error = response.json()["error"]
        said = f"Graph answered {status} {error['code']}: {error['message']}"
    except (ValueError, KeyError, TypeError):
        said = f"Graph answered {status}."
    raise {401: Forbidden, 403: Forbidden, 404: NotFound, 410: Expired}.get(status, SourceError)(said)
