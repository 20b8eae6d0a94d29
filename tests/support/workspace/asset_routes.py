"""Genie spaces, dashboards and their permissions."""

import json
import uuid

from tests.support.workspace import rules
from tests.support.workspace.routes import page, route, without
from tests.support.workspace.rules import found, require


class AssetRoutes:
    @route("GET", "genie/spaces")
    def list_spaces(self, request):
        return page(
            "spaces", [{"space_id": id_, "title": s["title"]} for id_, s in self.spaces.items()], request
        )

    @route("POST", "genie/spaces")
    def create_space(self, request):
        id_, folder = uuid.uuid4().hex, self._folder(request["parent_path"])
        rules.check_space(request["serialized_space"], self._has_table)
        self.spaces[id_] = {**request, "space_id": id_, "parent_path": folder, "etag": uuid.uuid4().hex}
        return self.spaces[id_]

    @route("GET", "genie/spaces/*")
    def get_space(self, request, id_):
        space = found(self.spaces.get(id_), "space")
        may_read = id_ not in self.run_only or request.get("include_serialized_space") != "true"
        require(may_read, "The serialized space needs CAN EDIT.", 403, "PERMISSION_DENIED")
        return (
            space if request.get("include_serialized_space") == "true" else without(space, "serialized_space")
        )

    @route("PATCH", "genie/spaces/*")
    def update_space(self, request, id_):
        rules.check_space(request["serialized_space"], self._has_table)
        return self._update(self.spaces[id_], request)

    def _update(self, thing, request):
        require(request.get("etag", thing["etag"]) == thing["etag"], "it has changed", 409, "ABORTED")
        thing.update(request, etag=uuid.uuid4().hex)
        return thing

    @route("DELETE", "genie/spaces/*")
    def trash_space(self, _, id_):
        del self.spaces[id_]

    @route("GET", "genie/spaces/*/conversations")
    def list_conversations(self, request, id_):
        times = self.conversations.get(id_, []) if request.get("include_all") == "true" else []
        return page(
            "conversations", [{"conversation_id": "c", "created_timestamp": at} for at in times], request
        )

    @route("GET", "lakeview/dashboards")
    def list_dashboards(self, request):
        listed = [
            without(each, "serialized_dashboard", "parent_path", "etag") for each in self.dashboards.values()
        ]
        return page("dashboards", listed, request)

    @route("POST", "lakeview/dashboards")
    def create_dashboard(self, request):
        id_, folder = uuid.uuid4().hex, self._folder(request["parent_path"])
        names = [each["display_name"] for each in self.dashboards.values() if each["parent_path"] == folder]
        require(request["display_name"] not in names, "the name is taken", 409, "RESOURCE_ALREADY_EXISTS")
        self.dashboards[id_] = {
            **self._draft(request),
            "dashboard_id": id_,
            "parent_path": folder,
            "etag": "0",
        }
        return self.dashboards[id_]

    def _draft(self, request):
        """It keeps a dashboard in a form of its own, with defaults added."""
        dashboard = json.loads(request["serialized_dashboard"])
        rules.check_dashboard(dashboard)
        for dataset in dashboard.get("datasets", ()) if "dataset_catalog" in request else ():
            dataset["catalog"] = request["dataset_catalog"]
        for each in dashboard.get("pages", ()):
            each.setdefault("pageType", "PAGE_TYPE_CANVAS")
        return without(request, "dataset_catalog") | {"serialized_dashboard": json.dumps(dashboard, indent=1)}

    @route("GET", "lakeview/dashboards/*")
    def get_dashboard(self, _, id_):
        return found(self.dashboards.get(id_), "dashboard")

    @route("PATCH", "lakeview/dashboards/*")
    def update_dashboard(self, request, id_):
        return self._update(self.dashboards[id_], self._draft(request))

    @route("POST", "lakeview/dashboards/*/published")
    def publish(self, request, id_):
        self.published[id_] = {**self.dashboards[id_], "embed_credentials": True, **request}

    @route("GET", "lakeview/dashboards/*/published")
    def get_published(self, _, id_):
        return found(self.published.get(id_), "published dashboard")

    @route("GET", "permissions/*/*")
    def get_permissions(self, _, kind, id_):
        found({"genie": self.spaces, "dashboards": self.dashboards}[kind].get(id_), kind)
        inherited = {
            "group_name": "admins",
            "all_permissions": [{"permission_level": "CAN_MANAGE", "inherited": True}],
        }
        direct = [
            without(each, "permission_level")
            | {"all_permissions": [{"permission_level": each["permission_level"]}]}
            for each in self.permissions.get(id_, ())
        ]
        return {"access_control_list": [inherited, *direct]}

    @route("PUT", "permissions/*/*")
    def set_permissions(self, request, kind, id_):
        self.get_permissions(request, kind, id_)
        levels = {each["permission_level"] for each in request["access_control_list"]}
        require(levels <= {"CAN_READ", "CAN_RUN", "CAN_EDIT", "CAN_MANAGE"}, "no such level")
        self.permissions[id_] = request["access_control_list"]
