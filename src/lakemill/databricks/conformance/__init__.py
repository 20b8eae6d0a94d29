"""Asks an engine whether it gives each rule and conversion the meaning that lakemill promises."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from lakemill.databricks.conformance.cases import LOADED_AT, Case, read_cases, value_of
from lakemill.project import Project
from lakemill.seeds.catalogue import Entry, read_catalogue
from lakemill.seeds.plans.jinja import Macros
from lakemill.warehouse import Warehouse, WarehouseError

__all__ = ["Conformance", "check_conformance"]

CASES_A_QUERY = 20
SPELLINGS = {"timestamp with time zone": "timestamptz", "integer": "bigint", "int": "bigint"}


@dataclass(frozen=True, slots=True)
class Conformance:
    values: int
    """How many values were tried."""
    differences: tuple[str, ...]
    """One line for each wrong answer or error."""


def check_conformance(root: Path, warehouse: Warehouse, cases: Sequence[Case] = ()) -> Conformance:
    """Run the cases through the macros of the project at `root`. It reads no table and writes nothing."""
    macros, catalogue = Macros(root, warehouse.traits.dialect).lakemill, read_catalogue(Project(root))
    cases = cases or read_cases()
    differences = [
        difference
        for start in range(0, len(cases), CASES_A_QUERY)
        for difference in _differences(macros, catalogue, warehouse, cases[start : start + CASES_A_QUERY])
    ]
    return Conformance(sum(len(case.pairs) for case in cases), tuple(differences))


def _differences(
    macros: SimpleNamespace, catalogue: Mapping[str, Entry], warehouse: Warehouse, cases: Sequence[Case]
) -> Iterator[str]:
    rendered = [case.render(macros, catalogue) for case in cases]
    selects = [
        _select(macros, warehouse, number, case, *rendered[number]) for number, case in enumerate(cases)
    ]
    try:
        rows = warehouse.rows("\nunion all\n".join(selects))
    except WarehouseError as error:
        if len(cases) == 1:
            yield f"{cases[0]}: {str(error).strip().splitlines()[0][:300]}"
        else:
            for half in (cases[: len(cases) // 2], cases[len(cases) // 2 :]):
                yield from _differences(macros, catalogue, warehouse, half)
        return
    answers = {(row["number"], row["place"]): row for row in rows}
    for number, (case, (_, type_)) in enumerate(zip(cases, rendered, strict=True)):
        engine_type = answers[number, 0]["type"]
        if SPELLINGS.get(engine_type.lower(), engine_type.lower()) != warehouse.sql_type(type_):
            yield f"{case}: the result is {engine_type}, not {type_}"
        for place, (given, expected) in enumerate(case.pairs):
            result = answers[number, place]["result"]
            if value_of(result, type_) != value_of(expected, type_):
                yield f"{case}: {given!r} gave {result!r}, not {expected!r}"


def _select(
    macros: SimpleNamespace, warehouse: Warehouse, number: int, case: Case, sql: str, type_: str
) -> str:
    text = warehouse.sql_type("text")
    values = ", ".join(
        f"({place}, cast({'null' if given is None else warehouse.literal(given)} as {text}))"
        for place, (given, _) in enumerate(case.pairs)
    )
    cell = "unhex(given)" if case.type == "binary" else f"cast(given as {warehouse.sql_type(case.type)})"
    shown = {"timestamptz": warehouse.sql_micros("result"), "binary": "lower(hex(result))"}.get(
        type_, "result"
    )
    return (
        f"select {number} as number, place, cast({shown} as {text}) as result, typeof(result) as type"
        f" from (select place, {sql} as result from (select place, {cell} as cell,"
        f" cast('{LOADED_AT}' as {warehouse.sql_type('timestamptz')}) as _loaded_at,"
        f" cast('{LOADED_AT}' as {warehouse.sql_type('timestamptz')}) as loaded"
        f" from (values {values}) as inputs (place, given)) as cells) as results"
    )
