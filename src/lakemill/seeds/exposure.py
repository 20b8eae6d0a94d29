"""Finds grants that would show masked or filtered data by another road: a raw layer, or a copy in a mart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from lakemill.seeds.marts import output_name
from lakemill.seeds.records import Mart, Problem, Seeds
from lakemill.seeds.sql import read_expression

if TYPE_CHECKING:
    from lakemill.seeds.access import Access, Key


@dataclass
class Secrecy:
    """What of a table comes from protected data."""

    columns: set[str] = field(default_factory=set)
    rows: bool = False


def key_of(model: str, seeds: Seeds) -> "Key":
    domain, _, name = model.partition("__")
    is_table = domain in seeds.domains and name in seeds.domains[domain].tables
    return f"{domain}_{'silver' if is_table else 'gold'}", name


def exposures(access: "Access", seeds: Seeds) -> Iterator[Problem]:
    if not access.masks and not access.filters:
        return
    marts = {mart.model: mart for domain in seeds.domains.values() for mart in domain.marts.values()}

    @cache
    def secrecy(model: str, in_clear: bool) -> Secrecy:
        """`in_clear` keeps only what a reader of this model is shown unprotected."""
        key, mart = key_of(model, seeds), marts.get(model)
        found = Secrecy()
        if mart:
            # A view leaves its tables' masks in force. A table is a copy, made by an exempt identity.
            through = in_clear and mart.options.get("materialized") == "view"
            found = _carried(mart, [secrecy(parent, through) for parent in mart.depends_on])
        opened, masked = access.opened.get(key, set()), set(access.masks.get(key, ()))
        if "" in opened:
            found = Secrecy()
        if in_clear:
            return Secrecy(found.columns - opened - masked, found.rows and key not in access.filters)
        return Secrecy((found.columns - opened) | masked, found.rows or key in access.filters)

    for model in marts:
        key, found = key_of(model, seeds), secrecy(model, True)
        if found.columns:
            yield from _granted(access, key, f"copies the masked {', '.join(sorted(found.columns))}", "mask")
        whole = secrecy(model, False)
        quarantine = (f"{marts[model].domain}_quarantine", key[1])
        if (
            (whole.columns or whole.rows)
            and marts[model].rules
            and "" not in access.opened.get(quarantine, ())
        ):
            yield from _granted(access, quarantine, "holds in the clear what gold protects", "")
        if found.rows:
            yield from _granted(access, key, "copies rows of a filtered table", "row_filter")
    for domain in seeds.domains.values():
        guarded = [name for name in domain.tables if access.protects((f"{domain.name}_silver", name))]
        for key in (
            (f"{domain.name}_{layer}", name) for layer in ("bronze", "quarantine") for name in guarded
        ):
            if "" not in access.opened.get(key, ()):
                yield from _granted(access, key, "holds in the clear what silver protects", "")
        for key in ((f"{domain.name}_gold", name) for name in domain.hand_written if guarded):
            if not access.protects(key) and key not in access.opened:
                yield from _granted(access, key, "is hand-written and may copy protected data", "mask")


def _carried(mart: Mart, parents: list[Secrecy]) -> Secrecy:
    secret = {column for parent in parents for column in parent.columns}
    outputs = [row for row in mart.rows if row.kind in ("column", "measure")]
    carried = set() if outputs else set(secret)
    for row in outputs if secret else ():
        if output_name(row) == "*":
            carried |= secret
        elif secret & {name for _, name in read_expression(row.expression).columns}:
            carried.add(output_name(row))
    return Secrecy(carried, any(parent.rows for parent in parents))


def _granted(access: "Access", key: "Key", why: str, remedy: str) -> Iterator[Problem]:
    domain, _, layer = key[0].rpartition("_")
    advice = f"Give it a {remedy} too" if remedy else "Narrow the grant"
    for grant in access.grants:
        if grant.covers(key) and "SELECT" in grant.privileges:
            yield Problem(
                grant.place,
                f"this grants {domain}.{layer}.{key[1]}, which {why}. {advice}, or if that is meant,"
                " add a row of kind open for it.",
            )
