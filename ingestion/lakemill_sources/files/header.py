"""Where the table is among the rows of a sheet or a text file, and what its columns are called."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

from lakemill_sources.files.cell_kinds import (
    VALUES,
    YEAR,
    CellKind,
    column_kinds,
    filled,
    is_ruler,
    kind_of,
    loose,
)
from lakemill_sources.files.header_rows import Row, Span, joined, possible_headers
from lakemill_sources.files.layout import Layout, Note, Unreadable
from lakemill_sources.records import data_name

SAMPLE_ROWS = 50

_VALUE = re.compile(r"[-+]?\d[\d.,:/ T+-]*")
_UNIT = re.compile(
    r"[(\[].{1,12}[)\]]|[$€£¥%]|°[CF]|[kmcµ]?[gml]|lbs?|pcs|ha|t|h|min|m?s|k?Wh?|EUR|USD|GBP|units?"
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    unnamed: frozenset[str]
    """Columns with no heading. They are left out while they hold nothing."""
    line: int
    """The header's last line, or 0."""
    rows: Sequence[Sequence[str]] = ()
    """The header as it is written."""
    preamble: Sequence[Sequence[str]] = ()
    kinds: Sequence[CellKind] = ()
    """What each column holds in the first rows."""


def find_header(rows: Sequence[Row], layout: Layout, note: Note) -> Header:
    """The header among the first rows that are not blank."""
    if layout.header_row == 0:
        return _with_kinds(_named([""] * max(len(cells) for _, cells in rows), 0), rows)
    if layout.header_row:
        lines = range(layout.header_row, layout.header_row + layout.header_rows)
        if not (own := [index for index, (line, _) in enumerate(rows) if line in lines]):
            raise Unreadable("`header_row` names this row, but it is empty.", layout.header_row)
        first, last = own[0], own[-1]
    else:
        rows = [row for row in rows if not is_ruler(row[1])] or rows
        first, last = _guess(rows, layout)
        if last > first:
            note(f"took rows {rows[first][0]} to {rows[last][0]} as the header. See `header_rows`.")
        elif first:
            note(f"took row {rows[first][0]} as the header and left out what is above. See `header_row`.")
    if layout.data_row is None:
        _refuse_units(rows[last + 1 : last + 3])
    written = [cells for _, cells in rows[first : last + 1]]
    header = _named(joined(written), rows[last][0])
    header = replace(header, rows=written, preamble=[cells for _, cells in rows[:first]])
    return _with_kinds(header, [row for row in rows[last + 1 :] if row[0] >= (layout.data_row or 0)])


def missing(required: Iterable[str], names: Iterable[str]) -> list[str]:
    """The required columns that are not there in any case or spacing. A path needs only its first step."""
    present = set(map(loose, names))
    return [
        name
        for name in required
        if loose(name) not in present and loose(re.split(r"[.\[]", name)[0]) not in present
    ]


