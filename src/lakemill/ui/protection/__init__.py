"""What a person may be shown of a table. The app and the report read with rights that are not the viewer's.

Two things hide values: `seeds/access.csv`, and a mask rule that is saved but that the rows do not have yet.
Both follow values into all that is made from them.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from lakemill.pipeline.run.lineage import Lineage
from lakemill.project import Project
from lakemill.seeds.access import ACCESS, Access
from lakemill.seeds.exposure import key_of
from lakemill.seeds.layout import BLUEPRINTS, RULES
from lakemill.seeds.sheet import read_sheet
from lakemill.ui.protection.builds import LONG_AGO, Ask, Builds
from lakemill.ui.protection.columns import mentions
from lakemill.ui.protection.masks import PendingMasks
from lakemill.ui.protection.policies import EDITED, Policies
from lakemill.ui.protection.view import EVERY_COLUMN, HIDDEN, View

__all__ = ["HIDDEN", "LONG_AGO", "Protection", "View"]

NO_GRANT = "The access rules do not grant you this table."
UNFILTERED = "The access rules give you only some of this table's rows, and quarantine cannot be filtered so."
NOT_RUN = "Its rows are left out until a run has applied a new mask."
UNREADABLE = "Its rows are left out while the seeds have a mistake, since what they hide is not known."


class Protection:
    def __init__(
        self, project: Project, lineage: Lineage, access: Access | None, principals: Collection[str], ask: Ask
    ) -> None:
        """`access` is None when it cannot be read. `principals` are the viewer's name and groups."""
        self.project, self.lineage, self.seeds, self.access = project, lineage, lineage.seeds, access
        self._builds = Builds(lineage, ask)
        self._policies = Policies(access or Access(), self._builds, principals)
        self._masks = PendingMasks(self._builds)

    def view(self, model: str, at: datetime | None = None) -> View:
        """Of the published rows, or of a copy that was made `at` some time."""
        if not self._policies.is_granted(key_of(model, self.seeds)):
            return View(withheld=NO_GRANT)
        return self._with_masks(model, self._policies.view(model, at), at)

    def quarantine(self, model: str) -> View:
        published = key_of(model, self.seeds)
        key = f"{model.partition('__')[0]}_quarantine", published[1]
        if not self._policies.is_granted(published, key):
            return View(withheld=NO_GRANT)
        is_open = "" in self._policies.access.opened.get(key, ())
        view = self._with_masks(model, View() if is_open else self._policies.view(model, None), None)
        if view.condition:
            # Its cells are text as it arrived, on which the filter would give other answers.
            return View(withheld=UNFILTERED)
        defined = self._builds.defined(model)
        if view.hidden and defined and self._builds.has_foreign_quarantine(defined):
            return View(withheld=view.withheld or EDITED)
        return view

    def sees_all(self, model: str) -> bool:
        """Nothing is hidden in it or in what it is made from, so an engine's message about it is safe."""
        return all(self.view(each).is_whole for each in self.lineage.sources(model))

    def has_masks(self, model: str) -> bool:
        return bool(self._masks.rules(self._builds.defined(model)))

    def depends_on_time(self, model: str) -> bool:
        """Whether the view of a copy depends on when it was made."""
        access = self._policies.access
        return bool(access.masks or access.filters) or self._masks.are_upstream(model)

    def _with_masks(self, model: str, view: View, at: datetime | None) -> View:
        if self.access is None or any(map(self._is_in_doubt, self.lineage.sources(model))):
            return View(withheld=UNREADABLE)
        clear = set() if view.withheld else self._masks.in_clear(model, at)
        if EVERY_COLUMN in clear:
            return View(withheld=NOT_RUN)
        return replace(view, hidden={**dict.fromkeys(clear, HIDDEN), **view.hidden})

    def _is_in_doubt(self, model: str) -> bool:
        """Its domain's seeds were not read, and their text speaks of hiding something."""
        domain, root = model.partition("__")[0], self.project.root
        if domain in self.seeds.domains or not (rules := root / RULES.path(domain)).parent.is_dir():
            return False
        if (root / ACCESS.path()).exists():
            return True
        names = {name for name, entry in self.seeds.catalogue.items() if entry.stage == "mask"}
        blueprints = read_sheet(root, BLUEPRINTS.path(), BLUEPRINTS)
        while (
            more := {row["blueprint"].lower() for row in blueprints.rows if row["rule"].lower() in names}
            - names
        ):
            names |= more
        # Without the zeros, UTF-16 reads as its letters.
        text = rules.read_bytes().replace(b"\0", b"").decode(errors="replace") if rules.exists() else ""
        return not blueprints.is_readable or mentions(text, names)
