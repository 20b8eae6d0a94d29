"""The conformance cases: what each rule and conversion must give, on any engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import yaml

from lakemill.seeds.catalogue import Entry
from lakemill.seeds.formats import read_format
from lakemill.seeds.plans.binding import Bound, line_of
from lakemill.seeds.plans.draft import Draft, Working
from lakemill.seeds.plans.shapes import Findings, Shape
from lakemill.seeds.records import Column, Place, Rule, Table

NULL = "~"
LOADED_AT = "2026-03-15 23:30:00Z"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
READERS: dict[str, Callable[[str], Any]] = {
    "integer": int,
    "decimal": Decimal,
    "double": lambda text: repr(float(text) + 0),
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": lambda text: (
        EPOCH + timedelta(microseconds=int(text)) if text[1:].isdigit() else datetime.fromisoformat(text)
    ),
}


@dataclass(frozen=True, slots=True)
class Case:
    """One rule or conversion, with inputs and what each must give. A check gives `true` or `false`."""

    pairs: tuple[tuple[str | None, str | None], ...]
    type: str = "text"
    rule: str = ""
    argument: str = ""
    value: str = ""
    to: str = ""
    format: str = ""
    timezone: str = "UTC"
    exact: str = ""

    def __str__(self) -> str:
        what = f"{self.rule} on {self.type}" if self.rule else f"{self.type} to {self.to}"
        details = [self.argument, self.value, self.format, "" if self.timezone == "UTC" else self.timezone]
        return " ".join([what, *(repr(detail) for detail in details if detail)])

    def render(self, macros: SimpleNamespace, catalogue: Mapping[str, Entry]) -> tuple[str, str]:
        """The SQL over the column `cell`, and its type."""
        macro, arguments = self.compiled(catalogue)
        sql = getattr(macros, macro)(*arguments)["sql"]
        if self.rule and catalogue[self.rule].stage == "check":
            return f"coalesce(({sql}), true)", "boolean"
        return sql, arguments[1].get("gives", self.type)

    def compiled(self, catalogue: Mapping[str, Entry]) -> tuple[str, list[Any]]:
        """The macro that renders it, and its arguments: a plan, a line of it, and the column's SQL."""
        feeds = [{"source": "cases", "timezone": self.timezone}]
        plan = {"timezone": self.timezone, "feeds": feeds, "columns": {}, "domain": "", "own": {}}
        if not self.rule:
            formats = {"": read_format(self.format, self.to)} if self.format else {}
            line = {"type": self.type, "gives": self.to, "formats": formats, "is_exact": bool(self.exact)}
            return "conversion", [plan, line, "cell"]
        place, entry = Place("the case", 1), catalogue[self.rule]
        rule = Rule(place, "cell", self.rule, self.argument, self.value, "quarantine", "", "", "")
        row = Column(place, "cell", "", self.to, "", (), "", "", exact=bool(self.exact))
        column = Working("cell", self.type).describe([row])
        columns = {"cell": column, "loaded": Working("loaded", "timestamptz")}
        table = Table("", "cases", (), "", "", (), (), ())
        draft = Draft(table, [], catalogue, lambda name: Shape(name, {}), Findings(), columns)
        return "apply_rule", [plan, line_of(draft, Bound(rule, entry, column)).plan, "cell"]


def value_of(text: str | None, type_: str) -> Any:
    """A result as a Python value, so that `1.50` equals `1.5`. An instant may be given in microseconds."""
    try:
        return text if text is None else READERS.get(type_.partition("(")[0], str)(text)
    except (ValueError, ArithmeticError):
        return text


def read_cases() -> list[Case]:
    # The base loader keeps every cell as text: `007` stays `007`, and `no` is a word.
    entries = yaml.load(files(__package__).joinpath("cases.yml").read_text("utf-8"), yaml.BaseLoader)
    cases = []
    for entry in entries:
        pairs = list(entry.pop("gives", {}).items())
        pairs += [(text, text) for text in entry.pop("keeps", [])]
        for key, result in (("nulls", NULL), ("passes", "true"), ("fails", "false")):
            pairs += [(text, result) for text in entry.pop(key, [])]
        nulled = tuple((None if a == NULL else a, None if b == NULL else b) for a, b in pairs)
        cases.append(Case(nulled, **entry))
    return cases
