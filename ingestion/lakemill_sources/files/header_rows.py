"""The rows that could be a header, found by how they differ from the rows below them."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from lakemill_sources.files.cell_kinds import VALUES, YEAR, CellKind, column_kinds, filled, kind_of

Row = tuple[int, Sequence[str]]
"""A row that is not blank, with its line."""
Span = tuple[int, int]
"""The indexes of a header's first and last row."""

_MOST_HEADER_ROWS = 4
_MOST_PREAMBLE_ROWS = 12
# Where shape cannot tell a preamble from a table of text, these words raise the doubt. They decide nothing.
_LABEL = re.compile(
    r"(?i)(account|period|report|title|date|from|source|created|exported|generated|printed|company|customer|plant"
    r"|version|unit|currency|konto|zeitraum|bericht|datum|stand|compte|période|cuenta|periodo)s?\b"
)
_MEASURE = re.compile(
    r"(?i).*\b(kg|amount|qty|quantity|count|price|value|total|weight|number|id|date|year|eur|usd|menge|betrag)\b"
)


def possible_headers(rows: Sequence[Row]) -> list[Span]:
    """One when the layout is plain, several when it is ambiguous, and none when the cells cannot tell."""
    sheet = _Rows(rows)
    if not sheet.value_columns:
        return sheet.among_words()
    header = None
    for index in range(len(rows)):
        # A lower row of a header may name only a few columns.
        if sheet.is_heading(index) or (header == index - 1 and sheet.is_subheading(index)):
            header = index
        elif header is not None and sheet.is_data(index):
            return sheet.spans(header)
    return []


def joined(rows: Sequence[Sequence[str]]) -> list[str]:
    """One heading a column. A heading above others also stands over the blank cells to its right."""
    if len(rows) == 1:
        return list(rows[0])
    headings, previous = [], [""] * len(rows)
    for column in zip_longest(*rows, fillvalue=""):
        parts = [cell.strip() for cell in column]
        first = next((level for level, part in enumerate(parts) if part), 0)
        previous = parts = previous[:first] + parts[first:]
        headings.append(" ".join(dict.fromkeys(filter(None, parts))))
    return headings


