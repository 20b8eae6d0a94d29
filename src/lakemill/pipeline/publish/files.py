"""Copies in a folder, on disk or at any fsspec location."""

import posixpath
import re
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from lakemill.errors import LakemillError
from lakemill.pipeline.publish.copy import Copy
from lakemill.pipeline.publish.csv_text import csv_chunks
from lakemill.pipeline.publish.layout import FORMAT, refuse_newer
from lakemill.project import Project
from lakemill_sources.durable import replacing
from lakemill_sources.files.delta_storage import delta_options

DELTA_FORMAT = "lakemill.format"


class FileCopy(Copy):
    format = "parquet"

    def __init__(self, project: Project, folder: str, storage: Mapping[str, Any], name: str) -> None:
        self.folder, self.storage, self.name = folder, dict(storage), name
        self.is_on_disk = "://" not in folder
        if self.is_on_disk:
            path = Path(folder, name)
            self.shown = (
                path.relative_to(project.root) if path.is_relative_to(project.root) else path
            ).as_posix()
        else:
            self.shown = posixpath.join(re.sub(r"(?<=://)[^/]*:[^/]*@|\?.*", "", folder), name)

    @cached_property
    def place(self) -> tuple[Any, str]:
        """The file system, and the path in it."""
        fs, root = fsspec.core.url_to_fs(self.folder, **self.storage)
        return fs, posixpath.join(root, self.name)

    def exists(self) -> bool:
        fs, path = self.place
        fs.invalidate_cache()
        return bool(fs.exists(path))

    def replace(self, parquet: Path) -> None:
        fs, path = self.place
        folder, name = posixpath.split(path)
        self._clear_drafts()
        if self.is_on_disk:
            with replacing(Path(path)) as stream:
                self.write(parquet, stream)
            return
        fs.makedirs(folder, exist_ok=True)
        # Hidden, and with another ending, so that no reader of the folder takes it for data.
        draft = f"{folder}/.{name[:40]}.{uuid.uuid4().hex}.tmp"
        try:
            with fs.open(draft, "wb") as stream:
                self.write(parquet, stream)
            fs.mv(draft, path)
        except BaseException:
            with suppress(OSError):
                fs.rm(draft)
            raise

    def write(self, parquet: Path, stream: IO[bytes]) -> None:
        with parquet.open("rb") as source:
            shutil.copyfileobj(source, stream, 2**20)

    def _clear_drafts(self) -> None:
        """Those that a killed run left."""
        fs, path = self.place
        folder, name = posixpath.split(path)
        with suppress(FileNotFoundError):
            for found in fs.ls(folder, detail=False):
                if re.fullmatch(rf"\.{re.escape(name[:40])}\.[0-9a-f]{{32}}\.tmp", posixpath.basename(found)):
                    fs.rm_file(found)


class CsvCopy(FileCopy):
    format = "csv"

    def write(self, parquet: Path, stream: IO[bytes]) -> None:
        with pq.ParquetFile(parquet) as source:
            for chunk in csv_chunks(source.schema_arrow.names, source.iter_batches()):
                stream.write(chunk)


class DeltaCopy(FileCopy):
    format = "delta"

    def replace(self, parquet: Path) -> None:
        stated = None
        if _deltalake().DeltaTable.is_deltatable(self._uri, self._options):
            refuse_newer(stated := self._table().metadata().configuration.get(DELTA_FORMAT))
        with pq.ParquetFile(parquet) as source:
            rows = pa.RecordBatchReader.from_batches(
                source.schema_arrow.remove_metadata(), source.iter_batches()
            )
            _deltalake().write_deltalake(
                self._uri, rows, mode="overwrite", schema_mode="overwrite", storage_options=self._options
            )
        table = self._table()
        if not stated:
            table.alter.set_table_properties({DELTA_FORMAT: str(FORMAT)}, raise_if_not_exists=False)
        # Files stay for the table's own retention, a week by default, so that long reads can finish.
        table.vacuum(dry_run=False, full=True)

    def purge(self) -> None:
        table, setting = self._table(), "delta.logRetentionDuration"
        table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)
        # The log holds each old file's least and greatest values.
        kept = table.metadata().configuration.get(setting, "interval 30 days")
        table.alter.set_table_properties({setting: "interval 0 seconds"})
        try:
            table.create_checkpoint()
            table.cleanup_metadata()
        finally:
            table.alter.set_table_properties({setting: kept})

    def _table(self) -> Any:
        return _deltalake().DeltaTable(self._uri, storage_options=self._options)

    @property
    def _uri(self) -> str:
        return (
            str(Path(self.folder, self.name)) if self.is_on_disk else posixpath.join(self.folder, self.name)
        )

    @property
    def _options(self) -> dict[str, str]:
        return delta_options(self.folder, self.storage)


def _deltalake() -> Any:
    try:
        import deltalake
    except ImportError:
        raise LakemillError("Delta needs an extra. Run: pip install 'lakemill[delta]'") from None
    return deltalake


FILE_COPIES = {copy.format: copy for copy in (FileCopy, CsvCopy, DeltaCopy)}
