"""What a published copy promises its readers, and the version of that promise."""

import json

import pyarrow as pa

from lakemill.errors import LakemillError

FORMAT = 1
KEY = b"lakemill"
BOOKKEEPING = ("_row", "_joined")
TIME_TYPES = ("date", "timestamp", "timestamptz")
GROUP_ROWS = 10_000
"""A window is read in whole row groups, so they are small."""


def with_layout(schema: pa.Schema, time: str) -> pa.Schema:
    return schema.with_metadata({KEY: json.dumps({"format": FORMAT, "sorted_by": time})})


def sorted_by(schema: pa.Schema) -> str:
    """The time column, in whose order the rows are, nulls last. Blank when there is none."""
    layout = json.loads((schema.metadata or {}).get(KEY, b"{}"))
    refuse_newer(layout.get("format"))
    return str(layout.get("sorted_by", ""))


def refuse_newer(format_: int | str | None) -> None:
    if int(format_ or FORMAT) > FORMAT:
        raise LakemillError("A newer lakemill published this copy. Upgrade lakemill.")
