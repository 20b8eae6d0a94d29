"""Brings one asset in a target to a definition, without overwriting anyone's edit."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from lakemill.databricks.assets import permissions
from lakemill.databricks.assets.definition import Definition
from lakemill.databricks.assets.log import Entry
from lakemill.databricks.assets.remote import Live
from lakemill.databricks.assets.site import Site, find_promoted
from lakemill.errors import LakemillError
from lakemill.seeds.assets import Asset


@dataclass(frozen=True)
class Outcome:
    asset: str
    target: str
    status: Literal["created", "updated", "unchanged", "refused"]
    """In a dry run, what it would be."""
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    url: str = ""
    message: str = ""
    """Why it was refused."""


@dataclass(frozen=True)
class Order:
    action: str
    by: str
    force: bool
    dry_run: bool


class Delivery:
    def __init__(self, site: Site, asset: Asset, definition: Definition, order: Order) -> None:
        self.site, self.asset, self.definition, self.order = site, asset, definition, order
        self.remote, self.entries = site.remotes[asset.kind], site.log.of(asset.name, asset.kind)

    def run(self) -> Outcome:
        remote, me = self.remote, self.site.workspace.me
        live = find_promoted(self.site, self.asset)
        edited = live is not None and self._is_edited(live)
        if edited and not self.order.force:
            target = self.site.project.target
            raise LakemillError(
                f"it was edited in {target}. Keep the edit with `lakemill assets"
                f" pull {self.asset.name} --target {target}`, or overwrite it with --force."
            )
        as_publisher = self.asset.options.get("credentials") == "publisher"
        writes = live is None or not self._is_current(live)
        # A pulled edit, or a run cut short, leaves a draft that is right but not published or logged.
        is_news = live is None or writes or not self._is_logged(live, "done")
        publishes = is_news or not (live and remote.is_published(live.id, as_publisher))
        wanted = permissions.wanted_permissions(self.asset, me)
        regrants = permissions.differences(
            permissions.current_permissions(remote, live.id) if live else {}, wanted
        )
        changes = ["overwrite the edit"] * edited + ["update" if live else "create"] * writes
        changes += ["adopt"] * (is_news and not writes)
        changes += ["publish"] * (publishes and self.asset.kind == "dashboard") + regrants

        id_ = live.id if live else ""
        if changes and not self.order.dry_run:
            action, seen = (
                self.order.action if is_news else "permissions",
                live.definition.checksum if live else "",
            )
            if live and edited:
                self._record("overwritten", "done", id_, live.definition, seen, [])
            if writes:
                self._record(action, "started", id_, self.definition, "", changes)
                written = self._write(live)
                id_, seen = written.id, written.definition.checksum
                self._record(action, "written", id_, self.definition, seen, changes)
            if publishes:
                remote.publish(id_, as_publisher)
            if regrants:
                permissions.set_permissions(remote, id_, wanted)
            self._record(action, "done", id_, self.definition, seen, changes)
        status: Literal["created", "updated", "unchanged"]
        status = "created" if live is None else "updated" if changes else "unchanged"
        return Outcome(
            self.asset.title, self.site.project.target, status, tuple(changes), url=id_ and remote.url(id_)
        )

    def _write(self, live: Live | None) -> Live:
        """Returns what the workspace made of it, since it adds defaults of its own."""
        id_ = live.id if live else self.remote.create(self.definition, self.site.folder)
        try:
            if live:
                self.remote.update(live, self.definition)
        except OSError:
            # The SDK repeats a request whose answer was lost, and the repeat's etag is then out of date.
            now = self.remote.get(id_)
            if now is None or now.definition != self.definition:
                raise
        if written := self.remote.get(id_):
            return written
        raise LakemillError("it was deleted while it was being promoted. Promote it again.")

    def _last_seen(self) -> Entry | None:
        ours = (entry for entry in reversed(self.entries) if entry.seen and entry.action != "overwritten")
        return next(ours, None)

    def _is_edited(self, live: Live) -> bool:
        last = self._last_seen()
        unconfirmed = [entry.sent for entry in self.entries[last.entry if last else 0 :] if not entry.seen]
        return live.definition.checksum not in (self.definition.checksum, last and last.seen, *unconfirmed)

    def _is_current(self, live: Live) -> bool:
        same = live.definition == self.definition or self._is_logged(live, "written", "done")
        return same and live.warehouse_id == self.site.workspace.warehouse_id

    def _is_logged(self, live: Live, *statuses: str) -> bool:
        last, checksums = self._last_seen(), (self.definition.checksum, live.definition.checksum)
        return last is not None and last.status in statuses and (last.sent, last.seen) == checksums

    def _record(
        self, action: str, status: str, id_: str, definition: Definition, seen: str, changes: list[str]
    ) -> None:
        self.site.check_lock()
        entry = Entry(
            entry=len(self.entries) + 1,
            asset=self.asset.name,
            kind=self.asset.kind,
            action=action,
            status=status,
            remote_id=id_,
            sent=definition.checksum,
            seen=seen,
            changes="; ".join(changes),
            run_by=self.order.by or self.site.workspace.me,
            run_at=datetime.now(UTC),
        )
        self.site.log.append(entry, definition if entry.is_version else None)
