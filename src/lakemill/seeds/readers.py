"""Which of a selection's models a change reaches."""

from lakemill.seeds.records import Selection


def with_readers(selection: Selection, changed: set[str]) -> set[str]:
    """These models, and the selected tables and marts that read them at any remove."""
    found = set(changed)
    reads = {table.model: table.depends_on for table in selection.tables}
    reads |= {mart.model: mart.depends_on for mart in selection.marts}
    while readers := {m for m, read in reads.items() if m not in found and not found.isdisjoint(read)}:
        found |= readers
    return found