class _Rows:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.lines, self.cells = [line for line, _ in rows], [cells for _, cells in rows]
        self.widths = [len(filled(cells)) for cells in self.cells]
        widest = max(self.widths)
        wide = [cells for cells, n in zip(self.cells, self.widths, strict=True) if n > 1 and n * 3 > widest]
        # A header that comes again says nothing of the data.
        wide = list(dict.fromkeys(map(tuple, wide)))
        self.body = wide[len(wide) // 2 :]
        self.kinds = column_kinds(self.body)
        if len(wide) == 3 and any(kind in VALUES for kind in column_kinds(wide[2:])):
            self.kinds = column_kinds(wide[2:])
        self.value_columns = [column for column, kind in enumerate(self.kinds) if kind in VALUES]
        self._columns = [column for column, kind in enumerate(self.kinds) if kind is not CellKind.EMPTY]
        # Some exports leave a blank line after every row.
        gaps = [below > above + 1 for above, below in pairwise(self.lines)]
        self.gaps = [
            False,
            *(gaps if len(gaps) < 4 or not all(gaps[len(gaps) // 2 :]) else [False] * len(gaps)),
        ]

    def cell(self, index: int, column: int) -> str:
        return self.cells[index][column].strip() if column < len(self.cells[index]) else ""

    def is_data(self, index: int) -> bool:
        return self.widths[index] > 1 and any(
            kind_of(self.cell(index, column)) is self.kinds[column] for column in self.value_columns
        )

    def is_heading(self, index: int) -> bool:
        """It has names over most columns of values, and no value."""
        named = self.named(index)
        return self.widths[index] > 1 and len(named) * 2 > len(self.value_columns) and not self.is_note(index)

    def is_subheading(self, index: int) -> bool:
        return not self.gaps[index] and self.widths[index] > 1 and len(self.named(index)) > 1

    def named(self, index: int) -> list[int]:
        """The columns of values that a row would name. None, if it holds a value."""
        own = {column: text for column in self.value_columns if (text := self.cell(index, column))}
        periods = [column for column, text in own.items() if self._is_period(text, column)]
        words = [column for column, text in own.items() if kind_of(text) is CellKind.WORD]
        marks = [column for column, text in own.items() if kind_of(text) is CellKind.MARK]
        # Right below a full row, one year is sooner a number than a heading.
        follows = index > 0 and not self.gaps[index] and self.widths[index - 1] >= self.widths[index]
        if follows and len({own[column] for column in periods}) < 2:
            periods = []
        # `x` and `n/a` are names only among others.
        is_named = len(periods) + len(words) + len(marks) == len(own) and len(periods) + len(words) > len(
            marks
        )
        return list(own) if is_named or (index == 0 and own and len(words) + len(marks) == len(own)) else []

    def is_note(self, index: int) -> bool:
        """A comment, or a label with its value."""
        first, *rest = filled(self.cells[index])
        is_label = first.endswith(":") and not all(text.endswith(":") for text in rest)
        return is_label or (first.startswith(("# ", "##", "//")) and self._is_above_words(index))

    def spans(self, header: int) -> list[Span]:
        """`header` is right above the data. A row above it is a preamble, a part of it, or a rival."""
        if (top := self._top_of(header)) < header:
            return [(top, header)]
        named = set(self.named(header))
        rivals = [
            index
            for index in range(header)
            if self.widths[index] >= max(self.widths[header] - 1, 2)
            and len(self.cells[index]) >= self.widths[header]
            and all(self.cell(index, column) for column in named - {0})
            and not self.is_note(index)
        ]
        if self._has_table_above(header):
            return [(rivals[0] if rivals else 0,) * 2, (header, header)]
        # A header that names too few columns needs the rows above it, which could not be joined.
        above = [index for index in range(header) if self.widths[index] > 1 and self.named(index)]
        if above and self._lacking(header, header) > max(len(self._columns) // 3, 1):
            return [(above[0], above[0]), (header, header)]
        if not rivals or any(self.gaps[rivals[-1] + 1 : header + 1]):
            return [(header, header)]
        if self.widths[rivals[-1]] < self.widths[header] and not self.named(rivals[-1]):
            return [(header, header)]
        top = max((index for index in rivals if self.gaps[index]), default=rivals[0])
        later = [index for index in range(header + 1, len(self.cells) - 1) if self.is_heading(index)]
        if len(self.value_columns) == 1 and any(self._is_among_data(index, header) for index in later):
            return [(top, top)]
        if not self._is_doubtful(top, header):
            return [(top, top)]
        bottom = max([header, *(index for index in later if index < header + 2 * _MOST_HEADER_ROWS)])
        return [(top, top), (bottom, bottom)]

    def _is_doubtful(self, top: int, header: int) -> bool:
        """Whether the rows of words below a full first row are more than a few odd values."""
        if self._lacking(top, top) or self._are_labels(range(top, header)):
            return True
        data = sum(map(self.is_data, range(header + 1, len(self.cells))))
        if len(self.value_columns) == 1 and header == top + 1:
            return bool(_MEASURE.match(self.cell(header, self.value_columns[0])))
        return data > header - top or CellKind.DATE in self.kinds

    def _are_labels(self, rows: range) -> bool:
        """Each is a label with its value. One alone could as well be the header `account,balance`."""
        pairs = [filled(self.cells[index]) for index in rows]
        if not all(len(pair) == 2 and _LABEL.match(pair[0]) for pair in pairs):
            return False
        return len(pairs) > 1 or bool(re.search(r"\d", pairs[0][1]))

    def _is_among_data(self, index: int, header: int) -> bool:
        """Words among a column's values show that those at its top may be data too."""
        return (
            self.is_data(index + 1)
            and not self.gaps[index]
            and self.cells[index] not in self.cells[: header + 1]
        )

    def among_words(self) -> list[Span]:
        """Where every column is text, only comments, labels and a blank row set a preamble apart."""
        start = next((index for index in range(len(self.cells)) if not self.is_note(index)), 0)
        if start and self.widths[start] >= max(self.widths[start:]) > 1:
            is_sure = self.gaps[start] or start > 1 or self.widths[0] != self.widths[start]
            return [(start, start)] if is_sure else [(0, 0), (start, start)]
        gaps = [index for index, gap in enumerate(self.gaps) if gap]
        are_pairs = set(self.widths) == {2} and len(gaps) == 1
        if (
            are_pairs
            and self._are_labels(range(gaps[0]))
            and 1 < gaps[0] <= min(_MOST_PREAMBLE_ROWS, len(self.cells) - 3)
        ):
            return [(0, 0), (gaps[0], gaps[0])]
        return []

    def _is_above_words(self, index: int) -> bool:
        """A header may itself be written as a comment, and then data follows it."""
        below = index + 1
        return below < len(self.cells) and (not self.is_data(below) or bool(self.named(below)))

    def _is_period(self, text: str, column: int) -> bool:
        if self.kinds[column] is not CellKind.NUMBER:
            return False
        if not YEAR.fullmatch(text):
            return kind_of(text) is CellKind.DATE
        below = filled(cells[column] for cells in self.body if column < len(cells))
        return sum(bool(YEAR.fullmatch(cell)) for cell in below) * 2 <= len(below)

    def _top_of(self, header: int) -> int:
        """The first of the rows that it takes to give each column a name of its own."""
        best = header
        for top in range(header - 1, max(header - _MOST_HEADER_ROWS, -1), -1):
            is_title = not filled(self.cells[top][self._columns[0] + 1 :])
            if not self._lacking(best, header) or self.gaps[top + 1] or is_title or self.is_note(top):
                break
            # A row that names every column by itself may be the whole header, above a row of text.
            if not self._lacking(top, top) or not self.named(top):
                break
            if self._lacking(top, header) < self._lacking(best, header):
                best = top
        return best if self._lacking(best, header) <= 1 else header

    def _lacking(self, top: int, bottom: int) -> int:
        """How many columns these rows leave with no name of their own."""
        names = joined(self.cells[top : bottom + 1])
        return len(self._columns) - len(set(filled(names[c] for c in self._columns if c < len(names))))

    def _has_table_above(self, header: int) -> bool:
        """Too much to leave out as a preamble: three rows of a kind, with values, wider than a label's."""
        shapes = [tuple(map(kind_of, cells)) for cells in self.cells[:header]]
        data = [
            shape
            for index, shape in enumerate(shapes)
            if self.widths[index] > 1 and set(shape) & set(VALUES) and not self.is_note(index)
        ]
        wide = [shape for shape in data if len(shape) - shape.count(CellKind.EMPTY) > 2]
        return len(data) > _MOST_PREAMBLE_ROWS or any(wide.count(shape) > 2 for shape in wide)
