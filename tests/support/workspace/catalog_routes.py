"""Unity Catalog's tables, grants and tags."""

from tests.support import volumes
from tests.support.workspace.routes import page, route
from tests.support.workspace.rules import found, require


class CatalogRoutes:
    @route("GET", "unity-catalog/connections/*")
    def get_connection(self, _, name):
        return found({"name": name} if name in self.connections else None, f"Connection {name}")

    def _has_table(self, name):
        catalog, _, table = name.partition(".")
        return catalog in self.catalogs and bool(self.catalogs[catalog].columns(table))

    @route("GET", "unity-catalog/tables/*/exists")
    def table_exists(self, _, name):
        found(self.catalogs.get(name.partition(".")[0]), "catalog")
        return {"table_exists": self._has_table(name)}

    @route("GET", "unity-catalog/functions/*")
    def get_function(self, _, name):
        catalog, _, function = name.partition(".")
        return found({"full_name": name} if function in self.catalogs[catalog].functions else None, name)

    @route("GET", "unity-catalog/tables")
    def list_tables(self, request):
        catalog, schema = self._securable(f"{request['catalog_name']}.{request['schema_name']}")

        def named(function):
            return {"function_name": f"{catalog.name}.{function}"} if function else None

        tables = [
            {
                "name": name,
                "table_type": "VIEW" if kind == "VIEW" else "MANAGED",
                "row_filter": named(catalog.filters.get(table, [None])[0]),
                "columns": [
                    {"name": column, "type_text": type_, "mask": named(catalog.masks.get((table, column)))}
                    for column, type_ in catalog.columns(table).items()
                ],
            }
            for name, kind in catalog.tables(schema).items()
            for table in [f"{schema}.{name}"]
        ]
        return page("tables", tables, request)

    def _securable(self, name, kind=None):
        first, *rest = name.split(".")
        catalog = found(self.catalogs.get(first), "catalog")
        require(kind in (None, ("catalog", "schema", "table", "column")[len(rest)]), f"{name} is no {kind}")
        columns = catalog.columns(".".join(rest[:2])) if len(rest) > 1 else {}
        exists = (True, rest[:1] and rest[0] in catalog.schemas(), columns, rest[2:] and rest[2] in columns)
        return found((catalog, ".".join(rest)) if exists[len(rest)] else None, name)

    @route("GET", "unity-catalog/permissions/*/*")
    def get_grants(self, request, kind, name):
        catalog, key = self._securable(name, kind)
        grants = [
            {"principal": who, "privileges": [privilege]} for who, privilege in sorted(catalog.grants[key])
        ]
        return page("privilege_assignments", grants, request)

    @route("PATCH", "unity-catalog/permissions/*/*")
    def update_grants(self, request, kind, name):
        catalog, key = self._securable(name, kind)
        for change in request["changes"]:
            catalog.grants[key] |= {(change["principal"], each) for each in change.get("add", ())}
            catalog.grants[key] -= {(change["principal"], each) for each in change.get("remove", ())}
        catalog.after_statement()

    def _tags(self, kind, name):
        catalog, key = self._securable(name, kind.removesuffix("s"))
        return catalog.tags[key]

    @route("GET", "unity-catalog/entity-tag-assignments/*/*/tags")
    def list_tags(self, request, kind, name):
        tags = [{"tag_key": key, "tag_value": value} for key, value in self._tags(kind, name).items()]
        return page("tag_assignments", tags, request)

    @route("POST", "unity-catalog/entity-tag-assignments")
    def create_tag(self, request):
        tags = self._tags(request["entity_type"], request["entity_name"])
        require(request["tag_key"] not in tags, "it has that tag", 409, "ALREADY_EXISTS")
        tags[request["tag_key"]] = request.get("tag_value", "")

    @route("PATCH", "unity-catalog/entity-tag-assignments/*/*/tags/*")
    def update_tag(self, request, kind, name, key):
        require(request["update_mask"] == "tag_value", "bad update_mask")
        self._tags(kind, name)[key] = request["tag_value"]

    @route("DELETE", "unity-catalog/entity-tag-assignments/*/*/tags/*")
    def delete_tag(self, _, kind, name, key):
        del self._tags(kind, name)[key]

    @route("POST", "unity-catalog/volumes")
    def new_volume(self, request):
        require(request["volume_type"] == "MANAGED", "an external volume needs a location")
        volumes.create(self.folder, request["catalog_name"], f"{request['schema_name']}.{request['name']}")

    @route("PUT", "fs/files/Volumes/*/*/*/*")
    def put_file(self, request, *parts):
        path = self.folder.joinpath("Volumes", *parts)
        found(path.parent.is_dir() or None, "volume")
        require(request.get("overwrite") == "true" or not path.exists(), "it exists", 409, "ALREADY_EXISTS")
        path.write_bytes(request["content"])

    @route("DELETE", "fs/files/Volumes/*/*/*/*")
    def delete_file(self, _, *parts):
        path = self.folder.joinpath("Volumes", *parts)
        found(path.exists() or None, "file")
        path.unlink()
