"""What an ingest reports."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Drift:
    column: str
    change: str
    """`added`, `dropped` or `retyped`."""
    old_type: str | None = None
    new_type: str | None = None

    def __str__(self) -> str:
        if self.change == "retyped":
            return f"{self.column} retyped from {self.old_type} to {self.new_type}"
        return f"{self.column} {self.change}"


@dataclass(frozen=True, slots=True)
class Loaded:
    """What one source brought to one table."""

    domain: str
    table: str
    source: str
    status: str
    """`loaded`, `unchanged`, `held` or `failed`."""
    rows_read: int = 0
    rows_added: int = 0
    rows_retracted: int = 0
    message: str = ""
    drift: tuple[Drift, ...] = ()
    notes: tuple[str, ...] = ()
    more: bool = False
    """The source has more to give at once."""

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.table}"

    @property
    def ok(self) -> bool:
        return self.status in ("loaded", "unchanged")

    def then(self, later: "Loaded") -> "Loaded":
        """This load and the next of the same source, as one."""
        return Loaded(
            self.domain,
            self.table,
            self.source,
            self.status if later.status == "unchanged" else later.status,
            self.rows_read + later.rows_read,
            self.rows_added + later.rows_added,
            self.rows_retracted + later.rows_retracted,
            later.message,
            tuple(dict.fromkeys(self.drift + later.drift)),
            tuple(dict.fromkeys(self.notes + later.notes)),
        )
