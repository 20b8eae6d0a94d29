"""A source's saved position, which holds only while its row reads the same thing."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from lakemill.secrets import without_passwords
from lakemill.seeds.records import Feed
from lakemill_sources.contract import SourceError

FORMAT = 1
FORGOTTEN = "{}"
# These say what to do with rows or when to read them, and not which rows are read.
_NOT_ABOUT_READING = {
    *("source", "columns", "deleted_when", "untracked", "partial", "schedule", "retention", "shrink"),
    *(
        "lookback",
        "reconcile",
        "missing",
        "parallel",
        "reader",
        "settle",
        "tenant_id",
        "client_id",
        "identity",
    ),
}
# A feed that cannot be read again keeps its place through any other change of options.
_ABOUT_A_FEED = {"explode"}


@dataclass
class Position:
    reads: str
    """Digests of what the row reads and of how, with a colon between them."""
    at: dict[str, Any] = field(default_factory=dict)
    rereading: bool = False
    """An earlier position was forgotten, so rows that bronze holds may come again."""
    same_rows: bool = False
    """It was forgotten only because an option changed."""
    forgotten: dict[str, Any] = field(default_factory=dict)
    content: str = ""
    """What bronze is known to hold. See `repeats`."""

    @classmethod
    def resume(cls, saved: str | None, reads: str, *, reload: bool) -> "Position":
        if saved is None or saved == FORGOTTEN:
            return cls(reads, rereading=reload)
        stored = json.loads(saved)
        if stored["format"] > FORMAT:
            raise SourceError("Its position was saved by a newer lakemill. Upgrade lakemill.")
        if reload or stored["reads"] != reads:
            same_rows = not reload and stored["reads"].partition(":")[0] == reads.partition(":")[0]
            return cls(reads, rereading=True, same_rows=same_rows, forgotten=stored["at"])
        return cls(reads, stored["at"], stored.get("rereading", False), content=stored.get("content", ""))

    def dumps(self) -> str:
        stored = {"format": FORMAT, "reads": self.reads, "at": self.at}
        stored |= {"content": self.content} if self.content else {}
        return json.dumps(stored | ({"rereading": True} if self.rereading else {}), sort_keys=True)


def what_it_reads(feed: Feed, location: str, *, rereadable: bool) -> str:
    options = {
        name: value
        for name, value in {**feed.connection.options, **feed.options}.items()
        if (name not in _NOT_ABOUT_READING if rereadable else name in _ABOUT_A_FEED)
    }
    parts = [
        feed.connection.kind,
        without_passwords(location),
        feed.object,
        feed.load,
        feed.cursor,
        feed.where,
    ]
    texts = (json.dumps(part, sort_keys=True) for part in (parts, options))
    return ":".join(hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts)
