"""What a deployment did, or in a dry run would do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Change:
    action: str
    what: str

    def __str__(self) -> str:
        return f"{self.action} {self.what}"


@dataclass
class Report:
    dry_run: bool = False
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    told: Callable[[Change], None] = field(default=lambda change: None, repr=False)
    """Hears of each change as it is made, so that a run that fails has still shown what it did."""

    def make(self, action: str, what: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """The one way in which a deployment changes anything."""
        result = None if self.dry_run else call(*arguments, **options)
        self.changes.append(Change(action, what))
        self.told(self.changes[-1])
        return result


def holds(live: Any, wanted: Any) -> bool:
    """Whether the workspace's copy says all that is wanted. It adds defaults, drops blanks and reorders."""
    if isinstance(wanted, dict):
        return all(holds((live or {}).get(name), value) for name, value in wanted.items())
    if isinstance(wanted, list):
        live = live or []
        if len(live) != len(wanted):
            return False
        if all(map(holds, live, wanted)):
            return True
        return isinstance(wanted[0], dict) and all(any(holds(each, item) for each in live) for item in wanted)
    return bool(live == wanted or (live is None and not wanted))
