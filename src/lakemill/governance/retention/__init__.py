"""Removes what has been kept for long enough, and that nothing rests on."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Expired:
    place: str
    """A table, or a path from the project's root."""
    count: int
    unit: str
    note: str = ""
