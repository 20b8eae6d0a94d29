"""`seeds/access.csv`: Unity Catalog grants, tags, column masks and row filters."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lakemill.project import Project
from lakemill.seeds import cells, excel
from lakemill.seeds.exposure import exposures
from lakemill.seeds.layout import SeedFile
from lakemill.seeds.names import matches, suggest
from lakemill.seeds.reading import SeedProblems, domain_names
from lakemill.seeds.records import Domain, Place, Seeds
from lakemill.seeds.sheet import Row, read_sheet
from lakemill.seeds.sql import read_row_expression

ACCESS = SeedFile(
    "access", ("object", "column", "kind", "principals", "value", "active", "description"), ("object", "kind")
)
KINDS = ("grant", "tag", "mask", "row_filter", "open")
LAYERS = ("bronze", "quarantine", "silver", "gold")
PRIVILEGES = ("select", "modify", "apply_tag", "manage")

Key = tuple[str, str]
"""A schema and a table. The table is blank for the schema itself."""


@dataclass(frozen=True, slots=True)
class Grant:
    place: Place
    schema: str
    tables: str
    """A pattern, or blank for the whole schema."""
    principals: tuple[str, ...]
    privileges: tuple[str, ...]

    def covers(self, key: Key) -> bool:
        return key[0] == self.schema and matches(self.tables or "*", key[1])


@dataclass(frozen=True, slots=True)
class Policy:
    """A mask: who sees the cell, and what others see. A filter: who sees the rows where `value` holds."""

    place: Place
    principals: tuple[str, ...]
    value: str


@dataclass
class Access:
    grants: list[Grant] = field(default_factory=list)
    tags: dict[Key, dict[tuple[str, str], str]] = field(default_factory=dict)
    """Values by column, blank for the object itself, and tag."""
    masks: dict[Key, dict[str, Policy]] = field(default_factory=dict)
    filters: dict[Key, list[Policy]] = field(default_factory=dict)
    opened: dict[Key, set[str]] = field(default_factory=dict)
    """Columns, or blank for all, that may be granted although they come from protected data."""

    def protects(self, key: Key) -> bool:
        return key in self.masks or key in self.filters


def read_access(project: Project, seeds: Seeds) -> Access:
    """For the domains that `seeds` holds, with patterns and tags expanded. Raises `SeedProblems`."""
    sheet = read_sheet(project.root, ACCESS.path(), ACCESS)
    access, known = Access(), domain_names(project)
    for domain in seeds.domains.values():
        for key, tags in _listed_tags(domain):
            access.tags.setdefault(key, {}).update(tags)
    for row in sheet.rows:
        # An inactive row is checked too, so that a mistake meant for prod shows on a laptop.
        _read_row(row, seeds, known, access if excel.read_active(row, project.target) else Access())
    if problems := sheet.problems or list(exposures(access, seeds)):
        raise SeedProblems(problems)
    return access


def tables_of(domain: Domain, layer: str) -> list[str]:
    if layer == "gold":
        return [*domain.marts, *domain.hand_written]
    return [*domain.tables, *(domain.marts if layer == "quarantine" else ())]


def _listed_tags(domain: Domain) -> Iterator[tuple[Key, dict[tuple[str, str], str]]]:
    for layer, tables in (("silver", domain.tables), ("gold", domain.marts)):
        for table in tables.values():
            for column in table.columns:
                pairs = (tag.replace(":", "=", 1).partition("=") for tag in column.tags)
                if tags := {(column.name, name): value for name, _, value in pairs}:
                    yield (f"{domain.name}_{layer}", table.name), tags


def _read_row(row: Row, seeds: Seeds, known: list[str], access: Access) -> None:
    kind, name = row["kind"].lower().replace(" ", "_"), row["object"].lower().split(".")
    if kind not in KINDS:
        return row.refuse(f'no kind named "{kind}". {suggest(kind, KINDS)}')
    if len(name) not in (2, 3) or name[1] not in LAYERS or not all(name):
        return row.refuse(f"object is domain.layer or domain.layer.table. The layers: {', '.join(LAYERS)}.")
    pattern, layer, tables = [*name, ""][:3]
    if not any(matches(pattern, domain) for domain in known):
        return row.refuse(f'no domain named "{pattern}". {suggest(pattern, known)}')
    if fault := _fault(row, kind, layer, tables):
        return row.refuse(fault)
    domains = [domain for name, domain in seeds.domains.items() if matches(pattern, name)]
    used = [_apply(row, kind, domain, layer, tables, access) for domain in domains]
    is_whole = len(domains) == sum(matches(pattern, domain) for domain in known)
    if is_whole and not any(used):
        choices = [table for domain in domains for table in tables_of(domain, layer)]
        if any(matches(tables or "*", table) for table in choices):
            return row.refuse(f"no column there has the {row['column']}. Tag one in the columns seed.")
        row.refuse(f'{pattern}.{layer} has no table named "{tables or "*"}". {suggest(tables, choices)}')
    return None


def _fault(row: Row, kind: str, layer: str, tables: str) -> str:
    column, principals = row["column"].lower(), row["principals"]
    if ("," in principals or ";" in principals) and '"' not in principals:
        return "separate principals with |, as in analysts|ana@example.com."
    if kind in ("grant", "row_filter") and (column or not principals):
        return f"a {kind} takes principals and no column. To hide a column, add a mask."
    if kind in ("mask", "row_filter") and layer not in ("silver", "gold"):
        return f"a {kind} is for silver or gold. Keep {layer} to those who may see everything."
    if kind == "mask" and not column:
        return "a mask needs a column. Name one, or a tag such as tag:pii."
    if "*" in column or (column and not column.startswith("tag:") and "*" in (tables or "*")):
        # A pattern could match a column that a source adds later, which would be readable at first.
        return "name one column of one table, or tag the columns and write tag:pii."
    if kind == "grant":
        wrong = [word for word in _privileges(row) if word not in PRIVILEGES]
        return f'no privilege named "{wrong[0]}". {suggest(wrong[0], PRIVILEGES)}' if wrong else ""
    if kind == "tag":
        names = [item.partition("=")[0].strip() for item in cells.items(row["value"])]
        if not names or any(not name or set(name) & set(".,-/:") for name in names):
            return "value lists tags as name or name=value. A name cannot hold any of . , - / :"
    if kind == "row_filter" and row["value"]:
        try:
            if any(table for table, _ in read_row_expression(row["value"]).columns):
                return "value: write a column's name by itself, with no table."
        except cells.CellError as error:
            return f"value: {error}"
    return ""


def _privileges(row: Row) -> tuple[str, ...]:
    return tuple(word.replace(" ", "_") for word in cells.items(row["value"].lower())) or ("select",)


def _apply(row: Row, kind: str, domain: Domain, layer: str, tables: str, access: Access) -> bool:
    """Add what the row says of one domain. False when it names nothing there."""
    schema, principals = f"{domain.name}_{layer}", cells.items(row["principals"])
    column = cells.text(row["column"]).lower()
    names = [name for name in tables_of(domain, layer) if matches(tables or "*", name)]
    if kind == "grant":
        access.grants.append(
            Grant(row.place, schema, tables, principals, tuple(map(str.upper, _privileges(row))))
        )
        return bool(names) or not tables
    if kind == "tag" and not tables and not column:
        names = [""]
    spots = [(name, each) for name in names for each in _columns(domain, name, column)]
    for name, each in spots:
        key = (schema, name)
        is_view = (
            layer == "gold"
            and name in domain.marts
            and domain.marts[name].options.get("materialized") == "view"
        )
        if kind == "tag":
            pairs = (item.partition("=") for item in cells.items(row["value"]))
            access.tags.setdefault(key, {}).update({(each, tag.strip()): v.strip() for tag, _, v in pairs})
        elif kind == "open":
            access.opened.setdefault(key, set()).add(each)
        elif is_view:
            row.refuse(
                f"{name} is a view, which cannot take a {kind}. Protect its tables, or make it a table."
            )
        elif kind == "row_filter":
            access.filters.setdefault(key, []).append(Policy(row.place, principals, row["value"]))
        else:
            policy = Policy(row.place, principals, cells.text(row["value"]))
            if (first := access.masks.setdefault(key, {}).setdefault(each, policy)) is not policy:
                row.refuse(
                    f"line {first.place.line} also masks {name}.{each}. Keep one, with all principals."
                )
    return bool(spots)


def _columns(domain: Domain, table: str, column: str) -> list[str]:
    if not column.startswith("tag:"):
        return [column]
    found = domain.tables.get(table) or domain.marts.get(table)
    tag = column.removeprefix("tag:").strip()
    return list(dict.fromkeys(each.name for each in (found.columns if found else ()) if tag in each.tags))
