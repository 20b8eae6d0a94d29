"""A Cosmos DB gateway for the real SDK: one container, its ranges, and both modes of its change feed."""

import base64
import hashlib
import hmac
import json
import threading
import time
import zlib
from collections import Counter
from email.utils import parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

KEY = base64.b64encode(b"a dummy key for the fake").decode()
LINK = "dbs/shop/colls/orders"


class FakeCosmos:
    def __init__(self, key_paths=("/region",), ttl=None, page=2):
        self.key_paths, self.ttl, self.page = key_paths, ttl, page
        self.lock = threading.RLock()
        self.faults = []
        """What the next feed requests meet: a status, "drop", or a function to call first."""
        self.full_fidelity = True
        self.empty_pages = 0
        """How many pages with no documents come before each that has some. Only a 304 ends the feed."""
        self._empty_run = Counter()
        self.now = int(time.time())
        self.generation = 0
        self.recreate()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.cosmos = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def recreate(self):
        self.generation += 1
        self.rid = base64.b64encode(b"shop" + bytes([128, 0, 0, self.generation])).decode()
        self.log, self.documents, self.lsn, self.retained_from = [], {}, 0, 0
        self.ranges = [_range("0", "", "80"), _range("1", "80", "FF")]
        self.ranges_made = 2

    def put(self, **document):
        with self.lock:
            self.lsn += 1
            etag = f'"{self.generation}-{self.lsn}"'
            stored = document | {
                "_rid": "x",
                "_self": "x",
                "_etag": etag,
                "_attachments": "x",
                "_ts": self.now,
            }
            name = self._name(document)
            operation = "replace" if name in self.documents else "create"
            self.documents[name] = stored | {"_lsn": self.lsn}
            self._record(document, stored, operation)

    def delete(self, expired=False, **document):
        with self.lock:
            self.lsn += 1
            del self.documents[self._name(document)]
            key = dict(zip((path[1:] for path in self.key_paths), self._key(document), strict=True))
            self._record(
                document, {}, "delete", id=document["id"], partitionKey=key, timeToLiveExpired=expired
            )

    def split(self, place=0):
        with self.lock:
            parent = self.ranges[place]
            low, high = parent["minInclusive"], parent["maxExclusive"]
            middle = f"{(int(low or '0', 16) + int(high, 16)) // 2:02X}"
            lineage = [*parent["parents"], parent["id"]]
            first, self.ranges_made = self.ranges_made, self.ranges_made + 2
            children = [
                _range(str(first), low, middle, lineage),
                _range(str(first + 1), middle, high, lineage),
            ]
            self.ranges[place : place + 1] = children

    def outlive_retention(self):
        self.retained_from = self.lsn

    def _key(self, document):
        values = []
        for path in self.key_paths:
            value = document
            for name in path[1:].split("/"):
                value = value.get(name, {})
            values.append(value)
        return values

    def _name(self, document):
        return json.dumps([document["id"], self._key(document)])

    def _hash(self, document):
        return f"{zlib.crc32(json.dumps(self._key(document)).encode()) % 255:02X}"

    def _record(self, document, current, operation, **more):
        metadata = {"lsn": self.lsn, "crts": self.now, "operationType": operation, **more}
        self.log.append((self.lsn, self._hash(document), {"current": current, "metadata": metadata}))

    def answer(self, path, headers):
        if not path:
            region = [{"name": "here", "databaseAccountEndpoint": self.url}]
            account = {"id": "fake", "writableLocations": region, "readableLocations": region}
            return 200, account | {"userConsistencyPolicy": {"defaultConsistencyLevel": "Eventual"}}, {}
        if path == LINK:
            key = {"paths": self.key_paths, "kind": "Hash" if len(self.key_paths) == 1 else "MultiHash"}
            container = {
                "id": "orders",
                "_rid": self.rid,
                "_self": LINK,
                "partitionKey": key | {"version": 2},
            }
            return 200, container | ({"defaultTtl": self.ttl} if self.ttl else {}), {}
        if path == f"{LINK}/pkranges":
            etag = {"etag": f'"{self.ranges_made}"'}
            if headers.get("if-none-match") == etag["etag"]:
                return 304, None, etag
            return 200, {"PartitionKeyRanges": self.ranges}, etag
        if path == f"{LINK}/docs":
            return self._feed(headers)
        return 404, {"code": "NotFound", "message": "Resource Not Found"}, {}

    def query(self, query, headers):
        """The one query that is sent. Its pages follow the order of creation, and have no `_lsn`."""
        assert query["query"] == "select * from c where c._ts >= @second"
        assert headers["x-ms-documentdb-query-enablecrosspartition"].lower() == "true"
        (parameter,) = query["parameters"]
        start = int(headers.get("x-ms-continuation", 0))
        page = list(self.documents.values())[start : start + self.page]
        found = [{k: v for k, v in d.items() if k != "_lsn"} for d in page if d["_ts"] >= parameter["value"]]
        return 200, {"Documents": found}, {"x-ms-continuation": start + self.page} if page else {}

    def _feed(self, headers):
        fault = self.faults.pop(0) if self.faults else None
        if callable(fault):
            fault()
        elif fault:
            return fault, {"code": "Fault", "message": "Try again"}, {"x-ms-retry-after-ms": "5"}
        wanted = headers["x-ms-documentdb-partitionkeyrangeid"].split(",")[-1]
        part = next((part for part in self.ranges if part["id"] == wanted), None)
        if part is None:
            return 410, {"code": "Gone", "message": "The range is gone"}, {"x-ms-substatus": "1002"}
        token = headers.get("if-none-match")
        after = self.lsn if token == "*" else int((token or "0").strip('"'))
        if headers["a-im"].lower() == "incremental feed":
            since = headers.get("if-modified-since")
            second = parsedate_to_datetime(since).timestamp() if since else 0
            items = [(d["_lsn"], self._hash(d), d) for d in self.documents.values() if d["_ts"] >= second]
        elif not (token and self.full_fidelity):
            return 400, {"code": "BadRequest", "message": "This change feed mode is not supported here"}, {}
        elif after < self.retained_from:
            return (
                400,
                {"code": "BadRequest", "message": "The continuation is outside the retention period"},
                {},
            )
        else:
            items = self.log
        low, high = part["minInclusive"], part["maxExclusive"]
        page = sorted((lsn, item) for lsn, at, item in items if lsn > after and low <= at < high)[: self.page]
        if not page:
            return 304, None, {"etag": f'"{self.lsn}"'}
        self._empty_run[wanted] += 1
        if self._empty_run[wanted] % (self.empty_pages + 1):
            return 200, {"Documents": []}, {"etag": f'"{after}"'}
        return 200, {"Documents": [item for _, item in page]}, {"etag": f'"{page[-1][0]}"'}


