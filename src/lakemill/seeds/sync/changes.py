"""Makes files what they should be, and touches no others, so that dbt parses only what changed."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lakemill.seeds.editing import write_files

Wanted = dict[str, bytes | None]
"""Each file's content, by its path from the project's root. None removes the file."""


@dataclass(frozen=True)
class Change:
    file: str
    what: str
    """`created`, `updated` or `removed`."""


def current(root: Path, file: str) -> bytes | None:
    """A file's content, without the carriage returns that git adds on Windows."""
    try:
        with open(f"{root}/{file}", "rb", buffering=0) as stream:  # noqa: PTH123 - 10,000 times over
            return stream.read().replace(b"\r\n", b"\n")
    except FileNotFoundError:
        return None


def apply(root: Path, wanted: Wanted, *, dry_run: bool) -> list[Change]:
    changes = []
    for file, content in wanted.items():
        if (before := current(root, file)) == content:
            continue
        changes.append(
            Change(file, "created" if before is None else "removed" if content is None else "updated")
        )
    if changes and not dry_run:
        due = {change.file: wanted[change.file] for change in changes}
        write_files(root, {file: content for file, content in due.items() if content is not None})
        for path in (root / file for file, content in due.items() if content is None):
            path.unlink(missing_ok=True)
            with suppress(OSError):  # the folder holds other files
                path.parent.rmdir()
    return changes
