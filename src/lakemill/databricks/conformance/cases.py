"""The conformance cases: what each rule and conversion must give, on any engine."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import yaml

NULL = "~"
LOADED_AT = "2026-03-15 23:30:00Z"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
STAGES = ("clean", "adjust", "check", "hide")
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
    seen_as: str = ""
    """The type that the macros are told, where that is not the column's own."""

    def __str__(self) -> str:
        what = (
            f"{self.rule} on {self.type}" if self.rule else f"{self.seen_as} {self.type} to {self.to}".strip()
        )
        details = [self.argument, self.value, self.format, "" if self.timezone == "UTC" else self.timezone]
        return " ".join([what, *(repr(detail) for detail in details if detail)])

    def render(self, macros: SimpleNamespace) -> tuple[str, str]:
        """The SQL over the column `cell`, and its type."""
        cell, type_ = macros.quote_name("cell"), self.seen_as or self.type
        if not self.rule:
            return macros.convert(cell, type_, self.to, self.format, self.timezone), self.to
        rule = {
            "name": self.rule,
            "argument": self.argument,
            "arguments": macros.split_list(self.argument),
            "value": self.value,
            "place": f"the case {self}",
            "timezone": self.timezone,
            "columns": {"loaded": {"name": "loaded", "sql": "_loaded_at", "type": "timestamptz"}},
        }
        stage = next(stage for stage in STAGES if hasattr(macros, f"{stage}_{self.rule}"))
        column = {"name": "cell", "sql": cell, "type": type_, "declared": self.to}
        result = getattr(macros, f"{stage}_{self.rule}")(column, rule)
        if stage == "check":
            return f"coalesce(({result}), true)", "boolean"
        if isinstance(result, dict):
            return result["sql"], result.get("type", self.type)
        return result, self.type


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
