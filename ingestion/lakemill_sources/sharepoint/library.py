"""Which files of a library came, changed or went. Graph gives no paths, so folders are followed by id."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from fsspec.utils import glob_translate

from lakemill_sources.contract import Reading, SourceError, first_delivery
from lakemill_sources.files.folder import is_unfinished
from lakemill_sources.sharepoint.graph import Expired, Forbidden, Graph, Item, NotFound

Folders = dict[str, list[str]]
"""The name and parent of each folder. The root has neither."""


_MAX_LOOKUPS = 200
"""With more unread files than this, listing the library again takes fewer requests than asking for each."""


@dataclass
class Library:
    graph: Graph
    drive: str
    pattern: str
    reading: Reading
    deletes: bool

    def changes(self, *, by_content: bool) -> dict[str, Item]:
        """The files to read, by path. Call `finish` once they have been tried."""
        position = self.reading.position
        self._resumed = resumed = position.get("drive") == self.drive
        self._known: dict[str, list[str]] = position["files"] if resumed else {}
        unread = position.get("unread", []) if resumed else []
        items, link, complete = self._delta(self.reading, resumed and len(unread) <= _MAX_LOOKUPS)
        self._unseen = [] if complete else self._look_up([id_ for id_ in unread if id_ not in items], items)
        folders = ({} if complete else position["folders"]) | _folders(items)
        self._check_folder(folders)
        wanted = self._matcher()
        files = {id_: file for id_, file in self._known.items() if not complete and id_ not in items}
        due = {}
        for id_, item in items.items():
            if "file" in item and "deleted" not in item:
                path = _path(item["name"], item["parentReference"]["id"], folders)
                if path and wanted.match(path) and not any(map(is_unfinished, path.split("/"))):
                    content = item["file"].get("hashes", {}).get("quickXorHash") if by_content else None
                    files[id_] = [path, content or item["eTag"]]
                    if files[id_] != self._known.get(id_):
                        due[path] = item
        if by_content and not files and (self.deletes or not resumed):
            raise SourceError(f'No file in the library matches "{self.pattern}". Check the object.')
        if not self.deletes:
            position["aliases"] = self._aliases(position or self.reading.forgotten, files)
        position.update(drive=self.drive, link=link, folders=folders, files=files)
        return dict(sorted(due.items()))

    def delivery(self, item: Item) -> str:
        """Without deletes, a file replaces only its own rows, and not those of one that had its name."""
        return str(self.reading.position["aliases"].get(item["id"], item["id"]))

    def _aliases(self, saved: dict[str, Any], files: dict[str, list[str]]) -> dict[str, str]:
        """The delivery of each file whose rows were stored by its path alone, or from another library."""
        known = _files_of(saved)
        aliases: dict[str, str] = saved.get(
            "aliases", {id_: first_delivery(path) for id_, (path, _) in known.items()}
        )
        if saved.get("drive") == self.drive:
            return aliases
        at = {path: aliases.get(id_, id_) for id_, (path, _) in known.items()}
        return {id_: at[path] for id_, (path, _) in files.items() if path in at}

    def finish(self, due: dict[str, Item], unread: Collection[str]) -> None:
        """Tell the reading what its rows replace. A path in `unread` keeps its rows, and is due again."""
        reading, files = self.reading, self.reading.position["files"]
        known = self._known if self._resumed else _files_of(reading.forgotten)
        read = due.keys() - set(unread)
        if self.deletes:
            reading.replaced.update(read)
        else:
            reading.deliveries.update(self.delivery(due[path]) for path in read)
        waiting = [due[path]["id"] for path in unread]
        for id_ in waiting:
            del files[id_]
        taken = {path for path, _ in files.values()}
        # The blank version is no file's, so each is read when it can be.
        kept = {id_: [known[id_][0], ""] for id_ in waiting if id_ in known and known[id_][0] not in taken}
        files.update(kept)
        reading.position["unread"] = sorted({*waiting, *self._unseen})
        if not self.deletes or not (self._resumed or kept):
            reading.whole = self.deletes
            return
        reading.overlaps = not self._resumed
        for id_, (path, _) in known.items():
            if id_ not in files or files[id_][0] != path:
                reading.replaced.add(path)

    def _look_up(self, ids: list[str], items: dict[str, Item]) -> list[str]:
        """Add to `items` the files that an earlier read left. Gives those that Graph does not show now."""
        unseen = []
        for id_ in ids:
            try:
                items[id_] = self.graph.get(f"/drives/{self.drive}/items/{id_}")
            except (Forbidden, NotFound):
                unseen.append(id_)
        return unseen

    def _delta(self, reading: Reading, resumed: bool) -> tuple[dict[str, Item], str, bool]:
        """Changed items, the next link, and whether the items are all that there are."""
        if resumed:
            try:
                items, link = self.graph.delta(reading.position["link"])
            except Expired:
                reading.notes.append(
                    "SharePoint no longer knew the saved position, so the library was listed again."
                )
            else:
                # A folder that moves, is renamed or comes back takes its files along, and they are not sent.
                before, now = reading.position["folders"], _folders(items)
                if all(before.get(id_) == now.get(id_) for id_ in items):
                    return items, link, False
        return *self.graph.delta(f"/drives/{self.drive}/root/delta"), True

    def _matcher(self) -> re.Pattern[str]:
        """The pattern itself, the same text taken to the letter, or all that is in a folder of that name."""
        if not self.pattern:
            return re.compile("")
        return re.compile(f"{glob_translate(self.pattern)}|{re.escape(self.pattern)}(/|\\Z)", re.I)

    def _check_folder(self, folders: Folders) -> None:
        """A renamed folder must not pass for an emptied one."""
        *parents, last = self.pattern.split("/")
        steps = parents if "." in last else [*parents, last]
        fixed = "/".join(takewhile(lambda step: not re.search(r"[*?]", step), steps))
        paths = (_path(name, parent, folders) or "" for name, parent in folders.values() if parent)
        if fixed and fixed.casefold() not in map(str.casefold, paths):
            raise SourceError(f'The library has no folder "{fixed}". Check the object.')


def _files_of(position: dict[str, Any]) -> dict[str, list[str]]:
    """The table may have read a folder before, whose position has files too."""
    return position["files"] if "drive" in position else {}


def _folders(items: dict[str, Item]) -> Folders:
    return {
        id_: ["", ""] if "root" in item else [item["name"], item["parentReference"]["id"]]
        for id_, item in items.items()
        if "deleted" not in item and "file" not in item
    }


def _path(name: str, parent: str, folders: Folders) -> str | None:
    """None for what is in a deleted folder."""
    for _ in range(len(folders)):
        if parent not in folders:
            return None
        step, parent = folders[parent]
        if not parent:
            return name
        name = f"{step}/{name}"
    return None
