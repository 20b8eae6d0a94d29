"""The files that a pattern names at an fsspec location, and whether each is finished."""

import hashlib
import os
import posixpath
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import IO, Any
from urllib.parse import unquote

import fsspec
from fsspec.implementations.local import LocalFileSystem

from lakemill_sources.contract import MissingColumns, SourceError
from lakemill_sources.files.reader import format_of

SETTLE_SECONDS = 0.05
_LONGEST_WAIT = 2.0
# Hidden files, Office's locks, Spark's markers, and what browsers and copy tools call an unfinished file.
_UNFINISHED = re.compile(
    r"^[.~]|^_(success|started|committed|temporary|delta_log|metadata|common_metadata)|\.(tmp|temp|part|partial|filepart|crdownload|download|inprogress|_copying_|lock|crc)$|~$|^(thumbs\.db|desktop\.ini)$",
    re.I,
)
_BLOCK = 2**20
_BUCKETS = ("s3", "s3a", "az", "abfs", "abfss", "gs", "gcs")
_TAGS = ("ETag", "etag", "generation")
_TIMES = ("mtime", "LastModified", "last_modified", "updated", "modify", "created")


@dataclass(frozen=True)
class File:
    path: str
    name: str
    """Its path below the location, with forward slashes."""
    size: int | None
    fingerprint: str
    touched: float
    """When it last changed, or 0 in a store where files appear whole."""
    modified: str = ""
    """Its modified date, where a move leaves that as it is."""

    @property
    def partitions(self) -> dict[str, str | None]:
        """The values that only its folders' names hold, as in `site=north/`."""
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {
            unquote(name): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
            for name, equals, value in pairs
            if name and equals
        }

    def natural_order(self) -> list[str]:
        """Sorts 9.csv before 10.csv."""
        return [part.zfill(40) if part.isdigit() else part for part in re.split(r"([0-9]+)", self.name)]


def is_unfinished(name: str) -> bool:
    return _UNFINISHED.search(name) is not None


