"""Arrow batches as CSV in which no text runs as a spreadsheet formula."""

import io
import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lakemill.display import FORMULA, NUMBER


def csv_chunks(names: list[str], batches: Iterable[pa.RecordBatch | pa.Table]) -> Iterator[bytes]:
    """The header, then each batch. A null is an empty cell, and empty text is `""`."""
    yield _lines([_harmless(pa.array([name])) for name in names])
    for batch in batches:
        yield _lines([_cells(column) for column in batch.columns])


def as_json_text(column: Any) -> pa.Array:
    """For lists and structs, where the destination has no such type."""
    if pa.types.is_list(column.type) and pa.types.is_string(column.type.value_type):
        return _text_lists(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
    values = column.to_pylist()
    return pa.array(
        [v if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in values], "str"
    )


def _text_lists(lists: pa.ListArray) -> pa.Array:
    """Each different text is quoted once, since a quarantine's reasons repeat in every row."""
    items = lists.values.dictionary_encode(null_encoding="encode")
    quoted = pa.array([json.dumps(text, ensure_ascii=False) for text in items.dictionary.to_pylist()], "str")
    joined = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, quoted.take(items.indices)), ", ")
    return pc.if_else(lists.is_valid(), pc.binary_join_element_wise("[", joined, "]", ""), None)


def _cells(column: Any) -> Any:
    if pa.types.is_nested(column.type):
        return as_json_text(column)
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return pa.array([value and value.hex() for value in column.to_pylist()], "str")
    if pa.types.is_dictionary(column.type) or pa.types.is_large_string(column.type):
        column = column.cast("str")
    return _harmless(column) if pa.types.is_string(column.type) else column


def _harmless(text: Any) -> Any:
    # Nearly every text starts with a letter or a digit, which is far quicker to see.
    if pc.all(pc.ascii_is_alnum(pc.utf8_slice_codeunits(text, 0, 1)), min_count=0).as_py():
        return text
    risky = pc.match_substring_regex(text, FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _lines(columns: list[Any]) -> bytes:
    return csv_rows(pa.table(columns, names=[str(number) for number in range(len(columns))]))


def csv_rows(table: pa.Table) -> bytes:
    """The values as they are, with no header."""
    if not _knows_zones():
        fields = (
            f.with_type(pa.timestamp(f.type.unit, "+00:00")) if getattr(f.type, "tz", None) else f
            for f in table.schema
        )
        table = table.cast(pa.schema(fields))
    sink = io.BytesIO()
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue()


@cache
def _knows_zones() -> bool:
    """On Windows, Arrow may find no time zone database, and then knows offsets but not even UTC by name."""
    try:
        pa.array([0], pa.timestamp("s", "UTC")).cast(pa.string())
    except pa.ArrowException:
        return False
    return True
