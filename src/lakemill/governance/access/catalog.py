"""Reads and changes grants and tags in Unity Catalog."""

from collections.abc import Mapping
from urllib.parse import quote

from databricks.sdk.errors import AlreadyExists, NotFound
from databricks.sdk.service.catalog import EntityTagAssignment, PermissionsChange, Privilege, TableInfo

from lakemill.databricks.changes import Report
from lakemill.seeds.access import Key
from lakemill.warehouse.workspace import Workspace, pages, principal_field

Right = tuple[str, str]
"""A principal and a privilege."""


def right(principal: str, privilege: str) -> Right:
    """Unity Catalog reports addresses in lower case."""
    return principal if principal_field(principal) == "group_name" else principal.lower(), privilege


class Catalog:
    def __init__(self, workspace: Workspace, report: Report) -> None:
        self.client, self.name, self.report = workspace.client, workspace.catalog, report
        self._tables: dict[str, dict[str, TableInfo] | None] = {}
        self._rights: dict[Key, set[Right]] = {}

    def tables(self, schema: str) -> dict[str, TableInfo] | None:
        """None when the schema does not exist."""
        if schema not in self._tables:
            try:
                listed = self.client.tables.list(self.name, schema, max_results=0, omit_properties=True)
                self._tables[schema] = {table.name or "": table for table in listed}
            except NotFound:
                self._tables[schema] = None
        return self._tables[schema]

    def table(self, key: Key) -> TableInfo | None:
        return (self.tables(key[0]) or {}).get(key[1])

    def exists(self, key: Key) -> bool:
        return self.table(key) is not None if key[1] else self.tables(key[0]) is not None

    def full_name(self, *parts: str) -> str:
        return ".".join(filter(None, (self.name, *parts)))

    def rights(self, key: Key) -> set[Right]:
        """Direct grants. A blank key is the catalog."""
        if key not in self._rights:
            found = pages(self.client.grants.get, _securable(key), self.full_name(*key), max_results=0)
            self._rights[key] = {
                right(entry.principal, privilege.value)
                for page in (found if not key[0] or self.exists(key) else ())
                for entry in page.privilege_assignments or ()
                for privilege in entry.privileges or ()
            }
        return self._rights[key]

    def grant(self, key: Key, wanted: set[Right]) -> None:
        self._change(key, wanted - self.rights(key), "grant", "add")
        self._rights[key] |= wanted

    def revoke(self, key: Key, unwanted: set[Right]) -> None:
        self._change(key, unwanted & self.rights(key), "revoke", "remove")
        self._rights[key] -= unwanted

    def _change(self, key: Key, rights: set[Right], action: str, field: str) -> None:
        for principal in sorted({principal for principal, _ in rights}):
            privileges = sorted(privilege for who, privilege in rights if who == principal)
            change = PermissionsChange(principal=principal)
            setattr(change, field, list(map(Privilege, privileges)))
            name = self.full_name(*key)
            what = f"{', '.join(privileges)} on {name} {'to' if action == 'grant' else 'from'} {principal}"
            self.report.make(action, what, self.client.grants.update, _securable(key), name, changes=[change])

    def tag(self, key: Key, column: str, wanted: Mapping[str, str], unwanted: set[str]) -> None:
        api, name = self.client.entity_tag_assignments, self.full_name(*key, column)
        kind, in_path = "columns" if column else f"{_securable(key)}s", quote(name, safe="")
        live = api.list(kind, in_path) if self.exists(key) else ()
        current = {each.tag_key: each.tag_value or "" for each in live}
        for tag in sorted(unwanted & current.keys()):
            self.report.make("untag", f"{name} {tag}", api.delete, kind, in_path, quote(tag, safe=""))
        for tag, value in sorted(wanted.items()):
            assignment = EntityTagAssignment(entity_name=name, tag_key=tag, entity_type=kind, tag_value=value)
            what = f"{name} {tag}={value}".removesuffix("=")
            if tag not in current:
                self.report.make("tag", what, self._create_tag, assignment)
            elif current[tag] != value:
                self.report.make(
                    "tag", what, api.update, kind, in_path, quote(tag, safe=""), assignment, "tag_value"
                )

    def _create_tag(self, assignment: EntityTagAssignment) -> None:
        try:
            self.client.entity_tag_assignments.create(assignment)
        except AlreadyExists:
            return  # the SDK repeated a request whose answer was lost


def _securable(key: Key) -> str:
    return "table" if key[1] else "schema" if key[0] else "catalog"
