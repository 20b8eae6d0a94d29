"""Writes edits to a project's files, along with what onboarding must remember of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, field_validator

from lakemill.project import Project
from lakemill.seeds.editing import undone_on_failure, write_file
from lakemill.ui.web.seed_edits import Applied

if TYPE_CHECKING:
    from lakemill.onboard.merge import Merge


def _is_row(row: Any) -> bool:
    """None is for one that a newer workbook withdrew."""
    return row is None or (isinstance(row, dict) and all(isinstance(cell, str) for cell in row.values()))


class Offer(BaseModel):
    """As an onboarding job's result gives it."""

    domain: str
    origin: str
    offered: dict[str, Any]

    @field_validator("offered")
    @classmethod
    def _holds_rows(cls, offered: dict[str, Any]) -> dict[str, Any]:
        """By hand, since pydantic would make a message for each of a million wrong values."""
        for rows in offered.values():
            if not isinstance(rows, dict) or not all(map(_is_row, rows.values())):
                raise ValueError("send the offer as the onboarding gave it")
        return offered

    def merge(self, project: Project) -> "Merge":
        from lakemill.onboard.merge import Merge

        return Merge(project, self.domain, self.origin)


@contextmanager
def written(project: Project, applied: Sequence[Applied], offers: Sequence[Offer]) -> Iterator[None]:
    """The seeds are put back if this fails, or what is done inside it."""
    edited = {each.edit.domain for each in applied}
    offers = [offer for offer in offers if offer.domain and offer.domain in edited]
    # The first of a domain must see the seeds as they were, since an emptied domain starts afresh.
    first = {offer.domain: offer.merge(project) for offer in reversed(offers)}
    paths = [project.root / each.edit.file for each in applied]
    with undone_on_failure(paths):
        for path, each in zip(paths, applied, strict=True):
            write_file(path, each.content)
        yield
        for offer in offers:
            merge = first.pop(offer.domain, None) or offer.merge(project)
            for seed, offered in merge.offered.items():
                for id_, row in offer.offered.get(seed, {}).items():
                    if row is None:
                        offered.pop(id_, None)
                    else:
                        offered[id_] = row
            merge.remember()
