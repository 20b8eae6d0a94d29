"""Shuts the host's files and the network to all SQL that this process gives DuckDB, dbt's included."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb


def seal(folders: Sequence[Path] = (), *, read_only: bool = False) -> None:
    """From now on SQL reaches only `folders`. It cannot be undone, so this is for a child process."""
    connect = duckdb.connect

    def sealed(database: Any = ":memory:", read_only_: bool = False, **options: Any) -> Any:
        wanted = options.pop("read_only", read_only_) or (read_only and str(database) != ":memory:")
        connection = connect(database, read_only=wanted, **options)
        # A second connection to an open file shares its settings.
        if connection.execute("select current_setting('enable_external_access')").fetchall() == [(True,)]:
            connection.execute("set allowed_directories = ?", [[str(folder) for folder in folders]])
            connection.execute("set enable_external_access = false")
        return connection

    duckdb.connect = sealed  # type: ignore[assignment]
