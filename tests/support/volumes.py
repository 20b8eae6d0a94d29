"""Unity Catalog's volumes, as folders under `Volumes`."""

import re
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from databricks.sql.exc import ServerOperationError

# Azure's limit on one PUT.
LARGEST_FILE = 5000 * 2**20


def check_size(size):
    if size > LARGEST_FILE:
        raise ServerOperationError("Staging operation over HTTP was unsuccessful: 413-RequestBodyTooLarge")


def create(root, catalog, name):
    root.joinpath("Volumes", catalog, *name.replace("`", "").split(".")[-2:]).mkdir(
        parents=True, exist_ok=True
    )


def listing(folder):
    """What LIST gives. Its times are in milliseconds."""
    if not folder.is_dir():
        raise ServerOperationError("[UC_VOLUME_NOT_FOUND]")
    files = sorted(folder.iterdir())
    return pa.table(
        {
            "name": [file.name for file in files],
            "modification_time": [int(file.stat().st_mtime * 1000) for file in files],
        }
    )


def copied(folder, options):
    """What COPY INTO reads. By default `mergeSchema` is false, and `datetimeRebaseMode` is LEGACY."""
    options = dict(re.findall(r"'(\w+)'\s*=\s*'(\w+)'", options.lower()))
    tables = [pq.read_table(file) for file in sorted(folder.iterdir())]
    rows = pa.concat_tables(tables, promote_options="default")
    if options.get("mergeschema") != "true":
        rows = rows.select(min((table.column_names for table in tables), key=len))
    if options.get("datetimerebasemode") == "corrected":
        return rows
    columns = [
        pa.array(map(_as_julian, column.to_pylist()), column.type)
        if pa.types.is_date(column.type) or getattr(column.type, "tz", None)
        else column
        for column in rows.columns
    ]
    return pa.table(columns, names=rows.column_names)


def _as_julian(day):
    """The name that the Julian calendar gave this day, which Spark takes an old file to mean."""
    if day is None or (day.year, day.month, day.day) >= (1582, 10, 15):
        return day
    year = day.year - (day.month < 3)
    return day - timedelta(days=year // 100 - year // 400 - 2)