class Folder:
    def __init__(self, location: str, storage: Mapping[str, Any] | None = None) -> None:
        self.storage = dict(storage or {})
        self.location = location
        self.shown = re.sub(r"(?<=://)[^/]*:[^/]*@|\?.*", "", location)
        hidden = re.findall(r"://[^/:]*:([^/]+)@|\?(.+)", location)
        self._secrets = [part for pair in hidden for part in pair] + [str(v) for v in self.storage.values()]
        with self.explained():
            self.fs, self.root = fsspec.core.url_to_fs(location, **self.storage)
            self.fs.invalidate_cache()
            self._local = isinstance(self.fs, LocalFileSystem)
            self.identity = self.root if self._local else self.shown
            self.only = ""
            """The file's name, where the location is one file's own path. `root` is then its folder."""
            parent, name = posixpath.split(self.root)
            is_named_as_a_file = posixpath.splitext(name)[1] and format_of(name)
            # Such a file may have been cleared away. Other names are looked up only where that costs nothing.
            if (
                not self.fs.isdir(self.root)
                if is_named_as_a_file
                else self._local and self.fs.isfile(self.root)
            ):
                self.root, self.only = parent, name
        self.keeps_dates = self._local

    @contextmanager
    def explained(self, name: str = "") -> Iterator[None]:
        """Turn whatever a storage library raises into a message with no secret in it."""
        try:
            yield
        except Exception as error:
            if isinstance(error, SourceError):
                message = str(error)
            else:
                cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
                message = f"{posixpath.join(self.shown, name)} cannot be read: {cause}"
            for secret in self._secrets:
                message = (
                    message.replace(secret, "***")
                    if len(secret) > 5 and secret not in self.shown
                    else message
                )
            if isinstance(error, MissingColumns):
                raise MissingColumns(message, error.missing, error.found) from None
            raise SourceError(message) from None

    def path_of(self, name: str) -> str:
        return posixpath.join(self.root, name.replace("\\", "/")).rstrip("/")

    def find(self, pattern: str) -> list[File]:
        """By name. A folder stands for all that is in it. Letter case counts only where it must."""
        if self.only:
            return self._only_file(pattern)
        with self.explained(pattern):
            if not re.search(r"[*?]", pattern) and self.fs.isfile(self.path_of(pattern)):
                return [self._file(self.fs.info(self.path_of(pattern)) | {"name": self.path_of(pattern)})]
            steps = [step for step in pattern.replace("\\", "/").split("/") if step not in ("", ".")]
            start = "/" if pattern.startswith("/") else self.root
            while (
                steps and not re.search(r"[*?]", steps[0]) and self.fs.isdir(posixpath.join(start, steps[0]))
            ):
                start = posixpath.join(start, steps.pop(0))
            if not self.fs.isdir(start):
                # In a bucket, a folder goes with its last file.
                if self.location.partition("://")[0] in _BUCKETS and self.fs.isdir(start.partition("/")[0]):
                    return []
                raise SourceError(f"The folder {self.shown} does not exist. Check the connection's location.")
            found = {file.name: file for file in self._walk(start, steps or ["**"])}
        return [found[name] for name in sorted(found)]

    def _only_file(self, pattern: str) -> list[File]:
        name = pattern.replace("\\", "/").rpartition("/")[2].lower()
        is_meant = fnmatchcase(self.only.lower(), name.replace("[", "[[]"))
        if not is_meant and posixpath.splitext(name)[1] and format_of(name):
            raise SourceError(
                f'The location is the file {self.only}, so it holds no "{pattern}". Make the location that'
                f" file's folder, or the object {self.only}."
            )
        with self.explained():
            path = self.path_of(self.only)
            if self.fs.isfile(path):
                return [self._file(self.fs.info(path) | {"name": path})]
            if self._local and not self.fs.isdir(self.root):
                raise SourceError(f"The folder of {self.shown} does not exist. Check the location.")
        return []

    def _walk(self, folder: str, steps: Sequence[str], depth: int = 0) -> Iterator[File]:
        # fsspec's glob passes over a folder that it may not list, whose files would then count as deleted.
        if depth > 32:
            raise SourceError(f"{folder} is over 32 folders deep. Does a link lead back to its own folder?")
        step, rest = steps[0].lower(), steps[1:]
        # Brackets are common in names, as in "sales [final].csv", and stand for themselves.
        step = step.replace("[", "[[]")
        if step == "**":
            yield from self._walk(folder, rest or ["*"], depth)
        for entry in self.fs.ls(folder, detail=True):
            path = entry["name"].rstrip("/")
            name = posixpath.basename(path)
            if is_unfinished(name) or path == folder.rstrip("/"):
                continue
            if entry["type"] == "directory":
                if step == "**" or (rest and fnmatchcase(name.lower(), step)):
                    yield from self._walk(path, steps if step == "**" else rest, depth + 1)
            elif not rest and step != "**" and fnmatchcase(name.lower(), step):
                yield self._file(entry)

    def _file(self, entry: Mapping[str, Any]) -> File:
        path, touched, modified = entry["name"], 0.0, ""
        if self._local:
            # The change time moves even when a copy keeps the old size and modified date.
            stat = os.stat(path)  # noqa: PTH116
            marks: list[Any] = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            modified = str(stat.st_mtime_ns)
            touched = stat.st_mtime if sys.platform == "win32" else stat.st_ctime
        else:
            # Listing a folder and asking about one file may spell the same stamp differently.
            tag = next((str(entry[key]).strip('"') for key in _TAGS if entry.get(key)), None)
            stamp = next((entry[key] for key in _TIMES if entry.get(key)), None)
            stamp = stamp.timestamp() if isinstance(stamp, datetime) else stamp
            marks = [entry.get("size"), tag or stamp] if tag or stamp else []
            touched = stamp if not tag and isinstance(stamp, int | float) else 0
        name = path.removeprefix(self.root.rstrip("/") + "/").encode("utf-8", "backslashreplace").decode()
        fingerprint = hashlib.blake2b(repr(marks).encode(), digest_size=8).hexdigest() if marks else ""
        size = marks[0] if marks else entry.get("size")
        return File(path, name, size, "empty" if marks and size == 0 else fingerprint, touched, modified)

    def unfinished(self, files: Sequence[File], settle: float) -> list[File]:
        """Those still being written. Tables share the wait, as it runs from the last change."""
        now = time.time()
        # A clock that is far ahead of ours must not hold a file back for good.
        fresh = {file: file.touched + settle - now for file in files if abs(now - file.touched) < settle}
        time.sleep(max((wait for wait in fresh.values() if wait <= _LONGEST_WAIT), default=0))
        return [
            file
            for file in files
            if (file in fresh and (fresh[file] > _LONGEST_WAIT or self._changed(file)))
            or (self._local and _open_for_writing(file.path))
        ]

    @contextmanager
    def open(self, file: File) -> Iterator[IO[bytes]]:
        """Fails afterwards if the file changed meanwhile, as what was read may be part of two versions."""
        with self.explained(file.name):
            with open(file.path, "rb") if self._local else self.fs.open(file.path, "rb") as stream:  # noqa: PTH123
                yield stream
            if self._changed(file):
                raise SourceError(
                    f"{file.name} changed while it was being read. The next run reads it again."
                )

    def content_of(self, file: File, size: int | None = None) -> str:
        """A digest of its bytes, or of the first `size`."""
        with self.open(file) as stream:
            return _content(stream, size)

    @contextmanager
    def open_with_content(self, file: File) -> Iterator[tuple[IO[bytes], str]]:
        """The file and the digest of its bytes. A remote one is fetched once for both."""
        with (
            self.open(file) as stream,
            nullcontext(stream) if self._local else tempfile.TemporaryFile() as own,
        ):
            if own is not stream:
                shutil.copyfileobj(stream, own, _BLOCK)
                own.seek(0)
            content = _content(own, None)
            own.seek(0)
            yield own, content

    def _changed(self, file: File) -> bool:
        self.fs.invalidate_cache(file.path)
        try:
            entry = {} if self._local else self.fs.info(file.path)
            return self._file(entry | {"name": file.path}).fingerprint != file.fingerprint
        except FileNotFoundError:
            return True


def _content(stream: IO[bytes], size: int | None) -> str:
    digest, left = hashlib.sha256(), sys.maxsize if size is None else size
    while left and (block := stream.read(min(left, _BLOCK))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest()[:20]


def _open_for_writing(path: str) -> bool:
    """Linux refuses a read lease on a file that any process has open for writing, however slow that is."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        # A writer that comes while we hold the lease raises a signal, by default one that would kill us.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        # Network and user-space file systems, which have no device of their own, may refuse every lease.
        return _grants_leases(os.fstat(descriptor).st_dev)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return False


def _grants_leases(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:  # noqa: PTH123
        types = [line.partition(" - ")[2].split()[0] for line in mounts if line.split()[2] == number]
    return not any(name.startswith(("nfs", "cifs", "smb", "fuse", "9p", "ceph")) for name in types)
