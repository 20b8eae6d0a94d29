"""Which delivery each file of an incremental load is. A name alone does not tell: files move, names recur.

A file that changes while it stays in sight replaces its own rows. One that was seen gone has been delivered
for good, and one that only moved brings nothing new.
"""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lakemill_sources.contract import Reading, first_delivery
from lakemill_sources.files.folder import File, Folder

# So many files that went are known again if they come back, or the most that were ever present at once.
GONE_REMEMBERED = 2000


class Delivery(NamedTuple):
    """What the position keeps of a file. Names are kept as digests, since a name can be personal data."""

    id: str
    serial: int
    """Rises with each read that brought a file."""
    name: str
    base_name: str
    partitions: str
    modified: str
    fingerprint: str
    size: int | None
    content: str


class Deliveries:
    def __init__(self, folder: Folder, reading: Reading) -> None:
        self.folder, self.reading = folder, reading
        self.saved = saved = reading.position or reading.forgotten
        self.rereading = not reading.position
        self.has_moved = self.rereading and saved.get("folder") != _digest(folder.identity)
        self.known = {each.name: each for each in map(Delivery._make, saved.get("present", ()))}
        self.gone = list(map(Delivery._make, saved.get("gone", ())))
        self.serial = saved.get("serial", 0) + 1
        self.present: dict[str, Delivery] = {}
        self.unseen: set[str] = set()
        """The deliveries that no earlier row can belong to."""
        self._contents: dict[File, str] = {}

    def is_known(self, file: File) -> bool:
        return _digest(file.name) in self.known or file.name in self.saved.get("files", ())

    def has_changed(self, file: File) -> bool:
        own = self.known.get(_digest(file.name))
        before = own.fingerprint if own else self.saved.get("files", {}).get(file.name)
        return not file.fingerprint or file.fingerprint != before

    def due(self, found: Sequence[File], busy: set[str]) -> dict[File, str]:
        """The files to read, each with its delivery. Call `note` for each as it is read, and then `save`."""
        changed, reread = [], {}
        for file in found:
            own = self.known.get(_digest(file.name))
            if own and (file.name in busy or not self.has_changed(file) or self._is_same(file, own)):
                self.present[own.name] = own if file.name in busy else self._at(file, own)
            elif file.name not in busy:
                changed.append(file)
            elif self.is_known(file):
                self.present[_digest(file.name)] = self._new(file)._replace(fingerprint="")
        for file, before in self._moves(changed).items():
            self.present[_digest(file.name)] = now = self._at(file, before)
            reread[file] = now.partitions != before.partitions
        taken = {each.id for each in self.present.values()}
        for file in (file for file in changed if file not in reread):
            own = self.known.get(_digest(file.name))
            if own and own.id not in taken and (not self.has_moved or self._has_grown(file, own)):
                self.present[own.name] = self._at(file, own)._replace(serial=self.serial)
            else:
                self.present[_digest(file.name)] = self._new(file)
            reread[file] = self.has_changed(file)
            if not (reread[file] or self.rereading):
                self.note(file, self._content(file))
        for name in map(_digest, busy if self.rereading else ()):
            if name in self.present:
                self.present[name] = self.present[name]._replace(fingerprint="", content="")
        return {
            file: self.present[_digest(file.name)].id
            for file in found
            if file.name not in busy and (self.rereading or reread.get(file))
        }

    def note(self, file: File, content: str) -> None:
        name = _digest(file.name)
        self.present[name] = self.present[name]._replace(content=content)

    def save(self) -> None:
        taken = {each.id for each in self.present.values()}
        gone = [each for each in (*self.gone, *self.known.values()) if each.id not in taken]
        self.reading.position.pop("files", None)
        self.reading.position.update(
            folder=_digest(self.folder.identity),
            serial=max([self.serial - 1, *(each.serial for each in self.present.values())]),
            present=[list(self.present[name]) for name in sorted(self.present)],
            gone=list(map(list, gone[-max(GONE_REMEMBERED, len(self.gone), len(self.known)) :])),
        )

    def _moves(self, changed: Sequence[File]) -> dict[File, Delivery]:
        """The files that hold, byte for byte, a delivery that is no longer where it was."""
        left = [each for name, each in self.known.items() if name not in self.present]
        by_size = defaultdict(list)
        for each in (*left, *reversed(self.gone)):
            by_size[each.size].append(each)
        latest: dict[str, int] = defaultdict(int)
        for each in (*self.known.values(), *self.gone):
            for name in (each.name, each.base_name):
                latest[name] = max(latest[name], each.serial)

        def evidence(file: File, now: Delivery, before: Delivery) -> int:
            """Equal bytes are not enough: Wednesday's small file may well say what Monday's did."""
            if now.modified == before.modified and self.folder.keeps_dates:
                return 4 + (now.base_name == before.base_name)
            if now.name in self.known and not self.has_moved:
                return 0
            if now.name == before.name and (self.has_moved or latest[before.name] == before.serial):
                return 3
            if now.base_name == before.base_name and (
                self.has_moved or latest[before.base_name] == before.serial
            ):
                return 2
            return int(not self.folder.keeps_dates and self.known.get(before.name) is before)

        alike: dict[int | None, dict[str, list[Delivery]]] = {}
        for size in by_size.keys() & {file.size for file in changed}:
            alike[size] = defaultdict(list)
            for each in by_size[size]:
                alike[size][each.content].append(each)
        pairs = []
        for file in (file for file in changed if file.size in alike):
            now = self._new(file)
            pairs += [
                (evidence(file, now, each), file, each) for each in alike[file.size][self._content(file)]
            ]
        moves: dict[File, Delivery] = {}
        taken = set()
        for strength, file, before in sorted(pairs, key=lambda pair: -pair[0]):
            if strength and file not in moves and before.id not in taken:
                moves[file] = before
                taken.add(before.id)
        return moves

    def _new(self, file: File) -> Delivery:
        # Rows that were loaded by a file's name alone are that name's first delivery.
        is_first = "present" not in self.saved and (
            file.name in self.saved.get("files", ()) or self.rereading
        )
        id_ = first_delivery(file.name) if is_first else _digest(f"{self.serial}/{file.name}")
        if not is_first:
            self.unseen.add(id_)
        return self._at(file, Delivery(id_, self.serial, "", "", "", "", "", None, ""))

    def _at(self, file: File, delivery: Delivery) -> Delivery:
        return delivery._replace(
            name=_digest(file.name),
            base_name=_digest(f"/{posixpath.basename(file.name)}", 4),
            partitions=_digest(repr(file.partitions), 4) if file.partitions else "",
            modified=_digest(file.modified, 4),
            fingerprint=file.fingerprint,
            size=file.size,
        )

    def _is_same(self, file: File, delivery: Delivery) -> bool:
        return file.size == delivery.size and self._content(file) == delivery.content

    def _has_grown(self, file: File, delivery: Delivery) -> bool:
        """In another folder, a file of the same name is the same file only if it starts as that one did."""
        return bool(delivery.size) and self.folder.content_of(file, delivery.size) == delivery.content

    def _content(self, file: File) -> str:
        if file not in self._contents:
            self._contents[file] = self.folder.content_of(file)
        return self._contents[file]


def _digest(text: str, size: int = 8) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=size).hexdigest()
