"""Who did what in the app, and when: one line of JSON each, in a file that is only appended to."""

import json
import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from filelock import FileLock

from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.secrets import without_passwords
from lakemill.ui.web.seed_edits import Applied, Cells

FORMAT = 1
SHOWN_ROWS = 50


class Journal:
    def __init__(self, project: Project) -> None:
        self.path = project.store / "edits.jsonl"

    def add(self, user: str, action: str, note: str, applied: Sequence[Applied] = (), **facts: Any) -> None:
        changes = [
            {"file": each.edit.file, "removed": _safe(each.removed), "added": _safe(each.added)}
            for each in applied
        ]
        at = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"format": FORMAT, "at": at, "user": user, "action": action, "note": note, "changes": changes}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")), self.path.open("ab") as stream:
            # The leading break closes a line that a crash cut short.
            stream.write(b"\n" + json.dumps(entry | facts).encode())
            stream.flush()
            os.fsync(stream.fileno())
        # For a host that keeps the output and not the disk.
        print(json.dumps(entry | facts | {"changes": [change["file"] for change in changes]}), flush=True)

    def latest(
        self, count: int, search: str, is_shown: Callable[[dict[str, Any]], bool]
    ) -> list[dict[str, Any]]:
        """Newest first."""
        if not self.path.exists():
            return []
        wanted = json.dumps(search)[1:-1].lower().encode()
        with self.path.open("rb") as stream:
            lines = [line for line in stream if line.strip() and wanted in line.lower()]
        entries: list[dict[str, Any]] = []
        for line in reversed(lines):
            try:
                entry = json.loads(line)
            except ValueError:
                continue
            if entry["format"] > FORMAT:
                raise LakemillError("A newer lakemill wrote the edit log. Upgrade lakemill.")
            if not is_shown(entry):
                continue
            for change in entry["changes"]:
                change["more"] = sum(len(change[side][SHOWN_ROWS:]) for side in ("removed", "added"))
                change.update(removed=change["removed"][:SHOWN_ROWS], added=change["added"][:SHOWN_ROWS])
            entries.append(entry)
            if len(entries) == count:
                break
        return entries


def _safe(rows: list[Cells]) -> list[Cells]:
    return [{header: without_passwords(cell) for header, cell in row.items()} for row in rows]
