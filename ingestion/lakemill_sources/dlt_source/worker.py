"""The process that runs a dlt source. It sends Arrow tables, then an `End`, to its standard output."""

import dataclasses
import json
import os
import pickle
import shutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from enum import Enum
from pathlib import Path
from typing import Any

import dlt
import pyarrow as pa
from dlt.common import json as typed_json
from dlt.extract.exceptions import ResourceExtractionError
from dlt.pipeline.exceptions import PipelineStepFailed
from dlt.sources import DltResource, DltSource

from lakemill_sources.contract import SourceError
from lakemill_sources.dlt_source.loading import selected
from lakemill_sources.dlt_source.source import Call, End
from lakemill_sources.records import as_record, data_name, to_arrow

BATCH_ROWS = 10_000
MOST_STATE_BYTES = 8 * 2**20


def read(call: Call, saved: dict[str, Any], scratch: str, send: Callable[[Any], None]) -> End:
    """dlt lets state be changed only during an extract, so the source is iterated within one."""
    ran: list[DltResource] = []

    def is_whole(resource: DltResource) -> bool:
        return call.is_full or _disposition(resource) == "replace"

    @dlt.resource(name="lakemill")
    def run() -> Iterator[None]:
        for name, state in typed_json.typed_loads(json.dumps(saved)).items():
            dlt.current.source_state(name).update(state)
        source, resource = selected(call)
        if saved and is_whole(resource):
            for name in saved:
                dlt.current.source_state(name).clear()
            source, resource = selected(call)
        for each in source.resources.extracted if isinstance(source, DltSource) else [resource]:
            _keep_boundary_rows(each)
        ran.append(resource)
        for table in _tables(source):
            send(table)
        yield from ()

    pipeline = dlt.pipeline(call.target, pipelines_dir=scratch)
    pipeline.extract(run)
    if is_whole(resource := ran[0]):
        return End(whole=True)
    text = typed_json.typed_dumps(pipeline.state.get("sources", {}), sort_keys=True)
    if len(text) > MOST_STATE_BYTES:
        raise SourceError(
            f"The state of {call.function} is over {MOST_STATE_BYTES >> 20} MiB. Keep less in it."
        )
    # A resource that appends, and keeps its own place, may well bring a row that equals an earlier one.
    keeps_place = _has_values(saved) and '"incremental"' not in text and _disposition(resource) == "append"
    return End(json.loads(text), overlaps=not keeps_place)


def _has_values(state: Any) -> bool:
    return any(map(_has_values, state.values())) if isinstance(state, dict) else True


def _disposition(resource: DltResource) -> Any:
    given = resource.write_disposition or "append"
    return given.get("disposition") if isinstance(given, dict) else given


def _keep_boundary_rows(resource: DltResource) -> None:
    """dlt drops a changed row whose key it saw at the last cursor value. Bronze drops true repeats."""
    if resource.incremental is not None:
        resource.incremental.primary_key = ()


def _tables(items: Iterable[Any]) -> Iterator[pa.Table]:
    records: list[dict[str, Any]] = []
    for item in items:
        is_frame = hasattr(item, "__arrow_c_stream__") and not isinstance(item, Mapping)
        if not is_frame:
            records.append(as_record(_plain(item)))
        if records and (is_frame or len(records) >= BATCH_ROWS):
            yield to_arrow(records)
            records = []
        if is_frame:
            table = pa.table(item)
            names = [name for name in table.column_names if name.startswith("__index_level_")]
            table = table.drop_columns(names)
            yield table.rename_columns([data_name(name) for name in table.column_names])
    if records:
        yield to_arrow(records)


def _plain(value: Any) -> Any:
    """A copy in Python's own types, since a source may reuse its dict, and dlt's times are pendulum's."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.asdict(value)
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, date) and not isinstance(value, datetime):
        return date(value.year, value.month, value.day)
    return _plain(value.tolist()) if type(value).__module__ == "numpy" else value


def _describe(error: BaseException, root: Path) -> str:
    while isinstance(error, PipelineStepFailed | ResourceExtractionError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, SourceError):
        return str(error)
    own = [
        f"{path.relative_to(root).as_posix()}:{frame.lineno}: "
        for frame in traceback.extract_tb(error.__traceback__)
        if (path := Path(frame.filename)).is_relative_to(root) and "site-packages" not in path.parts
        if "lakemill_sources" not in path.parts
    ]
    return f"{own[-1] if own else ''}{type(error).__name__}: {error}"


def _end_with_parent(lifeline: int, scratch: str) -> None:
    os.read(lifeline, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def main() -> None:
    call, saved, scratch = pickle.load(sys.stdin.buffer)
    # The source's own prints and prompts must not meet the messages.
    lifeline, messages = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, args=(lifeline, scratch), daemon=True).start()

    def send(message: Any) -> None:
        pickle.dump(message, messages)
        messages.flush()

    try:
        end = read(call, saved, scratch, send)
    except BaseException as error:  # sys.exit too
        end = End(error=_describe(error, call.root.resolve()))
    sys.stdout.flush()
    send(end)


if __name__ == "__main__":
    main()
