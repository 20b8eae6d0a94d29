"""Unity Catalog's volumes, as folders under `Volumes`."""

import pyarrow as pa
from databricks.sql.exc import ServerOperationError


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
