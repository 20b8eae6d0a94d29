"""Where Parquet files wait for the engine to read them, and scratch tables that last as long."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lakemill.project import Project
from lakemill.warehouse.base import Warehouse, WarehouseError
from lakemill.warehouse.traits import traits

if TYPE_CHECKING:
    from lakemill.warehouse.databricks import DatabricksWarehouse


class Staging(ABC):
    reads_in_place: ClassVar[bool]
    """The engine reads each file where it lies, so the file must stay there."""
    file_bytes: ClassVar[int]
    """A file should end once it has this many."""
    parquet_options: ClassVar[Mapping[str, Any]]

    @abstractmethod
    def put(self, table: str, file: Path) -> None:
        """Take one of a table's files. Threads may call this at once."""

    @abstractmethod
    def relation(self, table: str, columns: Mapping[str, str]) -> str:
        """SQL for the rows of all its files, once they are put. A file may lack some of the columns."""

    @abstractmethod
    def store(self, warehouse: Warehouse, name: str, query: str) -> str:
        """Keep a query's result, and give the table."""

    @abstractmethod
    def close(self) -> None:
        """Drop what the engine holds of it."""


def open_staging(project: Project, name: str) -> Staging:
    """One of the same name clears what a killed one left."""
    return FolderStaging() if traits(project).is_embedded else VolumeStaging(project, name)


class FolderStaging(Staging):
    reads_in_place = True
    file_bytes = 2**40
    # The files are read once and at once, so making them smaller would only cost time.
    parquet_options: ClassVar = {"compression": "none", "use_dictionary": False, "write_statistics": False}

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)

    def put(self, table: str, file: Path) -> None:
        self._files[table].append(str(file))

    def relation(self, table: str, columns: Mapping[str, str]) -> str:
        from lakemill.warehouse.duck import parquet_files

        return parquet_files(self._files[table])

    def store(self, warehouse: Warehouse, name: str, query: str) -> str:
        warehouse.execute(f"create or replace temporary table {name} as {query}")
        return f"temp.{name}"

    def close(self) -> None:
        """Temporary tables went with their session."""


class VolumeStaging(Staging):
    """A schema of its own, with a volume."""

    reads_in_place = False
    # The connector holds a whole file in memory, and sends it in one request.
    file_bytes = 64 * 2**20
    parquet_options: ClassVar = {"compression": "snappy"}

    def __init__(self, project: Project, schema: str) -> None:
        self.project, self.schema = project, schema
        self._idle: list[DatabricksWarehouse] = []
        self._lock = threading.Lock()
        self._has_schema = self._has_volume = False
        self._stored = 0
        self._id = uuid.uuid4().hex

    def put(self, table: str, file: Path) -> None:
        with self._session() as warehouse, file.open("rb") as content:
            with self._lock:
                self._create_schema(warehouse)
                if not self._has_volume:
                    warehouse.execute(f"create volume if not exists {self.schema}.files")
                    self._has_volume = True
            warehouse.put(f"{self._folder(warehouse, table)}/{uuid.uuid4().hex}.parquet", content)

    def relation(self, table: str, columns: Mapping[str, str]) -> str:
        with self._session() as warehouse:
            warehouse.create(self.schema, table, columns)
            # By default it reads the columns of one file, and days before 1582 as the Julian calendar's.
            warehouse.execute(
                f"copy into {self.schema}.{table} from {warehouse.literal(self._folder(warehouse, table))}"
                " fileformat = parquet"
                " format_options ('mergeSchema' = 'true', 'datetimeRebaseMode' = 'CORRECTED')"
            )
        return f"{self.schema}.{table}"

    def store(self, warehouse: Warehouse, name: str, query: str) -> str:
        self._create_schema(warehouse)
        self._stored += 1
        table = f"{self.schema}.{name}_{self._stored}"
        warehouse.execute(f"create table {table} using delta as {query}")
        return table

    def close(self) -> None:
        if self._has_schema:
            with suppress(WarehouseError), self._session() as warehouse:  # the next run drops it
                warehouse.execute(f"drop schema if exists {self.schema} cascade")
        while self._idle:
            with suppress(Exception), closing(self._idle.pop()):
                pass

    def _create_schema(self, warehouse: Warehouse) -> None:
        if not self._has_schema:
            try:
                warehouse.execute(f"create schema {self.schema}")
            except WarehouseError:  # as when a killed run left it
                warehouse.execute(f"drop schema if exists {self.schema} cascade")
                warehouse.execute(f"create schema {self.schema}")
            self._has_schema = True

    def _folder(self, warehouse: "DatabricksWarehouse", table: str) -> str:
        return f"/Volumes/{warehouse.settings.catalog}/{self.schema}/files/{self._id}/{table}"

    @contextmanager
    def _session(self) -> Iterator["DatabricksWarehouse"]:
        from lakemill.warehouse.databricks import DatabricksWarehouse

        with self._lock:
            idle = self._idle.pop() if self._idle else None
        warehouse = idle or DatabricksWarehouse(self.project)
        try:
            yield warehouse
        finally:
            self._idle.append(warehouse)
