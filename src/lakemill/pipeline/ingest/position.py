"""A source's saved position, which holds only while its row reads the same thing."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from lakemill.secrets import without_passwords
from lakemill.seeds.records import Feed
from lakemill.seeds.tables import MOVING
from lakemill_sources.contract import SourceError

FORMAT = 2
FORGOTTEN = "{}"
_KEEPS = "+kept"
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
# These choose other rows. The rest change how the same ones are read.
_ABOUT_SCOPE = ("sheet", "schema", "database", "arguments", "parent", "start", "data_selector")


@dataclass
class Position:
    reads: str
    """Digests of what the row reads and of how, with a colon between them."""
    at: dict[str, Any] = field(default_factory=dict)
    rereading: bool = False
    """An earlier position was forgotten, so rows that bronze holds may come again."""
    scope: str = ""
    """A digest of which rows bronze was last compared with. See `scope_of`."""
    forgotten: dict[str, Any] = field(default_factory=dict)
    content: str = ""
    """What bronze is known to hold. See `repeats`."""
    saved_format: int = FORMAT

    @classmethod
    def resume(cls, saved: str | None, reads: str, scope: str, *, reload: bool) -> "Position":
        if saved is None or saved == FORGOTTEN:
            return cls(reads, rereading=reload, scope=scope)
        stored = json.loads(saved)
        if stored["format"] > FORMAT:
            raise SourceError("Its position was saved by a newer lakemill. Upgrade lakemill.")
        is_same_row = stored["reads"].partition(":")[0] == reads.partition(":")[0]
        scope = stored.get("scope", scope if is_same_row else "other")
        if reload or stored["reads"] != reads:
            return cls(
                reads, rereading=True, scope=scope, forgotten=stored["at"], saved_format=stored["format"]
            )
        rereading, content = stored.get("rereading", False), stored.get("content", "")
        return cls(reads, stored["at"], rereading, scope, content=content, saved_format=stored["format"])

    def adopt(self, scope: str) -> bool:
        """Take on this scope, and say whether it may leave out rows that the earlier one had."""
        earlier, self.scope = self.scope, scope
        return scope not in (earlier, earlier + _KEEPS)

    def dumps(self) -> str:
        stored = {"format": FORMAT, "reads": self.reads, "scope": self.scope, "at": self.at}
        stored |= {"content": self.content} if self.content else {}
        return json.dumps(stored | ({"rereading": True} if self.rereading else {}), sort_keys=True)


def keeps_missing(feed: Feed) -> bool:
    """A row that the source no longer shows stays. One that aged out of a moving filter is still there."""
    return feed.options.get("missing", "").lower() == "keep" or bool(MOVING.search(feed.where))


def scope_of(feed: Feed, location: str) -> str:
    """After this changes, a row that is no longer read may well be in the source still."""
    options = {**feed.connection.options, **feed.options}
    keeps = keeps_missing(feed) or (feed.load == "incremental" and not feed.cursor)
    chosen = [options.get(name) for name in _ABOUT_SCOPE]
    rows = _digest([feed.connection.kind, without_passwords(location), feed.object, feed.where, chosen])
    return rows + _KEEPS * keeps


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
    return f"{_digest(parts)}:{_digest(options)}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
