"""Entra's token endpoint, Graph and a download host over TLS on loopback, as strict as their documents."""

import contextlib
import hashlib
import itertools
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

TENANT, CLIENT, SECRET, TOKEN = "tenant-1", "client-1", "a-client-secret", "an-access-token"
SITE = "/v1.0/sites/contoso.example,1,2"
PAGE = 2


class Collection:
    """Items with a log of their changes, served as a delta."""

    def __init__(self):
        self.items, self.log, self.generation = {}, [], 0

    def put(self, item):
        self.items[item["id"]] = item
        self.log.append(item)

    def delete(self, id_):
        del self.items[id_]
        self.log.append({"id": id_, "deleted": {}})

    def delta(self, url, query):
        generation, start, offset = map(int, query.get("token", f"{self.generation}.-1.0").split("."))
        if generation != self.generation:
            return 410, _error("resyncChangesApplyDifferences")
        # A read from a token repeats an item for each change. The second page is always empty.
        changes = list(self.items.values()) if start < 0 else self.log[start:]
        pages = [changes[at : at + PAGE] for at in range(0, len(changes), PAGE)] or [[]]
        pages.insert(1, [])
        if offset + 1 < len(pages):
            return 200, {
                "value": pages[offset],
                "@odata.nextLink": f"{url}token={generation}.{start}.{offset + 1}",
            }
        return 200, {"value": pages[offset], "@odata.deltaLink": f"{url}token={generation}.{len(self.log)}.0"}


