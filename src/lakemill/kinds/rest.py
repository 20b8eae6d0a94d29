"""A JSON API, through dlt's REST API source. Each object is an endpoint under the connection's address."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from lakemill.kinds import Kind, Request, _feeds
from lakemill.seeds.cells import duration, items
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from dlt.extract import DltResource

# The options that each paginator needs, then those that it may have. They have dlt's names.
PAGINATORS = {
    "odata": ((), ("limit",)),
    "json_link": (("next_url_path",), ()),
    "header_link": ((), ()),
    "cursor": (("cursor_path", "cursor_param"), ("has_more_path",)),
    "header_cursor": (("cursor_key", "cursor_param"), ()),
    "offset": ((), ("limit", "offset_param", "limit_param", "total_path", "has_more_path")),
    "page_number": (("base_page",), ("page_param", "has_more_path")),
    "single_page": ((), ()),
}
AUTH = {
    "bearer": (),
    "api_key": ("api_key_name",),
    "http_basic": (),
    "oauth2_client_credentials": ("access_token_url",),
}
PAGING_OPTIONS = {
    "paginator": f"How the API splits its answer into pages: {', '.join(PAGINATORS)}.",
    "data_selector": "The JSON path of the records in an answer, unless it is a plain list or OData.",
    "next_url_path": "For json_link: the JSON path of the next page's address.",
    "cursor_path": "For cursor: the JSON path of the next page's token.",
    "cursor_key": "For header_cursor: the header that holds the next page's token.",
    "cursor_param": "For cursor and header_cursor: the parameter that takes the token.",
    "limit": "For offset and odata: the rows to ask for at once.",
    "offset_param": "For offset: the parameter for the first row. By default offset.",
    "limit_param": "For offset: the parameter for the number of rows. By default limit.",
    "total_path": "For offset: the JSON path of the number of all rows.",
    "has_more_path": "The JSON path of a flag that is false on the last page.",
    "base_page": "For page_number: the number of the first page, 0 or 1.",
    "page_param": "For page_number: the parameter for the page. By default page.",
}
CURSOR_OPTIONS = {
    "start": "What {cursor} is in a read of everything. By default that parameter is left out.",
    "lookback": "How far before the last cursor a read starts: by default 2h, or 1000 of a number.",
    "reconcile": "How often an incremental load reads everything, to find deletes: 1d, say, or `never`.",
}


def open_endpoint(request: Request) -> "DltResource":
    from lakemill_sources.contract import SourceError
    from lakemill_sources.rest.source import Api, Endpoint, Plan, rest_rows

    feed, options = request.feed, _options(request.feed)
    if not _is_address(request.location):
        raise SourceError("The location of a rest connection is an address: https://host/path.")
    paginator = options["paginator"].lower()
    paging = {
        name: int(options[name]) if name in ("limit", "base_page") else options[name]
        for names in PAGINATORS[paginator]
        for name in names
        if name in options
    }
    selector, parent = options.get("data_selector", ""), options.get("parent", "")
    plan = Plan(
        cursor=feed.cursor,
        start=options.get("start", ""),
        lookback=_lookback(options["lookback"]) if "lookback" in options else None,
        reconcile=_reconcile(options.get("reconcile", "1d")),
        zone=ZoneInfo(options.get("timezone", "UTC")),
    )
    api = Api(request.location, _auth(request), _headers(options.get("headers", "")))
    endpoint = Endpoint(feed.object, paginator, paging, selector, parent, request.where)
    return rest_rows(api, endpoint, plan, request.reading)


def _auth(request: Request) -> Any:
    from dlt.sources.helpers.rest_client import auth

    from lakemill_sources.contract import SourceError
    from lakemill_sources.rest.session import ApiSession

    options = request.feed.connection.options

    def secret(name: str) -> Any:
        if not (value := request.secret(name) or options.get(name)):
            raise SourceError(_feeds.no_secret(request.feed, name))
        if not value.isprintable():
            raise SourceError(f"The secret {name} holds a line break or the like. Remove that.")
        return value

    made: auth.AuthConfigBase
    match options.get("auth", "").lower():
        case "bearer":
            made = auth.BearerTokenAuth(secret("token"))
        case "api_key":
            place: Any = options.get("api_key_in", "header").lower()
            made = auth.APIKeyAuth(options["api_key_name"], secret("api_key"), place)
        case "http_basic":
            made = auth.HttpBasicAuth(secret("username"), secret("password"))
        case "oauth2_client_credentials":
            url = request.secret("access_token_url") or options["access_token_url"]
            made = auth.OAuth2ClientCredentials(
                access_token_url=url,
                client_id=secret("client_id"),
                client_secret=secret("client_secret"),
                access_token_request_data={"scope": options["scope"]} if "scope" in options else {},
                session=ApiSession(url),
            )
        case _:
            return None
    # Or dlt would look for other credentials in its configuration.
    made.resolve()
    return made


def check(feed: Feed) -> Iterator[str]:
    options = _options(feed)
    yield from _feeds.check_options(
        feed,
        {
            "paginator": _feeds.one_of(*PAGINATORS),
            "auth": _feeds.one_of(*AUTH),
            "api_key_in": _feeds.one_of("header", "query"),
            "headers": (_headers, "a list such as X-Version: 2|Accept-Language: en, with no secret"),
            "limit": (lambda text: range(1, 10**6).index(int(text)), "a number of rows, such as 1000"),
            "base_page": _feeds.one_of("0", "1"),
            "lookback": (_lookback, "a duration such as 6h, or a number"),
            "reconcile": (_reconcile, "a duration such as 7d, or never"),
            "missing": _feeds.one_of("keep", "delete"),
            **{
                name: (_json_path, "a JSON path such as data.items")
                for name in PAGING_OPTIONS
                if "_path" in name
            },
            "data_selector": (_json_path, "a JSON path such as data.items"),
        },
    )
    paginator = options.get("paginator", "").lower()
    if not paginator:
        yield f"a rest table needs the option paginator, here or on its connection: {', '.join(PAGINATORS)}."
    for what, needed in (
        ("paginator", PAGINATORS.get(paginator, ((),))[0]),
        ("auth", AUTH.get(options.get("auth", "").lower(), ())),
    ):
        for name in (name for name in needed if name not in options):
            yield f"{what}={options[what]} needs the option {name}. {KIND.connection_options[name]}"
    if feed.connection.location and not _is_address(feed.connection.location):
        yield f"the location of {feed.connection.name} is an address. Write it like https://host/path."
    if feed.where and paginator != "odata":
        yield "only OData takes a where. Put the API's own parameters in object: orders?status=open."
    yield from _check_paths(feed)
    yield from _check_cursor(feed, is_odata=paginator == "odata")


def _check_paths(feed: Feed) -> Iterator[str]:
    parent = feed.options.get("parent", "")
    for name, target in (("object", feed.object), ("parent", parent)):
        path = unquote(unquote(target.partition("?")[0]))
        if "://" in path or "\\" in path or ".." in re.split("[/;]", path):
            yield f"{name} is a path under the connection's location, such as orders?status=open."
    if bool(parent) != ("{parent." in feed.object):
        yield "the option parent and its field go together: orders/{parent.id}/lines, with parent=orders."
    if "{cursor}" in feed.object.partition("?")[0] + parent:
        yield "{cursor} belongs in a parameter of the object, as in orders?updated_since={cursor}."


def _check_cursor(feed: Feed, *, is_odata: bool) -> Iterator[str]:
    is_placed = "{cursor}" in feed.object
    if feed.load != "incremental":
        if feed.cursor or is_placed or not feed.options.keys().isdisjoint(CURSOR_OPTIONS):
            yield "a full load reads everything, with no cursor or its options. Set load to incremental."
    elif not feed.cursor:
        yield "an incremental load needs a cursor: the field that rises with each change."
    elif not (is_placed or is_odata):
        yield "say which parameter takes the cursor. Write the object like orders?updated_since={cursor}."
    elif "start" in feed.options and not is_placed:
        yield "start fills in {cursor}, which the object lacks. To leave out old rows, use where."


def _options(feed: Feed) -> dict[str, str]:
    return {**feed.connection.options, **feed.options}


def _is_address(location: str) -> bool:
    try:
        parts = urlsplit(location)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _headers(cell: str) -> dict[str, str]:
    found = [re.fullmatch(r"([A-Za-z0-9_-]+) *: *([ -~]*)", item) for item in items(cell)]
    if not all(each and each[1].lower() != "authorization" for each in found):
        raise ValueError(cell)
    return {each[1]: each[2] for each in found if each}


def _json_path(cell: str) -> None:
    from jsonpath_ng import parse
    from jsonpath_ng.exceptions import JSONPathError

    try:
        re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", cell) or parse(cell)
    except JSONPathError:
        raise ValueError(cell) from None


def _lookback(text: str) -> timedelta | int:
    return int(text) if text.isdigit() else duration(text)


def _reconcile(text: str) -> timedelta | None:
    return None if text.lower() == "never" else duration(text)


KIND = Kind(
    loads=("full", "incremental"),
    open=open_endpoint,
    connection_options={
        "auth": f"How to sign in: {', '.join(AUTH)}.",
        "api_key_name": "The header or parameter that takes the API key.",
        "api_key_in": "Where the API key goes: `header` (the default) or `query`.",
        "username": "The user, for http_basic.",
        "client_id": "The OAuth client.",
        "access_token_url": "Where the OAuth client gets its token.",
        "scope": "The OAuth scope to ask for.",
        "headers": "Headers for every request, such as X-Version: 2|Accept-Language: en.",
        **PAGING_OPTIONS,
    },
    table_options={
        **PAGING_OPTIONS,
        "parent": "An endpoint for each of whose records the object is read, with {parent.<field>} set.",
        **CURSOR_OPTIONS,
        "missing": "`keep` holds on to rows that the API no longer gives. The default is `delete`.",
    },
    check=check,
    sparse=True,
    about="A REST or OData API that answers in JSON. Each table reads one endpoint.",
    location="The base address, such as `https://shop.example.com/v2`.",
)
