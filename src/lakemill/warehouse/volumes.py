"""Files in Unity Catalog's volumes, through a SQL session."""

import hashlib
import io
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from lakemill.warehouse.base import Warehouse
from lakemill.warehouse.identity import this_login
from lakemill.warehouse.ops import PRIVATE

if TYPE_CHECKING:
    import pyarrow as pa

VOLUME = "transfer"
ABANDONED_SECONDS = 3600


def modified(warehouse: Warehouse, folder: str) -> dict[str, float]:
    """When each file was written, in seconds since 1970."""
    listed = warehouse.rows(f"list {warehouse.literal(folder)}")
    return {row["name"]: row["modification_time"] / 1000 for row in listed}


@dataclass
class Transfer:
    """Hands rows to the engine as a file. Query history keeps a statement's text and its parameters."""

    warehouse: Warehouse
    catalog: str
    put: Callable[[str, BinaryIO], None]
    is_prepared: bool = False

    @contextmanager
    def relation(self, rows: "pa.Table") -> Iterator[str]:
        import pyarrow.parquet as pq

        if not self.is_prepared:
            self._prepare()
        content, name = io.BytesIO(), f"{_machine()}_{os.getpid()}_{uuid.uuid4().hex}.parquet"
        pq.write_table(rows, content)
        content.seek(0)
        self.put(f"{self._folder}/{name}", content)
        try:
            yield f"parquet.{self.warehouse.quote(f'{self._folder}/{name}')}"
        finally:
            self._remove(name)

    @property
    def _folder(self) -> str:
        return f"/Volumes/{self.catalog}/{PRIVATE}/{VOLUME}"

    def _prepare(self) -> None:
        """Also removes what a killed run left: an earlier one of this machine, or any that is long past."""
        self.warehouse.execute(f"create schema if not exists {PRIVATE}")
        self.warehouse.execute(f"create volume if not exists {PRIVATE}.{VOLUME}")
        for name, written in modified(self.warehouse, self._folder).items():
            is_earlier = name.startswith(f"{_machine()}_") and f"_{os.getpid()}_" not in name
            if is_earlier or written < time.time() - ABANDONED_SECONDS:
                self._remove(name)
        self.is_prepared = True

    def _remove(self, name: str) -> None:
        self.warehouse.execute(f"remove {self.warehouse.literal(f'{self._folder}/{name}')}")


def _machine() -> str:
    return hashlib.sha256(this_login().encode()).hexdigest()[:12]
