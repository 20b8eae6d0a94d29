"""The project as one user may see it, at one moment."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from time import time
from typing import TYPE_CHECKING, Any

from lakemill.ui.advice import for_screen
from lakemill.ui.protection import LONG_AGO, Protection, View
from lakemill.ui.web.mirror import Image
from lakemill.ui.web.users import User
from lakemill.warehouse import Warehouse
from lakemill.warehouse.health import Health, Problem, read_health

if TYPE_CHECKING:
    from lakemill.ui.web.context import AppContext

HEALTH_SECONDS = 60
"""A table goes stale by the clock alone, so even an unchanged warehouse is read again."""
WITHHELD = "The full message is left out, since it could quote values that are hidden from you."


class Viewer:
    def __init__(self, context: "AppContext", user: User) -> None:
        self.context, self.user, self.saved = context, user, context.saved.read()
        principals = (user.name, *user.groups)
        self.protection = Protection(
            context.project, self.saved.lineage, self.saved.access, principals, self._ask
        )

    @cached_property
    def image(self) -> Image:
        """Taken only when needed, since published copies are served without the warehouse."""
        return self.context.mirror.image()

    def _ask(self, key: object, work: Callable[[Warehouse | None], Any]) -> Any:
        return self.context.mirror.remembered(key, work, self.image)

    def health(self) -> dict[str, Health]:
        """Of every table, by model."""

        def read(warehouse: Warehouse | None) -> dict[str, Health]:
            models = [table.model for table in self.context.listing.all()]
            return read_health(warehouse, self.saved.seeds, models, self.saved.lineage.ancestors(models))

        version = self.saved, time() // HEALTH_SECONDS
        return self.context.mirror.remembered("health", read, self.image, version)

    def copy_view(self, model: str, location: str) -> View:
        """A copy has the values that its mart had when it was written."""

        def published_at(warehouse: Warehouse | None) -> datetime:
            if warehouse is None or "publications" not in warehouse.tables("ops"):
                return LONG_AGO
            sql = (
                "select max(published_at) as last from ops.publications"
                " where domain = ? and table_name = ? and location = ? and status = 'published'"
            )
            return warehouse.rows(sql, [*model.split("__", 1), location])[0]["last"] or LONG_AGO

        at = (
            self._ask(("published", location), published_at)
            if self.protection.depends_on_time(model)
            else None
        )
        return self.protection.view(model, at)

    def may_read(self, model: str) -> bool:
        return self.user.may("reader", model.partition("__")[0])

    def may_read_messages(self, model: str) -> bool:
        """A message may quote a row as it was before masking, which only an admin can reach anyway."""
        is_raw = self.protection.has_masks(model) and not self.user.may("admin")
        return self.may_read(model) and not is_raw and self.protection.sees_all(model)

    def problem(self, model: str, problem: Problem) -> dict[str, Any]:
        detail = problem.detail and (problem.detail if self.may_read_messages(model) else WITHHELD)
        return {
            "state": problem.state,
            "aspect": problem.aspect.partition(" ")[0],
            "reason": problem.reason,
            "detail": for_screen(self.context.project, detail),
            "since": problem.since,
            "cause": problem.cause.replace("__", ".", 1) if self.may_read(problem.cause) else "",
        }

    def status(self, model: str, table: Health | None) -> dict[str, Any]:
        """`table` is None when the warehouse could not be read."""
        problems = [self.problem(model, problem) for problem in (table.problems if table else ())]
        return {
            "status": table.state if table else "unknown",
            "message": f"{problems[0]['reason']} {problems[0]['detail']}".strip() if problems else None,
            "problems": problems,
            "built_at": table.built_at if table else None,
            "quarantined": table.quarantined if table else 0,
            "warned": table.warned if table else 0,
        }
