"""A backup's folder, at any fsspec URL. Files never change, and the newest manifest lists them."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from lakemill.errors import LakemillError, UsageError
from lakemill.kinds.files import storage_options
from lakemill.project import Project
from lakemill.secrets import Secrets, without_passwords
from lakemill_sources.durable import sync_folder

FORMAT = 1
SECTION = ("lakemill", "backup")
_MANIFEST = re.compile(r"manifest-(\d{8})\.json")
_FILE = re.compile(r"[0-9a-f]{64}")
_CLONE = re.compile(r"delta/\w+/\w+")

Manifest = dict[str, Any]


def url_of(project: Project, given: str | None) -> str:
    """The location that was given, else the configured one. A path becomes absolute."""
    url = given or Secrets(project).setting("location", *SECTION)
    if not url:
        raise UsageError("Say where the backup is: give a folder or URL, or set LAKEMILL__BACKUP__LOCATION.")
    if "://" not in url:
        return str(((Path.cwd() if given else project.root) / Path(url).expanduser()).resolve())
    if url != without_passwords(url):
        raise UsageError(
            "A backup's location is recorded, so it may hold no password."
            " Set that as a secret, such as LAKEMILL__BACKUP__PASSWORD."
        )
    return url.rstrip("/")


class Location:
    def __init__(self, project: Project, url: str) -> None:
        self.url = url
        self.secrets = Secrets(project)
        options = storage_options(lambda name: self.secrets.setting(name, *SECTION)) if "://" in url else {}
        with self._explained():
            self.fs, root = fsspec.core.url_to_fs(self.url, **options)
            self.fs.invalidate_cache()
        self.root, self.is_on_disk = root.rstrip("/"), isinstance(self.fs, LocalFileSystem)
        if self.is_on_disk and any(
            Path(root).is_relative_to(own) for own in (project.store.parent, project.work.parent)
        ):
            raise UsageError(f"{self.url} would be lost with the warehouse. Choose a place outside it.")
        self.files = {name: size for name, size in self._listed("files").items() if _FILE.match(name)}
        self.sent = 0
        """Bytes that had to be copied."""

    def manifest(self) -> Manifest | None:
        for name in self._manifests()[:1]:
            with self._explained():
                text = self.fs.cat_file(f"{self.root}/{name}")
            try:
                manifest: Manifest = json.loads(text)
                is_newer = manifest["format"] > FORMAT
            except (ValueError, KeyError, TypeError):
                raise LakemillError(
                    f"{self.url}/{name} is damaged. Use another copy of the backup."
                ) from None
            if is_newer:
                raise LakemillError(f"A newer lakemill wrote the backup at {self.url}. Upgrade lakemill.")
            return manifest
        return None

    def put(self, file: Path) -> str:
        """Store a file under its checksum, unless it is there."""
        name, size = _checksum(file), file.stat().st_size
        if self.files.get(name) != size:
            with self._writing(f"files/{name}") as path:
                self.fs.put_file(str(file), path)
            self.files[name] = size
            self.sent += size
        return name

    def get(self, name: str, file: Path) -> Path:
        if name not in self.files:
            raise LakemillError(f"The backup at {self.url} lacks files/{name}. Use another copy of it.")
        file.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self.fs.get_file(f"{self.root}/files/{name}", str(file))
        if _checksum(file) != name:
            file.unlink()
            raise LakemillError(f"{self.url}/files/{name} is damaged. Use another copy of the backup.")
        return file

    def commit(self, manifest: Manifest) -> None:
        """Make this the backup, then delete what only earlier ones had."""
        earlier = self._manifests()
        number = int(earlier[0].removeprefix("manifest-").removesuffix(".json")) + 1 if earlier else 1
        text = json.dumps({"format": FORMAT, **manifest}, indent=1)
        with self._writing(f"manifest-{number:08}.json") as path:
            self.fs.pipe_file(path, text.encode())
        named = set(_FILE.findall(text))
        stale = [name for name in self._listed("files") if _FILE.match(name) and name not in named]
        with self._explained():
            for name in (*earlier, *(f"files/{name}" for name in stale)):
                self.fs.rm_file(f"{self.root}/{name}")
            for folder in filter(_CLONE.fullmatch, manifest.get("retired", ())):
                if self.fs.exists(f"{self.root}/{folder}"):
                    self.fs.rm(f"{self.root}/{folder}", recursive=True)

    def _manifests(self) -> list[str]:
        return sorted(filter(_MANIFEST.fullmatch, self._listed("")), reverse=True)

    def _listed(self, folder: str) -> dict[str, int]:
        path = f"{self.root}/{folder}".rstrip("/")
        with self._explained():
            found = self.fs.ls(path, detail=True) if self.fs.exists(path) else []
        return {entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] for entry in found}

    @contextmanager
    def _writing(self, name: str) -> Iterator[str]:
        """A file takes its name only once it is whole."""
        path = f"{self.root}/{name}"
        with self._explained():
            if self.is_on_disk:
                Path(self.root).mkdir(mode=0o700, parents=True, exist_ok=True)
            self.fs.makedirs(path.rpartition("/")[0], exist_ok=True)
            yield f"{path}.part"
            if self.is_on_disk:
                with Path(f"{path}.part").open("r+b") as file:
                    os.fsync(file.fileno())
            self.fs.mv(f"{path}.part", path)
            if self.is_on_disk:
                # Or a power cut could keep the deletion of the old files, and lose the new names.
                sync_folder(Path(path).parent)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each storage library has its own
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            message = f"The backup at {self.url} cannot be used: {self.secrets.redact(cause)}"
            raise LakemillError(message) from None


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
