"""Takes one mart through a dlt pipeline to its copies.

dlt's own destinations empty a table or folder before they fill it, or keep dropped columns. So the pipeline
ends in a destination of ours, which replaces each copy in one step.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import dlt
import pyarrow as pa
import pyarrow.parquet as pq
from dlt.common.destination.configuration import ParquetFormatConfiguration

from lakemill.errors import LakemillError
from lakemill.pipeline.publish.copy import Copy
from lakemill.pipeline.publish.layout import BOOKKEEPING, GROUP_ROWS, TIME_TYPES, with_layout
from lakemill.project import Project
from lakemill.seeds.names import suggest
from lakemill.seeds.records import Mart
from lakemill.warehouse import Warehouse, connect

Report = Callable[[Copy, int, Exception | None], None]


def deliver(project: Project, mart: Mart, copies: Sequence[Copy], report: Report) -> None:
    """Each copy is reported with its rows and its own failure. Failing to read the mart is raised."""
    folder = project.work / "publish"
    shutil.rmtree(folder, ignore_errors=True)
    fields: list[pa.Schema] = []
    files: list[str] = []

    def replace_copies(file: Any, table: Any = None) -> None:
        files.append(str(file))
        rows = pq.read_metadata(file).num_rows
        for copy in copies:
            try:
                copy.replace(Path(file))
            except Exception as error:
                report(copy, rows, error)
            else:
                report(copy, rows, None)

    destination = dlt.destination(
        replace_copies,
        name="lakemill_copies",
        batch_size=0,
        loader_file_format="parquet",
        naming_convention="lakemill.pipeline.publish.naming",
        skip_dlt_columns_and_tables=True,
    )()
    # Given as an argument, a custom destination would ignore it.
    destination.caps_params["parquet_format"] = ParquetFormatConfiguration(
        version="2.6", row_group_size=GROUP_ROWS
    )
    try:
        pipeline = dlt.pipeline("lakemill_publish", pipelines_dir=str(folder), destination=destination)
        pipeline.config.restore_from_destination = False
        with connect(project) as warehouse:
            types = _columns(warehouse, mart)
            # dlt would take a time without a zone for UTC.
            zoneless: Any = {
                name: {"data_type": "timestamp", "timezone": False} if type_ == "timestamp" else {}
                for name, type_ in types.items()
            }
            resource = dlt.resource(_batches(warehouse, mart, types, fields), name="mart", columns=zoneless)
            extracted = pipeline.extract(resource, loader_file_format="parquet")
        jobs = [job for package in extracted.load_packages for job in package.jobs["new_jobs"]]
        if sum(job.job_file_info.table_name == "mart" for job in jobs) > 1:
            raise LakemillError(
                "dlt is set to split files, and a copy is one. Unset its file_max_* settings."
            )
        pipeline.normalize()
        pipeline.load()
        if not files:  # dlt loads nothing of an empty table
            pq.write_table(fields[0].empty_table(), folder / "empty.parquet")
            replace_copies(folder / "empty.parquet")
        pipeline.deactivate()
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ and not isinstance(cause, LakemillError):
            cause = cause.__cause__
        raise cause from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _columns(warehouse: Warehouse, mart: Mart) -> dict[str, str]:
    own = {row.name for row in mart.rows if row.kind in ("column", "measure")}
    found = warehouse.columns(f"{mart.domain}_gold", mart.name)
    types = {name: type_ for name, type_ in found.items() if name not in BOOKKEEPING or name in own}
    if not types:
        raise LakemillError(f"it has not been built. Run `lakemill run --select {mart.domain}`.")
    return types


def _batches(
    warehouse: Warehouse, mart: Mart, types: dict[str, str], fields: list[pa.Schema]
) -> Iterator[pa.Table]:
    time, schema = _time_column(mart, types), f"{mart.domain}_gold"
    query = f"select {', '.join(map(warehouse.quote, types))} from {warehouse.table(schema, mart.name)}"
    if time:
        # Rows of one time keep their order from copy to copy, so that a reader can page on across a publish.
        ties = [name for name, type_ in types.items() if name != time and not type_.startswith("map")]
        query += f" order by {', '.join(f'{warehouse.quote(name)} nulls last' for name in [time, *ties])}"
    for batch in warehouse.batches(query):
        fields.append(with_layout(batch.schema, time))
        if batch.num_rows:
            yield pa.Table.from_arrays(batch.columns, schema=fields[0])


def _time_column(mart: Mart, types: dict[str, str]) -> str:
    """The declared column, else the only one that holds times."""
    times = [name for name, type_ in types.items() if type_ in TIME_TYPES]
    declared = mart.options.get("time", "").lower()
    if declared and declared not in times:
        advice = suggest(declared, times) if times else "Remove the option."
        raise LakemillError(f'the option time names "{declared}", which is no date or time column. {advice}')
    return declared or (times[0] if len(times) == 1 else "")
