"""What became of each copy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

SHOWN = 20


@dataclass(frozen=True, slots=True)
class Published:
    domain: str
    table: str
    format: str
    location: str
    """Without secrets."""
    status: Literal["published", "unchanged", "held", "failed"]
    rows: int | None = None
    message: str = ""

    @property
    def ok(self) -> bool:
        return self.status in ("published", "unchanged")

    def __str__(self) -> str:
        outcome = f"{self.rows:,} rows" if self.status == "published" else f"{self.status}: {self.message}"
        return f"{self.domain}.{self.table} to {self.location}: {outcome}"


def describe_copies(copies: Sequence[Published]) -> str:
    if not copies:
        return "No mart is published. Put publish=parquet in the options of a mart's from row."
    attempted = sorted((copy for copy in copies if copy.status != "unchanged"), key=lambda copy: copy.ok)
    lines = [f"  {copy}" for copy in attempted[:SHOWN]]
    lines += [f"  ... and {len(attempted) - SHOWN:,} more in ops.publications"] * (len(attempted) > SHOWN)
    counts = Counter(copy.status for copy in copies)
    return "\n".join([f"Copies: {', '.join(f'{n:,} {status}' for status, n in counts.items())}.", *lines])
