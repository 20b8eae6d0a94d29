"""The result of a preview."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Sample:
    """How many rows something happens to, and a few of them as text."""

    count: int = 0
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str | None, ...], ...] = ()


@dataclass
class Effect:
    """What the next build would do to one table."""

    table: str
    """As `domain.table`."""
    reason: str
    rows_before: int | None = None
    rows_after: int | None = None
    quarantined: Sample = Sample()
    released: Sample = Sample()
    changed: Sample = Sample()
    added: Sample = Sample()
    """Rows that appear, other than from quarantine. In a mart, a changed row is removed and added."""
    removed: Sample = Sample()
    column_changes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Why the build would fail, and leave the table as it is."""

    @property
    def samples(self) -> dict[str, Sample]:
        return {
            "newly quarantined": self.quarantined,
            "released": self.released,
            "changed": self.changed,
            "added": self.added,
            "removed": self.removed,
        }
