"""The SQL functions behind masks and filters. Each is named by its text, so none is ever changed in place."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lakemill.seeds.access import Policy
from lakemill.seeds.sql import read_expression
from lakemill.warehouse import Warehouse
from lakemill.warehouse.sql_cell import portable
from lakemill.warehouse.workspace import principal_field

PREFIX = "lakemill_"


@dataclass(frozen=True)
class Function:
    kind: str
    definition: str
    columns: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{PREFIX}{self.kind}_{hashlib.sha256(self.definition.encode()).hexdigest()[:16]}"

    @property
    def create(self) -> str:
        return f"create function if not exists ops.{self.name}{self.definition}"


def mask(warehouse: Warehouse, policy: Policy, type_: str, builder: str) -> Function:
    hidden = warehouse.literal(policy.value) if policy.value and type_.lower() == "string" else "null"
    allowed = _is_one_of(warehouse, (builder, *policy.principals))
    return Function(
        "mask", f"(cell {type_}) returns {type_} return case when {allowed} then cell else {hidden} end"
    )


def filter_columns(policies: Sequence[Policy]) -> tuple[str, ...]:
    found = (name for policy in policies if policy.value for _, name in read_expression(policy.value).columns)
    return tuple(dict.fromkeys(found))


def row_filter(
    warehouse: Warehouse, policies: Sequence[Policy], types: Mapping[str, str], builder: str
) -> Function:
    columns = filter_columns(policies)
    parameters = ", ".join(f"{warehouse.quote(column)} {types[column]}" for column in columns)
    cases = [_is_one_of(warehouse, (builder,))]
    cases += [
        f"({_is_one_of(warehouse, each.principals)} and ({portable(each.value or 'true', warehouse)}))"
        for each in policies
    ]
    return Function("filter", f"({parameters}) returns boolean return {' or '.join(cases)}", columns)


def _is_one_of(warehouse: Warehouse, principals: Sequence[str]) -> str:
    tests = (
        f"is_account_group_member({warehouse.literal(name)})"
        if principal_field(name) == "group_name"
        else f"lower(current_user()) = {warehouse.literal(name.lower())}"
        for name in principals
    )
    return f"({' or '.join(tests)})"
