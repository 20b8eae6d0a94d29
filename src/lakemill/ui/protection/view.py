"""What one viewer may be shown of one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

HIDDEN = "(hidden)"
EVERY_COLUMN = "*"
"""Among hidden columns: any may hold a hidden value."""


@dataclass(frozen=True)
class View:
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Columns, each with the text that stands in. Blank for null."""
    condition: str = ""
    """A SQL cell. Only the rows in which it holds are shown."""
    withheld: str = ""
    """Why no row is shown."""

    @property
    def is_whole(self) -> bool:
        return not (self.hidden or self.condition or self.withheld)
