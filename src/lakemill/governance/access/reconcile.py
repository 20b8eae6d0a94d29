"""Brings one domain's access to what the seeds say: protect, revoke, unmask, and only then grant."""

from collections import defaultdict
from collections.abc import Iterator

from databricks.sdk.service.catalog import TableInfo, TableType

from lakemill.databricks.changes import Report
from lakemill.governance.access import functions
from lakemill.governance.access.catalog import Catalog, Right, right
from lakemill.governance.access.functions import Function
from lakemill.governance.access.ledger import Item, Ledger
from lakemill.seeds.access import LAYERS, Access, Key
from lakemill.seeds.exposure import key_of
from lakemill.seeds.records import Seeds
from lakemill.warehouse import Warehouse
from lakemill.warehouse.workspace import Workspace

CATALOG: Key = ("", "")


class Reconciler:
    def __init__(
        self,
        workspace: Workspace,
        warehouse: Warehouse,
        seeds: Seeds,
        access: Access,
        builder: str,
        ledger: Ledger,
        report: Report,
    ) -> None:
        self.catalog = Catalog(workspace, report)
        self.warehouse, self.access, self.builder, self.ledger, self.report = (
            warehouse,
            access,
            builder,
            ledger,
            report,
        )
        self._parents = {
            key_of(mart.model, seeds): [key_of(parent, seeds) for parent in mart.depends_on]
            for domain in seeds.domains.values()
            for mart in domain.marts.values()
            if mart.options.get("materialized") == "view"
        }
        self._faults: dict[Key, str] = {}

    def reconcile(self, domain: str, unmask: bool) -> None:
        schemas = [f"{domain}_{layer}" for layer in LAYERS]
        guarded = [
            key for key in {*self.access.masks, *self.access.filters, *self._parents} if key[0] in schemas
        ]
        guarded = sorted(key for key in guarded if self._is_guarded(key))
        before = self.ledger.made(domain)
        if guarded and not self.report.dry_run:
            # This also leaves a trace of the domain, so that its masks are found once their rows are gone.
            self.ledger.save(domain, before, even_if_empty=True)
        for key in guarded:
            if fault := self._fault(key):
                self.report.notes.append(f"{'.'.join(key)} is withheld from its readers: {fault}.")
        wanted = {item for schema in schemas for item in self._grants(schema, {key[0] for key in guarded})}
        wanted |= set(self._tags(schemas))
        self._save(domain, before | wanted)
        for key, rights in _by_object(before - wanted, "grant").items():
            self.catalog.revoke(key, rights)
        for schema in schemas[2:] if unmask and domain in self.ledger.domains else ():
            for name, table in (self.catalog.tables(schema) or {}).items():
                self._unmask((schema, name), table)
        for schema in sorted({item[1] for item in wanted if self.catalog.tables(item[1]) is None}):
            self._create_schema(schema)
        for key, rights in _by_object(wanted, "grant").items():
            self.catalog.grant(key, rights)
            self.catalog.grant(CATALOG, {(principal, "USE_CATALOG") for principal, _ in rights})
        self._retag(wanted, before - wanted)
        self._save(domain, wanted)
        for schema in sorted({key[0] for key in guarded}):
            self._warn_of_inherited(schema)

    def _save(self, domain: str, made: set[Item]) -> None:
        if not self.report.dry_run:
            self.ledger.save(domain, made)

    def _create_schema(self, schema: str) -> None:
        statement = f"create schema if not exists {self.warehouse.quote(schema)}"
        self.report.make("create", f"schema {schema}", self.warehouse.execute, statement)

    def _is_guarded(self, key: Key) -> bool:
        return self.access.protects(key) or any(map(self._is_guarded, self._parents.get(key, ())))

    def _fault(self, key: Key) -> str:
        """Protect a table as far as can be done. Says why it is not safe to read, if it is not."""
        if key not in self._faults:
            # A view reads its tables with its owner's rights, so withholding those would not be enough.
            unsafe = [parent for parent in self._parents.get(key, ()) if self._fault(parent)]
            own = self._protect(key) if self.access.protects(key) else ""
            self._faults[key] = f"it shows {'.'.join(unsafe[0])}, which is withheld" if unsafe else own
        return self._faults[key]

    def _protect(self, key: Key) -> str:
        table, quote = self.catalog.table(key), self.warehouse.quote
        if table is None:
            return "it is not built yet"
        if table.table_type == TableType.VIEW:
            return "it is a view, which can take no mask or filter"
        columns = {(column.name or "").lower(): column for column in table.columns or ()}
        types = {name: column.type_text or "" for name, column in columns.items()}
        masks, policies = self.access.masks.get(key, {}), self.access.filters.get(key, [])
        for name in sorted(masks.keys() & columns.keys()):
            function, current = (
                functions.mask(self.warehouse, masks[name], types[name], self.builder),
                columns[name].mask,
            )
            if _short(current and current.function_name) != function.name:
                clause = f"alter column {quote(name)} set mask ops.{function.name}"
                self.report.make("mask", ".".join((*key, name)), self._alter, key, clause, function)
        needed = functions.filter_columns(policies)
        if policies and set(needed) <= columns.keys():
            function = functions.row_filter(self.warehouse, policies, types, self.builder)
            if _short(table.row_filter and table.row_filter.function_name) != function.name:
                clause = f"set row filter ops.{function.name} on ({', '.join(map(quote, needed))})"
                self.report.make("filter", ".".join(key), self._alter, key, clause, function)
        absent = sorted({*masks, *needed} - columns.keys())
        return f"seeds/access.csv names {', '.join(absent)}, which it does not have yet" if absent else ""

    def _alter(self, key: Key, clause: str, function: Function | None = None) -> None:
        if function:
            self.warehouse.execute(function.create)
        self.warehouse.execute(f"alter table {self.warehouse.table(*key)} {clause}")

    def _unmask(self, key: Key, table: TableInfo) -> None:
        """Only lakemill's own functions, and not while a renamed column waits for its rebuild."""
        if self._fault(key):
            return
        for column in table.columns or ():
            is_ours = _short(column.mask and column.mask.function_name).startswith(functions.PREFIX)
            if column.name and is_ours and column.name.lower() not in self.access.masks.get(key, ()):
                clause = f"alter column {self.warehouse.quote(column.name)} drop mask"
                self.report.make("unmask", ".".join((*key, column.name)), self._alter, key, clause)
        is_ours = _short(table.row_filter and table.row_filter.function_name).startswith(functions.PREFIX)
        if is_ours and key not in self.access.filters:
            self.report.make("unfilter", ".".join(key), self._alter, key, "drop row filter")

    def _grants(self, schema: str, guarded: set[str]) -> Iterator[Item]:
        for grant in (grant for grant in self.access.grants if grant.schema == schema):
            tables = [""]
            if grant.tables or schema in guarded:
                keys = [(schema, name) for name in self.catalog.tables(schema) or ()]
                tables = [
                    key[1]
                    for key in keys
                    if grant.covers(key) and self._is_known(key) and not self._fault(key)
                ]
            for principal in grant.principals:
                yield ("grant", schema, "", *right(principal, "USE_SCHEMA"))
                yield from (
                    ("grant", schema, t, *right(principal, p)) for t in tables for p in grant.privileges
                )

    def _is_known(self, key: Key) -> bool:
        """A build's working tables hold the same data as the table, without its masks."""
        return "__" not in key[1] and not key[1].startswith("_")

    def _tags(self, schemas: list[str]) -> Iterator[Item]:
        for key in (key for key in self.access.tags if key[0] in schemas):
            yield from (
                ("tag", *key, column, tag) for column, tag in self.access.tags[key] if self._has(key, column)
            )

    def _has(self, key: Key, column: str) -> bool:
        table = self.catalog.table(key) if key[1] else None
        if table is None:
            return not key[1]
        return not column or any((each.name or "").lower() == column for each in table.columns or ())

    def _retag(self, wanted: set[Item], unwanted: set[Item]) -> None:
        adding, removing = _by_object(wanted, "tag"), _by_object(unwanted, "tag")
        for key in sorted({*adding, *removing}):
            for column in sorted(
                {column for column, _ in adding[key] | removing[key] if self._has(key, column)}
            ):
                values = {
                    tag: self.access.tags[key][column, tag] for each, tag in adding[key] if each == column
                }
                self.catalog.tag(key, column, values, {tag for each, tag in removing[key] if each == column})

    def _warn_of_inherited(self, schema: str) -> None:
        for key in (CATALOG, (schema, "")):
            for principal, privilege in sorted(self.catalog.rights(key)):
                if privilege in ("SELECT", "ALL_PRIVILEGES") and principal != self.builder.lower():
                    self.report.notes.append(
                        f"{principal} has {privilege} on all of {self.catalog.full_name(*key)}, so can"
                        f" read a new table of {schema} before it is masked. Revoke that grant."
                    )


def _short(function_name: object) -> str:
    return str(function_name or "").rpartition(".")[2].strip("`")


def _by_object(items: set[Item], kind: str) -> dict[Key, set[Right]]:
    grouped: dict[Key, set[Right]] = defaultdict(set)
    for item in sorted(items):
        if item[0] == kind:
            grouped[item[1], item[2]].add((item[3], item[4]))
    return grouped
