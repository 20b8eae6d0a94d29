"""A JSON API on loopback: the common ways of paging and signing in, and OData 2 and 4."""

import base64
import json
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

SECRET = "s3cret-of-the-api"
PAGE = 2
"""The most rows in an answer, whatever is asked for."""
SAP = "/sap/opu/odata/sap/ZITEMS_SRV"


class Refused(Exception):
    pass


class Api:
    def __init__(self):
        self.items = {}
        self.requests = []
        self.fixed = {}
        """A status, headers and body for a path."""
        self.trouble = lambda path, query: None
        """May give such an answer in place of the true one."""
        self.url = ""

    def put(self, id_, name, changed=None):
        self.items[id_] = {
            "id": id_,
            "name": name,
            "changed": changed or datetime.now(UTC).replace(microsecond=0),
        }

    def answer(self, method, target, headers, body):
        address = urlsplit(target)
        path, pairs = address.path, parse_qsl(address.query, keep_blank_values=True)
        query = dict(pairs)
        self.requests.append(unquote(target))
        if found := self.trouble(path, query) or self.fixed.get(path):
            return found
        if len(query) < len(pairs):
            raise Refused(400, "a parameter is given twice")
        if path == "/token":
            wanted = {"client_id": "app", "client_secret": SECRET, "grant_type": "client_credentials"}
            if method != "POST" or dict(parse_qsl(body)) != wanted | {"scope": "read"}:
                raise Refused(401, "invalid_client")
            return 200, {}, {"access_token": "granted-token", "expires_in": 600}
        basic = base64.b64encode(f"ana:{SECRET}".encode()).decode()
        allowed = (f"Bearer {SECRET}", "Bearer granted-token", f"Basic {basic}")
        if headers.get("Authorization") not in allowed and SECRET not in (
            headers["X-Key"],
            query.pop("key", ""),
        ):
            raise Refused(401, f"not valid: {headers.get('Authorization')}")
        if path.startswith((SAP, "/v4")):
            if headers.get("Accept") != "application/json" or "+" in address.query:
                raise Refused(400, "the answer would be XML, or + is taken for a space")
            return 200, {}, self._odata(path, query)
        return self._paged(path, query)

    def _paged(self, path, query):
        since = datetime.fromisoformat(query.pop("since", "2000-01-01T00:00:00Z"))
        rows = [
            item | {"changed": _iso(item["changed"])}
            for _, item in sorted(self.items.items())
            if item["changed"] is None or item["changed"] >= since
        ]
        style = path.removeprefix("/api/")
        start = (int(query.pop("page")) - 1) * PAGE if style == "pages" else int(query.pop("from", 0))
        if query.keys() - {"limit"}:
            raise Refused(400, f"unknown parameters {list(query)}")
        page, after = rows[start : start + PAGE], start + PAGE if start + PAGE < len(rows) else None
        link = after and f"{path}?from={after}&since={quote(_iso(since))}"
        answers = {
            "all": ({}, rows),
            "linked": ({}, {"items": page, "next": link}),
            "headed": ({"Link": f'<{self.url}{link}>; rel="next"'} if link else {}, page),
            "tokens": ({}, {"items": page, "meta": {"after": after}}),
            "headed_tokens": ({"X-After": str(after)} if after else {}, page),
            "offsets": ({}, {"items": page, "total": len(rows)}),
            "pages": ({}, {"items": page}),
        }
        if style not in answers:
            raise Refused(404, "no such endpoint")
        return 200, *answers[style]

    def _odata(self, path, query):
        is_v2 = path.startswith(SAP)
        if is_v2 and query.get("sap-client") != "100":
            raise Refused(401, "no such client")
        rows = [item for _, item in sorted(self.items.items())]
        for term in re.split(" and ", query["$filter"]) if "$filter" in query else ():
            moment = r"datetime'([\d:T-]{19})'" if is_v2 else r"([\d:T-]{19})Z"
            if found := re.fullmatch(rf"\(?changed ge {moment}\)?", term):
                since = datetime.fromisoformat(found[1] + "Z")
                rows = [row for row in rows if row["changed"] and row["changed"] >= since]
            elif found := re.fullmatch(r"\(?name ne '(.*)'\)?", term):
                rows = [row for row in rows if row["name"] != found[1]]
            else:
                raise Refused(400, f"invalid filter {term}")
        rows = rows[int(query.get("$skip", 0)) :][: int(query.get("$top", len(rows)))]
        start = int(query.get("$skiptoken", 0))
        page, is_last = rows[start : start + PAGE], start + PAGE >= len(rows)
        kept = {name: value for name, value in query.items() if name[0] == "$"} | {"$skiptoken": start + PAGE}
        after = "&".join(f"{name}={quote(str(value))}" for name, value in kept.items())
        if not is_v2:
            value = [row | {"changed": _iso(row["changed"]), "@odata.etag": "W/1"} for row in page]
            return {"value": value} | ({} if is_last else {"@odata.nextLink": f"Items?{after}"})
        results = [
            row
            | {
                "__metadata": {"uri": f"Items({row['id']})"},
                "changed": row["changed"] and f"/Date({int(row['changed'].timestamp()) * 1000})/",
                "to_Owner": {"__deferred": {"uri": "Owner"}},
                "to_Lines": {"results": [{"__metadata": {}, "line": 10}]},
            }
            for row in page
        ]
        # Behind a proxy, the gateway knows itself by another name.
        inner = self.url.replace("127.0.0.1", "localhost")
        return {"d": {"results": results} | ({} if is_last else {"__next": f"{inner}{path}?{after}"})}


def _iso(moment):
    return moment and f"{moment:%Y-%m-%dT%H:%M:%S}Z"


@contextmanager
def serving():
    api = Api()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            try:
                if self.headers["Host"] != urlsplit(api.url).netloc:
                    raise Refused(421, "not this host")
                status, headers, body = api.answer(self.command, self.path, self.headers, sent)
            except Refused as refusal:
                status, headers, body = refusal.args[0], {}, {"error": refusal.args[1]}
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        api.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield api
        finally:
            server.shutdown()
