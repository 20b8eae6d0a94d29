"""The workspace fake's state, its routing, and its routes for files and secrets."""

import base64
import re
from pathlib import PurePosixPath

from tests.support.workspace.rules import found, require

ROUTES = []
PAGE = 2


def route(method, path):
    def register(handler):
        ROUTES.append((method, re.compile("/api/2.[012]/" + path.replace("*", "([^/]+)")), handler))
        return handler

    return register


def page(name, items, request):
    """Two items a page, after an empty first one."""
    if "page_token" not in request:
        return {"next_page_token": "0"} if items else {}
    start = int(request["page_token"])
    more = {"next_page_token": str(start + PAGE)} if start + PAGE < len(items) else {}
    return {name: items[start : start + PAGE], **more}


def without(body, *names):
    return {name: value for name, value in body.items() if name not in names}


class Routes:
    def __init__(self, catalogs, user):
        self.catalogs, self.user = catalogs, user
        self.folders, self.files, self.secrets = {"/Workspace", "/Workspace/Users"}, {}, {}
        self.spaces, self.dashboards, self.published, self.permissions = {}, {}, {}, {}
        self.jobs, self.alerts, self.pipelines, self.runs, self.conversations = {}, {}, {}, {}, {}
        self.connections = set()
        self.run_only = set()
        """The spaces that the caller may use but not edit."""
        self.last_job = 100

    @route("GET", "preview/scim/v2/Me")
    def me(self, _):
        return {"userName": self.user, "groups": [{"display": "admins"}]}

    @route("POST", "workspace/mkdirs")
    def mkdirs(self, request):
        self.folders |= {request["path"], *map(str, PurePosixPath(request["path"]).parents)}

    @route("GET", "workspace/get-status")
    def status(self, request):
        return found(
            {"path": request["path"]} if request["path"] in {*self.folders, *self.files} else None, "path"
        )

    @route("POST", "workspace/import")
    def upload(self, request):
        self._folder(str(PurePosixPath(request["path"].decode()).parent))
        require(
            request["format"] == b"RAW" and request["content"], "an archive would be unpacked, or is empty"
        )
        self.files[request["path"].decode()] = request["content"]

    def _folder(self, path):
        require(path in self.folders, f"{path} does not exist", 404, "RESOURCE_DOES_NOT_EXIST")
        return path.removeprefix("/Workspace")

    @route("GET", "secrets/list")
    def list_secrets(self, request):
        return {"secrets": [{"key": key} for key in found(self.secrets.get(request["scope"]), "scope")]}

    @route("GET", "secrets/get")
    def get_secret(self, request):
        return {"value": base64.b64encode(self.secrets[request["scope"]][request["key"]].encode()).decode()}
