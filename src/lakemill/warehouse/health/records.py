"""A table's health, with each reason for it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, get_args

from lakemill.seeds.records import Mart, Table

State = Literal["failed", "held", "stale", "warning", "healthy", "not built", "inactive"]
STATES: tuple[State, ...] = get_args(State)
"""Worst first."""
TROUBLES = STATES[:3]
"""Readers do not get what they should, and someone must act."""


@dataclass(frozen=True, slots=True)
class Problem:
    state: State
    aspect: str
    """`load <source>`, `build`, `skipped`, `valid`, `fresh`, `copy`, `quarantine`, `warned` or `note`."""
    reason: str
    """A sentence of names and counts, which anyone may see."""
    since: datetime | None = None
    detail: str = ""
    """The source's or the engine's own words, which may quote a row."""
    cause: str = ""
    """The model to mend, when it is another."""


@dataclass
class Health:
    domain: str
    name: str
    defined: Table | Mart | None
    """None for a hand-written model, or when its seeds cannot be read."""
    layer: str = "gold"
    current_rows: str = ""
    """SQL after `from` for its current rows. Blank when it does not exist."""
    problems: list[Problem] = field(default_factory=list)
    built_at: datetime | None = None
    read_at: datetime | None = None
    changed_at: datetime | None = None
    """When a source last had something new."""
    build: dict[str, Any] = field(default_factory=dict)
    """Its last row of `ops.builds`."""
    checks: list[dict[str, Any]] = field(default_factory=list)
    """Its last rows of `ops.validations`."""
    quarantined: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    """Why rows are in quarantine, commonest first. A row may have several."""
    warned: int = 0
    warnings: dict[str, int] = field(default_factory=dict)
    """The same for published rows that break a `warn` rule."""

    @property
    def id(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def state(self) -> State:
        if self.problems:
            return min((problem.state for problem in self.problems), key=STATES.index)
        if isinstance(self.defined, Table) and not self.defined.active:
            return "inactive"
        return "healthy" if self.current_rows or self.built_at else "not built"

    def add(
        self, state: State, aspect: str, reason: str, since: datetime | None, detail: str | None = ""
    ) -> None:
        self.problems.append(Problem(state, aspect, reason, since, detail or ""))