class FakeGraph:
    def __init__(self, folder):
        self.list, self.drive, self.contents = Collection(), Collection(), {}
        self.columns = [
            {"name": "Title", "displayName": "name", "text": {}},
            {"name": "ID", "displayName": "ID"},
        ]
        self.troubles, self.downloads, self.sign_ins, self.delta_has_fields = [], [], 0, True
        self.refusals = {}
        """What a file's content answers, by id."""
        self._versions = itertools.count()
        self.drive.put({"id": "root", "name": "root", "root": {}, "folder": {}})
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.authority_file = folder / "authority.pem"
        authority.cert_pem.write_to_path(self.authority_file)
        self._servers = [_serve(context, answer) for answer in (self._answer, self._download)]
        self.url, self._download_url = (f"https://127.0.0.1:{server.server_port}" for server in self._servers)
        self.secrets = {"tenant_id": TENANT, "client_id": CLIENT, "client_secret": SECRET}
        self.secrets |= {"login_url": self.url, "graph_url": self.url}

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def certificate(self, passphrase):
        """A PFX file's bytes, for a certificate that the application has registered."""
        issued = trustme.CA(key_type=trustme.KeyType.RSA)
        self._key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        certificate = x509.load_pem_x509_certificate(issued.cert_pem.bytes())
        locked = serialization.BestAvailableEncryption(passphrase.encode())
        return pkcs12.serialize_key_and_certificates(b"application", self._key, certificate, None, locked)

    def put_item(self, id_, **fields):
        noise = {
            "@odata.etag": str(next(self._versions)),
            "id": str(id_),
            "_UIVersionString": "1.0",
            "Edit": "",
        }
        self.list.put(
            {"id": str(id_), "contentType": {"id": "0x0100AB", "name": "Item"}, "fields": fields | noise}
        )

    def put_folder(self, id_, name, parent="root"):
        self.drive.put({"id": id_, "name": name, "folder": {}, "parentReference": {"id": parent}})

    def put_file(self, id_, name, content, parent="root"):
        self.contents[id_] = content
        self.drive.log.append(self.drive.items[parent])
        facet = {
            "mimeType": "application/octet-stream",
            "hashes": {"quickXorHash": hashlib.sha1(content).hexdigest()},
        }
        item = {
            "id": id_,
            "name": name,
            "file": facet,
            "size": len(content),
            "eTag": str(next(self._versions)),
            "parentReference": {"id": parent},
        }
        item |= {
            "lastModifiedDateTime": "2026-03-04T05:06:07Z",
            "lastModifiedBy": {"user": {"displayName": "Ana"}},
        }
        self.drive.put(item)

    def _answer(self, request, path, query):
        if path == f"/{TENANT}/v2.0/.well-known/openid-configuration":
            base = f"{self.url}/{TENANT}"
            return 200, {
                "authorization_endpoint": f"{base}/authorize",
                "token_endpoint": f"{base}/token",
                "issuer": f"{base}/v2.0",
            }
        if path == f"/{TENANT}/token":
            return self._sign_in(
                dict(parse_qsl(request.rfile.read(int(request.headers["Content-Length"])).decode()))
            )
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, _error("InvalidAuthenticationToken")
        if not re.fullmatch(r"(NON)?ISV\|\w+\|\w+/[\d.]+", request.headers["User-Agent"]):
            return 429, _error("activityLimitReached")
        if path.endswith("/delta") and self.troubles:
            return self.troubles.pop(0)
        if path == "/v1.0/sites/contoso.example:/sites/lab":
            return 200, {"id": SITE.rpartition("/")[2]}
        if path == f"{SITE}/lists":
            samples = {
                "id": "l",
                "name": "Samples",
                "displayName": "Lab samples",
                "list": {"template": "genericList"},
            }
            library = {"id": "d", "name": "Shared Documents", "displayName": "Documents"}
            return 200, {"value": [samples, library | {"list": {"template": "documentLibrary"}}]}
        if path.startswith(f"{SITE}/lists/l/"):
            return self._list(path, query)
        if path == f"{SITE}/lists/d/drive":
            return 200, {"id": "b!drive"}
        if path == "/v1.0/drives/b!drive/root/delta":
            return self.drive.delta(f"{self.url}{path}?", query)
        found = re.fullmatch(r"/v1.0/drives/b!drive/items/(\w+)(/content)?", path)
        if found and found[1] in self.drive.items:
            if not found[2]:
                return 200, self.drive.items[found[1]]
            if found[1] in self.refusals:
                status, code = self.refusals[found[1]]
                return status, _error(code)
            return 302, b"", {"Location": f"{self._download_url}/{found[1]}?tempauth=short-lived"}
        return 404, _error("itemNotFound")

    def _sign_in(self, form):
        self.sign_ins += 1
        wanted = {"grant_type": "client_credentials", "client_id": CLIENT, "client_secret": SECRET}
        if "client_assertion" in form:
            audience = f"{self.url}/{TENANT}/token"
            jwt.decode(
                form["client_assertion"], self._key.public_key(), ["PS256"], audience=audience, issuer=CLIENT
            )
            del wanted["client_secret"]
        if not (wanted | {"scope": f"{self.url}/.default"}).items() <= form.items():
            return 401, {
                "error": "invalid_client",
                "error_description": "AADSTS7000215: Invalid client secret.",
            }
        return 200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}

    def _list(self, path, query):
        last = path.rpartition("/")[2]
        if last == "columns":
            return 200, {"value": self.columns}
        if query.get("$expand") != "fields":
            return 400, _error("invalidRequest")
        if last != "delta":
            return (200, self.list.items[last]) if last in self.list.items else (404, _error("itemNotFound"))
        status, page = self.list.delta(f"{self.url}{path}?$expand=fields&", query)
        if status == 200 and not self.delta_has_fields:
            page["value"] = [{key: item[key] for key in item.keys() - {"fields"}} for item in page["value"]]
        return status, page

    def _download(self, request, path, query):
        if "Authorization" in request.headers or query != {"tempauth": "short-lived"}:
            return 400, _error("theTokenMustNotComeHere")
        self.downloads.append(path[1:])
        content = self.contents[path[1:]]
        # Every first attempt is cut short.
        return 200, content[: -1 if len(self.downloads) == 1 else None], {"Content-Length": len(content)}


def _error(code):
    return {"error": {"code": code, "message": "See the code."}}


def _serve(context, answer):
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle(self):
            with contextlib.suppress(OSError):
                super().handle()

        def do_GET(self):
            url = urlsplit(self.path)
            reply = answer(self, unquote(url.path), dict(parse_qsl(url.query)))
            if reply is None:
                self.close_connection = True
                return
            status, body, *more = reply
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            headers = {"Content-Length": len(body)} | (more[0] if more else {})
            self.close_connection = headers["Content-Length"] != len(body)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server