def _with_kinds(header: Header, body: Sequence[Row]) -> Header:
    width = len(header.names)
    rows = [cells for _, cells in body if _filled(cells) > (width > 1) and cells not in header.rows]
    # Totals, notes and other tables come later, so the first half decides where there is enough of it.
    kinds = column_kinds(rows[: max(len(rows) // 2, 3)])
    return replace(header, kinds=(kinds + [CellKind.EMPTY] * width)[:width])


def _filled(cells: Sequence[str]) -> int:
    return len(filled(cells))


def _values(cells: Sequence[str]) -> list[bool]:
    return [bool(_VALUE.fullmatch(cell.strip())) for cell in cells]


def _guess(rows: Sequence[Row], layout: Layout) -> Span:
    def headings(span: Span) -> list[str]:
        return filled(joined([cells for _, cells in rows[span[0] : span[1] + 1]]))

    spans, required = possible_headers(rows), layout.required
    if len(spans) == 1 and spans[0][1] > spans[0][0]:
        names = headings(spans[0])
        columns = _named(joined([cells for _, cells in rows[spans[0][0] : spans[0][1] + 1]]), 0).names
        # Columns keep the names under which they were first loaded.
        was_one_row = any(_known(filled(cells), layout.known) for _, cells in rows[: spans[0][1] + 1])
        if not missing(required, columns) and (_known(names, layout.known) or not was_one_row):
            return spans[0]
        spans = []
    for index, (_, cells) in enumerate(rows if required else ()):
        # A title or a label may well be the name of one column.
        if not missing(required, cells) and (_filled(cells) >= _width(rows) or len(required) > 2):
            return index, index
    if len(spans) > 1:
        spans = [span for span in spans if _known(headings(span), layout.known)][:1] or spans
    if len(spans) > 1 and layout.data_row is None:
        (top, _), (bottom, _) = rows[spans[0][0]], rows[spans[-1][1]]
        _refuse_units(rows[spans[-1][1] :][:2])
        raise Unreadable(
            f"the header may be row {top} or row {bottom}. Set `header_row`, with `data_row` to pass over "
            "rows below it, or `header_rows` to join several."
        )
    index = spans[0][0] if spans else _below_title(rows)
    line, cells = rows[index]
    if _filled(cells) * 2 < _width(rows) and layout.data_row is None and missing(filled(cells), layout.known):
        raise Unreadable(
            "this row names too few of the columns to be the header. Set `header_row`, and `header_rows` if "
            "it has several rows.",
            line,
        )
    if spans:
        return spans[0]
    if _is_data(cells, [row for _, row in rows[index + 1 :]]):
        raise Unreadable(
            f"the first row looks like data. Set `header_row={line}` if it is the header, "
            "or `header_row=0` if there is none.",
            line,
        )
    return index, index


def _is_data(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Values where the rows below have theirs, and no name over any of those. Years may be names."""
    own = [CellKind.WORD if YEAR.fullmatch(cell.strip()) else kind_of(cell) for cell in cells]
    has_amount = any(
        kind is CellKind.NUMBER and not text.strip().isdigit() for kind, text in zip(own, cells, strict=True)
    )
    if not below or (has_amount and CellKind.DATE in own):
        return has_amount or set(VALUES) <= set(own)
    values = _values(cells)
    if _values(below[0]) == values and not all(
        YEAR.fullmatch(c.strip()) for c, is_value in zip(cells, values, strict=True) if is_value
    ):
        return True
    over_values = [kind for kind, under in zip(own, column_kinds(below), strict=False) if under in VALUES]
    names, fitting = over_values.count(CellKind.WORD), sum(kind in VALUES for kind in over_values)
    return fitting > names and (has_amount or not names)


def _known(headings: Sequence[str], known: Collection[str]) -> bool:
    return len(headings) > 1 and not missing(headings, known)


def _width(rows: Sequence[Row]) -> int:
    return median_high(_filled(cells) for _, cells in rows[len(rows) // 2 :][:5])


def _below_title(rows: Sequence[Row]) -> int:
    """The first row as wide as the data, if the narrower ones above it are plainly no header."""
    width = max(_width(rows), 2)
    index = next((i for i, (_, cells) in enumerate(rows) if _filled(cells) >= width), 0)
    if index == 0:
        return 0
    line, cells = rows[index]
    above = [row for _, row in rows[:index]]
    widest = max(map(_filled, above))
    after_gap = line > rows[index - 1][0] + 1
    if any(_values(cells)):
        return index if after_gap and widest == 1 and _filled(cells) > 2 else 0
    if after_gap or any(any(_values(row)) for _, row in rows[index + 1 : index + 2]):
        # A header with one name missing is still the header.
        if after_gap or widest == 1 or widest < _filled(cells) - 1 or any(any(_values(row)) for row in above):
            return index
    elif widest == 1 and _filled(cells) > 2:
        return index
    if widest * 2 > _filled(cells):
        return 0
    raise Unreadable(
        f"the header may be row {rows[0][0]} or row {line}. Set the option `header_row`, and for text "
        "with one column also `separator=none`."
    )


def _refuse_units(rows: Sequence[Row]) -> None:
    if len(rows) < 2:
        return
    (line, cells), (_, below) = rows
    filled = [(cell.strip(), under) for cell, under in zip(cells, below, strict=False) if cell.strip()]
    if filled and all(_UNIT.fullmatch(cell) and _VALUE.fullmatch(under.strip()) for cell, under in filled):
        raise Unreadable(
            f"this row looks like units. Set `data_row={line + 1}` to leave it out, or "
            f"`data_row={line}` to keep it.",
            line,
        )


def _named(cells: Sequence[str], line: int) -> Header:
    given = [data_name(" ".join(unicodedata.normalize("NFC", cell).split())) for cell in cells]
    taken, used = set(given), set()
    names, unnamed = [], set()
    for number, heading in enumerate(given, 1):
        name = heading
        if not heading or heading in used:
            name = f"{heading}_{given[:number].count(heading)}" if heading else f"column_{number}"
            while name in taken:
                name += "_"
            taken.add(name)
        if not heading and line:
            unnamed.add(name)
        used.add(heading)
        names.append(name)
    return Header(names, frozenset(unnamed), line)
