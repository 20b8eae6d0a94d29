"""What one run did."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from lakemill.pipeline.build import Built
from lakemill.pipeline.ingest import Loaded
from lakemill.pipeline.run.identity import new_run_id
from lakemill.pipeline.validate import Validated
from lakemill.seeds.records import Selection


@dataclass(frozen=True, slots=True)
class Standing:
    """How a table stands after the run."""

    published: int
    quarantined: int = 0
    reasons: tuple[tuple[str, int], ...] = ()
    """Why rows are quarantined, commonest first."""


@dataclass
class Run:
    selection: Selection
    id: str = field(default_factory=new_run_id)
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    loads: list[Loaded] = field(default_factory=list)
    builds: list[Built] = field(default_factory=list)
    validations: list[Validated] = field(default_factory=list)
    standings: dict[str, Standing] = field(default_factory=dict)
    """By model, for the tables that the summary shows."""
    remarks: list[str] = field(default_factory=list)
    """Paragraphs for the summary, from the steps after validation."""
    errors: list[str] = field(default_factory=list)
    """Failures of a step as a whole."""

    @property
    def troubled(self) -> dict[str, str]:
        """Each model that is not well, with the word for the first thing that went wrong."""
        return self.stopped | {load.model: load.status for load in self.loads if not load.ok}

    @property
    def stopped(self) -> dict[str, str]:
        """Those of them that go no further. A table goes on while any of its sources loads."""
        loaded = {load.model for load in self.loads if load.ok}
        found = {table.model: "invalid" for table in self.validations if not table.ok}
        found |= {built.model: built.status for built in self.builds if built.status in ("failed", "skipped")}
        return found | {load.model: load.status for load in self.loads if load.model not in loaded}

    @property
    def ok(self) -> bool:
        return not self.errors and not self.troubled
