"""Carries Arrow rows to the warehouse's staging area, as Parquet files in a dlt pipeline."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dlt
import pyarrow as pa

from lakemill.pipeline.ingest.canonical import type_of
from lakemill.pipeline.ingest.parts import Part, write_parts
from lakemill.pipeline.ingest.shape import CONTROLS, NUMBER
from lakemill.warehouse import WarehouseError
from lakemill.warehouse.staging import Staging
from lakemill_sources.contract import DELIVERY, ORIGIN

# Files are sent once they take this much of the disk, so many at a time.
WAITING_BYTES = 2**30
SENDERS = 4


class Transport:
    def __init__(self, staging: Staging, folder: Path) -> None:
        self.staging, self.folder = staging, folder
        self.refused: dict[str, str] = {}
        """Why each table that could not be landed was not."""
        self._schemas: dict[str, pa.Schema] = {}
        self._waiting: list[Part] = []
        self._waiting_bytes = 0

    def add(self, table: str, batches: Iterable[pa.Table]) -> None:
        """`table` and the columns have plain lower-case names, and the types are canonical."""
        options = dict(self.staging.parquet_options)
        if self.staging.reads_in_place:  # these few pay for themselves
            options.update(use_dictionary=[CONTROLS[ORIGIN], CONTROLS[DELIVERY]], write_statistics=[NUMBER])
        self.folder.mkdir(parents=True, exist_ok=True)
        for part in write_parts(table, batches, self.folder, self.staging.file_bytes, options):
            self._schemas[table] = part.schema
            self._waiting.append(part)
            self._waiting_bytes += part.file.stat().st_size
            if self._waiting_bytes >= WAITING_BYTES and not self.staging.reads_in_place:
                self._send()

    def finish(self) -> dict[str, str]:
        """SQL for the rows of each table that has any, and was not refused."""
        self._send()
        relations = {}
        for table in sorted(self._schemas.keys() - self.refused.keys()):
            try:
                columns = {field.name: type_of(field) for field in self._schemas[table]}
                relations[table] = self.staging.relation(table, columns)
            except WarehouseError as error:
                self.refused[table] = str(error)
        return relations

    def _send(self) -> None:
        parts, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if not parts:
            return
        folder = self.folder / "dlt"
        shutil.rmtree(folder, ignore_errors=True)
        pipeline = dlt.pipeline("lakemill", pipelines_dir=str(folder), destination=self._destination())
        try:
            extracted = pipeline.extract(dlt.resource((_imported(part) for part in parts), name="landing"))
            for part in parts:
                part.file.unlink()
            if self.staging.reads_in_place:  # normalizing and loading would only move the files
                for job in (job for package in extracted.load_packages for job in package.jobs["new_jobs"]):
                    self._put(job.file_path, job.job_file_info.table_name)
            else:
                pipeline.normalize()
                pipeline.load(workers=SENDERS)
        finally:
            pipeline.deactivate()

    def _put(self, file: str, part: str) -> None:
        table = part.rpartition("_")[0]
        if table in self._schemas and table not in self.refused:
            try:
                self.staging.put(table, Path(file))
            except Exception as error:  # the connector has retried, and fails in several libraries' ways
                self.refused[table] = str(error)

    def _destination(self) -> Any:
        """dlt's own for Databricks would search for credentials, and copy old dates wrongly."""

        def lakemill_staging(file: Any, table: Any) -> None:
            self._put(file, table["name"])

        return dlt.destination(
            lakemill_staging, batch_size=0, loader_file_format="parquet", naming_convention="direct"
        )()


def _imported(part: Part) -> Any:
    """To dlt each file is a table, with every column declared, or it would rewrite the file."""
    columns: Any = {field.name: _declared(field) for field in part.schema}
    hints = dlt.mark.make_hints(table_name=part.file.stem, columns=columns)
    return dlt.mark.with_file_import(str(part.file), "parquet", part.rows, hints)


def _declared(field: pa.Field) -> dict[str, Any]:
    type_ = type_of(field).partition("(")[0]
    if type_.startswith("timestamp"):
        return {"data_type": "timestamp", "timezone": type_ == "timestamptz"}
    return {"data_type": {"integer": "bigint", "boolean": "bool"}.get(type_, type_)}
