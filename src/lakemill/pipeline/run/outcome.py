"""What one run did."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from lakemill.pipeline.build import Built
from lakemill.pipeline.ingest import Loaded
from lakemill.pipeline.run.identity import new_run_id
from lakemill.pipeline.validate import Validated
from lakemill.seeds.records import Selection
from lakemill.warehouse.health import Health
from lakemill.warehouse.health.steps import UNBUILT


@dataclass
class Run:
    selection: Selection
    id: str = field(default_factory=new_run_id)
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    loads: list[Loaded] = field(default_factory=list)
    builds: list[Built] = field(default_factory=list)
    validations: list[Validated] = field(default_factory=list)
    health: dict[str, Health] = field(default_factory=dict)
    """By model, after the run."""
    published: dict[str, int] = field(default_factory=dict)
    """The current rows of the tables that the summary shows, by id."""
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
        found |= {built.model: built.status for built in self.builds if built.status in UNBUILT}
        return found | {load.model: load.status for load in self.loads if load.model not in loaded}

    @property
    def ok(self) -> bool:
        return not self.errors and not self.troubled
