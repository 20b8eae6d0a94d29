"""What validation found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["passed", "failed", "error"]


@dataclass(frozen=True, slots=True)
class Result:
    """One expectation. `error` means that it could not run, and says nothing about the data."""

    suite: str
    """`seeds`, or the file of a hand-written suite."""
    rule: str
    expectation: str
    column: str
    action: Literal["fail", "warn"]
    outcome: Outcome
    observed: str = ""
    message: str = ""

    def __str__(self) -> str:
        word = "warning" if (self.outcome, self.action) == ("failed", "warn") else self.outcome
        return f"{word}: {self.rule}{f' on {self.column}' if self.column else ''}: {self.message}"


@dataclass(frozen=True, slots=True)
class Validated:
    domain: str
    table: str
    results: tuple[Result, ...]
    skipped: bool = False
    """It passed before, and nothing has changed since."""

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.table}"

    @property
    def outcome(self) -> Outcome:
        """A failed warning leaves the table passed. An expectation that could not run never does."""
        if any(result.outcome == "error" for result in self.results):
            return "error"
        return (
            "failed" if any(r.outcome == "failed" and r.action == "fail" for r in self.results) else "passed"
        )

    @property
    def ok(self) -> bool:
        return self.outcome == "passed"


def describe_validations(tables: Sequence[Validated]) -> str:
    """Everything that did not pass or had to be accepted, then the counts."""
    if not tables:
        return "There is nothing to validate."
    results = [result for table in tables for result in table.results]
    lines = [
        f"{t.domain}.{t.table}: {r}" for t in tables for r in t.results if r.outcome != "passed" or r.message
    ]
    counts = {
        "passed": sum(result.outcome == "passed" for result in results),
        "warned": sum((result.outcome, result.action) == ("failed", "warn") for result in results),
        "failed": sum((result.outcome, result.action) == ("failed", "fail") for result in results),
        "could not run": sum(result.outcome == "error" for result in results),
    }
    parts = [f"{count:,} {word}" for word, count in counts.items() if count]
    if skipped := sum(table.skipped for table in tables):
        parts.append(f"{skipped:,} table{'s' * (skipped != 1)} unchanged since passing")
    return "\n".join([*lines, f"Expectations: {', '.join(parts)}."])