def _range(name, low, high, parents=()):
    return {"id": name, "minInclusive": low, "maxExclusive": high, "parents": list(parents)}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = self.path.strip("/")
        with self.server.cosmos.lock:
            if not self._is_signed(path):
                status, document, headers = 401, {"code": "Unauthorized", "message": "Wrong signature"}, {}
            elif self.command == "POST":
                query = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status, document, headers = self.server.cosmos.query(query, self.headers)
            else:
                status, document, headers = self.server.cosmos.answer(path, self.headers)
        if status == "drop":
            self.close_connection = True
            return
        body = b"" if document is None else json.dumps(document).encode()
        self.send_response(status)
        for name, value in (
            headers | {"content-type": "application/json", "content-length": len(body)}
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _is_signed(self, path):
        parts = path.split("/")
        kind, link = (parts[-1], "/".join(parts[:-1])) if len(parts) % 2 else (parts[-2], path)
        text = f"{self.command.lower()}\n{kind}\n{link}\n{self.headers['x-ms-date'].lower()}\n\n"
        signature = hmac.new(base64.b64decode(KEY), text.encode(), hashlib.sha256).digest()
        return unquote(self.headers["authorization"]).endswith("sig=" + base64.b64encode(signature).decode())

    def log_message(self, *_):
        pass
